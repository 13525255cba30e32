"""Edits of calls: which function, which options, and what is done to a tensor before it is used."""

import ast
from collections.abc import Iterator
from typing import Any

from checks.repair.code import ASKED, Code, Edit, called, is_read
from checks.repair.values import ALONG_A_DIM

#: Functions and options that are taken for each other.
FAMILIES = """
    stack cat tensor, cat hstack vstack dstack, view reshape, repeat expand tile
    repeat_interleave, scatter scatter_add, index_copy index_add, sum mean amax, max min, amax
    amin, maximum minimum, argmax argmin, softmax log_softmax, zeros ones empty, zeros_like
    ones_like empty_like, new_zeros new_ones new_empty, floor ceil round trunc, any all, fmod
    remainder, squeeze unsqueeze, float double long half bool, gather take_along_dim index_select,
    log log1p log2 log10 exp, clamp_min clamp_max, median mean fmean min max sum, transpose
    movedim, values indices, triu tril, sort argsort, abs relu, split chunk, float16 float32
    float64 int64 int32 bool, sum cumsum, contiguous clone, nearest bilinear bicubic, constant
    replicate reflect, none mean sum, floor trunc, sum amax amin
"""
NEIGHBOURS: dict[str, list[str]] = {}
for _family in map(str.split, FAMILIES.split(",")):
    for _name in _family:
        NEIGHBOURS.setdefault(_name, []).extend(each for each in _family if each != _name)

#: Options that people leave out: the calls, the option, and what its absence does.
OPTIONS = [
    (
        "sum mean amax amin max min logsumexp any all norm",
        "keepdim=True",
        "drops the dimension that it reduces",
    ),
    (
        "index_put",
        "accumulate=True",
        "overwrites a repeated position, since it is not told to `accumulate`",
    ),
    ("scatter_reduce index_reduce", "include_self=False", "lets the target's own values take part"),
    ("interpolate", 'mode="bilinear"', "resizes by its default method"),
    ("sort argsort", "descending=True", "puts the smallest first"),
    ("pad_sequence", "batch_first=True", "puts the batch second"),
    ("div", 'rounding_mode="floor"', "does not round down"),
    ("nonzero", "as_tuple=True", "gives one tensor, where brackets want one for each dimension"),
    ("cross_entropy nll_loss", 'reduction="none"', "reduces everything to one number"),
    ("meshgrid", 'indexing="ij"', "has its axes the other way round"),
]
#: Options whose value is one of the answer's own numbers.
SIZED = {
    "bincount": ("minlength", "stops at the largest value that occurs"),
    "one_hot": ("num_classes", "stops at the largest value that occurs"),
    "index_add": ("alpha", "does not scale what it adds"),
    "pad": ("value", "pads with 0"),
    "pad_sequence": ("padding_value", "pads with 0"),
}
FACTORIES = "zeros ones empty full arange tensor as_tensor eye linspace".split()
DTYPES = ("torch.int64", "torch.bool", "torch.float32")


def _with(code: Code, call: ast.Call, option: str) -> str:
    text = code.of(call)[:-1].rstrip().removesuffix(",")
    return f"{text}{', ' * bool(call.args or call.keywords)}{option})"


def functions(code: Code, node: Any) -> Iterator[Edit]:
    call = code.parents[node]
    at = call if getattr(call, "func", None) is node else node
    word = (
        node.attr
        if isinstance(node, ast.Attribute)
        else node.id
        if is_read(node) and at is call
        else ""
    )
    stem, ending = word.removesuffix("_"), "_" * word.endswith("_")
    start = code.of(node).removesuffix(word) if word else ""
    for other in dict.fromkeys(NEIGHBOURS.get(stem, ())):
        says = (
            f"`{word}` is not the right one in {{it}}"
            if at is call
            else "{it} is not the right one"
        )
        yield code.change(node, start + other + ending, "wrong_function", 2.3, says, at)
    if at is call and isinstance(node, ast.Attribute) and code.kind(node.value).is_tensor:
        if ending:
            says = "{it} writes into the tensor that it is called on"
            yield code.change(node, start + stem, "changed_input", 2.4, says, call)
        elif isinstance(code.parents[call], ast.Expr | ast.Assign | ast.Return):
            says = "{it} makes a new tensor, and leaves the one that it is called on as it was"
            yield code.change(node, f"{start}{word}_", "result_discarded", 1.5, says, call)
    if isinstance(node, ast.Constant):
        others = (
            [not node.value]
            if isinstance(node.value, bool)
            else NEIGHBOURS.get(str(node.value), [])
        )
        at = call if isinstance(call, ast.keyword) else node
        for value in others:
            yield code.change(
                node,
                repr(value).replace("'", '"'),
                "wrong_option",
                1.5,
                "{it} is the wrong setting",
                at,
            )


