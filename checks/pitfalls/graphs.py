"""Read autograd's graph: what its nodes saved, and whether that can still be used."""

from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor


def _nodes(roots: Iterable[Tensor]) -> Iterator[Any]:
    waiting: list[Any] = [root.grad_fn for root in roots]
    seen = {None}
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            waiting += [each for each, _ in node.next_functions]


def _unusable(roots: Iterable[Tensor]) -> Iterator[tuple[Any, list[Tensor | None]]]:
    """Each saved value that autograd refuses to unpack, with its node. A freed one is None."""
    for node in _nodes(roots):
        for name in (name for name in dir(node) if name.startswith("_raw_saved_")):
            kept: Any = None
            try:
                raw = getattr(node, name)
                kept = raw if isinstance(raw, tuple) else [raw]
                # Unpacking a tensor that was saved through a hook would run the user's code.
                if all(each.unpack_hook is None for each in kept):
                    getattr(node, name.removeprefix("_raw"), None)
            except RuntimeError:
                yield node, [each.data for each in kept] if kept else [None]


def spoilt(roots: Iterable[Tensor]) -> Iterator[tuple[Any, Tensor]]:
    """Each tensor that was written to after a node saved it, with that node."""
    for node, tensors in _unusable(roots):
        # Of a list, autograd does not say which item it objects to.
        yield from ((node, each) for each in tensors if each is not None)


def is_freed(tensor: Tensor) -> bool:
    """Whether a backward pass has used up some of the graph behind `tensor`."""
    return any(each is None for _, tensors in _unusable([tensor]) for each in tensors)
