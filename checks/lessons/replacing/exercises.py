"""The exercises of lesson 05."""

import math
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Function
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments

#: The top, left, height and width of the part of the target that is replaced.
TargetBox = tuple[int, int, int, int]


def _draw_target_patch_and_box(draw: Draw, patch_size: Callable[[int, int], int]) -> Arguments:
    """Draw a target, a patch, and a box that is up to 2 pixels from each edge of the target.

    `patch_size(box_side, size)` returns the patch's height, given the box's height and a random
    size. It returns the patch's width in the same way.
    """
    b, c, height, width, h, w = draw.sizes("B C height width h w")
    top, left, below, beside = (draw.integer(0, 2) for _ in range(4))
    target = draw.data(b, c, top + height + below, left + width + beside)
    patch = draw.data(b, c, patch_size(height, h), patch_size(width, w))
    return target, patch, (top, left, height, width)


def any_patch(draw: Draw) -> Arguments:
    """Draw a patch whose size is unrelated to that of the box."""
    return _draw_target_patch_and_box(draw, lambda box_side, size: size)


def large_patch(draw: Draw) -> Arguments:
    """Draw a patch that is at least as large as the box in both directions."""
    return _draw_target_patch_and_box(draw, lambda box_side, size: box_side + size - 1)


def small_patch(draw: Draw) -> Arguments:
    """Draw a patch that is no larger than the box in either direction."""
    return _draw_target_patch_and_box(draw, lambda box_side, size: max(1, box_side - size + 1))


def _target(height: int, width: int) -> Tensor:
    """Return an image of -1, -2, -3 and so on, so that its pixels differ from a patch's."""
    return -torch.arange(1.0, height * width + 1).reshape(1, 1, height, width)


def _patch(height: int, width: int) -> Tensor:
    return -_target(height, width)


class ExampleSizes(NamedTuple):
    """The height and width of an example's patch, and those of its box."""

    patch: tuple[int, int]
    box: tuple[int, int]


def _examples_of(*all_sizes: ExampleSizes) -> list[Arguments]:
    """Return an example for each pair of sizes. The box starts at row 1 of a larger target."""
    examples: list[Arguments] = []
    for sizes in all_sizes:
        height, width = sizes.box
        target = _target(height + 1, width + 1)
        examples.append((target, _patch(*sizes.patch), (1, 0, height, width)))
    return examples


def _assign_to_box(target: Tensor, block: Tensor, box: TargetBox) -> Tensor:
    """Return a copy of `target` with `block` assigned to the box."""
    top, left, height, width = box
    result = target.clone()
    result[..., top : top + height, left : left + width] = block
    return result


def _neighbours(index: int, old_size: int, new_size: int) -> list[tuple[int, float]]:
    """Return the two old pixels that linear interpolation blends into new pixel `index`.

    Each is given as (old index, weight).
    """
    centre = max((index + 0.5) * old_size / new_size - 0.5, 0.0)
    before = int(centre)
    after = min(before + 1, old_size - 1)
    fraction = centre - before
    return [(before, 1 - fraction), (after, fraction)]


