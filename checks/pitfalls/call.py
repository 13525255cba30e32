"""One torch call, with its real arguments and the user's own words for them."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import FrameType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.pitfalls.tensor_notes import TensorNotes
from checks.runtime.call_site import CallSite
from checks.runtime.formatting import dtype_name, shape_of

# Families of calls, as a rule names them.
BY_SLICE = "index_add index_copy index_reduce"
SCATTERS = "scatter scatter_add scatter_reduce"
BY_ELEMENT = f"gather {SCATTERS}"
ALONG_A_DIM = f"take_along_dim index_select index_fill {BY_SLICE} {BY_ELEMENT}"
FIXED_JOINS = "vstack row_stack hstack dstack column_stack"
JOINS = f"stack cat {FIXED_JOINS}"
BRACKETS = "getitem setitem index_put"
MASKED = "masked_fill masked_scatter masked_select where"
CLASS_LOSSES = "cross_entropy nll_loss"
PAIR_LOSSES = (
    "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy "
    "binary_cross_entropy_with_logits"
)
LAYERS = f"embedding embedding_bag {CLASS_LOSSES} {PAIR_LOSSES}"
COMPARISONS = "eq ne lt le gt ge"
ELEMENTWISE = f"add sub rsub mul div and or xor maximum minimum {COMPARISONS}"
#: Not a call of torch's: it stands for every call that writes in place.
WRITES = "write"

SIGNATURES = {
    "getitem": "input index",
    "setitem": "input index source",
    "index_put": "input index source accumulate",
    "take_along_dim": "input index dim",
    **dict.fromkeys(["gather", "index_select"], "input dim index"),
    **dict.fromkeys(
        ["index_add", "index_copy", "index_fill", "scatter", "scatter_add"],
        "input dim index source",
    ),
    **dict.fromkeys(["index_reduce", "scatter_reduce"], "input dim index source reduce"),
    **dict.fromkeys(["masked_fill", "masked_scatter"], "input mask source"),
    **dict.fromkeys(JOINS.split(), "tensors dim"),
    "new_full": "input size source",
    **dict.fromkeys(["view", "reshape", "expand"], "input"),
    **dict.fromkeys(["tensor", "as_tensor"], "data"),
    "interpolate": "input size scale_factor mode align_corners",
    "pad": "input pad mode value",
    "masked_select": "input mask",
    "where": "mask input source",
    "embedding": "index input",
    "embedding_bag": "index input offsets",
    "one_hot": "index num_classes",
    **dict.fromkeys(f"{CLASS_LOSSES} {PAIR_LOSSES}".split(), "input target"),
    **dict.fromkeys(["topk", "kthvalue"], "input k dim"),
    **dict.fromkeys(
        "sort argsort argmax argmin max min amax amin sum mean var std median softmax log_softmax "
        "squeeze unsqueeze".split(),
        "input dim",
    ),
    "repeat_interleave": "input repeats dim",
    **dict.fromkeys(["repeat", "tile", "permute"], "input"),
    **dict.fromkeys(["split", "split_with_sizes"], "input sections dim"),
    "narrow": "input dim start length",
    "multinomial": "input num_samples replacement",
    "scaled_dot_product_attention": "input key source attn_mask",
}
SYNONYMS = {
    "indices": "index",
    "src": "source",
    "values": "source",
    "other": "source",
    "fill_value": "source",
    "axis": "dim",
    "condition": "mask",
    "query": "input",
    "split_size_or_sections": "sections",
}
OTHER_NAMES = {
    **{"iadd": "add_", "isub": "sub_", "imul": "mul_", "itruediv": "div_", "idiv": "div_"},
    **{"iand": "and_", "ior": "or_", "rand": "and", "ror": "or", "rxor": "xor"},
    **{"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"},
    **{"truediv": "div", "true_divide": "div"},
    **{"concat": "cat", "concatenate": "cat", "bitwise_not": "invert", "argwhere": "nonzero"},
}


@cache
def named(name: str) -> tuple[str, bool]:
    """The name by which rules know a function of torch's, and whether it writes in place."""
    bare = name.strip("_") if name.endswith("__") else name
    # To a rule, `x.bool()` and `bool(x)` are different calls.
    bare = "number" if name in ("__bool__", "__int__", "__float__", "__index__") else bare
    bare = OTHER_NAMES.get(bare, bare)
    return bare.removesuffix("_"), bare.endswith("_") or bare == "setitem"


