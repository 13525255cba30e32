"""Silent traps in which the shape comes out right and the values are in another order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, permutations
from operator import mul

from torch import Tensor

from checks.pitfalls.call import ELEMENTWISE, LAYERS, Call
from checks.pitfalls.fixes import instead
from checks.pitfalls.indices import sizes
from checks.pitfalls.rule import CHANCE, LANGUAGE, STACK, Advice, Answer, observer, rule
from checks.pitfalls.tensor_notes import Mark
from checks.runtime.tensors import tensors_in

HEADS = "x = torch.arange(60.0).view(2, 5, 6)\n"
ITEMS = "items = torch.tensor([[1.0], [2.0]])\n"
MAX_DIMENSIONS = 5


def _cuts(shape: Sequence[int]) -> set[int]:
    """The number of pieces that the first dimensions make. Splitting one only adds to these."""
    return {1, *accumulate(shape, mul)}


@rule(
    "view reshape",
    LANGUAGE,
    HEADS + "x.view(2, 3, 5, 2)",
    HEADS + "x.view(2, 5, 3, 2).transpose(1, 2)",
)
def reshape_is_no_transpose(c: Call) -> Answer:
    """`view` or `reshape` is used to reorder dimensions."""

    def afterwards() -> Advice | None:
        old, new = tuple(c.input.shape), tuple(c.result.shape)
        before, after = _cuts(old), _cuts(new)
        if before <= after or after <= before or c.result.dtype != c.input.dtype:
            return None
        splits = len(after) >= len(before)
        fine, coarse = (new, before) if splits else (old, after)
        if len(fine) > MAX_DIMENSIONS or not c.input.numel():
            return None
        orders = [
            order
            for order in permutations(range(len(fine)))
            if coarse <= _cuts([fine[dim] for dim in order])
        ]
        if not orders:
            return CHANCE
        # Rows that stay whole may be meant as a merge and a split, unless every size is spelt out.
        rows_stay_whole = not any(b % a for a, b in pairwise(sorted(before | after)))
        asked = c.args[1] if c.args[1:] and isinstance(c.args[1], Sequence) else c.args[1:]
        is_spelt_out = splits and len(after) > 3 and -1 not in asked[:-1]
        if (rows_stay_whole and not is_spelt_out) or c.input.min() == c.input.max():
            return None
        order = min(orders, key=lambda order: sum(dim != to for dim, to in enumerate(order)))
        cause = (
            f"{c.shaped('input')}, and {new} has its sizes in another order. `{c.name}` keeps the "
            "elements in their order, so values of different rows are now mixed."
        )
        if splits:
            first = [fine[dim] for dim in order]
            code = "input" + f".reshape({sizes(first)})" * (tuple(first) != old)
            code += _moved([order.index(dim) for dim in range(len(order))])
        else:
            code = f"input{_moved(order)}.reshape({sizes(new)})"
        fix = instead(
            code, "some sizes are equal, so check the order" * (len(set(fine)) < len(fine))
        )
        return Advice(cause, "Move dimensions with `transpose` or `permute`.", fix)

    return afterwards


def _moved(order: Sequence[int]) -> str:
    moved = [dim for dim, to in enumerate(order) if dim != to]
    return f".transpose({sizes(moved)})" if len(moved) == 2 else f".permute({sizes(order)})"


@dataclass
class Repeated(Mark):
    """Each of some rows, several times: the whole lot over again if `tiled`, or else row by row."""

    rows: int
    times: int
    tiled: bool
    words: str

    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        is_blank = c.op.endswith("_like") or c.op.startswith("new_")
        may_move = c.op in ("getitem", "gather", "index_select", "flip", "roll", "transpose", "t")
        return new.shape[:1] == old.shape[:1] and not (is_blank or may_move or "sort" in c.op)


@observer("repeat tile repeat_interleave")
def note_repeats(c: Call) -> Answer:
    """Keeps the record that `repeats_are_in_another_order` reads."""

    def afterwards() -> None:
        old, new, tiled = c.input.shape, c.result.shape, c.op != "repeat_interleave"
        is_even = tiled or isinstance(c.repeats, int)
        if is_even and old and len(old) == len(new) and old[1:] == new[1:] and 1 < old[0] < new[0]:
            how = "0, 1, ..., 0, 1, ..." if tiled else "0, 0, ..., 1, 1, ..."
            words = f"{c.said} laid the rows out as {how}"
            # With as many repeats as rows, the two orders together make every pair.
            if (times := new[0] // old[0]) != old[0] or c.input.ndim > 2:
                c.lineage.give(c.result, Repeated(old[0], times, tiled, words))

    return afterwards


@rule(
    f"view reshape unflatten cat stack masked_fill where bmm multi_head_attention_forward "
    f"{ELEMENTWISE} {LAYERS}",
    STACK,
    ITEMS + "beams = items.repeat(3, 1)\nbeams.view(2, 3, 1)",
    ITEMS + "beams = items.repeat_interleave(3, 0)\nbeams.view(2, 3, 1)",
)
def repeats_are_in_another_order(c: Call) -> Answer:
    """`repeat` and `repeat_interleave` are mixed up."""
    if not c.lineage.marked:
        return None
    found = (c.lineage.of(each, Repeated) for each in tensors_in((c.args, c.kwargs)))
    if not (marks := [mark for mark in found if mark]):
        return None
    mark = marks[0]
    rows, times = mark.rows, mark.times
    remedy = "`repeat` tiles the whole tensor, and `repeat_interleave` repeats each row in turn."
    if c.op == "multi_head_attention_forward":
        mask = c.lineage.of(c.attn_mask, Repeated)
        if mask and mask.tiled and mask.times == c.args[4]:
            return Advice(f"{mask.words}, and attention reads each item's heads together.", remedy)
        return None
    if rows == times:
        return None
    for other in marks[1:]:
        if (other.rows, other.times) == (rows, times) and other.tiled != mark.tiled:
            return Advice(f"{mark.words}. {other.words}. This line pairs the two.", remedy)

    def afterwards() -> Advice | None:
        wrong = (rows, times) if mark.tiled else (times, rows)
        if c.result.shape[:2] != wrong or math.prod(wrong) != len(c.input):
            return None
        cause = f"{mark.words}. Read as {wrong}, the copies of one row do not line up."
        return Advice(cause, remedy)

    return afterwards if c.op in ("view", "reshape", "unflatten") else None
