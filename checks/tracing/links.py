"""The links that are followed back through a recording, and the rules that move them."""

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
from checks.tracing.recorded_op import RecordedOp

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
#: The weight of a link that is not linear. It is NaN, because any sum or product with NaN is NaN.
NO_WEIGHT = np.nan
#: Weights cancel if their sum is at most this fraction of the sum of their absolute values.
_CANCELLATION_RTOL = 1e-13


@dataclass(frozen=True)
class Links:
    """Many links on their way from a result back to the inputs, as three parallel arrays."""

    #: The number of the query that each link answers, such as "the sources of element 5".
    query: IntArray
    #: The element that each link has reached. It is a flat index in an operation's output when the
    #: links are passed to a rule, and an offset in an operand's storage when they come back.
    location: IntArray
    weight: FloatArray

    def __len__(self) -> int:
        return len(self.location)

    def __getitem__(self, rows: IntArray | BoolArray) -> "Links":
        return Links(self.query[rows], self.location[rows], self.weight[rows])

    def moved_to(self, location: IntArray, factor: FloatArray | float = 1.0) -> "Links":
        """Return these links at new locations, with their weights multiplied by `factor`."""
        return Links(self.query, location, self.weight * factor)

    @staticmethod
    def concatenate(parts: Sequence["Links"]) -> "Links":
        if len(parts) == 1:
            return parts[0]
        return Links(
            np.concatenate([part.query for part in parts]),
            np.concatenate([part.location for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )

    def merged(self) -> "Links":
        """Add up the links that have the same query and location, and drop those that cancel.

        The result is sorted by query, and then by location.
        """
        if len(self) == 0:
            return self
        keys = self.query * (self.location.max() + 1) + self.location
        _, first_rows, groups = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(groups, self.weight)
        scales = np.bincount(groups, abs(self.weight))
        weights = np.where(np.isinf(totals), NO_WEIGHT, totals).astype(np.float64)
        cancelled = abs(weights) <= _CANCELLATION_RTOL * scales
        return Links(self.query[first_rows], self.location[first_rows], weights)[~cancelled]


class OperandLinks(NamedTuple):
    """Links that were followed back through an operation, to offsets in an operand's storage."""

    operand: Operand
    links: Links
    role: Literal["source", "chooser", "lost"] = "source"
    #: For lost writes, the slot of the write that each link belongs to.
    slots: IntArray | None = None


class ReadMask(NamedTuple):
    """The elements of an operand that an operation read."""

    operand: Operand
    #: True for each element that was read. Without `offsets`, it broadcasts with the operand.
    mask: Tensor
    #: The storage offset that each element of `mask` refers to.
    offsets: Tensor | None = None


class LinkRule:
    """Says how one output of a recorded operation depends on the operands."""

    def __init__(self, op: RecordedOp, output_number: int) -> None:
        self.op = op
        self.output_number = output_number
        self.output = op.outputs[output_number]

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        """Move `links` from flat indices in the output to offsets in the operands' storages.

        The caller passes `links` sorted by query.
        """
        raise NotImplementedError

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        """Say what was read to compute the elements of the output where `wanted` is True.

        This must take time in proportion to the sizes of the tensors, however many links there are.
        """
        raise NotImplementedError


def take_values(tensor: Tensor, flat_indices: IntArray) -> Tensor:
    """Return the elements of `tensor` at these flat indices."""
    return tensor.take(torch.from_numpy(flat_indices))


def take_ints(tensor: Tensor, flat_indices: IntArray) -> IntArray:
    """Return the elements of an integer tensor at these flat indices, as a NumPy array."""
    return take_values(tensor, flat_indices).long().numpy()


def expand_ranges(starts: IntArray, counts: IntArray, budget: Budget) -> tuple[IntArray, IntArray]:
    """Concatenate several ranges. Return two arrays: which range each value is from, and the value.

    With starts [10, 20] and counts [2, 3], it returns [0, 0, 1, 1, 1] and [10, 11, 20, 21, 22].
    """
    budget.check_links(int(counts.sum()))
    range_numbers = np.repeat(np.arange(len(counts)), counts)
    members_before = counts.cumsum() - counts
    return range_numbers, np.arange(len(range_numbers)) + (starts - members_before)[range_numbers]