def bind(op: str, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Arguments, or their syntax, by name. Those past the signature are `extra0`, `extra1`, ..."""
    names = SIGNATURES.get(op, "input source").split()
    if not kwargs and len(args) <= len(names):
        return dict(zip(names, args))
    names += [f"extra{number}" for number in range(len(args) - len(names))]
    synonyms = SYNONYMS | ({} if op == "pad" else {"value": "source"})
    if op.startswith("embedding"):
        synonyms |= {"input": "index", "weight": "input"}
    return dict(zip(names, args)) | {synonyms.get(key, key): each for key, each in kwargs.items()}


@dataclass(eq=False)
class Call:
    """`call.index` is that argument, or None. `call["index"]` is how the user wrote it."""

    name: str
    args: Sequence[Any]
    kwargs: dict[str, Any]
    site: CallSite
    #: The calls that the same statement has just made.
    earlier: Sequence["Call"] = ()
    #: Whatever rules want to remember from call to call, each under a key of its own.
    memory: dict[str, Any] = field(default_factory=dict)
    lineage: TensorNotes = field(default_factory=TensorNotes)
    #: The user's frame, for as long as the rules are looking.
    frame: FrameType | None = None
    result: Any = None
    error: BaseException | None = None
    #: For `where`, whose method takes its arguments in another order than its function.
    is_method: bool = False
    #: False if a library made the call, on behalf of the user's line.
    own: bool = True
    #: What stands between the brackets, once a rule has asked.
    parts: Any = None

    def __post_init__(self) -> None:
        self.op, in_place = named(self.name)
        self.in_place = in_place or self.kwargs.get("inplace") is True
        self.grad_enabled = torch.is_grad_enabled()

    @cached_property
    def values(self) -> dict[str, Any]:
        values = bind(self.op, self.args, self.kwargs)
        if self.op in ("getitem", "setitem", "index_put"):
            index = values.get("index")
            is_several = isinstance(index, tuple) or (
                self.op == "index_put" and isinstance(index, list)
            )
            parts: Any = index if is_several else [index]
            values |= {f"index{number}": part for number, part in enumerate(parts)}
        if self.op == "where" and self.is_method and "input" in values:
            values["mask"], values["input"] = values["input"], values["mask"]
        return values

    def __getattr__(self, parameter: str) -> Any:
        if parameter.startswith("_") or parameter in ("values", "nodes"):
            raise AttributeError(parameter)
        return self.values.get(parameter)

    @cached_property
    def nodes(self) -> dict[str, ast.expr]:
        """The syntax of each argument. Empty if the user's line made this call only indirectly."""
        node, statement = self.site.node, self.site.statement
        nodes: dict[str, ast.expr] = {}
        if isinstance(node, ast.Subscript) and self.op in ("getitem", "setitem"):
            nodes = {"input": node.value, "index": node.slice}
            if self.op == "setitem" and isinstance(statement, ast.Assign):
                nodes |= _assigned(statement, node)
        elif isinstance(node, ast.AugAssign) and self.in_place:
            nodes = {"input": node.target, "source": node.value}
        elif isinstance(node, ast.Call) and _last_name(node.func) == self.name:
            keywords = {each.arg or "": each.value for each in node.keywords}
            if "" in keywords or any(isinstance(each, ast.Starred) for each in node.args):
                return {}
            is_method = isinstance(node.func, ast.Attribute) and len(self.args) > len(node.args)
            receiver = [getattr(node.func, "value", node)] if is_method else []
            nodes = bind(self.op, [*receiver, *node.args], keywords)
            if self.op == "where" and self.is_method and "input" in nodes:
                nodes["mask"], nodes["input"] = nodes["input"], nodes["mask"]
        elif isinstance(node, ast.Call) and self.own and self.op in LAYERS.split():
            nodes = self._through_a_layer(node)
        elif isinstance(node, ast.UnaryOp) and self.op in ("neg", "invert"):
            nodes = {"input": node.operand}
        elif isinstance(node, ast.BinOp | ast.Compare) and self.op in ELEMENTWISE.split():
            nodes = self._operands(node)
        if "index0" in self.values and "index" in nodes:
            is_one = self.values["index"] is self.values["index0"]
            parts = [nodes["index"]] if is_one else getattr(nodes["index"], "elts", [])
            if not any(isinstance(part, ast.Starred) for part in parts):
                nodes |= {f"index{number}": part for number, part in enumerate(parts)}
        return nodes

    def _through_a_layer(self, node: ast.Call) -> dict[str, ast.expr]:
        """A layer such as `nn.Embedding` hands on its arguments, and adds some of its own."""
        count = 1 if self.op.startswith("embedding") else 2
        if len(node.args) != count or any(isinstance(each, ast.Starred) for each in node.args):
            return {}
        function, rest, keywords = getattr(F, self.name), self.args[count:], self.kwargs
        self.values["layer"] = lambda *given: function(*given, *rest, **keywords)
        return bind(self.op, node.args, {}) | {"layer": node.func}

    def _operands(self, node: ast.BinOp | ast.Compare) -> dict[str, ast.expr]:
        """Whichever side of an operator the tensor stands on, torch gets it first."""
        left, right = node.left, [node.right] if isinstance(node, ast.BinOp) else node.comparators
        if len(right) > 1:
            return {}
        if self.op == "rsub" or isinstance(left, ast.Constant):
            return {"input": right[0], "source": left}
        is_plain = isinstance(self.source, Tensor) or isinstance(right[0], ast.Constant)
        return {"input": left, "source": right[0]} if is_plain else {}

    def text(self, parameter: str) -> str:
        """The user's code for an argument, or "" if that is unknown or too long to repeat."""
        text = ast.unparse(self.nodes[parameter]) if parameter in self.nodes else ""
        if not text and self.frame and isinstance(value := self.values.get(parameter), Tensor):
            # A library made this call, with a tensor that the user may have a name for.
            visible = {**self.frame.f_globals, **self.frame.f_locals}
            text = next((key for key, each in visible.items() if each is value), "")
        return text if len(text) <= 48 else ""

    def __getitem__(self, parameter: str) -> str:
        text = self.text(parameter)
        role = "table" if self.op.startswith("embedding") and parameter == "input" else parameter
        return f"`{text}`" if text else f"the {role.rstrip('0123456789')}"

    def borrow(self, key: str, other: "Call", parameter: str) -> None:
        """Let a fix use, as `key`, an argument of an earlier call."""
        self.values[key], self.nodes[key] = other.values[parameter], other.nodes[parameter]

    def maker_of(self, parameter: str) -> "Call | None":
        """The call in this statement that gave that argument."""
        return next((c for c in self.earlier if c.result is self.values.get(parameter)), None)

    def is_named(self, parameter: str, words: str) -> bool:
        """Whether the user's code for an argument has one of these words. It only breaks ties."""
        spelt = re.findall("[A-Z]?[a-z]+", self.text(parameter))
        return not set(words.split()).isdisjoint(word.lower() for word in spelt)

    @property
    def said(self) -> str:
        """The call and its line, for a later call to refer to."""
        code = self.site.code or self.name
        return f"On line {self.site.line}, `{code if len(code) <= 60 else self.name}`"

    def after_the_input(self) -> str:
        """The other arguments, as they would stand in a fix."""
        keys = list(bind(self.op, self.args, self.kwargs))
        keywords = [f"{name}={key}" for name, key in zip(self.kwargs, keys[len(self.args) :])]
        return ", ".join([*keys[1 : len(self.args)], *keywords])

    def shaped(self, parameter: str) -> str:
        return f"{self[parameter]} is {shape_of(self.values[parameter])}"

    def typed(self, parameter: str) -> str:
        value = self.values[parameter]
        kind = (
            dtype_name(value.dtype)
            if isinstance(value, Tensor)
            else f"of type {type(value).__name__}"
        )
        return f"{self[parameter]} is {kind}"

    def entry(self, parameter: str, tensor: Tensor, where: Tensor) -> str:
        """The first entry of `tensor` at which `where` holds, as in "`ids` has 7 at [2]"."""
        position = where.nonzero()[0].tolist()
        value = tensor[tuple(position)].item()
        shown = f"{value:g}" if isinstance(value, float) else value
        return (
            f"{self[parameter]} has {shown} at {position}" if position else f"the value is {shown}"
        )


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _assigned(statement: ast.Assign, target: ast.expr) -> dict[str, ast.expr]:
    """The value that `statement` gives `target`, also when it assigns several at once."""
    for whole in statement.targets:
        if whole is target:
            return {"source": statement.value}
        for part, value in zip(getattr(whole, "elts", []), getattr(statement.value, "elts", [])):
            if part is target:
                return {"source": value}
    return {}
