"""The exercises of lesson 03."""

import math
from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Arguments
from checks.lessons.declaring import exercise

Pair = tuple[Tensor, Tensor]


def _two_images() -> Tensor:
    return torch.arange(1.0, 13).reshape(2, 1, 2, 3)


def positions_and_width(draw: Draw) -> Arguments:
    *shape, width = draw.sizes("B N width")
    return draw.indices(*shape[: draw.choice([2, 1])], stop=4 * width), width


def columns_first(flat: Tensor, width: int) -> Pair:
    """Rows and columns have changed places. The row is how many whole widths fit into the
    position, and the column is what is left over."""
    return unravel(flat, width)[::-1]


def true_division(flat: Tensor, width: int) -> Pair:
    """Your rows are fractions. `/` always gives floats, and an index needs the division that
    rounds down."""
    return flat / width, unravel(flat, width)[1]


def divides_in_floats(flat: Tensor, width: int) -> Pair:
    """This goes wrong for large positions, because `/` works in float32, which cannot hold every
    integer above 2**24. Divide without leaving the integers."""
    return (flat / width).long(), unravel(flat, width)[1]


def rounds_the_row(flat: Tensor, width: int) -> Pair:
    """The row is rounded to the nearest, so the right half of a row lands in the next. It should
    always round down."""
    return (flat / width).round().long(), unravel(flat, width)[1]


@exercise(
    inputs=positions_and_width,
    results="rows cols",
    examples=lambda: [
        (torch.tensor([0, 4, 5, 13]), 5),
        (torch.tensor(7), 3),
        (torch.arange(12).reshape(2, 3, 2), 4),
        (torch.tensor([2**25 + 3]), 2),
        (torch.tensor([2**55 + 3]), 2),
    ],
    banned=["unravel_index"],
    situations={
        "a position is past the first `width` rows": lambda flat, width: flat.max() >= width**2
    },
    mistakes=[
        columns_first,
        true_division,
        divides_in_floats,
        rounds_the_row,
    ],
    hints=[
        "At width 5, how many full rows come before position 13, and how many pixels are left?",
        "`//` and `%` work on every element of a tensor at once, and keep int64.",
    ],
)
def unravel(flat: Tensor, width: int) -> Pair:
    """Split each flat position into its row and its column."""
    rows, cols = [], []
    for position in flat.flatten().tolist():
        row, col = divmod(position, width)
        rows.append(row)
        cols.append(col)
    return torch.tensor(rows).reshape(flat.shape), torch.tensor(cols).reshape(flat.shape)


def images_and_coords(draw: Draw) -> Arguments:
    b, c, h, w, n = draw.sizes("B C H W N")
    images, coords = draw.data(b, c, h, w), unravel(draw.indices(b, n, stop=h * w), w)
    return images, draw.arrange(torch.stack(coords, -1))


def reads_column_then_row(images: Tensor, coords: Tensor) -> Tensor:
    """The pairs were read as (col, row), like x and y. Here the row comes first."""
    return gather_coords(images, coords.flip(-1))


def multiplies_by_height(images: Tensor, coords: Tensor) -> Tensor:
    """This is right only for square images. One row further down is W positions further on,
    not H."""
    flat = coords[..., 0] * images.shape[2] + coords[..., 1]
    return gather_pixels(images, flat).transpose(1, 2)


def channels_in_the_middle(images: Tensor, coords: Tensor) -> Tensor:
    """The right pixels, as `(B, C, N)`. This exercise wants one row of channels for each
    point: `(B, N, C)`."""
    return gather_coords(images, coords).transpose(1, 2)


def batch_index_meets_the_points(images: Tensor, coords: Tensor) -> Tensor:
    """A batch index of shape `(B,)` lines up with the last dimension of `(B, N)`, so it varies
    with the point and not with the image. Which shape broadcasts down the rows?"""
    return images[torch.arange(len(images)), :, coords[..., 0], coords[..., 1]]


def every_image_at_every_pair(images: Tensor, coords: Tensor) -> Tensor:
    """Every image was read at every image's points, so B appears twice in the shape. The batch
    needs an index tensor too, to pair image `b` with `coords[b]`."""
    return images[:, :, coords[..., 0], coords[..., 1]]


