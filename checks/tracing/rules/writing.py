"""Operations that send values to the cells that an index names, where several may meet.

Autograd would be wrong about these: it credits every one of several writes to the same place,
though only one survives.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from checks.runtime.storage import IntArray
from checks.tracing.addressing import Addressing, address, carried
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule, looked_up, runs, taken
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import Step

_ALIASES = {"add": "sum", "multiply": "prod"}


def combining(step: Step) -> str:
    """How the values that meet in a cell are combined. "" is for a write that overwrites."""
    if step.arguments.get("accumulate") or step.name in ("scatter_add", "index_add", "bincount"):
        return "sum"
    reduce = step.arguments.get("reduce") or ""
    return _ALIASES.get(reduce, reduce)


def source_of(step: Step) -> Operand | None:
    keys = ("values", "src", "source", "value", "weights")
    given = [step.arguments.get(key) for key in ("self",) * ("unpool" in step.name) + keys]
    return next((each for each in given if isinstance(each, Operand)), None)


def addressing_of(step: Step) -> Addressing:
    """With the flat position in the output of each slot's cell."""
    output = step.outputs[0]
    if step.name == "bincount":
        ids = step.arguments["self"]
        return Addressing(ids.values, [(ids, ids.places)])
    return address(step, output.memory.numbers(output.shape))


def _same(first: Tensor, second: Tensor) -> NDArray[np.bool_]:
    return ((first == second) | ((first != first) & (second != second))).numpy()


class Write(Rule):
    def __init__(self, step: Step, number: int) -> None:
        super().__init__(step, number)
        self.how, self.source = combining(step), source_of(step)
        starts_empty = step.name == "bincount" or "unpool" in step.name
        self.target: Operand | None = None if starts_empty else step.arguments["self"]
        #: Whether a cell that is written keeps a share of its old value.
        self.keeps_old = bool(self.how) and step.arguments.get("include_self", True)

    @cached_property
    def addressing(self) -> Addressing:
        return addressing_of(self.step)

    @cached_property
    def by_cell(self) -> tuple[IntArray, IntArray]:
        """The slots' cells in rising order, and the slots in that order."""
        cells, slots = self.addressing.cells.flatten().sort(stable=True)
        return cells.long().numpy(), slots.numpy()

    @cached_property
    def sent(self) -> tuple[Tensor, Tensor]:
        """The place and the value that each slot carries."""
        assert self.source is not None
        shape, name = self.addressing.cells.shape, self.step.name
        return carried(name, self.source.places, shape), carried(name, self.source.values, shape)

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        cells, order = self.by_cell
        starts = np.searchsorted(cells, links.at)
        counts = np.searchsorted(cells, links.at, "right") - starts
        rows, members = runs(starts, counts, budget)
        slots = order[members]
        old, weights = self._weights(links.at, counts, rows, slots)
        if self.target is not None:
            kept = links.to(self.target.layout.expand(self.output.shape).offsets_of(links.at), old)
            yield Pull(self.target, kept[old != 0])
        if not len(slots):
            return
        parts = [*self.addressing.entries, *([(self.source, self.sent[0])] if self.source else [])]
        through = weights != 0
        for operand, places in parts:
            reached = links[rows].to(looked_up(places, slots), weights)
            yield Pull(operand, reached[through], "source" if operand is self.source else "chooser")
            if not self.how and not through.all():
                yield Pull(operand, reached[~through], "lost", slots[~through])

    def _weights(
        self, at: IntArray, counts: IntArray, rows: IntArray, slots: IntArray
    ) -> tuple[NDArray, NDArray]:
        """The weight of each cell's old value, and of each slot. `rows` are the slots' cells."""
        old = np.where(counts == 0, 1.0, float(self.keeps_old))
        if not len(slots) or (self.source is None and not self.how):
            return old, np.ones(len(slots))
        if self.how == "sum":
            one = NO_WEIGHT if self.output.dtype == torch.bool else 1.0
            return old, np.full(len(slots), one * self.step.arguments.get("alpha", 1))
        if self.how == "mean":
            share = 1 / np.maximum(counts + self.keeps_old, 1)
            if not self.output.dtype.is_floating_point:
                share[share < 1] = NO_WEIGHT
            return np.where(old == 0, 0, share), share[rows]
        if self.source is None:
            return old * self.step.arguments["value"] ** counts.astype(float), np.ones(len(slots))
        assert self.step.landed is not None
        sent, landed = taken(self.sent[1], slots), taken(self.step.landed, slots)
        if not self.how:
            # Threads may write in any order, so the survivor is told by the value that is there.
            rank = np.arange(len(slots)) + len(slots) * _same(sent.to(landed.dtype), landed)
            best = np.zeros(len(at), np.int64)
            np.maximum.at(best, rows, rank)
            return old, (rank == best[rows]).astype(float)
        assert self.target is not None
        before = taken(self.target.values, at)
        if self.how == "prod":
            # One zero hides every other factor.
            zeros, old_zero = (sent == 0).numpy(), (before == 0).numpy() & self.keeps_old
            hidden = np.bincount(rows, zeros, len(at)) + old_zero > 0
            counts_in, old_counts = zeros | ~hidden[rows], old_zero | ~hidden
        else:
            counts_in, old_counts = _same(sent, landed), np.zeros(len(at), bool)
            old_counts[rows] = _same(before[rows], landed)
        shared = np.where(old_counts & self.keeps_old, NO_WEIGHT, 0)
        return np.where(counts == 0, 1.0, shared), np.where(counts_in, NO_WEIGHT, 0)

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        cells = self.addressing.cells
        slots = torch.from_numpy(np.asarray(wanted.numpy().reshape(-1)[cells.numpy()]))
        if cells.numel():
            yield from (Read(index, slots, entries) for index, entries in self.addressing.entries)
            if self.source is not None:
                yield Read(self.source, slots, self.sent[0])
        if self.target is not None:
            left = wanted.numpy().flatten()
            left[cells.numpy()] &= self.keeps_old
            yield Read(self.target, torch.from_numpy(left).view(wanted.shape))
