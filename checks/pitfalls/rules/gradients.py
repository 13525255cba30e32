"""Autograd: the writes that it refuses, and the graph that is dropped in silence."""

import ast
from collections import deque
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from torch import Tensor

from checks.pitfalls.autograd_graph import is_freed, spoilt
from checks.pitfalls.call import WRITES, Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.rule import GRADIENTS, Advice, Answer, observer, rule
from checks.runtime.formatting import shape_of
from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import base_of, node_number, nodes_made, version_of

LOSSES = "weight = torch.tensor(2.0, requires_grad=True)\nlosses = [weight * 1, weight * 3]\n"
ENDS_THE_GRAPH = ("detach", "detach_", "data", "item", "tolist", "numpy")
TAKES_THE_NUMBERS = ("print", "float", "int", "str")
CALLS_REMEMBERED = 10_000


@rule(WRITES, GRADIENTS, "weight = torch.zeros(3, requires_grad=True)\nweight[0] = 1")
def leaf_is_written(c: Call) -> Answer:
    """A leaf that needs gradients is changed in place."""
    base = base_of(c.input)
    if not (isinstance(base, Tensor) and c.grad_enabled and base.is_leaf and base.requires_grad):
        return None
    what = "a leaf" if base is c.input else "a view of a leaf"
    cause = (
        f"{c['input']} is {what} that requires gradients, like a model's parameter. Autograd does "
        "not allow a write into one."
    )
    through, update = "for gradients to flow through the change", "to update the values"
    remedy = f"Write into a `clone()` {through}, or under `with torch.no_grad():` {update}."
    if c.inplace:
        return Advice(cause, "Leave out `inplace=True`.", change(inplace="False"))
    if c.op == "setitem":
        write, new = "input[index] = source", "input = input.clone(); input[index] = source"
    else:
        write, new = (
            f"input.{c.op}_({c.after_the_input()})",
            f"input = input.{c.op}({c.after_the_input()})",
        )
    rebound = instead(new, through) if c.text("input").isidentifier() else None
    return Advice(cause, remedy, rebound, instead(f"with torch.no_grad(): {write}", update))


@rule(
    WRITES, GRADIENTS, "x = torch.ones(2, 3, requires_grad=True) * 2\nfor row in x:\n    row += 1"
)
def one_of_several_views_is_written(c: Call) -> Answer:
    """A piece from `unbind`, `split` or a loop over a tensor is changed in place."""
    maker = type(getattr(c.input, "grad_fn", None)).__name__
    if not (c.grad_enabled and maker.startswith(("Unbind", "Split"))):
        return None
    cause = (
        f"{c['input']} is one of several views made at once, by `unbind`, `split`, `chunk` or a "
        "`for` over a tensor. Autograd cannot follow a write into one."
    )
    return Advice(
        cause, "Index the whole tensor, as in `x[i] += 1`, or build new pieces and `stack` them."
    )


@dataclass
class Write:
    #: How many nodes autograd had made before it.
    time: int
    words: str
    remedy: str


def _described(c: Call, target: Tensor) -> Write:
    line = f"line {c.site.line}"
    remedy = "On that line, write into a `clone()`, or use the form that returns a new tensor."
    if "input" in c.nodes and c.out is None:
        words = f"{line} changed {c['input']} in place"
    else:
        code = f", `{c.site.code}`," if c.site.code else ""
        words = f"{line}{code} changed a tensor of shape {shape_of(target)} in place"
    if c.inplace:
        words += f", through `{c.name}` with `inplace=True`"
        remedy = "Leave out `inplace=True`."
    elif target.is_leaf and target.requires_grad:
        remedy = "Finish every backward pass before the update, or run the forward pass again."
    return Write(0, words, remedy)


@observer("")
def note_nodes(c: Call) -> Answer:
    """Keeps the record of which line made each of autograd's nodes."""
    time = nodes_made()

    def afterwards() -> None:
        if (now := nodes_made()) > time:
            if "makers" not in c.memory:
                c.memory["makers"] = deque(maxlen=CALLS_REMEMBERED)
            c.memory["makers"].append((range(time, now), c.name, c.site.line))

    return afterwards if c.grad_enabled else None


@observer(WRITES, sees_libraries=True)
def note_writes(c: Call) -> Answer:
    """Keeps the record that `saved_tensor_is_written` reads."""
    time = nodes_made()
    targets = tensors_in(c.args[:1] if c.in_place else c.kwargs.get("out"))
    versions = [(target, version_of(target)) for target in targets]

    def afterwards() -> None:
        if "writes" not in c.memory:
            c.memory["writes"] = WeakKeyDictionary()
        for target, version in versions:
            if version_of(target) != version:
                by_site = c.memory["writes"].setdefault(target.untyped_storage(), {})
                if c.site not in by_site:
                    by_site[c.site] = _described(c, target)
                by_site[c.site].time = time

    return afterwards


