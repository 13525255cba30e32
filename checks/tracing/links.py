"""Links in hand while a question is followed back, and what a rule must say about an operation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from checks.runtime.storage import IntArray
from checks.tracing.limits import Budget
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import Step

Floats = NDArray[np.float64]
#: The weight of a link that has none. Like it, NaN survives every sum and product.
NO_WEIGHT = np.nan


@dataclass(frozen=True)
class Links:
    """Parallel arrays: the thread of each link, where it has got to, and its weight."""

    thread: IntArray
    at: IntArray
    weight: Floats

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, rows: NDArray) -> "Links":
        return Links(self.thread[rows], self.at[rows], self.weight[rows])

    def to(self, at: IntArray, factor: Floats | float = 1.0) -> "Links":
        return Links(self.thread, at, self.weight * factor)

    @staticmethod
    def joined(parts: Sequence["Links"]) -> "Links":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((each.thread, each.at, each.weight) for each in parts))
        return Links(*map(np.concatenate, columns))

    def merged(self) -> "Links":
        """One link for each thread and place, in order, without those that cancel."""
        if not len(self):
            return self
        keys = self.thread * (self.at.max() + 1) + self.at
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        total, scale = np.bincount(group, self.weight), np.bincount(group, abs(self.weight))
        weights = np.where(np.isinf(total), NO_WEIGHT, total).astype(np.float64)
        return Links(self.thread[first], self.at[first], weights)[~(abs(weights) <= 1e-13 * scale)]


class Pull(NamedTuple):
    """Links that have been taken back through an operation, to places in an operand's storage."""

    operand: Operand
    links: Links
    role: Literal["source", "chooser", "lost"] = "source"
    #: For lost writes, which write each link is part of.
    slots: IntArray | None = None


class Read(NamedTuple):
    """The elements of an operand that were read: where `wanted` is True."""

    operand: Operand
    wanted: Tensor
    #: The places that `wanted` stands over, if it does not stand over the operand itself.
    places: Tensor | None = None


class Rule:
    """How one output of a step follows from its operands."""

    def __init__(self, step: Step, number: int) -> None:
        self.step, self.number, self.output = step, number, step.outputs[number]

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        """Take links back from flat positions in the output. They come sorted by thread."""
        raise NotImplementedError

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        """What was read for the outputs that are `wanted`, in time linear in the sizes."""
        raise NotImplementedError


def taken(tensor: Tensor, positions: IntArray) -> Tensor:
    return tensor.take(torch.from_numpy(positions))


def looked_up(table: Tensor, positions: IntArray) -> IntArray:
    return taken(table, positions).long().numpy()


def runs(starts: IntArray, counts: IntArray, budget: Budget) -> tuple[IntArray, IntArray]:
    """Ranges end to end: the number of the range that each member is in, and the members."""
    budget.allow(int(counts.sum()))
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - counts.cumsum() + counts)[which]
