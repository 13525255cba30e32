"""Read autograd's graph, to find the saved tensors that a backward pass cannot use."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from torch import Tensor
from torch.autograd.graph import Node

from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import saved_by


@dataclass(frozen=True)
class UnusableSave:
    """A value that a node saved for the backward pass, and that was then changed or freed."""

    node: Node
    #: The tensors that may be the changed one. Torch 2.9 does not give them, so this can be empty.
    tensors: list[Tensor]
    #: True if a backward pass freed the value, and False if it was changed in place.
    is_freed: bool


def nodes_behind(roots: Iterable[Tensor]) -> Iterator[Node]:
    """The nodes of the graph that computed `roots`, with the nearest first."""
    waiting = deque(root.grad_fn for root in roots)
    visited: set[Node] = set()
    while waiting:
        node = waiting.popleft()
        if node is not None and node not in visited:
            visited.add(node)
            yield node
            waiting.extend(next_node for next_node, _ in node.next_functions)


def overwritten_saves(roots: Iterable[Tensor]) -> list[UnusableSave]:
    """The saved values behind `roots` that were changed in place."""
    return [save for save in _unusable_saves(roots) if not save.is_freed]


def graph_is_freed(tensor: Tensor) -> bool:
    """Whether a backward pass has freed some of the graph behind `tensor`."""
    return any(save.is_freed for save in _unusable_saves([tensor]))


def _unusable_saves(roots: Iterable[Tensor]) -> Iterator[UnusableSave]:
    for node in nodes_behind(roots):
        for packed_name, unpacked_name in saved_by(node):
            if save := _try_to_unpack(node, packed_name, unpacked_name):
                yield save


def _try_to_unpack(node: Node, packed_name: str, unpacked_name: str) -> UnusableSave | None:
    """Read one saved value as the backward pass would. The result is None if that works."""
    packed_values: tuple[object, ...] = ()
    try:
        packed = getattr(node, packed_name)
        packed_values = packed if isinstance(packed, tuple) else (packed,)
        # Unpacking a tensor that was saved through a hook would run the user's code.
        if all(getattr(each, "unpack_hook", None) is None for each in packed_values):
            getattr(node, unpacked_name, None)
    except RuntimeError as error:
        tensors = list(tensors_in([getattr(each, "data", None) for each in packed_values]))
        # In torch 2.9, only the message tells a freed tensor from a changed one.
        return UnusableSave(node, tensors, is_freed=not tensors and "inplace" not in str(error))
    return None
