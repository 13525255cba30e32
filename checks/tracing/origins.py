"""Where one element came from, and a ledger of that for every element in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from checks.running.tensors import storage_id

#: A named tensor and a position in it.
Source = tuple[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Origin:
    #: The inputs that the value was made from. None stands for a dependence that is not linear.
    weights: Mapping[Source, float | None] = field(default_factory=dict)
    #: The index and mask entries that picked those inputs.
    choosers: frozenset[Source] = frozenset()
    #: Writes that were aimed at this element and lost to another.
    lost: tuple["Origin", ...] = ()
    #: Made from bools alone, so that multiplying by it counts as masking.
    mask: bool = False

    @property
    def involved(self) -> frozenset[Source]:
        return self.choosers.union(self.weights)


CONSTANT = Origin()


def combine(terms: Sequence[tuple[Origin, float | None]]) -> Origin:
    """The origin of a weighted sum."""
    if len(terms) == 1 and terms[0][1] == 1:
        return terms[0][0]
    if not terms:
        return CONSTANT
    weights: dict[Source, float | None] = {}
    for origin, outer in terms:
        for source, inner in origin.weights.items():
            before = weights.get(source, 0.0)
            if outer is None or inner is None or before is None:
                weights[source] = None
            else:
                weights[source] = before + outer * inner
    return Origin(
        {source: weight for source, weight in weights.items() if weight != 0},
        frozenset().union(*(origin.choosers for origin, _ in terms)),
        tuple(dict.fromkeys(lost for origin, _ in terms for lost in origin.lost)),
        all(origin.mask or not origin.weights for origin, _ in terms),
    )


def chosen_by(origin: Origin, entries: Iterable[Origin]) -> Origin:
    """`origin`, having been picked by the index entries whose origins are `entries`."""
    choosers = origin.choosers.union(*(entry.involved for entry in entries))
    return Origin(origin.weights, choosers, origin.lost, origin.mask)


def offsets(tensor: Tensor) -> list[int]:
    """Each element's place in the storage, in reading order."""
    places = [int(tensor.storage_offset())]
    for size, stride in zip(tensor.shape, tensor.stride()):
        places = [place + step * stride for place in places for step in range(size)]
    return places


class Ledger:
    """Origins are kept by storage, so a view needs no entry and a write reaches every alias."""

    def __init__(self) -> None:
        # Holding the tensor keeps its storage's id from being reused.
        self._storages: dict[int, tuple[Tensor, dict[int, Origin]]] = {}

    def knows(self, tensor: Tensor) -> bool:
        return storage_id(tensor) in self._storages

    def read(self, tensor: Tensor) -> list[Origin]:
        _, known = self._storages.get(storage_id(tensor), (tensor, {}))
        return [known.get(place, CONSTANT) for place in offsets(tensor)]

    def write(self, tensor: Tensor, origins: Sequence[Origin]) -> None:
        _, known = self._storages.setdefault(storage_id(tensor), (tensor, {}))
        known.update(zip(offsets(tensor), origins, strict=True))