@wraps(multiplies_by_height)
def multiplies_by_height_and_wraps(images: Tensor, coords: Tensor) -> Tensor:
    flat = coords[..., 0] * images.shape[2] + coords[..., 1]
    return gather_pixels(images, flat % _area(images)).transpose(1, 2)


def reshapes_the_images(images: Tensor, coords: Tensor) -> Tensor:
    """The images were reshaped to put the channels last, which scrambles them. `reshape` keeps
    the reading order; `permute` is what moves dimensions."""
    batch, channels, height, width = images.shape
    return gather_coords(images.reshape(batch, height, width, channels).permute(0, 3, 1, 2), coords)


@exercise(
    inputs=images_and_coords,
    examples=lambda: [(_two_images(), torch.tensor([[[1, 0], [0, 1]], [[1, 2], [0, 0]]]))],
    mistakes=[
        reads_column_then_row,
        multiplies_by_height,
        channels_in_the_middle,
        batch_index_meets_the_points,
        every_image_at_every_pair,
        multiplies_by_height_and_wraps,
        reshapes_the_images,
    ],
    hints=[
        "Each point needs three numbers: which image, which row, which column. Which is missing?",
        "`coords[..., 0]` and `coords[..., 1]` are `(B, N)`. A batch index of `(B, 1)` broadcasts "
        "with them.",
        "Put the three index tensors in brackets with `:` for the channels, and look at the shape.",
    ],
)
def gather_coords(images: Tensor, coords: Tensor) -> Tensor:
    """Read all the channels of image `b` at each of its own (row, col) pairs."""
    result = images.new_zeros(len(images), coords.shape[1], images.shape[1])
    for b, pairs in enumerate(coords.tolist()):
        for n, (row, col) in enumerate(pairs):
            result[b, n] = images[b, :, row, col]
    return result


def reads_the_padding(hidden: Tensor, lengths: Tensor) -> Tensor:
    """This is step `T - 1` of every row, which is padding for all but the longest. Each row ends
    at its own length."""
    return hidden[:, -1]


def one_step_too_far(hidden: Tensor, lengths: Tensor) -> Tensor:
    """This reads one step past the end. A row of length 3 has the steps 0, 1 and 2."""
    return last_token(hidden, lengths + 1)


def one_step_too_far_then_clamped(hidden: Tensor, lengths: Tensor) -> Tensor:
    """This reads one step past the end, and clamping hides the error. A row of length 3 has the
    steps 0, 1 and 2."""
    return last_token(hidden, (lengths + 1).clamp(max=hidden.shape[1]))


def every_row_at_every_length(hidden: Tensor, lengths: Tensor) -> Tensor:
    """Every row was read at every row's length, giving `(B, B, D)`. A `:` over the batch does
    that, and so does a `(B, 1)` column beside `(B,)` lengths; to pair them, both must be `(B,)`."""
    return hidden[:, lengths - 1]


def reads_feature_zero(hidden: Tensor, lengths: Tensor) -> Tensor:
    """Only the first of the D features was read. `gather` does not broadcast its index."""
    return last_token(hidden[:, :, :1], lengths)


@exercise(
    inputs={"hidden": "B T D", "lengths": "B in 1..T"},
    examples=lambda: [(_two_images().reshape(2, 3, 2), torch.tensor([2, 1]))],
    situations={"a row has no padding": lambda hidden, lengths: hidden.shape[1] in lengths},
    mistakes=[
        reads_the_padding,
        one_step_too_far,
        one_step_too_far_then_clamped,
        every_row_at_every_length,
        reads_feature_zero,
    ],
    hints=[
        "If a row has 3 real steps, what is the index of the last one?",
        "Two index tensors of shape `(B,)` are read in pairs: one counts the rows, and one says "
        "which step.",
    ],
)
def last_token(hidden: Tensor, lengths: Tensor) -> Tensor:
    """Take from each row the last step that is not padding."""
    result = hidden.new_zeros(len(hidden), hidden.shape[2])
    for b, length in enumerate(lengths.tolist()):
        result[b] = hidden[b, length - 1]
    return result


