"""Selections that come out empty or short, and the calls that cannot take one."""

import ast
from dataclasses import dataclass

from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change
from checks.pitfalls.indices import Part, parts
from checks.pitfalls.rule import SLICES, VIEWS, Advice, Answer, observer, rule
from checks.pitfalls.tensor_notes import KEEPING, Mark

X = "x = torch.arange(6.0)\n"


@dataclass
class Reshaped(Mark):
    """A shape that the user may not have expected. It lasts while later results have it."""

    history: str

    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        if not old.numel():
            return not new.numel()
        if c.op == "getitem" and old is not c.input and not old.ndim:
            # As an index, it takes a dimension from the result too.
            return True
        return new.shape == old.shape or (c.op in KEEPING and c.op not in ("squeeze", "unsqueeze"))


def _bounds(part: Part) -> tuple[int | None, int | None]:
    start, stop = part.value.start, part.value.stop
    return (start if start is None else int(start)), (stop if stop is None else int(stop))


def _spelt(part: Part) -> str:
    return ":".join("" if bound is None else str(bound) for bound in _bounds(part))


def _surprise(c: Call) -> str:
    """What is unusual about the shape that a selection gave."""
    shape = tuple(c.result.shape)
    if c.op == "squeeze":
        drops_a_batch = c.dim is None and c.input.ndim > 1 and len(c.input) == 1
        was = tuple(c.input.shape)
        return f"removed every size of 1, the first too: {was} became {shape}" * drops_a_batch
    found = parts(c) if c.op == "getitem" else []
    for part in found:
        if isinstance(part.value, slice):
            size, (start, stop) = c.input.shape[part.dim], _bounds(part)
            if (stop or 0) > size or (start or 0) < -size:
                return f"asked for {_spelt(part)} of a size of {size}, and stopped at the edge"
    if not c.result.numel():
        return "selected nothing"
    if c.op == "masked_select" or any(part.is_mask and part.value.ndim > 1 for part in found):
        return f"put all that its mask picked into one dimension, which gave {shape}"
    return ""


@observer("getitem masked_select nonzero index_select squeeze")
def note_surprising_shapes(c: Call) -> Answer:
    """Keeps the record that a later error's cause ends with."""

    def afterwards() -> None:
        if isinstance(c.result, Tensor) and c.input.numel() and (surprise := _surprise(c)):
            c.lineage.give(c.result, Reshaped(f"{c.said} {surprise}."))

    return afterwards


@rule(
    "max min amax amin argmax argmin aminmax median mode kthvalue view reshape one_hot",
    VIEWS,
    X + "large = x[x > 9]\nlarge.max()",
)
def tensor_is_empty(c: Call) -> Answer:
    """A call that needs an element gets an empty tensor."""
    key = "index" if c.op == "one_hot" else "input"
    if not isinstance(c.values.get(key), Tensor) or c.values[key].numel():
        return None
    lacks = "work out a shape" if c.op in ("view", "reshape", "one_hot") else "choose an element"
    cause = f"{c.shaped(key)}, which is empty, so `{c.name}` cannot {lacks}."
    return Advice(cause, "Find out why it is empty, or handle that case before this line.")


def _negated(node: ast.expr | None) -> ast.expr | None:
    is_minus = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    return getattr(node, "operand", None) if is_minus else None


@rule("getitem setitem", SLICES, X + "n = 0\nx[:-n]", X + "n = 1\nx[:-n]")
def minus_zero_is_zero(c: Call) -> Answer:
    """A slice counts from the end by 0."""
    for part in parts(c):
        if not (isinstance(part.value, slice) and 0 in _bounds(part)):
            continue
        node, size = c.nodes.get(part.key), c.input.shape[part.dim]
        if not (isinstance(node, ast.Slice) and size):
            continue
        start, stop = _bounds(part)
        if stop == 0 and (amount := _negated(node.upper)):
            effect, side = "ends at the start, and selects nothing", "upper"
        elif start == 0 and stop is None and (amount := _negated(node.lower)):
            effect, side = f"starts at the start, and selects all {size}", "lower"
        else:
            continue
        name = ast.unparse(amount)
        cause = f"`{name}` is 0, and -0 is 0. So the slice {c[part.key]} {effect}."
        others = {key: getattr(node, key) for key in ("lower", "upper", "step")}
        known = dict(zip(others, (part.value.start, part.value.stop, part.value.step)))
        c.values |= known | {side: 0}
        c.nodes.update({key: each for key, each in (others | {side: amount}).items() if each})
        words = {key: key * bool(each) for key, each in others.items()}
        words[side] = f"input.shape[{part.dim}] - {side}"
        code = ":".join(words.values()).removesuffix(":")
        return Advice(cause, f"Count from the start: `size - {name}`.", change(**{part.key: code}))
    return None


@rule("getitem setitem", SLICES, X + "at = 1\nx[at - 2 : at + 2]", X + "at = 2\nx[at - 2 : at + 2]")
def window_starts_before_the_edge(c: Call) -> Answer:
    """A window's start goes below 0, and it comes out empty."""
    for part in parts(c):
        if isinstance(part.value, slice):
            (start, stop), size = _bounds(part), c.input.shape[part.dim]
            if start and stop and start < 0 < stop and not range(size)[start:stop]:
                cause = (
                    f"The slice {c[part.key]} comes to {_spelt(part)}. A negative start counts "
                    f"from the end, so it runs from {size + start} to {stop}, and selects nothing."
                )
                return Advice(cause, "Start at `max(start, 0)`, or pad the tensor first.")
    return None


@rule("repeat", VIEWS, X + "x[None].repeat(3, 0)", X + "x[None].repeat(3, 1)")
def repeat_is_given_a_dim(c: Call) -> Answer:
    """`repeat` is given a dimension, as in NumPy."""
    written = getattr(c.site.node, "args", [])
    if len(written) != 2 or getattr(written[1], "value", None) != 0 or not c.input.numel():
        return None
    return Advice(
        "`repeat` takes a count for each dimension, and no `dim`. A count of 0 leaves nothing.",
        "Give 1 for a dimension that stays as it is. NumPy's `repeat` is `repeat_interleave` here.",
    )
