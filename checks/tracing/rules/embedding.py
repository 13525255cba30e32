"""Follow `EmbeddingBag`, and an embedding's `max_norm`. Only rows that were looked up are used."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from checks.runtime.storage import IntArray
from checks.tracing.limits import Budget
from checks.tracing.links import (
    NO_WEIGHT,
    FloatArray,
    LinkRule,
    Links,
    OperandLinks,
    ReadMask,
    expand_ranges,
    take_ints,
    take_values,
)
from checks.tracing.memory import Operand, StorageKind
from checks.tracing.recorded_op import RecordedOp

#: torch's codes for the `mode` of a bag. The remaining code stands for "sum".
_BAG_MODE_MEAN = 1
_BAG_MODE_MAX = 2


class _BagContents(NamedTuple):
    #: The flat indices of the ids that are not padding.
    members: IntArray
    #: Bag `n` holds `members[bounds[n] : bounds[n + 1]]`.
    bounds: IntArray


class EmbeddingBagRule(LinkRule):
    """Follows the sum, mean or maximum of the table's rows in each bag."""

    def __init__(self, op: RecordedOp, output_number: int) -> None:
        super().__init__(op, output_number)
        self.table: Operand = op.arguments["weight"]
        self.ids: Operand = op.arguments["indices"]
        self.bag_starts: Operand = op.arguments["offsets"]
        self.sample_weights: Operand | None = op.arguments["per_sample_weights"]
        self.mode: int = op.arguments["mode"]

    @cached_property
    def _contents(self) -> _BagContents:
        ids = self.ids.values.numpy()
        members = np.flatnonzero(ids != self.op.arguments["padding_idx"])
        bag_count = self.output.shape[0]
        bounds = np.append(self.bag_starts.values.numpy(), len(ids))[: bag_count + 1]
        return _BagContents(members, np.searchsorted(members, bounds))

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        members, bounds = self._contents
        width = self.table.shape[1]
        bags, columns = np.divmod(links.location, width)
        bag_sizes = np.diff(bounds)[bags]
        # Each link becomes one link for each member of its bag.
        link_rows, member_numbers = expand_ranges(bounds[bags], bag_sizes, budget)
        member_links = links[link_rows]
        id_indices = members[member_numbers]
        table_indices = take_ints(self.ids.values, id_indices) * width + columns[link_rows]

        weights: FloatArray
        if self.mode == _BAG_MODE_MAX:
            values = take_values(self.table.values, table_indices).double().numpy()
            maxima = np.full(len(links), -np.inf)
            np.fmax.at(maxima, link_rows, values)
            weights = np.where(values < maxima[link_rows], 0, NO_WEIGHT)
        elif self.sample_weights is not None:
            weights = take_values(self.sample_weights.values, id_indices).double().numpy()
            offsets = self.sample_weights.layout.offsets_of(id_indices)
            to_sample_weights = member_links.moved_to(offsets, NO_WEIGHT)
            if self.sample_weights.kind == StorageKind.DATA:
                # A product of two inputs is not linear.
                weights = np.where(weights == 0, 0, NO_WEIGHT)
                yield OperandLinks(self.sample_weights, to_sample_weights, "source")
            else:
                yield OperandLinks(self.sample_weights, to_sample_weights, "chooser")
        elif self.mode == _BAG_MODE_MEAN:
            weights = 1 / bag_sizes[link_rows]
        else:
            weights = np.ones(len(link_rows))

        is_used = weights != 0
        to_table = member_links.moved_to(self.table.layout.offsets_of(table_indices), weights)
        yield OperandLinks(self.table, to_table[is_used])
        to_ids = member_links.moved_to(self.ids.layout.offsets_of(id_indices))
        yield OperandLinks(self.ids, to_ids[is_used], "chooser")
        # A bag is chosen by its own start, and by the start of the next bag.
        next_bags = np.minimum(bags + 1, self.bag_starts.size - 1)
        for bag_numbers in (bags, next_bags):
            to_starts = links.moved_to(self.bag_starts.layout.offsets_of(bag_numbers))
            yield OperandLinks(self.bag_starts, to_starts, "chooser")

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        members, bounds = self._contents
        id_indices = torch.from_numpy(members[bounds[0] : bounds[-1]])
        wanted_by_member = wanted.repeat_interleave(torch.from_numpy(np.diff(bounds)), 0)
        table_mask = torch.zeros(self.table.shape, dtype=torch.bool)
        table_mask.index_put_((self.ids.values[id_indices],), wanted_by_member, accumulate=True)
        yield ReadMask(self.table, table_mask)
        for operand in (self.ids, self.sample_weights):
            if operand is not None:
                yield ReadMask(operand, wanted_by_member.any(1), operand.offsets[id_indices])

        wanted_bags = wanted.any(1)
        own_starts = self.bag_starts.offsets[: len(wanted_bags)]
        next_starts = self.bag_starts.offsets[1:]
        for offsets in (own_starts, next_starts):
            yield ReadMask(self.bag_starts, wanted_bags[: len(offsets)], offsets)


class EmbeddingRenormRule(LinkRule):
    """Follows `max_norm`. Each element of a row that is scaled down depends on the whole row."""

    @cached_property
    def _is_row_scaled(self) -> Tensor:
        arguments = self.op.arguments
        table = arguments["self"].values
        ids = arguments["indices"].values.long().flatten()
        is_scaled = torch.zeros(len(table), dtype=torch.bool)
        is_scaled[ids] = table[ids].norm(arguments["norm_type"], 1) > arguments["max_norm"]
        return is_scaled

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        table: Operand = self.op.arguments["self"]
        width = table.shape[1]
        table_rows = links.location // width
        is_scaled = take_values(self._is_row_scaled, table_rows).numpy()
        unchanged = links.moved_to(table.layout.offsets_of(links.location))[~is_scaled]
        yield OperandLinks(table, unchanged)

        at_row_starts = links.moved_to(table_rows * width, NO_WEIGHT)[is_scaled].merged()
        widths = np.full(len(at_row_starts), width)
        link_rows, table_indices = expand_ranges(at_row_starts.location, widths, budget)
        whole_rows = at_row_starts[link_rows].moved_to(table.layout.offsets_of(table_indices))
        yield OperandLinks(table, whole_rows)

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        whole_rows = wanted.any(1) & self._is_row_scaled
        yield ReadMask(self.op.arguments["self"], wanted | whole_rows[:, None])