def reads_channel_zero(images: Tensor, flat: Tensor) -> Tensor:
    """Only channel 0 was read. `gather` does not broadcast: its result has the shape of its
    index, so the index needs an entry for every channel."""
    return gather_pixels(images[:, :1], flat)


def divides_by_height(images: Tensor, flat: Tensor) -> Tensor:
    """This is right only for square images. A flat position is `row * W + col`, so it is the
    width that splits it, not the height."""
    height = images.shape[2]
    return gather_coords(images, torch.stack(unravel(flat, height), -1)).transpose(1, 2)


def counts_down_the_columns(images: Tensor, flat: Tensor) -> Tensor:
    """Your positions run down the columns. They should run along the rows: position 1 is the
    pixel to the right of position 0."""
    return gather_pixels(images.transpose(2, 3), flat)


def swaps_rows_and_columns(images: Tensor, flat: Tensor) -> Tensor:
    """The quotient is used as the column and the remainder as the row. It is the other way
    round."""
    coords = torch.stack(unravel(flat, images.shape[3])[::-1], -1)
    return gather_coords(images, coords).transpose(1, 2)


def channels_come_last(images: Tensor, flat: Tensor) -> Tensor:
    """The right pixels, as `(B, N, C)`. When a slice stands between index tensors, their
    dimensions go first and the sliced one follows."""
    return gather_pixels(images, flat).transpose(1, 2)


def every_image_at_every_row(images: Tensor, flat: Tensor) -> Tensor:
    """Every image was read at every image's positions, so B appears twice in the shape. A `:`
    over the batch does not pair image `b` with row `b` of `flat`."""
    return images.flatten(2)[:, :, flat]


def mixes_the_rows_of_flat(images: Tensor, flat: Tensor) -> Tensor:
    """Some channels were read at another image's positions. `repeat` on `(B, N)` copies the whole
    batch end to end; add the channel dimension first, and then expand that."""
    batch, channels = images.shape[:2]
    return images.flatten(2).gather(2, flat.repeat(channels, 1).reshape(batch, channels, -1))


@exercise(
    inputs={"images": "B C H W", "flat": "B N in H*W"},
    examples=lambda: [(_two_images(), torch.tensor([[5, 1], [0, 3]]))],
    mistakes=[
        reads_channel_zero,
        divides_by_height,
        counts_down_the_columns,
        swaps_rows_and_columns,
        channels_come_last,
        every_image_at_every_row,
        mixes_the_rows_of_flat,
    ],
    hints=[
        "The result of `gather` has the shape of its index. What shape must your index have?",
        "Flatten the images to `(B, C, H * W)`, and gather along the last dimension.",
        "`flat[:, None, :]` is `(B, 1, N)`. `expand` it over the channels.",
    ],
)
def gather_pixels(images: Tensor, flat: Tensor) -> Tensor:
    """Read all the channels of image `b` at each of its own flat positions."""
    batch, channels, _, width = images.shape
    result = images.new_zeros(batch, channels, flat.shape[1])
    for b, positions in enumerate(flat.tolist()):
        for n, position in enumerate(positions):
            row, col = divmod(position, width)
            result[b, :, n] = images[b, :, row, col]
    return result


def reads_one_pixel_a_plane(images: Tensor, channels: Tensor) -> Tensor:
    """Only the top left pixel of each plane was read. `gather` does not broadcast, so its index
    has to be expanded over H and W."""
    return pick_channels(images[:, :, :1, :1], channels)


def every_image_with_every_row(images: Tensor, channels: Tensor) -> Tensor:
    """Every image got every image's channels, so B appears twice in the shape. The batch needs
    an index tensor too, to pair image `b` with `channels[b]`."""
    return images[:, channels]


def batch_index_meets_the_channels(images: Tensor, channels: Tensor) -> Tensor:
    """A batch index of shape `(B,)` lines up with the last dimension of `(B, K)`, so it varies
    with `k` and not with the image. Which shape broadcasts down the rows?"""
    return images[torch.arange(len(images)), channels]


def sorts_the_channels(images: Tensor, channels: Tensor) -> Tensor:
    """The planes come out in increasing order. They should follow the order in `channels`."""
    return pick_channels(images, channels.sort().values)