def options(code: Code, node: Any) -> Iterator[Edit]:
    if not isinstance(node, ast.Call):
        return
    name, given = called(node).removesuffix("_"), {each.arg for each in node.keywords}

    def added(option: str, mistake: str, cost: float, says: str) -> Iterator[Edit]:
        if option.partition("=")[0] not in given:
            yield code.change(node, _with(code, node, option), mistake, cost, f"{{it}} {says}")

    for calls, option, says in OPTIONS:
        if name in calls.split():
            yield from added(option, "missing_option", 1.6, says)
    if name in SIZED:
        for value in [*code.sizes(node), *(each for each, _ in code.variables(node, "float"))]:
            for text in (value, f"{value} * {value}") if name == "bincount" else (value,):
                yield from added(f"{SIZED[name][0]}={text}", "missing_option", 1.6, SIZED[name][1])
    if name in (*ALONG_A_DIM, "roll", "repeat_interleave", "topk", "count_nonzero"):
        for dim in (0, 1, 2, 3, -1, *(name for name, _ in code.variables(node, "int"))):
            option = f"{'dims' if name == 'roll' else 'dim'}={dim}"
            says = "is not told which dimension to work on"
            says = "removes every dimension of size 1" if name == "squeeze" else says
            yield from added(option, "missing_dim", 1.8, says)
    if code.data and (name in FACTORIES or name.startswith("new_") or name.endswith("_like")):
        dtype, device = f"dtype={code.data}.dtype", f"device={code.data}.device"
        yield from added(device, "cpu_tensor", 2, "is made on the CPU, wherever the data is")
        says = "does not get the dtype that it needs"
        for option in (dtype, *(f"dtype={each}" for each in DTYPES)):
            yield from added(option, "wrong_dtype", 2.5, says)
            if "device" not in given and name in FACTORIES:
                yield from added(
                    f"{option}, {device}", "wrong_dtype", 2.6, f"{says}, or the device"
                )
    yield from _keywords(code, node)
    yield from _rewritten(code, node)


def _rewritten(code: Code, call: Any) -> Iterator[Edit]:
    """Near neighbours that are called in another way."""
    name = called(call)
    inner: Any = getattr(call.func, "value", None)
    for dim, count in enumerate(call.args) if name == "repeat" and inner else ():
        new = f"{code.tight(inner)}.repeat_interleave({code.of(count)}, {dim})"
        yield code.change(
            call, new, "wrong_function", 2.4, "{it} repeats the whole, and not each part"
        )
    if name == "zeros_like" and len(call.args) == 1:
        new = f'torch.full_like({code.of(call.args[0])}, float("-inf"))'
        yield code.change(call, new, "wrong_start", 3.8, "the zeros of {it} are not low enough")
    for size in code.sizes(call) if name in ("abs", "clamp") and code.kind(inner).is_tensor else ():
        says = "{it} does not turn a negative index into the position that it means"
        yield code.change(call, f"({code.tight(inner)} % {size})", "unwrapped_index", 3, says)
    if name in ("zero_", "fill_") and isinstance(inner, ast.Subscript):
        new = f"{code.of(inner)} = {''.join(map(code.of, call.args)) or 0}"
        yield code.change(call, new, "result_discarded", 1.5, "{it} writes into a copy")
    if name in ("min", "max", "mean", "fmean", "sum") and len(call.args) == 1:
        new = f"statistics.median({code.of(call.args[0])})"
        yield code.change(
            call, new, "wrong_function", 4, f"`{name}` is not the right one in {{it}}"
        )


