"""The tensors of a run, as places in storages.

Links are between places, so a view needs no link of its own and a write reaches every alias.
"""

from collections.abc import Sequence
from enum import IntEnum
from math import prod

import torch
from torch import Tensor

from checks.runtime.storage import StridedLayout
from checks.runtime.tensors import storage_id
from checks.tracing.limits import MAX_HELD, Untraceable


class Kind(IntEnum):
    CONSTANT = 0
    #: Made from bools and indices alone, so that multiplying by it counts as choosing.
    MASK = 1
    DATA = 2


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
        self.layout, self.dtype = StridedLayout.of(tensor), tensor.dtype
        self.shape, self.size = self.layout.shape, tensor.numel()
        #: True to that moment only if `Memory.keep` was asked.
        self.values = tensor.detach()

    @property
    def places(self) -> Tensor:
        """Each element's place in the storage, in the operand's shape."""
        return self.layout.view(self.memory.numbers((self.layout.start + self.layout.span,)))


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
        copies: dict[StridedLayout, Tensor] = {}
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