def offsets_by_the_picks(images: Tensor, channels: Tensor) -> Tensor:
    """Each image's channels were moved on by K. Once flattened, an image takes up C planes."""
    return images.flatten(0, 1)[channels + channels.shape[1] * torch.arange(len(images))[:, None]]


@exercise(
    inputs={"images": "B C H W", "channels": "B K in C"},
    examples=lambda: [(_two_images().reshape(2, 3, 1, 2), torch.tensor([[2, 0], [1, 1]]))],
    mistakes=[
        reads_one_pixel_a_plane,
        every_image_with_every_row,
        batch_index_meets_the_channels,
        sorts_the_channels,
        offsets_by_the_picks,
    ],
    hints=[
        "Which two dimensions are being chosen, and which two come along whole?",
        "Index the batch with a `(B, 1)` tensor and the channels with `channels`. The two "
        "broadcast to `(B, K)`.",
    ],
)
def pick_channels(images: Tensor, channels: Tensor) -> Tensor:
    """Copy from image `b` the planes that its own row of `channels` names."""
    result = images.new_zeros(*channels.shape, *images.shape[2:])
    for b, chosen in enumerate(channels.tolist()):
        for k, plane in enumerate(chosen):
            result[b, k] = images[b, plane]
    return result


def images_and_corners(draw: Draw) -> Arguments:
    b, c, tops, lefts, size = draw.sizes("B C H W size")
    corners = torch.stack(unravel(draw.indices(b, stop=tops * lefts), lefts), -1)
    return draw.data(b, c, tops + size - 1, lefts + size - 1), draw.arrange(corners), size