def _maker(c: Call, node: Any) -> str:
    for made, name, line in c.memory.get("makers", ()):
        if node_number(node) in made:
            return f"`{name.strip('_') if name.endswith('__') else name}` on line {line}"
    return f"`{node.name()}`"


def _writes_since(c: Call, node: Any, tensors: list[Tensor]) -> list[Any]:
    """The writes to `tensors` since `node` was made. With none named, to the only one written."""
    since = {
        storage: later
        for storage, writes in c.memory.get("writes", {}).items()
        if (later := [write for write in writes.values() if write.time > node_number(node)])
    }
    storages = [each.untyped_storage() for each in tensors] or (since if len(since) == 1 else ())
    return [write for storage in storages for write in since.get(storage, ())]


@rule(
    "backward grad",
    GRADIENTS,
    "x = torch.ones(3, requires_grad=True)\ny = x.exp()\ny[0] = 0\ny.sum().backward()",
)
def saved_tensor_is_written(c: Call) -> Answer:
    """A tensor that the backward pass needs was changed in place."""
    roots = list(tensors_in(c.input))
    seeded = all(root.numel() == 1 for root in roots) or any(
        seed is not None for seed in (c.gradient, c.grad_outputs, c.grad_tensors)
    )
    if not seeded or not all(root.requires_grad for root in roots):
        return None
    found = list(spoilt(roots))
    for node, tensors in found:
        if later := _writes_since(c, node, tensors):
            first = min(later, key=lambda write: write.time)
            cause = f"{first.words}, after {_maker(c, node)} had saved it for the backward pass."
            return Advice(cause, first.remedy)
    if not found:
        return None
    cause = (
        f"{_maker(c, found[0][0])} saved a tensor for the backward pass, and an earlier line has "
        "since changed it in place."
    )
    return Advice(cause, "Find that write, and make it into a `clone()` or after `backward`.")


@observer("backward grad", sees_libraries=True)
def note_finished_losses(c: Call) -> Answer:
    """Keeps the record that `graph_is_dropped` reads."""
    finished = c.memory.setdefault("finished", WeakValueDictionary())
    if not c.create_graph:
        finished.update({id(root): root for root in tensors_in(c.input)})
    return None


def _is_only_read(c: Call) -> bool:
    """Whether the line goes on to detach the result, print it or make it a number."""
    inner = c.site.node
    for outer in c.site.parents:
        if isinstance(outer, ast.Attribute):
            if outer.attr in ENDS_THE_GRAPH:
                return True
        elif isinstance(outer, ast.Call) and outer.func is not inner:
            if (name := ast.unparse(outer.func)) in TAKES_THE_NUMBERS:
                return True
            if not name.startswith("torch.") or name.startswith("torch.autograd."):
                return False
        elif not isinstance(outer, ast.Call | ast.Subscript | ast.BinOp | ast.UnaryOp):
            return isinstance(outer, ast.FormattedValue)
        inner = outer
    return False


@rule(
    "tensor as_tensor",
    GRADIENTS,
    LOSSES + "torch.tensor(losses)",
    LOSSES + "torch.tensor([loss.item() for loss in losses])",
)
def graph_is_dropped(c: Call) -> Answer:
    """`torch.tensor` cuts its data off from autograd."""
    is_one = isinstance(c.data, Tensor)
    if not c.grad_enabled or (is_one and c.op == "as_tensor"):
        return None
    needing = [each for each in tensors_in(c.data) if each.requires_grad]
    if not needing or _is_only_read(c):
        return None
    finished = c.memory.get("finished", {})
    if all(id(each) in finished or is_freed(each) for each in needing):
        return None
    cause = (
        f"{c['data']} {'needs' if is_one else 'holds tensors that need'} gradients. "
        f"`torch.{c.name}` takes only the numbers, so no gradient can flow back."
    )
    nested = not is_one and isinstance(c.data[0], list | tuple)
    kept = (
        "data.clone()"
        if is_one
        else "torch.stack([torch.stack(row) for row in data])"
        if nested
        else "torch.stack(data)"
    )
    return Advice(
        cause,
        "Join tensors with `stack`. To drop the gradient on purpose, `detach()` first.",
        instead(kept),
    )