def scales_by_one_factor(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """The height and the width of the patch are scaled by the same factor, so the patch does not
    always fit the box. `interpolate` can also take the size of its result."""
    scaled = F.interpolate(patch, scale_factor=box[2] / patch.shape[2], mode="bilinear")
    return _assign_to_box(target, scaled, box)


@exercise(
    inputs=any_patch,
    examples=lambda: _examples_of(
        ExampleSizes(patch=(2, 2), box=(2, 4)),
        ExampleSizes(patch=(1, 7), box=(1, 3)),
        ExampleSizes(patch=(5, 2), box=(2, 3)),
    ),
    compare="arithmetic",
    memory="new",
    mistakes=[scales_by_one_factor],
    hints=[
        "What shape must the patch have, so that you can assign it to the box?",
        '`F.interpolate(patch, size=..., mode="bilinear", align_corners=False)` gives it that '
        "shape.",
        "Clone the target, assign to `[..., top : top + height, left : left + width]`, and return "
        "the clone.",
    ],
)
def replace_resized(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """Blend the patch's rows to the box's height, then its columns to the box's width."""
    top, left, height, width = box
    h, w = patch.shape[2:]
    rows = patch.new_zeros(*patch.shape[:2], height, w)
    for i in range(height):
        rows[:, :, i] = sum(weight * patch[:, :, row] for row, weight in _neighbours(i, h, height))
    result = target.clone()
    for j in range(width):
        blend = sum(weight * rows[..., col] for col, weight in _neighbours(j, w, width))
        result[:, :, top : top + height, left + j] = blend
    return result


def _paste_in_box(
    target: Tensor, patch: Tensor, box: TargetBox, offset: Callable[[int, int], int]
) -> Tensor:
    """Fill the box with zeros, and paste the patch into it.

    In each direction, the patch starts at `offset(patch_side, box_side)` within the box.
    """
    height, width = box[2:]
    window = target.new_zeros(*target.shape[:2], height, width)
    window = paste(window, patch, offset(patch.shape[2], height), offset(patch.shape[3], width))
    return _assign_to_box(target, window, box)


def _centred_offset(patch_side: int, box_side: int) -> int:
    """Return where a centred patch starts within the box. It is negative for a larger patch."""
    if patch_side < box_side:
        return (box_side - patch_side) // 2
    return -((patch_side - box_side) // 2)


def starts_at_the_corner(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """The top left corner of the patch is at the top left corner of the box. The centre of the
    patch should be at the centre of the box."""
    return _paste_in_box(target, patch, box, lambda patch_side, box_side: 0)


def crops_the_odd_one_before(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """When an odd number of rows or columns must be cropped, your crop starts one too late. To crop
    3 rows, remove 1 from the top and 2 from the bottom. Note that `3 // 2` is 1, but `-3 // 2` is
    -2."""
    return _paste_in_box(
        target, patch, box, lambda patch_side, box_side: (box_side - patch_side) // 2
    )


def pads_the_odd_one_before(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """When the patch is too small by an odd number, the extra row or column of zeros comes before
    the patch. The extra zeros should be below the patch, or to its right."""
    return _paste_in_box(
        target, patch, box, lambda patch_side, box_side: -((patch_side - box_side) // 2)
    )


def halves_each_size(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """Your function seems to halve the size of the patch and the size of the box separately. When
    one size is odd and the other is even, that can differ by one from half of their difference."""
    return _paste_in_box(
        target, patch, box, lambda patch_side, box_side: box_side // 2 - patch_side // 2
    )


def leaves_the_target_showing(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """The part of the box around the patch keeps the old values of `target`. That part should be
    filled with zeros."""
    covered = replace_fitted(torch.ones_like(target), torch.ones_like(patch), box)
    return torch.where(covered == 1, replace_fitted(target, patch, box), target)


def pads_equally(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """The patch gets the same padding on both sides. When an odd number of rows or columns is
    missing, the padded patch is smaller than the box. The padding after the patch is the total
    padding minus the padding before it."""
    height, width = box[2:]
    rows = (height - patch.shape[2]) // 2
    cols = (width - patch.shape[3]) // 2
    padded = F.pad(patch, (cols, cols, rows, rows))
    return _assign_to_box(target, padded, box)


def trims_equally(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """You crop the patch by the same amount on both sides. When an odd number of rows or columns
    must be cropped, that leaves one too many."""
    height, width = box[2:]
    h, w = patch.shape[2:]
    rows = (h - height) // 2
    cols = (w - width) // 2
    trimmed = patch[..., rows : h - rows, cols : w - cols]
    return _assign_to_box(target, trimmed, box)


def _excess(patch: Tensor, box: TargetBox) -> tuple[int, int]:
    """Return how many more rows and columns the patch has than the box."""
    return patch.shape[2] - box[2], patch.shape[3] - box[3]


SIZE_SITUATIONS = {
    "the patch is too large in one dimension and too small in the other": lambda _, patch, box: (
        math.prod(_excess(patch, box)) < 0
    ),
    "the sizes of the patch and the box differ by an odd number": lambda _, patch, box: any(
        extra % 2 == 1 for extra in _excess(patch, box)
    ),
    "the patch has the same height or the same width as the box": lambda _, patch, box: (
        0 in _excess(patch, box)
    ),
    "the patch is shorter or narrower than the box": lambda _, patch, box: (
        min(_excess(patch, box)) < 0
    ),
    "the patch is taller or wider than the box": lambda _, patch, box: max(_excess(patch, box)) > 0,
}
CROPS = [
    ExampleSizes(patch=(1, 4), box=(1, 1)),
    ExampleSizes(patch=(3, 4), box=(2, 3)),
    ExampleSizes(patch=(4, 2), box=(2, 2)),
    ExampleSizes(patch=(2, 3), box=(2, 3)),
]
PADS = [ExampleSizes(patch=sizes.box, box=sizes.patch) for sizes in CROPS]


@exercise(
    inputs=large_patch,
    examples=lambda: _examples_of(*CROPS),
    memory="new",
    situations=SIZE_SITUATIONS,
    mistakes=[crops_the_odd_one_before, trims_equally, starts_at_the_corner, halves_each_size],
    hints=[
        "A patch has 7 rows and the box has 4. Which row of the patch is the first that you keep?",
        "Start at row `(h - height) // 2`, and take `height` rows. Do the same for the columns.",
    ],
)
def replace_cropped(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """Fill the box from the middle of the patch."""
    top, left, height, width = box
    skip_rows = (patch.shape[2] - height) // 2
    skip_cols = (patch.shape[3] - width) // 2
    result = target.clone()
    for i in range(height):
        for j in range(width):
            result[:, :, top + i, left + j] = patch[:, :, skip_rows + i, skip_cols + j]
    return result


@exercise(
    inputs=small_patch,
    examples=lambda: _examples_of(*PADS),
    memory="new",
    situations=SIZE_SITUATIONS,
    mistakes=[
        pads_the_odd_one_before,
        leaves_the_target_showing,
        pads_equally,
        starts_at_the_corner,
        halves_each_size,
    ],
    hints=[
        "A patch has 2 rows and the box has 5. How many rows of zeros go above the patch, and how "
        "many go below it?",
        "Let `n = height - h`. Put `n // 2` rows above the patch, and `n - n // 2` rows below it. "
        "Do the same for the columns.",
        "`F.pad` takes `(left, right, top, bottom)`. Or set the whole box to 0, and assign the "
        "patch inside it.",
    ],
)
def replace_padded(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """Clear the box, and put the patch in the middle of it."""
    top, left, height, width = box
    h, w = patch.shape[2:]
    first_row = top + (height - h) // 2
    first_col = left + (width - w) // 2
    result = target.clone()
    result[:, :, top : top + height, left : left + width] = 0
    for i in range(h):
        for j in range(w):
            result[:, :, first_row + i, first_col + j] = patch[:, :, i, j]
    return result


def stretches_the_patch(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """Your function resizes the patch. In this exercise, the patch is only cropped or padded."""
    return _assign_to_box(target, F.interpolate(patch, box[2:], mode="bilinear"), box)


@exercise(
    inputs=any_patch,
    examples=lambda: _examples_of(
        *CROPS[:2],
        *PADS[:2],
        ExampleSizes(patch=(4, 1), box=(1, 4)),
        ExampleSizes(patch=(2, 3), box=(3, 2)),
    ),
    memory="new",
    situations=SIZE_SITUATIONS,
    mistakes=[
        crops_the_odd_one_before,
        pads_the_odd_one_before,
        leaves_the_target_showing,
        stretches_the_patch,
        starts_at_the_corner,
        halves_each_size,
    ],
    hints=[
        "The patch may be too tall and too narrow at the same time. Can you handle the rows and "
        "the columns separately?",
        "Crop first. The number of extra rows is `max(h - height, 0)`. After cropping, the patch "
        "is never too large.",
        "Then pad the cropped patch, exactly as in `replace_padded`.",
    ],
)
def replace_fitted(target: Tensor, patch: Tensor, box: TargetBox) -> Tensor:
    """Each place in the box takes the centred patch's pixel there, or 0 if it has none."""
    top, left, height, width = box
    h, w = patch.shape[2:]
    result = target.clone()
    for i in range(height):
        for j in range(width):
            row = i - _centred_offset(h, height)
            col = j - _centred_offset(w, width)
            inside = 0 <= row < h and 0 <= col < w
            result[:, :, top + i, left + j] = patch[:, :, row, col] if inside else 0
    return result


def patch_anywhere(draw: Draw) -> Arguments:
    """Draw a patch that overlaps the target by at least one pixel, and may cross any edge."""
    b, c, height, width, h, w = draw.sizes("B C H W h w")
    top = draw.integer(1 - h, height - 1)
    left = draw.integer(1 - w, width - 1)
    return draw.data(b, c, height, width), draw.data(b, c, h, w), top, left


def paste_examples() -> list[Arguments]:
    over_an_edge = [(-1, 1), (2, 1), (1, -1), (0, 3)]
    just_outside = [(-2, 0), (3, 0), (0, -2), (0, 4)]
    far_outside = [(-3, 1), (4, 1), (1, -4), (1, 5), (-9, 9)]
    corners = [(0, 1), *over_an_edge, *just_outside, *far_outside]
    small_patches = [(_target(3, 4), _patch(2, 2), top, left) for top, left in corners]
    covering_patch = (_target(2, 2), _patch(4, 5), -1, -2)
    return [*small_patches, covering_patch]


def slides_the_patch_inside(target: Tensor, patch: Tensor, top: int, left: int) -> Tensor:
    """When `top` or `left` is negative, your function moves the patch to the edge of the target.
    The patch should not move. The rows and columns that are outside the target should be cut
    off."""
    return paste(target, patch, max(top, 0), max(left, 0))


def keeps_the_hidden_corner(target: Tensor, patch: Tensor, top: int, left: int) -> Tensor:
    """When `top` or `left` is negative, the correct part of the target gets the wrong part of the
    patch. For example, if the patch starts one row above the target, row 0 of the target should get
    row 1 of the patch."""
    h = max(patch.shape[2] + min(top, 0), 0)
    w = max(patch.shape[3] + min(left, 0), 0)
    return paste(target, patch[..., :h, :w], max(top, 0), max(left, 0))


def wraps_round_the_edges(target: Tensor, patch: Tensor, top: int, left: int) -> Tensor:
    """The part of the patch that is outside the target wraps around to the opposite edge. That part
    should be ignored."""
    result = target.clone()
    for i in range(patch.shape[2]):
        for j in range(patch.shape[3]):
            row = (top + i) % target.shape[2]
            col = (left + j) % target.shape[3]
            result[..., row, col] = patch[..., i, j]
    return result


def assumes_it_fits(target: Tensor, patch: Tensor, top: int, left: int) -> Tensor:
    """Your function assumes that the patch is completely inside the target. A slice that goes past
    the end is cut short, and a negative start counts from the end."""
    return _assign_to_box(target, patch, (top, left, patch.shape[2], patch.shape[3]))


def forgets_the_miss(target: Tensor, patch: Tensor, top: int, left: int) -> Tensor:
    """Your function can fail when the patch is completely outside the target. The stop of a slice
    can then be negative. A negative stop counts from the end, so the slice is not always empty."""
    row = max(top, 0)
    col = max(left, 0)
    bottom = min(top + patch.shape[2], target.shape[2])
    right = min(left + patch.shape[3], target.shape[3])
    part = patch[..., row - top : bottom - top, col - left : right - left]
    return _assign_to_box(target, part, (row, col, bottom - row, right - col))


class Overhang(NamedTuple):
    """How far a patch extends past each edge of the target, in one direction."""

    #: `before` is for the top or left edge, and `after` is for the bottom or right edge. Each is 0
    #: or negative if the patch does not cross that edge.
    before: int
    after: int
    patch_side: int


def _in_either_direction(test: Callable[[Overhang], bool]) -> Function:
    """Return a situation that holds if `test` is true for the rows or for the columns."""

    def situation(target: Tensor, patch: Tensor, top: int, left: int) -> bool:
        h, w = patch.shape[2:]
        height, width = target.shape[2:]
        rows = Overhang(before=-top, after=top + h - height, patch_side=h)
        cols = Overhang(before=-left, after=left + w - width, patch_side=w)
        return test(rows) or test(cols)

    return situation


OVERHANG_SITUATIONS = {
    "the patch is completely outside the target": _in_either_direction(
        lambda overhang: max(overhang.before, overhang.after) >= overhang.patch_side
    ),
    "the patch goes past two opposite edges of the target": _in_either_direction(
        lambda overhang: overhang.before > 0 and overhang.after > 0
    ),
    "`top` or `left` is negative": _in_either_direction(lambda overhang: overhang.before > 0),
    "the patch goes past the bottom or the right edge of the target": _in_either_direction(
        lambda overhang: overhang.after > 0
    ),
    "the patch is not completely inside the target": _in_either_direction(
        lambda overhang: overhang.before > 0 or overhang.after > 0
    ),
}


@exercise(
    inputs=patch_anywhere,
    examples=paste_examples,
    memory="new",
    situations=OVERHANG_SITUATIONS,
    mistakes=[
        slides_the_patch_inside,
        keeps_the_hidden_corner,
        wraps_round_the_edges,
        assumes_it_fits,
        forgets_the_miss,
    ],
    hints=[
        "Which rows of the target does the patch cover? Which rows of the patch go there?",
        "In the target, the rows start at `max(top, 0)` and stop at `min(top + h, H)`. Subtract "
        "`top` from both numbers to get the rows of the patch.",
        "If `start >= stop` for the rows or for the columns, there is no overlap. Return the "
        "clone unchanged.",
    ],
)
def paste(target: Tensor, patch: Tensor, top: int, left: int) -> Tensor:
    """Copy each pixel of the patch that lands on the target."""
    result = target.clone()
    for i in range(patch.shape[2]):
        for j in range(patch.shape[3]):
            if 0 <= top + i < target.shape[2] and 0 <= left + j < target.shape[3]:
                result[:, :, top + i, left + j] = patch[:, :, i, j]
    return result


def tensor_and_insert(draw: Draw) -> Arguments:
    """Draw the arguments of `splice`, with one to three dimensions and a `dim` of either sign."""
    *shape, length = draw.sizes("planes rows columns insert")
    ndim, dim = draw.choice([(3, 1), (2, 0), (2, -1), (3, -3), (1, 0), (3, 2), (3, -2), (2, 1)])
    shape = shape[:ndim]
    start, stop = sorted(draw.integer(0, shape[dim]) for _ in range(2))
    insert_shape = list(shape)
    insert_shape[dim] = length
    return draw.data(*shape), start, stop, draw.data(*insert_shape), dim


def splice_examples() -> list[Arguments]:
    spans = [(1, 3, 3), (1, 3, 2), (1, 3, 0), (2, 2, 0), (0, 0, 1), (4, 4, 1), (0, 4, 2)]
    examples: list[Arguments] = []
    for start, stop, insert_length in spans:
        insert = -torch.arange(1.0, insert_length + 1)
        examples.append((torch.arange(1.0, 5), start, stop, insert, 0))
    examples.append((_patch(2, 3), 1, 2, _target(2, 2), -1))
    return examples


def overwrites_its_own_length(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    """Your function removes as many elements as `insert` has along `dim`. The removed part should
    be `start:stop`, whatever the size of `insert` is."""
    return splice(x, start, start + insert.shape[dim], insert, dim)


def assigns_to_the_slice(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    """Your function seems to assign `insert` to the slice. An assignment never changes the size of
    a tensor, but the result may be longer or shorter than `x`."""
    result = x.clone()
    result.narrow(dim, start, stop - start).copy_(insert)
    return result


def slices_dimension_zero(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    """Your function slices dimension 0, whatever `dim` is. In an index, the first entry always
    applies to dimension 0."""
    return torch.cat([x[:start], insert, x[stop:]], dim)


def negative_dim_slices_the_first(
    x: Tensor, start: int, stop: int, insert: Tensor, dim: int
) -> Tensor:
    """When `dim` is negative, your function slices dimension 0. Check whether you multiply a
    tuple or a list by `dim`. If `dim` is negative, that gives an empty tuple or list."""
    if -x.ndim < dim < 0:
        return slices_dimension_zero(x, start, stop, insert, dim)
    return splice(x, start, stop, insert, dim)


@wraps(slices_dimension_zero)
def ignores_dim(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    return slices_dimension_zero(x, start, stop, insert, 0)


@exercise(
    inputs=tensor_and_insert,
    examples=splice_examples,
    memory="new",
    situations={
        "`stop` equals the size of `x` along `dim`": lambda x, start, stop, insert, dim: (
            stop == x.shape[dim]
        ),
        "`dim` is not the first dimension": lambda x, start, stop, insert, dim: dim % x.ndim,
    },
    mistakes=[
        overwrites_its_own_length,
        assigns_to_the_slice,
        slices_dimension_zero,
        negative_dim_slices_the_first,
        ignores_dim,
    ],
    hints=[
        "The result may be longer or shorter than `x`. Which three pieces does it consist of?",
        "`x.narrow(dim, start, length)` slices the dimension `dim`. Its last argument is a "
        "length, not a stop index.",
        "Use `cat` on three pieces: the part before `start`, then `insert`, then the part from "
        "`stop` to the end. The last part has length `x.size(dim) - stop`.",
    ],
)
def splice(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    """Replace a run of the slices along `dim`, as a Python list would."""
    slices = list(x.unbind(dim))
    slices[start:stop] = insert.unbind(dim)
    shape = list(x.shape)
    shape[dim] = len(slices)
    result = x.new_zeros(shape)
    for index, piece in enumerate(slices):
        result.select(dim, index).copy_(piece)
    return result
