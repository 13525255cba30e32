"""Operations that behave as a learner with a misconception imagines that torch does.

The code of a misconception may call these functions by name. No question shows them.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NoReturn

import torch
from torch import Tensor

#: The code of a misconception that expects the step to raise an error.
RAISES_ERROR = "raise_error()"
#: The code of a misconception that expects a statement to change nothing.
HAS_NO_EFFECT = "pass"


def raise_error() -> NoReturn:
    """Raise an error from inside an expression, where a `raise` statement cannot go."""
    raise RuntimeError("refused")


def propagate_writes(target: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Return what `target` would hold if it shared memory with another tensor that was changed.

    `before` and `after` are the other tensor's values before and after the change. No value occurs
    twice in a question's data, so an element of `target` that has the same old value counts as the
    same element.
    """
    result = target.clone()
    for old, new in zip(before.flatten().tolist(), after.flatten().tolist()):
        if old != new:
            result[target == old] = new
    return result


def crop_or_pad(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """Give `tensor` this shape, by cropping or adding zeros at the end of each dimension."""
    padding = []
    for new_size, old_size in zip(reversed(shape), reversed(tensor.shape)):
        padding += [0, new_size - old_size]
    return torch.nn.functional.pad(tensor, padding)


def wrong_index_add(
    target: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    mistake: Literal["first_wins", "last_wins", "replaces"],
) -> Tensor:
    """Compute `index_add` with one mistake.

    "first_wins" and "last_wins" add only the first or the last value for a duplicate index.
    "replaces" adds all the values, but discards the old value of each indexed element.
    """
    result = target.index_fill(dim, index, 0) if mistake == "replaces" else target
    destinations = index.tolist()
    for turn, destination in enumerate(destinations):
        if mistake == "first_wins" and destination in destinations[:turn]:
            continue
        if mistake == "last_wins" and destination in destinations[turn + 1 :]:
            continue
        result = result.index_add(dim, index[turn : turn + 1], source.narrow(dim, turn, 1))
    return result


def detach_duplicates(result: Tensor, index: Tensor, dim: int) -> Tensor:
    """Return `result`, with no gradient through the slices whose index repeats an earlier one."""
    indices = index.tolist()
    slices = []
    for turn, piece in enumerate(result.unbind(dim)):
        is_duplicate = indices[turn] in indices[:turn]
        slices.append(piece.detach() if is_duplicate else piece)
    return torch.stack(slices, dim)


IMAGINED_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "raise_error": raise_error,
    "propagate_writes": propagate_writes,
    "crop_or_pad": crop_or_pad,
    "wrong_index_add": wrong_index_add,
    "detach_duplicates": detach_duplicates,
}
