"""Positions that are used in the wrong way: for every row, along another dimension, or twice."""

from dataclasses import dataclass
from typing import Any
from weakref import ref

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change
from checks.pitfalls.indices import is_whole, parts
from checks.pitfalls.rule import CHANCE, GATHER, LANGUAGE, Advice, Answer, observer, rule
from checks.pitfalls.tensor_notes import KEEPING, Mark
from checks.runtime.tensors import tensors_in

X = "x = torch.tensor([[3.0, 1.0, 2.0], [4.0, 6.0, 5.0]])\n"
STEPS = (
    "h, mask = torch.ones(2, 3, 4), torch.tensor([[1, 1, 0], [1, 1, 1]])\nlast = mask.sum(1) - 1\n"
)
SORTED = "x = torch.tensor([3.0, 1.0, 2.0])\nranked, order = x.sort()\ntotals = ranked.cumsum(0)\n"
ROW_WORDS = "last length lengths len lens label labels target targets action actions eos"
READS = "getitem gather take_along_dim index_select"
#: Calls that may move elements along a dimension without changing the shape.
MOVES = frozenset(
    "flip roll sort argsort topk transpose t permute movedim matmul mm bmm einsum".split()
)


@dataclass
class Found(Mark):
    """Positions or counts that were found along one dimension of a tensor."""

    shape: tuple[int, ...]
    #: None for the flattened tensor.
    dim: int | None
    are_positions: bool
    #: The tensor that was sorted, if they are its order.
    sorted_from: ref[Tensor] | None
    history: str

    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        is_count = not self.are_positions and c.op in ("add", "sub", "clamp")
        return is_whole(new) and old is c.input and (c.op in KEEPING or is_count)


@dataclass
class InOrder(Mark):
    """Values that have been put in an order, and have not moved since."""

    order: Found
    dim: int

    def passes(self, c: Call, old: Tensor, new: Tensor) -> bool:
        by_positions = any(is_whole(each) and each is not old for each in tensors_in(c.args))
        is_blank = c.op.endswith("_like") or c.op.startswith("new_")
        same = new.ndim == old.ndim and new.shape[self.dim] == old.shape[self.dim]
        return same and not (c.op in MOVES or by_positions or is_blank)


@observer("argmax argmin max min topk sort argsort sum")
def note_positions(c: Call) -> Answer:
    """Keeps the record of what integers were found along which dimension."""

    def afterwards() -> None:
        *values, found = c.result if isinstance(c.result, tuple) else [c.result]
        is_pair = c.op in ("max", "min") and not values
        if is_pair or not (is_whole(found) and c.input.ndim and isinstance(c.dim, int | None)):
            return
        dim = -1 if c.dim is None and c.op in ("topk", "sort", "argsort") else c.dim
        dim, shape = dim if dim is None else dim % c.input.ndim, tuple(c.input.shape)
        where = f"in {shape} flattened" if dim is None else f"along dimension {dim} of {shape}"
        history = f"{c.said} found positions {where}." * (c.op != "sum" and len(shape) > 1)
        origin = ref(c.input) if c.op.endswith("sort") else None
        c.lineage.give(found, mark := Found(shape, dim, c.op != "sum", origin, history))
        if c.op == "sort":
            c.lineage.give(values[0], InOrder(mark, dim or 0))

    return afterwards


def _one_index(c: Call) -> tuple[str, Any, int] | None:
    """The only index tensor of a call, and the dimension that it counts along."""
    if c.op not in ("getitem", "setitem"):
        return (
            ("index", c.index, c.dim % c.input.ndim)
            if isinstance(c.dim, int) and c.input.ndim
            else None
        )
    picks = [part for part in parts(c) if isinstance(part.value, Tensor) and part.value.ndim]
    if len(picks) != 1 or not picks[0].is_positions:
        return None
    return picks[0].key, picks[0].value, picks[0].dim


@dataclass
class Square(Mark):
    advice: Advice


