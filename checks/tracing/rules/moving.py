"""Operations that give each element of the result one source. Torch moves numbers to say which."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from checks.tracing.addressing import Addressing, address
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule, looked_up
from checks.tracing.memory import Operand

#: A lookup is sparse if it reads from this many times more than its result or an index holds.
SPARSE = 8


class Lookup(Rule):
    """A read by index or by mask."""

    @cached_property
    def table(self) -> tuple[Operand, Addressing]:
        data, *indices = self.step.operands
        layout = data.layout
        work = max(each.size for each in (self.output, *indices))
        if layout.span <= SPARSE * work or not layout.shape:
            return data, address(self.step, data.places)
        # Numbering all of a large tensor would be wasted, so each dimension is looked up alone.
        found = []
        for dim, (size, stride) in enumerate(zip(layout.shape, layout.strides)):
            along = (torch.arange(size) * stride).view(size, *[1] * (len(layout.shape) - dim - 1))
            found.append(address(self.step, along.expand(layout.shape)))
        return data, replace(
            found[0], cells=sum((each.cells for each in found), torch.tensor(layout.start))
        )

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        data, addressing = self.table
        yield Pull(data, links.to(looked_up(addressing.cells, links.at)))
        for index, entries in addressing.entries:
            yield Pull(index, links.to(looked_up(entries, links.at)), "chooser")

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        data, addressing = self.table
        for operand, places in ((data, addressing.cells), *addressing.entries):
            yield Read(operand, wanted.reshape(places.shape), places)


class Move(Rule):
    """`cat`, `flip`, `pad` and the like."""

    @cached_property
    def firsts(self) -> dict[Operand, int]:
        """The operands' elements are numbered end to end from 1, which leaves 0 for padding."""
        sizes = [each.size for each in self.step.operands]
        return dict(zip(self.step.operands, np.cumsum([1, *sizes]).tolist()))

    @cached_property
    def table(self) -> Tensor:
        total = 1 + sum(each.size for each in self.firsts)
        numbers = self.output.memory.numbers((total,))
        if self.step.name == "im2col":  # It takes no integers.
            numbers = numbers.to(torch.float32 if total < 2**24 else torch.float64)
        given = self.step.given(
            lambda each: numbers[self.firsts[each] :][: each.size].view(each.shape)
        )
        return self.step.again(given | {"value": 0})[0].int()

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        numbers, operands = looked_up(self.table, links.at), list(self.firsts.items())
        owners = np.searchsorted([first for _, first in operands], numbers, "right") - 1
        for owner in np.unique(owners[owners >= 0]).tolist():
            (operand, first), own = operands[owner], owners == owner
            yield Pull(operand, links[own].to(operand.layout.offsets_of(numbers[own] - first)))

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        hit = np.zeros(1 + sum(each.size for each in self.firsts), bool)
        hit[self.table.numpy()[wanted.numpy()]] = True
        for operand, first in self.firsts.items():
            yield Read(operand, torch.from_numpy(hit[first:][: operand.size]).view(operand.shape))


class Listing(Rule):
    """`nonzero` and `repeat_interleave`, whose results are positions in their input."""

    @cached_property
    def table(self) -> tuple[Operand, Tensor]:
        [operand] = self.step.operands
        if self.step.name == "nonzero":
            return operand, operand.places[operand.values != 0][:, None].expand(self.output.shape)
        return operand, operand.places.repeat_interleave(operand.values)

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        operand, places = self.table
        yield Pull(operand, links.to(looked_up(places, links.at), NO_WEIGHT))

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        operand, places = self.table
        yield Read(operand, wanted, places)