def _keywords(code: Code, call: ast.Call) -> Iterator[Edit]:
    every: list[Any] = sorted([*call.args, *call.keywords], key=code.span)
    for each in every:
        rest = ", ".join(code.of(other) for other in every if other is not each)
        says = "{it}{around} does not belong there"
        cost = 2.4 if isinstance(each, ast.keyword) else 4.5
        yield code.change(call, f"{code.of(call.func)}({rest})", "stray_argument", cost, says, each)
    for each in call.keywords:
        if other := {"min": "max", "max": "min", "size": "scale_factor"}.get(each.arg or ""):
            yield code.change(
                each,
                f"{other}={code.of(each.value)}",
                "wrong_option",
                2,
                "{it} is the wrong setting",
            )
        if each.arg in ("dtype", "device") and code.data:
            mistake = "wrong_dtype" if each.arg == "dtype" else "cpu_tensor"
            says = f"{{it}} is not the {each.arg} that is needed"
            for value in (f"{code.data}.{each.arg}", *(DTYPES if each.arg == "dtype" else ())):
                yield code.change(each.value, value, mistake, 1.4, says, each)


def steps(code: Code, node: Any) -> Iterator[Edit]:
    """A step that should not be there, or a conversion or a copy that should."""
    target = node.func if isinstance(node, ast.Call) else node
    inner = getattr(target, "value", None) if isinstance(target, ast.Attribute) else None
    word = getattr(target, "attr", called(node))
    if not code.kind(inner).is_tensor:
        inner = node.args[0] if isinstance(node, ast.Call) and node.args else None
    is_step = isinstance(node, ast.Call) or word in ("T", "mT", "data")
    if inner is not None and is_step and code.kind(inner).name != "other":
        yield code.change(
            node, code.tight(inner), "stray_call", 2.7, f"`{word}` does not belong in {{it}}"
        )
        if word in ("float", "double", "half", "long", "to", "type") and code.data:
            says = "{it} converts to the wrong dtype"
            yield code.change(
                node, f"{code.tight(inner)}.to({code.data}.dtype)", "wrong_dtype", 2.2, says
            )
        if word == "log" and any(called(each) == "softmax" for each in ast.walk(inner)):
            says = "in {it}, a tiny probability rounds to 0 before its log is taken"
            yield code.change(
                node, code.of(inner).replace("softmax", "log_softmax"), "log_of_softmax", 1, says
            )
    if isinstance(node, ast.Subscript) and not code.kind(node.value).is_tensor:
        inner = node.value
        yield code.change(inner, f"sorted({code.of(inner)})", "unsorted", 5, "{it} is not sorted")
    if isinstance(node, ast.Subscript) and code.kind(node).is_tensor:
        says = "the brackets do not belong in {it}"
        yield code.change(node, code.tight(node.value), "stray_call", 4, says)
    kind, parent = code.kind(node), code.parents[node]
    if kind.name == "list" and called(node) in ("max", "min", "topk", "sort", "median"):
        for part in ("values", "indices"):
            yield code.change(
                node, f"{code.of(node)}.{part}", "pair_for_tensor", 2, "{it} is a pair of tensors"
            )
    if kind.is_tensor and getattr(parent, "attr", "") not in ASKED:
        it, late = code.tight(node), 0.3 * isinstance(parent, ast.Return)
        says = "{it}{around} is the same memory, and not a copy of it"
        yield code.change(
            node,
            f"{it}.clone()",
            "missing_copy",
            3 if isinstance(node, ast.Subscript) else 4.2,
            says,
        )
        wanted = [f"to({code.data}.dtype)"] * bool(code.data) + ["long()", "bool()", "float()"]
        for place, text in enumerate(wanted):
            says = "{it}{around} has the wrong dtype"
            yield code.change(node, f"{it}.{text}", "wrong_dtype", 4.5 + late + place / 4, says)
        if code.data:
            says = "{it} is on the CPU, wherever the data is"
            yield code.change(node, f"{it}.to({code.data}.device)", "cpu_tensor", 5, says)