@rule("getitem setitem", LANGUAGE, STEPS + "h[:, last]", STEPS + "h[torch.arange(2), last]")
def one_position_a_row_selects_every_pair(c: Call) -> Answer:
    """One position for each row is applied to every row."""
    if not (found := _one_index(c)) or not found[2] or not _takes_all_rows(c.index0):
        return None
    key, index, dim = found
    mark = c.lineage.of(index, Found)
    by_row = mark and mark.dim and mark.shape[0] == len(c.input)
    if len(index) != len(c.input):
        return CHANCE
    if len(index) < 2 or not (by_row or (index.ndim == 1 and c.is_named(key, ROW_WORDS))):
        return None
    if index.ndim == 1 and index.sort().values.tolist() == list(range(c.input.shape[dim])):
        return None
    cause = (
        f"{c[key]} is {tuple(index.shape)}, with an entry for each row of {c['input']}. The slice "
        f"before it takes every row, so each of the {len(index)} rows got the positions of all."
    )
    rows = "torch.arange(len(input))" + "[:, None]" * (index.ndim == 2)
    paired = change(index0=rows) if dim == 1 and index.ndim <= 2 else None
    advice = Advice(
        cause, "Pair the positions with `torch.arange(len(x))`, or use `gather`.", paired
    )

    def afterwards() -> Advice:
        if c.op == "getitem":
            c.lineage.give(c.result, Square(advice))
        return advice

    return afterwards


def _takes_all_rows(first: Any) -> bool:
    return first is Ellipsis or (isinstance(first, slice) and first == slice(None))


@observer("diag diagonal trace getitem")
def note_diagonals(c: Call) -> Answer:
    """Code that goes on to the diagonal knows that it has every pair."""
    if mark := c.lineage.of(c.input, Square):
        if c.op != "getitem" or isinstance(c.index1, Tensor):
            mark.advice.settle(False)
    return None


@rule(
    f"{READS} setitem scatter",
    GATHER,
    X + "best = x.argmin(1)\nx[best]",
    X + "best = x.argmin(1)\nx[torch.arange(2), best]",
)
def positions_are_for_another_dimension(c: Call) -> Answer:
    """Positions found along one dimension are used along another."""
    if not (found := _one_index(c)) or not (mark := c.lineage.of(found[1], Found)):
        return None
    key, _, dim = found
    if not mark.history or dim == mark.dim or c.input.shape[: len(mark.shape)] != mark.shape:
        return None
    # In a square, a position along one side is also one along the other.
    if mark.dim is None or mark.shape[mark.dim] == c.input.shape[dim]:
        return None
    cause = f"{mark.history} Here {c[key]} counts along dimension {dim} of {c['input']}."
    return Advice(cause, f"Use them along dimension {mark.dim}, with `take_along_dim` or `gather`.")


@rule(READS, LANGUAGE, SORTED + "totals[order]", SORTED + "totals[order.argsort()]")
def order_is_applied_twice(c: Call) -> Answer:
    """A sort is undone with its own order."""
    found = _one_index(c)
    if not found or not (mark := c.lineage.of(found[1], Found)) or not mark.sorted_from:
        return None
    key, order, dim = found
    before = c.lineage.of(c.input, InOrder)
    if not (before and before.order is mark and before.dim == dim):

        def afterwards() -> None:
            if c.result.ndim == c.input.ndim and c.input is not order:
                c.lineage.give(c.result, InOrder(mark, dim))

        return afterwards
    along = dim if order.ndim > 1 else 0
    if torch.equal(order, order.argsort(dim=along)):
        return None
    cause = (
        f"{c['input']} is already in the order {c[key]}. Reading through that order again does not "
        "undo the sort, but shuffles the values once more."
    )
    return Advice(
        cause, "Use the order's `argsort`.", change(**{key: f"{key}.argsort(dim={along})"})
    )


@rule(
    "masked_fill masked_select where getitem setitem",
    LANGUAGE,
    SORTED + "x.masked_fill(totals > 3, 0)",
    SORTED + "x.masked_fill((totals > 3)[order.argsort()], 0)",
)
def mask_is_in_sorted_order(c: Call) -> Answer:
    """A mask made from sorted values is used on the unsorted ones."""
    key = "index0" if c.op.endswith("item") else "mask"
    mask = c.values.get(key)
    if not (mark := c.lineage.of(mask, InOrder)) or c.values[key].dtype != torch.bool:
        return None
    origin = mark.order.sorted_from and mark.order.sorted_from()
    if not isinstance(origin, Tensor) or not any(origin is each for each in (c.input, c.source)):
        return None
    steps = origin.diff(dim=mark.dim)
    if (steps >= 0).all() or (steps <= 0).all():
        return None
    cause = f"{c[key]} was made from sorted values, and here it masks them in their first order."
    return Advice(cause, "Put the mask back first: `mask.scatter(dim, order, mask)`.")
