"""The tensors of a run, as places in storages.

Links are between places, so a view needs no link of its own and a write reaches every alias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from checks.runtime.tensors import storage_id
from checks.tracing.limits import MAX_HELD, Untraceable

Ints = NDArray[np.int64]


class Kind(IntEnum):
    CONSTANT = 0
    #: Made from bools and indices alone, so that multiplying by it counts as choosing.
    MASK = 1
    DATA = 2


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int

    @classmethod
    def of(cls, tensor: Tensor) -> "Layout":
        return cls(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def span(self) -> int:
        reaches = ((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        return 1 + sum(reaches) if self.size else 0

    def over(self, flat: Tensor) -> Tensor:
        return flat.as_strided(self.shape, self.strides, self.start)

    def expanded(self, shape: Sequence[int]) -> "Layout":
        own = [stride * (size != 1) for size, stride in zip(self.shape, self.strides)]
        return Layout(tuple(shape), (0,) * (len(shape) - len(own)) + tuple(own), self.start)

    @cached_property
    def _runs(self) -> list[tuple[int, int, int]]:
        """Stride, size and step in reading order of each dimension, with neighbours joined."""
        runs, step = list[tuple[int, int, int]](), 1
        for size, stride in zip(reversed(self.shape), reversed(self.strides)):
            if runs and stride == runs[-1][0] * runs[-1][1]:
                runs[-1] = runs[-1][0], runs[-1][1] * size, runs[-1][2]
            elif size != 1:
                runs.append((stride, size, step))
            step *= size
        return runs

    @cached_property
    def is_nested(self) -> bool:
        """Whether each stride steps over all the smaller ones, so that no two elements meet."""
        reach = 0
        for stride, size, _ in sorted(self._runs):
            if stride <= reach:
                return not self.size
            reach += stride * (size - 1)
        return True

    def places(self, positions: Ints) -> Ints:
        """The places of the elements at these flat positions."""
        places = np.full(len(positions), self.start)
        for stride, size, step in self._runs:
            places += positions // step % size * stride
        return places

    def positions(self, places: Ints) -> Ints:
        """The flat position of an element at each place, or -1 where there is none."""
        if not self.size:
            return np.full(len(places), -1)
        if not self.is_nested:
            own, first = self._sorted
            at = np.searchsorted(own, places).clip(max=len(own) - 1)
            return np.where(own[at] == places, first[at], -1)
        rest, positions = places - self.start, np.zeros_like(places)
        for stride, size, step in sorted(self._runs, reverse=True):
            along = np.minimum(np.maximum(rest // stride, 0), size - 1)
            rest -= along * stride
            positions += along * step
        return np.where(rest == 0, positions, -1)

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        return np.unique(self.places(np.arange(self.size)), return_index=True)


class Storage:
    def __init__(self, tensor: Tensor) -> None:
        # Holding it keeps its id from being reused.
        self.bytes, self.width = tensor.untyped_storage(), tensor.element_size()
        self.kind = Kind.CONSTANT
        #: The inputs that may have given values to it, and those that gave or chose them.
        self.sources = self.involved = frozenset[str]()
        #: The operands whose values the next write would spoil.
        self.readers: list[Operand] = []

    @property
    def size(self) -> int:
        return self.bytes.nbytes() // self.width


class Operand:
    """A tensor at one moment of the run."""

    def __init__(self, tensor: Tensor, storage: Storage, memory: "Memory") -> None:
        self.storage, self.memory, self.kind = storage, memory, storage.kind
        self.layout, self.dtype = Layout.of(tensor), tensor.dtype
        self.shape, self.size = self.layout.shape, tensor.numel()
        #: True to that moment only if `Memory.keep` was asked.
        self.values = tensor.detach()

    @property
    def places(self) -> Tensor:
        """Each element's place in the storage, in the operand's shape."""
        return self.layout.over(self.memory.numbers((self.layout.start + self.layout.span,)))


class Memory:
    def __init__(self) -> None:
        self._storages: dict[int, Storage] = {}
        self._numbers = torch.empty(0, dtype=torch.int32, device="cpu")
        self.held = self.largest = 0

    def find(self, tensor: Tensor) -> Storage | None:
        return self._storages.get(storage_id(tensor))

    def operand(self, tensor: Tensor) -> Operand:
        storage = self.find(tensor)
        if storage is None:
            storage = self._storages[storage_id(tensor)] = Storage(tensor)
            self.held += min(storage.size, tensor.numel())
        self.largest = max(self.largest, tensor.numel())
        return Operand(tensor, storage, self)

    def make_room(self, count: int) -> None:
        if self.held + count > MAX_HELD:
            raise Untraceable(
                f"The inputs and the tensors made on the way pass {MAX_HELD:,} elements in all, "
                "which is the limit. Try smaller sizes, or fewer steps."
            )

    def keep(self, operand: Operand) -> Operand:
        """See that the operand's values stay as they are now. They are copied only if need be."""
        operand.storage.readers.append(operand)
        # NumPy shares a storage that cannot be resized, and may write to it unseen.
        if not operand.storage.bytes.resizable():
            self.before_writing(operand.storage)
        return operand

    def before_writing(self, storage: Storage) -> None:
        copies: dict[Layout, Tensor] = {}
        for reader in storage.readers:
            layout = reader.layout
            if layout not in copies:
                self.make_room(count := min(layout.size, layout.span))
                self.held += count
                if layout.size > layout.span:
                    run = reader.values.as_strided((layout.span,), (1,)).clone()
                    copies[layout] = run.as_strided(layout.shape, layout.strides)
                else:
                    copies[layout] = reader.values.clone()
            reader.values = copies[layout]
        storage.readers.clear()

    def close(self, handed_out: Storage) -> None:
        """The run is over. Only the storage that the caller gets can still be written to."""
        self.before_writing(handed_out)
        # Readers point back at their storage, and a cycle would keep it until the next collection.
        for each in self._storages.values():
            each.readers.clear()

    def numbers(self, shape: Sequence[int]) -> Tensor:
        """0, 1, 2 and so on in this shape. All share one tensor, which nobody may write to."""
        count = prod(shape)
        if count > len(self._numbers):
            length = max(count, min(2 * len(self._numbers), 2**20))
            dtype = torch.int32 if length < 2**31 else torch.int64
            self._numbers = torch.arange(length, dtype=dtype, device="cpu")
        return self._numbers[:count].view(tuple(shape))
