"""Find which element each part of an indexed read or write refers to.

Such an operation has one *slot* for each value that it reads or writes: `x[[2, 0, 2]]` has three
slots if `x` is a vector. To find the element of each slot, torch applies the same index to a tensor
of labels, such as flat indices. This module also finds which element of each index tensor belongs
to each slot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from checks.runtime.tensors import MASK_DTYPES
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import RecordedOp


class SlotOffsets(NamedTuple):
    """An operand, and the storage offset of the element that each slot takes from it."""

    operand: Operand
    offsets: Tensor


@dataclass(frozen=True)
class Addressing:
    """What the slots of one operation refer to. Each tensor here has an element for each slot."""

    #: The label of the element that each slot reads or writes.
    elements: Tensor
    #: For each index tensor or mask, which of its elements chose each slot's element.
    choosers: Sequence[SlotOffsets]


def find_addressing(op: RecordedOp, labels: Tensor) -> Addressing:
    """Apply the operation's indices to `labels`, which has the shape of the indexed tensor."""
    arguments = op.arguments
    if op.name == "embedding":
        return _advanced_indexing(labels, [arguments["indices"]])
    if op.name.startswith("max_unpool"):
        return _max_unpool(labels, arguments["indices"], len(arguments["output_size"]))
    if "indices" in arguments:
        return _advanced_indexing(labels, arguments["indices"])
    if "mask" in arguments:
        return _masked(labels, arguments["mask"])
    index = arguments["index"]
    if op.name in ("take", "put"):
        return one_slot_per_index(labels.take(index.values), index)
    if op.name.startswith("index_"):
        return _index_select(labels, arguments["dim"], index)
    return one_slot_per_index(labels.gather(arguments["dim"], index.values), index)


def one_slot_per_index(elements: Tensor, index: Operand) -> Addressing:
    """Describe an operation whose slots have the same shape as its index tensor."""
    return Addressing(elements, [SlotOffsets(index, index.offsets)])


def _max_unpool(labels: Tensor, index: Operand, spatial_dims: int) -> Addressing:
    # Each element of the index is a flat index into one plane of the output.
    elements = labels.flatten(-spatial_dims).gather(-1, index.values.flatten(-spatial_dims))
    return one_slot_per_index(elements.view(index.shape), index)


def _masked(labels: Tensor, mask: Operand) -> Addressing:
    labels, mask_offsets, selected = torch.broadcast_tensors(labels, mask.offsets, mask.values)
    return Addressing(labels[selected], [SlotOffsets(mask, mask_offsets[selected])])


def _index_select(labels: Tensor, dim: int, index: Operand) -> Addressing:
    """Describe `index_select`, `index_add` and the others that take a 1-D index along `dim`."""
    if labels.ndim == 0:
        return one_slot_per_index(labels.expand(index.shape), index)
    non_negative = index.values.reshape(-1) % max(labels.size(dim), 1)
    dim %= labels.ndim
    elements = labels[(slice(None),) * dim + (non_negative.long(),)]
    shape = [index.size if axis == dim else 1 for axis in range(elements.ndim)]
    offsets = index.offsets.reshape(shape).expand_as(elements)
    return Addressing(elements, [SlotOffsets(index, offsets)])


def _advanced_indexing(labels: Tensor, indices: Sequence[Operand | None]) -> Addressing:
    """Describe `labels[indices]`, where None stands for `:`."""
    index_tensors: list[Tensor | None] = []
    index_offsets: dict[Operand, Tensor] = {}
    indexed_dims: list[int] = []
    dim = 0
    for index in indices:
        if index is None:
            index_tensors.append(None)
            dim += 1
            continue
        if index.dtype in MASK_DTYPES:
            mask = index.values.bool()
            index_tensors.append(mask)
            index_offsets[index] = index.offsets[mask]
            dim_count = mask.ndim
        else:
            index_tensors.append(index.values)
            index_offsets[index] = index.offsets
            dim_count = 1
        indexed_dims += range(dim, dim + dim_count)
        dim += dim_count
    elements = torch.ops.aten.index(labels, index_tensors)

    # The indices' broadcast shape replaces the indexed dimensions if those are adjacent.
    # Otherwise it comes first.
    index_shape = np.broadcast_shapes(*(offsets.shape for offsets in index_offsets.values()))
    are_adjacent = indexed_dims and indexed_dims[-1] - indexed_dims[0] == len(indexed_dims) - 1
    dims_before = indexed_dims[0] if are_adjacent else 0
    dims_after = elements.ndim - dims_before - len(index_shape)
    aligned_shape = (1,) * dims_before + index_shape + (1,) * dims_after
    choosers = [
        SlotOffsets(index, offsets.expand(index_shape).reshape(aligned_shape).expand_as(elements))
        for index, offsets in index_offsets.items()
    ]
    return Addressing(elements, choosers)


def align_with_slots(op_name: str, source: Tensor, slots: torch.Size) -> Tensor:
    """Return the element of `source` that each slot of a write carries, in the slots' shape."""
    if "index_put" in op_name or source.ndim == 0:
        extra_dims = max(source.ndim - len(slots), 0)  # These can only have size 1.
        return source.reshape(source.shape[extra_dims:]).expand(slots)
    if op_name.startswith("scatter") and source.ndim == len(slots):
        return source[tuple(slice(size) for size in slots)]
    return source.flatten()[: prod(slots)].reshape(slots)
