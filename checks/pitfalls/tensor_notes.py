"""What the run has shown about a tensor, kept for as long as the tensor lives."""

from typing import TYPE_CHECKING, Any, TypeVar
from weakref import ref

from torch import Tensor

from checks.runtime.tensors import tensors_in

if TYPE_CHECKING:
    from checks.pitfalls.call import Call

#: These give the same elements again, at most in another dtype or with other dimensions of 1.
KEEPING = frozenset(
    "to type long int float cpu cuda clone detach contiguous squeeze unsqueeze expand expand_as "
    "view reshape flatten".split()
)


class Mark:
    """One fact. A tensor has at most one of each class."""

    #: For a mark that helps to explain an error in a later call: how the tensor came to be so.
    history = ""

    def passes(self, c: "Call", old: Tensor, new: Tensor) -> bool:
        """Whether it also holds of `new`, which the call made from `old`."""
        return False


M = TypeVar("M", bound=Mark)


class TensorNotes:
    def __init__(self) -> None:
        #: By the tensor's id. A weak dictionary would compare tensors with `==`.
        self.marked: dict[int, tuple[ref[Tensor], dict[type, Any]]] = {}

    def all_of(self, value: Any) -> list[Mark]:
        return [*self.marked[id(value)][1].values()] if id(value) in self.marked else []

    def of(self, value: Any, kind: type[M]) -> M | None:
        return self.marked[id(value)][1].get(kind) if id(value) in self.marked else None

    def give(self, tensor: Tensor, mark: Mark) -> None:
        if (key := id(tensor)) not in self.marked:
            self.marked[key] = ref(tensor, lambda _: self.marked.pop(key, None)), {}
        self.marked[key][1][type(mark)] = mark

    def pass_on(self, c: "Call") -> None:
        for old in tensors_in((c.args, c.kwargs)):
            for mark in self.all_of(old):
                for new in tensors_in(c.input if c.in_place else c.result):
                    if mark.passes(c, old, new):
                        self.give(new, mark)
                    elif new is old and c.in_place:
                        self.marked[id(old)][1].pop(type(mark), None)
