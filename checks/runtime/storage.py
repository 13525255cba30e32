"""Convert between the elements of a tensor and their offsets in its storage.

A flat index is an element's number in row-major order. An offset is the element's index in the
storage behind the tensor. The two are equal only for a contiguous tensor that starts at offset 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

IntArray = NDArray[np.int64]


def storage_offsets(tensor: Tensor) -> Tensor:
    """Return the storage offset of every element, as a CPU tensor of the same shape."""
    offsets = torch.tensor(tensor.storage_offset(), device="cpu")
    for size, stride in zip(tensor.shape, tensor.stride()):
        offsets = offsets[..., None] + stride * torch.arange(size, device="cpu")
    return offsets


class _MergedDim(NamedTuple):
    """One dimension, or several neighbouring dimensions that can be viewed as one."""

    stride: int
    size: int
    #: How much the flat index grows with each move along this dimension.
    flat_stride: int


@dataclass(frozen=True)
class StridedLayout:
    """The shape, strides and first offset of a tensor, without its values.

    Its methods convert only the elements that you ask for, so the tensor may be of any size.
    """

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int

    @classmethod
    def of(cls, tensor: Tensor) -> "StridedLayout":
        return cls(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    @property
    def size(self) -> int:
        """The number of elements."""
        return prod(self.shape)

    @property
    def span(self) -> int:
        """The length of the storage from the first element to the last, gaps included."""
        if self.size == 0:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))

    def view(self, storage: Tensor) -> Tensor:
        """Return a view of `storage` with this layout. `storage` is 1-D, and indexed by offset."""
        return storage.as_strided(self.shape, self.strides, self.start)

    def expand(self, shape: Sequence[int]) -> "StridedLayout":
        """Return the layout that broadcasting to `shape` gives."""
        new_dims = (0,) * (len(shape) - len(self.shape))
        old_dims = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides)]
        return StridedLayout(tuple(shape), (*new_dims, *old_dims), self.start)

    @cached_property
    def is_non_overlapping(self) -> bool:
        """Whether the strides guarantee that no two elements have the same offset.

        Each stride must be larger than the sum of `stride * (size - 1)` over the dimensions with
        smaller strides. A few layouts fail this test although their elements do not overlap.
        """
        reach = 0
        for dim in sorted(self._merged_dims):
            if dim.stride <= reach:
                return self.size == 0
            reach += dim.stride * (dim.size - 1)
        return True

    def offsets_of(self, flat_indices: IntArray) -> IntArray:
        """Return the storage offsets of the elements at these flat indices."""
        offsets = np.full(len(flat_indices), self.start)
        for dim in self._merged_dims:
            offsets += flat_indices // dim.flat_stride % dim.size * dim.stride
        return offsets

    def flat_indices_at(self, offsets: IntArray) -> IntArray:
        """Return the flat index of an element at each offset, or -1 where there is no element."""
        if self.size == 0:
            return np.full(len(offsets), -1)
        if not self.is_non_overlapping:
            known, first_indices = self._sorted_offsets
            rows = np.searchsorted(known, offsets).clip(max=len(known) - 1)
            return np.where(known[rows] == offsets, first_indices[rows], -1)
        remainders = offsets - self.start
        flat_indices = np.zeros_like(offsets)
        for dim in sorted(self._merged_dims, reverse=True):
            indices = np.minimum(np.maximum(remainders // dim.stride, 0), dim.size - 1)
            remainders -= indices * dim.stride
            flat_indices += indices * dim.flat_stride
        return np.where(remainders == 0, flat_indices, -1)

    @cached_property
    def _merged_dims(self) -> list[_MergedDim]:
        """The dimensions from last to first, merged where possible, without those of size 1."""
        dims: list[_MergedDim] = []
        flat_stride = 1
        for size, stride in zip(reversed(self.shape), reversed(self.strides)):
            if dims and stride == dims[-1].stride * dims[-1].size:
                inner = dims[-1]
                dims[-1] = _MergedDim(inner.stride, inner.size * size, inner.flat_stride)
            elif size != 1:
                dims.append(_MergedDim(stride, size, flat_stride))
            flat_stride *= size
        return dims

    @cached_property
    def _sorted_offsets(self) -> tuple[IntArray, IntArray]:
        """The distinct offsets in rising order, and the first flat index that has each one."""
        return np.unique(self.offsets_of(np.arange(self.size)), return_index=True)
