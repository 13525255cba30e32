"""The exercises of lesson 01."""

from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments


def images_and_channel(draw: Draw) -> Arguments:
    b, c, h, w = draw.sizes("B C H W")
    return draw.data(b, c, h, w), draw.integer(0, c - 1)


@exercise(
    inputs=images_and_channel,
    memory="view",
    hints=[
        "Which of the four dimensions should disappear? Which kind of index removes a dimension?",
        "Use `:` for the batch and an integer for the channel. You can leave out the last two "
        "dimensions.",
    ],
)
def channel(images: Tensor, c: int) -> Tensor:
    """Take plane `c` of every image."""
    batch, _, height, width = images.shape
    result = images.new_zeros(batch, height, width)
    for b in range(batch):
        result[b] = images[b][c]
    return result


def images_and_step(draw: Draw) -> Arguments:
    b, c, h, w = draw.sizes("B C H W")
    return draw.data(b, c, h, w), draw.choice([2, 2, 3, 1, 4])


@exercise(
    inputs=images_and_step,
    examples=lambda: [(torch.arange(35.0).reshape(1, 1, 5, 7), step) for step in (2, 3)],
    memory="view",
    hints=[
        "A slice is `start:stop:step`. Which of these three parts skips elements?",
        "`::step` takes every `step`-th element of one dimension. You need it for two dimensions.",
        "`...` stands for the first two dimensions. Put the two slices after it.",
    ],
)
def subsample(images: Tensor, step: int) -> Tensor:
    """Keep rows and columns 0, `step`, `2 * step` and so on."""
    batch, channels, height, width = images.shape
    rows = range(0, height, step)
    columns = range(0, width, step)
    result = images.new_zeros(batch, channels, len(rows), len(columns))
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            result[:, :, i, j] = images[:, :, row, column]
    return result


def slices_between_ids(images: Tensor, ids: Tensor) -> Tensor:
    """Your function returns all the images from the first id to the last id. A slice has a fixed
    step, but `ids` may be in any order and may have duplicates."""
    return images[int(ids[0]) : int(ids[-1]) + 1]


@exercise(
    inputs={"images": "B C H W", "ids": "K in B"},
    examples=lambda: [
        (torch.arange(1.0, 7).reshape(3, 1, 1, 2), torch.tensor(ids))
        for ids in ([2, 0, 2], [0, 1, 2], [1])
    ],
    memory="new",
    mistakes=[slices_between_ids],
    hints=[
        "Can a slice select the images 2, 0, 2? Which kind of index can?",
        "Index the first dimension with the index tensor. Advanced indexing returns a copy.",
    ],
)
def pick_images(images: Tensor, ids: Tensor) -> Tensor:
    """Copy out the images that `ids` names, in that order."""
    result = images.new_zeros(len(ids), *images.shape[1:])
    for k, image in enumerate(ids.tolist()):
        result[k] = images[image]
    return result


def signed_tensor(draw: Draw) -> Arguments:
    """Draw a tensor of one to three dimensions that has negative values."""
    sizes = draw.sizes("rows columns planes")
    ndim = draw.choice([3, 2, 1])
    return (draw.data(*sizes[:ndim], signed=True),)


def zeroes_whole_rows(x: Tensor) -> Tensor:
    """Your function selects whole rows, not single elements. One integer index tensor selects only
    along dimension 0. A boolean mask with the shape of `x` selects single elements."""
    for row in x:
        if (row < 0).any():
            row.zero_()
    return x


@wraps(zeroes_whole_rows)
def indexes_by_nonzero(x: Tensor) -> Tensor:
    x[(x < 0).nonzero()] = 0
    return x


@exercise(
    inputs=signed_tensor,
    examples=lambda: [
        (torch.tensor([[-0.5, 2.0, 0.25], [3.0, 0.0, -4.0]]),),
        (torch.tensor(-2.0),),
        (torch.tensor([1.0, -2.0, -3.0, 4.0]).reshape(1, 2, 1, 2),),
    ],
    mistakes=[zeroes_whole_rows, indexes_by_nonzero],
    hints=[
        "Which expression is True exactly at the elements that must change?",
        "`x[mask] = value` changes `x` itself. After that, return `x`.",
    ],
)
def zero_negatives_(x: Tensor) -> Tensor:
    """Set every negative entry to 0."""
    for index in (x < 0).nonzero().tolist():
        x[tuple(index)] = 0
    return x


def matrix_and_two_rows(draw: Draw) -> Arguments:
    r, c = draw.sizes("R C")
    return draw.data(r, c), draw.integer(0, r - 1), draw.integer(0, r - 1)


def swaps_by_arithmetic(x: Tensor, i: int, j: int) -> Tensor:
    """Your function seems to swap the rows by adding and subtracting them. That method rounds the
    values, and it fills the row with zeros when `i` equals `j`."""
    x[i] += x[j]
    x[j] = x[i] - x[j]
    x[i] -= x[j]
    return x


@exercise(
    inputs=matrix_and_two_rows,
    situations={"there are other rows between rows `i` and `j`": lambda x, i, j: abs(i - j) > 1},
    mistakes=[swaps_by_arithmetic],
    hints=[
        "After the first row is overwritten, where can you still find its old values?",
        "The right side must be a copy, made before any row changes. Which kind of indexing makes "
        "a copy?",
        "`x[[i, j]]` returns a copy of both rows. You can also use this form on the left of `=`.",
    ],
)
def swap_rows_(x: Tensor, i: int, j: int) -> Tensor:
    """Exchange rows `i` and `j`."""
    for column in range(x.shape[1]):
        from_i = x[i, column].item()
        from_j = x[j, column].item()
        x[i, column] = from_j
        x[j, column] = from_i
    return x


def overlaps_itself(x: Tensor) -> Tensor:
    """Some columns are overwritten before they are read. This happens when the two sides of an
    assignment are views of the same memory. The result of such an assignment is undefined, even if
    it sometimes looks right."""
    x[:, 1:] = x[:, :-1]
    x[:, 0] = 0
    return x


def wraps_around(x: Tensor) -> Tensor:
    """The last column wraps around and becomes the first column. The exercise drops the last
    column, and fills the first column with zeros."""
    return x.copy_(x.roll(1, 1))


def shifts_left(x: Tensor) -> Tensor:
    """The columns move to the left, not to the right. Column 1 should get the old values of column
    0."""
    return x.copy_(shift_right_(x.flip(1)).flip(1))


@exercise(
    inputs={"x": "R C"},
    mistakes=[overlaps_itself, wraps_around, shifts_left],
    hints=[
        "Which columns are read, and which are written? Do these two groups share memory?",
        "Assign a clone of columns `:-1` to columns `1:`. After that, set column 0 to 0.",
    ],
)
def shift_right_(x: Tensor) -> Tensor:
    """Move every column one to the right, working from the right so that none is lost."""
    for column in range(x.shape[1] - 1, 0, -1):
        x[:, column] = x[:, column - 1]
    x[:, 0] = 0
    return x


@exercise(
    inputs={"x": "L+size-1", "size": "= size"},
    memory="view",
    hints=[
        "How many elements apart are the starts of two neighbouring windows?",
        "`x.unfold(dimension, size, step)` returns windows as a view. Choose the `step` that "
        "skips no window.",
    ],
)
def sliding_windows(x: Tensor, size: int) -> Tensor:
    """Row `start` holds the `size` elements from `start` on."""
    result = x.new_zeros(len(x) - size + 1, size)
    for start in range(len(result)):
        result[start] = x[start : start + size]
    return result
