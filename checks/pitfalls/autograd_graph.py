"""Read autograd's graph: what its nodes saved, and whether that can still be used."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor

from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import saved_by


def nodes_behind(roots: Iterable[Tensor]) -> Iterator[Any]:
    """The nearest come first."""
    waiting: deque[Any] = deque(root.grad_fn for root in roots)
    seen = {None}
    while waiting:
        if (node := waiting.popleft()) not in seen:
            seen.add(node)
            yield node
            waiting += [each for each, _ in node.next_functions]


def _refusals(roots: Iterable[Tensor]) -> Iterator[tuple[Any, list[Tensor], bool]]:
    """Each node with a saved value that it cannot unpack, the tensors, and whether they are freed.

    torch 2.9 does not give the tensors, and only its message tells a freed one from a changed one.
    """
    for node in nodes_behind(roots):
        for packed, unpacked in saved_by(node):
            kept: Any = ()
            try:
                raw = getattr(node, packed)
                kept = raw if isinstance(raw, tuple) else [raw]
                # Unpacking a tensor that was saved through a hook would run the user's code.
                if all(getattr(each, "unpack_hook", None) is None for each in kept):
                    getattr(node, unpacked, None)
            except RuntimeError as error:
                tensors = [*tensors_in([getattr(each, "data", None) for each in kept])]
                yield node, tensors, not tensors and "inplace" not in str(error)


def spoilt(roots: Iterable[Tensor]) -> Iterator[tuple[Any, list[Tensor]]]:
    """Each node that saved a tensor which was then written to, and the tensors that it may be."""
    return ((node, tensors) for node, tensors, freed in _refusals(roots) if not freed)


def is_freed(tensor: Tensor) -> bool:
    """Whether a backward pass has used up some of the graph behind `tensor`."""
    return any(freed for *_, freed in _refusals([tensor]))
