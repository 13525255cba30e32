"""The exercises of lesson 01."""

from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Arguments
from checks.lessons.declaring import exercise


def images_and_channel(draw: Draw) -> Arguments:
    b, c, h, w = draw.sizes("B C H W")
    return draw.data(b, c, h, w), draw.integer(0, c - 1)


@exercise(
    inputs=images_and_channel,
    memory="view",
    hints=[
        "Which of the four dimensions should disappear, and which kind of index removes one?",
        "Keep the batch with `:` and give the next dimension an integer. The rest can be left out.",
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
        "A slice has three parts. Which of them skips elements?",
        "`::step` takes every `step`-th position of one dimension. Two dimensions need it.",
        "`...` stands for the leading dimensions, so the two slices can follow it.",
    ],
)
def subsample(images: Tensor, step: int) -> Tensor:
    """Keep rows and columns 0, `step`, `2 * step` and so on."""
    batch, channels, height, width = images.shape
    rows, columns = range(0, height, step), range(0, width, step)
    result = images.new_zeros(batch, channels, len(rows), len(columns))
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            result[:, :, i, j] = images[:, :, row, column]
    return result


def slices_between_ids(images: Tensor, ids: Tensor) -> Tensor:
    """This is the run of images from the first id to the last. A slice cannot skip, repeat
    or reorder, and `ids` may do all three."""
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
        "Could one start and one stride describe the images 2, 0, 2? What kind of index can?",
        "An index tensor in the first place of the brackets picks along the batch, and copies.",
    ],
)
def pick_images(images: Tensor, ids: Tensor) -> Tensor:
    """Copy out the images that `ids` names, in that order."""
    result = images.new_zeros(len(ids), *images.shape[1:])
    for k, image in enumerate(ids.tolist()):
        result[k] = images[image]
    return result


def signed_tensor(draw: Draw) -> Arguments:
    sizes = draw.sizes("rows columns planes")
    return (draw.data(*sizes[: draw.choice([3, 2, 1])], signed=True),)


def zeroes_whole_rows(x: Tensor) -> Tensor:
    """Whole rows became 0. One index tensor picks along dimension 0 alone, while a mask of the
    shape of `x` picks single entries."""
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
        "Which expression is True exactly at the entries that must change?",
        "A mask in brackets on the left of `=` writes into `x` itself. Then return `x`.",
    ],
)
def zero_negatives_(x: Tensor) -> Tensor:
    """Set every negative entry to 0."""
    for position in (x < 0).nonzero().tolist():
        x[tuple(position)] = 0
    return x


def matrix_and_two_rows(draw: Draw) -> Arguments:
    r, c = draw.sizes("R C")
    return draw.data(r, c), draw.integer(0, r - 1), draw.integer(0, r - 1)


def swaps_by_arithmetic(x: Tensor, i: int, j: int) -> Tensor:
    """Swapping by adding and subtracting rounds the values, and it wipes the row when `i`
    equals `j`. Move the rows without doing arithmetic on them."""
    x[i] += x[j]
    x[j] = x[i] - x[j]
    x[i] -= x[j]
    return x


@exercise(
    inputs=matrix_and_two_rows,
    situations={"there are rows between the two": lambda x, i, j: abs(i - j) > 1},
    mistakes=[swaps_by_arithmetic],
    hints=[
        "After the first row is overwritten, where do its old values still exist?",
        "The right-hand side must be a copy before any write begins. Which indices give a copy?",
        "`x[[i, j]]` reads both rows as a copy, and the same form can be assigned to.",
    ],
)
def swap_rows_(x: Tensor, i: int, j: int) -> Tensor:
    """Exchange rows `i` and `j`."""
    for column in range(x.shape[1]):
        upper, lower = x[i, column].item(), x[j, column].item()
        x[i, column], x[j, column] = lower, upper
    return x


def overlaps_itself(x: Tensor) -> Tensor:
    """The two sides of your assignment are views of the same memory, so columns are overwritten
    before they are read. What comes out is undefined, even where it looks right."""
    x[:, 1:] = x[:, :-1]
    x[:, 0] = 0
    return x


def wraps_around(x: Tensor) -> Tensor:
    """The last column came round to the front. It should be dropped, and the first column be 0."""
    return x.copy_(x.roll(1, 1))


def keeps_the_first_column(x: Tensor) -> Tensor:
    """The columns moved, but the first one still has its old values. It should become 0."""
    first = x[:, 0].clone()
    shift_right_(x)[:, 0] = first
    return x


def shifts_left(x: Tensor) -> Tensor:
    """The columns moved to the left. Column 1 should receive the old column 0."""
    return x.copy_(shift_right_(x.flip(1)).flip(1))


@exercise(
    inputs={"x": "R C"},
    mistakes=[overlaps_itself, wraps_around, keeps_the_first_column, shifts_left],
    hints=[
        "Which columns are read, and which are written? Do the two sets share memory?",
        "Columns `:-1` go to columns `1:`. Copy the source first, and clear column 0 last.",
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
        "How far apart in the storage do two neighbouring windows start?",
        "`x.unfold(dimension, size, step)` makes windows as a view. Which step skips none?",
    ],
)
def sliding_windows(x: Tensor, size: int) -> Tensor:
    """Row `start` holds the `size` elements from `start` on."""
    result = x.new_zeros(len(x) - size + 1, size)
    for start in range(len(result)):
        result[start] = x[start : start + size]
    return result
