"""For the calls that take an index: which element each index entry points at.

Torch does the pointing, on a tensor that holds its own positions. All that is written down here
is how an index lines up with the values that it reads or writes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

READS = {"index", "masked_select", "embedding", "gather", "take", "index_select"}
WRITES = {
    *("index_put", "_index_put_impl", "masked_scatter", "scatter", "scatter_add", "scatter_reduce"),
    *("put", "index_add", "index_copy", "index_fill", "index_reduce"),
}


@dataclass(frozen=True)
class Addressing:
    """One slot for each value read or written."""

    #: The flat position, in the indexed tensor, that each slot points at.
    cells: Tensor
    #: Each index tensor, with the flat position in it of the entry behind each slot.
    entries: Sequence[tuple[Tensor, Tensor]]


def numbered(tensor: Tensor) -> Tensor:
    return torch.arange(tensor.numel()).reshape(tensor.shape)


def address(name: str, arguments: dict[str, Any]) -> Addressing:
    positions = numbered(next(iter(arguments.values())))
    if name == "embedding":
        return _brackets(positions, [arguments["indices"]])
    if "indices" in arguments:
        return _brackets(positions, arguments["indices"])
    if "mask" in arguments:
        positions, entries = torch.broadcast_tensors(positions, numbered(arguments["mask"]))
        mask = arguments["mask"].expand_as(positions)
        return Addressing(positions[mask], [(arguments["mask"], entries[mask])])
    index = arguments["index"]
    if name in ("take", "put"):
        return Addressing(positions.take(index), [(index, numbered(index))])
    dim = arguments["dim"]
    if not name.startswith("index_"):
        return Addressing(positions.gather(dim, index), [(index, numbered(index))])
    length = positions.size(dim) if positions.ndim else 1
    cells = positions.index_select(dim, index % max(length, 1))
    along = [-1 if axis == dim % cells.ndim else 1 for axis in range(cells.ndim)]
    return Addressing(cells, [(index, numbered(index).reshape(along).expand_as(cells))])


def _brackets(positions: Tensor, indices: Sequence[Tensor | None]) -> Addressing:
    cells = torch.ops.aten.index(positions, indices)
    entries, used, dim = [], list[int](), 0
    for index in indices:
        span = 1
        if index is not None:
            is_mask = index.dtype in (torch.bool, torch.uint8)
            span = index.ndim if is_mask else 1
            entries.append((index, numbered(index)[index.bool()] if is_mask else numbered(index)))
            used += range(dim, dim + span)
        dim += span
    # The indices' common shape takes their place if they are neighbours, and else goes first.
    block = np.broadcast_shapes(*(entry.shape for _, entry in entries))
    lead = used[0] if used and used[-1] - used[0] == len(used) - 1 else 0
    shape = (1,) * lead + block + (1,) * (cells.ndim - lead - len(block))
    lined_up = [(at, entry.expand(block).reshape(shape).expand_as(cells)) for at, entry in entries]
    return Addressing(cells, lined_up)


def slot_sources(name: str, source: Tensor, slots: torch.Size) -> Tensor:
    """The flat position, in a write's source, of the value that each slot carries."""
    positions = numbered(source)
    if "index_put" in name:
        return positions.reshape(source.shape[max(source.ndim - len(slots), 0) :]).expand(slots)
    if name.startswith("scatter") and source.ndim == len(slots):
        return positions[tuple(slice(size) for size in slots)]
    return positions.flatten()[: slots.numel()].reshape(slots)
