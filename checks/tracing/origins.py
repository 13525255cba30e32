"""Where one element came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from checks.runtime.storage import storage_offsets

#: A named tensor and a position in it.
Source = tuple[str, tuple[int, ...]]


@dataclass(frozen=True)
class Origin:
    #: The inputs that the value was made from. None stands for a dependence that is not linear.
    weights: Mapping[Source, float | None] = field(default_factory=dict)
    #: The index and mask entries that picked those inputs.
    choosers: frozenset[Source] = frozenset()
    #: For each write that was aimed at this element and lost to another, its inputs and entries.
    lost: Sequence[frozenset[Source]] = ()


def offsets(tensor: Tensor) -> list[int]:
    """List the storage offset of each element, in row-major order."""
    return storage_offsets(tensor).flatten().tolist()
