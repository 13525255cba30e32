"""For the calls that take an index: which element each index entry points at.

Torch does the pointing, on a tensor that holds its own positions. All that is written down here
is how an index lines up with the values that it reads or writes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor

from checks.tracing.memory import Operand
from checks.tracing.operations import MASK_DTYPES
from checks.tracing.recorded_op import Step


@dataclass(frozen=True)
class Addressing:
    """One slot for each value read or written."""

    #: What each slot points at, among the numbers that stood for the indexed tensor.
    cells: Tensor
    #: Each index tensor, with the place in its storage of the entry behind each slot.
    entries: Sequence[tuple[Operand, Tensor]]


def address(step: Step, numbers: Tensor) -> Addressing:
    name, arguments = step.name, step.arguments
    if name == "embedding":
        return _brackets(numbers, [arguments["indices"]])
    if name.startswith("max_unpool"):
        index, rank = arguments["indices"], len(arguments["output_size"])
        planes = numbers.flatten(-rank).gather(-1, index.values.flatten(-rank))
        return Addressing(planes.view(index.shape), [(index, index.places)])
    if "indices" in arguments:
        return _brackets(numbers, arguments["indices"])
    if "mask" in arguments:
        mask = arguments["mask"]
        numbers, entries, hits = torch.broadcast_tensors(numbers, mask.places, mask.values)
        return Addressing(numbers[hits], [(mask, entries[hits])])
    index = arguments["index"]
    if name in ("take", "put"):
        return Addressing(numbers.take(index.values), [(index, index.places)])
    dim = arguments["dim"]
    if not name.startswith("index_"):
        return Addressing(numbers.gather(dim, index.values), [(index, index.places)])
    if not numbers.ndim:
        return Addressing(numbers.expand(index.shape), [(index, index.places)])
    line = index.values.reshape(-1) % max(numbers.size(dim), 1)
    cells = numbers[(slice(None),) * (dim % numbers.ndim) + (line.long(),)]
    along = [index.size if axis == dim % cells.ndim else 1 for axis in range(cells.ndim)]
    return Addressing(cells, [(index, index.places.reshape(along).expand_as(cells))])


def _brackets(numbers: Tensor, indices: Sequence[Operand | None]) -> Addressing:
    given = [e and (e.values.bool() if e.dtype in MASK_DTYPES else e.values) for e in indices]
    cells = torch.ops.aten.index(numbers, given)
    entries, used, dim = [], list[int](), 0
    for index in indices:
        span = 1
        if index is not None:
            is_mask = index.dtype in MASK_DTYPES
            span = len(index.shape) if is_mask else 1
            entries.append((index, index.places[index.values.bool()] if is_mask else index.places))
            used += range(dim, dim + span)
        dim += span
    # The indices' common shape takes their place if they are neighbours, and else goes first.
    block = np.broadcast_shapes(*(entry.shape for _, entry in entries))
    lead = used[0] if used and used[-1] - used[0] == len(used) - 1 else 0
    shape = (1,) * lead + block + (1,) * (cells.ndim - lead - len(block))
    lined_up = [(at, entry.expand(block).reshape(shape).expand_as(cells)) for at, entry in entries]
    return Addressing(cells, lined_up)


def carried(name: str, source: Tensor, slots: torch.Size) -> Tensor:
    """The element of a write's source that each slot carries."""
    if "index_put" in name or not source.ndim:
        return source.reshape(source.shape[max(source.ndim - len(slots), 0) :]).expand(slots)
    if name.startswith("scatter") and source.ndim == len(slots):
        return source[tuple(slice(size) for size in slots)]
    return source.flatten()[: prod(slots)].reshape(slots)