def reads_left_then_top(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """The corners were read as (left, top). Here the top, which is a row, comes first."""
    if (corners.flip(1) + size > torch.tensor(images.shape[2:])).any():
        raise IndexError("The patch is outside the image.")
    return crop_patches(images, corners.flip(1), size)


def reads_the_diagonal(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """This is only the diagonal of each patch. Rows and columns of the same shape are read in
    pairs; to get every combination they must vary along different dimensions."""
    return crop_patches(images, corners, size).diagonal(dim1=2, dim2=3)


def reads_the_diagonal_channels_last(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """This is only the diagonal of each patch, with the channels last. Rows and columns of the
    same shape are read in pairs; they must vary along different dimensions."""
    return reads_the_diagonal(images, corners, size).transpose(1, 2)


def patch_channels_come_last(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """The right patches, as `(B, size, size, C)`. When a slice stands between index tensors,
    their dimensions go first and the sliced one follows."""
    return crop_patches(images, corners, size).permute(0, 2, 3, 1)


def patches_are_transposed(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """Each patch is mirrored in its diagonal. Either the rows and columns vary along each other's
    dimension, or a `transpose` swapped them while moving the channels; `permute` need not."""
    return crop_patches(images, corners, size).transpose(2, 3)


def steps_down_by_height(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """This is right only for square images. The next row of a patch is W positions further on,
    not H."""
    steps = torch.arange(size)
    rows, cols = corners[:, :1, None] + steps[:, None], corners[:, 1:, None] + steps
    flat = (rows * images.shape[2] + cols).flatten(1)
    return gather_pixels(images, flat).unflatten(2, (size, size))


@exercise(
    inputs=images_and_corners,
    examples=lambda: [(torch.arange(24.0).reshape(2, 1, 3, 4), torch.tensor([[0, 1], [1, 0]]), 2)],
    situations={
        "a patch touches the bottom or the right edge": lambda images, corners, size: (
            corners + size == torch.tensor(images.shape[2:])
        ).any()
    },
    mistakes=[
        reads_left_then_top,
        reads_the_diagonal,
        reads_the_diagonal_channels_last,
        patch_channels_come_last,
        patches_are_transposed,
        steps_down_by_height,
    ],
    hints=[
        "Which rows does image `b` need, and which columns? Write each as a `(B, size)` tensor.",
        "Add `torch.arange(size, device=images.device)` to the tops and to the lefts. "
        "Rows of `(B, size, 1)` and columns "
        "of `(B, 1, size)` broadcast to a whole patch.",
        "With a batch index of `(B, 1, 1)` and `:` for the channels you get `(B, size, size, C)`. "
        "One `permute` is left.",
    ],
)
def crop_patches(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """Cut from each image the square that starts at its own corner."""
    result = images.new_zeros(*images.shape[:2], size, size)
    for b, (top, left) in enumerate(corners.tolist()):
        result[b] = images[b, :, top : top + size, left : left + size]
    return result


def images_and_stray_positions(draw: Draw) -> Arguments:
    b, c, h, w, n = draw.sizes("B C H W N")
    flat = draw.indices(b, n, start=-1, stop=h * w + 1)
    return draw.data(b, c, h, w), flat, draw.choice([-1.5, 0.0, 0.1, 99.0, 0.1])


def _area(images: Tensor) -> int:
    return images.shape[2] * images.shape[3]


def only_clamps(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Positions outside the image read its first or last pixel. Clamping avoids the error, and
    then those places still have to be replaced; test the positions before you clamp them."""
    return gather_pixels(images, flat.clamp(0, _area(images) - 1))


def wraps_all_positions(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Positions outside the image wrap round to real pixels. They should give `fill`."""
    return gather_pixels(images, flat % _area(images))


def negatives_count_from_the_end(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """A negative position reads a pixel from the end. Here anything below 0 is outside."""
    return gather_or_fill(images, torch.where(flat < 0, flat % _area(images), flat), fill)


def negatives_read_the_first_pixel(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """A negative position reads pixel 0. The test for being inside needs both ends."""
    return gather_or_fill(images, flat.clamp(min=0), fill)


def one_past_the_end_is_inside(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Position `H * W` is treated as inside. The last pixel is at `H * W - 1`."""
    return gather_or_fill(images, flat - (flat == _area(images)).long(), fill)


def position_zero_is_outside(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Position 0 gives `fill`, and it is the first real pixel."""
    return gather_or_fill(images, flat.masked_fill(flat == 0, -1), fill)


def fills_with_zero(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Positions outside the image give 0 whatever `fill` is."""
    return gather_or_fill(images, flat, 0.0)


def blends_with_the_mask(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """An infinite `fill` turns the real pixels into NaN, because `0 * inf` is NaN. Choose between
    the two values instead of multiplying by the mask."""
    inside = gather_or_fill(torch.ones_like(images), flat, 0.0)
    return gather_or_fill(images, flat, 0.0) + (1 - inside) * fill


def joins_masks_with_or(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """`or`, `and` and `0 <= flat < n` ask for one truth value, and a mask has many. Use `|` or
    `&`, with each comparison in parentheses."""
    bool(flat < 0)
    return gather_or_fill(images, flat, fill)


def mask_misses_the_channels(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """A `(B, N)` mask lines up with the last two dimensions of `(B, C, N)`, so its batch meets the
    channels. Give it a channel dimension of size 1."""
    outside = (flat < 0) | (flat >= _area(images))
    return torch.where(outside, fill, only_clamps(images, flat, fill))


def gathers_before_clamping(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """`gather` raises at a stray position before any mask can replace it. Point those positions
    at a legal pixel first."""
    images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1))
    return gather_or_fill(images, flat, fill)


@exercise(
    inputs=images_and_stray_positions,
    examples=lambda: [
        (_two_images()[:1], torch.tensor([[-1, 0, 5, 6]]), -1.5),
        (_two_images(), torch.tensor([[-6, 7, 2], [1000, 4, -1000]]), 0.5),
        (_two_images(), torch.tensor([[1, 6], [-2, 3]]), -math.inf),
    ],
    mistakes=[
        only_clamps,
        wraps_all_positions,
        negatives_count_from_the_end,
        negatives_read_the_first_pixel,
        one_past_the_end_is_inside,
        position_zero_is_outside,
        fills_with_zero,
        blends_with_the_mask,
        joins_masks_with_or,
        mask_misses_the_channels,
        gathers_before_clamping,
    ],
    hints=[
        "`gather` must be given legal positions. How will you remember which ones were not?",
        "Make a mask from `flat` first, joining two comparisons with `|`. Then clamp, gather, and "
        "replace what the mask marks.",
        "The mask is `(B, N)` and the pixels are `(B, C, N)`, so `masked_fill` needs "
        "`outside[:, None, :]`.",
    ],
)
def gather_or_fill(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Read each position that is inside the image, and leave `fill` for the others."""
    batch, channels, height, width = images.shape
    result = images.new_full((batch, channels, flat.shape[1]), fill)
    for b, positions in enumerate(flat.tolist()):
        for n, position in enumerate(positions):
            if 0 <= position < height * width:
                result[b, :, n] = images[b, :, position // width, position % width]
    return result


def logits_and_ids(draw: Draw) -> Arguments:
    b, t, v = draw.sizes("B T V")
    return draw.data(b, t, v, largest=1000), draw.indices(b, t, stop=v)


def _chosen(scores: Tensor, ids: Tensor) -> Tensor:
    return scores.gather(2, ids[..., None])[..., 0]


def returns_the_logits(logits: Tensor, ids: Tensor) -> Tensor:
    """These are the chosen logits, not yet log probabilities. Each still has to be compared with
    the whole vocabulary at its step."""
    return _chosen(logits, ids)


def returns_probabilities(logits: Tensor, ids: Tensor) -> Tensor:
    """These are probabilities. The exercise asks for their logarithms."""
    return token_logprobs(logits, ids).exp()


def returns_the_loss(logits: Tensor, ids: Tensor) -> Tensor:
    """The sign is flipped. Cross-entropy is minus the log probability."""
    return -token_logprobs(logits, ids)


def normalises_over_time(logits: Tensor, ids: Tensor) -> Tensor:
    """The softmax ran over the T steps. It should run over the vocabulary, the last dimension."""
    return _chosen(logits.log_softmax(1), ids)


def normalises_after_choosing(logits: Tensor, ids: Tensor) -> Tensor:
    """The softmax came after the gather, when the rest of the vocabulary was already gone."""
    return _chosen(logits, ids).log_softmax(-1)


def takes_the_log_of_softmax(logits: Tensor, ids: Tensor) -> Tensor:
    """A very unlikely token's probability rounds to 0, and its log is then -inf. Stay with
    logarithms all the way."""
    return _chosen(logits.softmax(-1).log(), ids)


def exponentiates_raw_logits(logits: Tensor, ids: Tensor) -> Tensor:
    """`exp` overflows on a logit of 1000, and gives 0 on -1000. torch has functions that take
    the log of a sum of exponentials safely."""
    return _chosen(logits, ids) - logits.exp().sum(-1).log()


def gathers_along_time(logits: Tensor, ids: Tensor) -> Tensor:
    """The ids chose among the T steps. They name tokens, which lie along the last dimension."""
    return logits.log_softmax(-1).gather(1, ids[..., None])[..., 0]


def subtracts_one_maximum(logits: Tensor, ids: Tensor) -> Tensor:
    """One maximum serves every step, so at a step far below it every `exp` is 0. Each step needs
    its own."""
    return exponentiates_raw_logits(logits - logits.max(), ids)


@exercise(
    inputs=logits_and_ids,
    examples=lambda: [
        (torch.tensor([[[1000.0, -1000.0, 999.0]]]), torch.tensor([[1]])),
        (torch.tensor([[[1000.0, 999.0], [-1000.0, -999.0]]]), torch.tensor([[1, 0]])),
    ],
    compare="arithmetic",
    may_loop="B",
    mistakes=[
        returns_the_logits,
        returns_probabilities,
        returns_the_loss,
        normalises_over_time,
        normalises_after_choosing,
        takes_the_log_of_softmax,
        exponentiates_raw_logits,
        gathers_along_time,
        subtracts_one_maximum,
    ],
    hints=[
        "Along which dimension do the probabilities sum to 1? Is it also the one that `ids` picks?",
        "`gather` wants an index with three dimensions, and `ids[..., None]` is one.",
        "Gather from `logits.log_softmax(-1)`, or subtract `logits.logsumexp(-1)` afterwards. "
        "Remove the spare dimension by name.",
    ],
)
def token_logprobs(logits: Tensor, ids: Tensor) -> Tensor:
    """The log of the probability that each step gives to its own token."""
    result = logits.new_zeros(ids.shape)
    for b, tokens in enumerate(ids.tolist()):
        for t, token in enumerate(tokens):
            scores = logits[b, t] - logits[b, t].max()
            result[b, t] = scores[token] - scores.exp().sum().log()
    return result
