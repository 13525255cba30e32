"""Follow operations in which each element of the result has one source.

To find that source, the operation is run again on tensors that hold a label for each element.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from checks.tracing.addressing import Addressing, find_addressing
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, LinkRule, Links, OperandLinks, ReadMask, take_ints
from checks.tracing.memory import Operand

#: An indexed tensor gets a label for every element only if it is at most this many times as large
#: as the result, or as the largest index tensor.
MAX_LABELS_PER_READ = 8
#: float32 holds every integer below this exactly.
_FLOAT32_EXACT_BELOW = 2**24


class IndexedReadRule(LinkRule):
    """Follows a read by index or by mask, such as `x[i]`, `gather` or `embedding`."""

    @property
    def _indexed(self) -> Operand:
        return next(iter(self.op.operands))

    @cached_property
    def _addressing(self) -> Addressing:
        """The addressing, with storage offsets as the labels."""
        indexed, *indices = self.op.operands
        layout = indexed.layout
        read_size = max(operand.size for operand in (self.output, *indices))
        if layout.span <= MAX_LABELS_PER_READ * read_size or not layout.shape:
            return find_addressing(self.op, indexed.offsets)

        # An offset is `start + i * strides[0] + j * strides[1] + ...`. We look up each term on its
        # own. The labels are then expanded vectors, and not a tensor as large as the indexed one.
        terms = []
        for dim, (size, stride) in enumerate(zip(layout.shape, layout.strides)):
            trailing_ones = [1] * (len(layout.shape) - dim - 1)
            labels = (torch.arange(size) * stride).view(size, *trailing_ones)
            terms.append(find_addressing(self.op, labels.expand(layout.shape)))
        offsets = sum((term.elements for term in terms), torch.tensor(layout.start))
        return replace(terms[0], elements=offsets)

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        source_offsets = take_ints(self._addressing.elements, links.location)
        yield OperandLinks(self._indexed, links.moved_to(source_offsets))
        for index, offsets in self._addressing.choosers:
            yield OperandLinks(index, links.moved_to(take_ints(offsets, links.location)), "chooser")

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        source_offsets = self._addressing.elements
        yield ReadMask(self._indexed, wanted.reshape(source_offsets.shape), source_offsets)
        for index, offsets in self._addressing.choosers:
            yield ReadMask(index, wanted.reshape(offsets.shape), offsets)


class RearrangeRule(LinkRule):
    """Follows `cat`, `flip`, `pad` and other operations that move elements without an index.

    The elements of all the operands are labelled 1, 2, 3 and so on. The label 0 is for padding.
    """

    @cached_property
    def _first_labels(self) -> dict[Operand, int]:
        """The label of each operand's first element."""
        sizes = [operand.size for operand in self.op.operands]
        return dict(zip(self.op.operands, np.cumsum([1, *sizes]).tolist()))

    @property
    def _label_count(self) -> int:
        return 1 + sum(operand.size for operand in self.op.operands)

    @cached_property
    def _output_labels(self) -> Tensor:
        """The label of the source of each element of the output."""
        labels = self.output.memory.arange((self._label_count,))
        if self.op.name == "im2col":  # It does not accept integers.
            fits_float32 = len(labels) < _FLOAT32_EXACT_BELOW
            labels = labels.to(torch.float32 if fits_float32 else torch.float64)

        def labels_for(operand: Operand) -> Tensor:
            first = self._first_labels[operand]
            return labels[first : first + operand.size].view(operand.shape)

        arguments = self.op.arguments_with(labels_for)
        arguments["value"] = 0  # This is the padding of `constant_pad_nd`. The others ignore it.
        return self.op.rerun(arguments)[0].int()

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        labels = take_ints(self._output_labels, links.location)
        operands = list(self._first_labels)
        first_labels = list(self._first_labels.values())
        # Padding gets the number -1, and has no source.
        operand_numbers = np.searchsorted(first_labels, labels, "right") - 1
        for number in np.unique(operand_numbers[operand_numbers >= 0]).tolist():
            operand = operands[number]
            in_operand = operand_numbers == number
            offsets = operand.layout.offsets_of(labels[in_operand] - first_labels[number])
            yield OperandLinks(operand, links[in_operand].moved_to(offsets))

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        is_label_read = np.zeros(self._label_count, bool)
        is_label_read[self._output_labels.numpy()[wanted.numpy()]] = True
        for operand, first in self._first_labels.items():
            mask = torch.from_numpy(is_label_read[first : first + operand.size])
            yield ReadMask(operand, mask.view(operand.shape))


class IndexListRule(LinkRule):
    """Follows `nonzero` and `repeat_interleave(counts)`, which list indices of their operand."""

    @property
    def _operand(self) -> Operand:
        [operand] = self.op.operands
        return operand

    @cached_property
    def _source_offsets(self) -> Tensor:
        """For each index in the output, the offset of the operand's element that it refers to."""
        operand = self._operand
        if self.op.name == "nonzero":
            return operand.offsets[operand.values != 0][:, None].expand(self.output.shape)
        return operand.offsets.repeat_interleave(operand.values)

    def follow_back(self, links: Links, budget: Budget) -> Iterator[OperandLinks]:
        offsets = take_ints(self._source_offsets, links.location)
        yield OperandLinks(self._operand, links.moved_to(offsets, NO_WEIGHT))

    def read_masks(self, wanted: Tensor) -> Iterator[ReadMask]:
        yield ReadMask(self._operand, wanted, self._source_offsets)
