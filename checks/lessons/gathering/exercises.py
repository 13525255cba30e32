"""The exercises of lesson 03."""

import math
from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments

RowsAndCols = tuple[Tensor, Tensor]


def _two_images() -> Tensor:
    return torch.arange(1.0, 13).reshape(2, 1, 2, 3)


def flat_indices_and_width(draw: Draw) -> Arguments:
    """Draw a 1-D or 2-D tensor of flat indices into an image of four rows, and its width."""
    b, n, width = draw.sizes("B N width")
    shape = draw.choice([(b, n), (b,)])
    return draw.indices(*shape, stop=4 * width), width


def divides_in_floats(flat: Tensor, width: int) -> RowsAndCols:
    """The rows seem to be computed in float32, which cannot store every integer above 2**24. So a
    large flat index gets a wrong row. The operator `/` converts integer tensors to float32."""
    return (flat / width).long(), unravel(flat, width)[1]


@exercise(
    inputs=flat_indices_and_width,
    results="rows cols",
    examples=lambda: [
        (torch.tensor([0, 4, 5, 13]), 5),
        (torch.tensor(7), 3),
        (torch.arange(12).reshape(2, 3, 2), 4),
        # The first index is too large to be exact in float32, and the second in float64.
        (torch.tensor([2**25 + 3]), 2),
        (torch.tensor([2**55 + 3]), 2),
    ],
    banned=["unravel_index"],
    situations={
        "a flat index is at least `width * width`": lambda flat, width: flat.max() >= width**2
    },
    mistakes=[divides_in_floats],
    hints=[
        "In an image of width 5, how many full rows come before flat index 13? How many pixels "
        "remain?",
        "`//` and `%` work on every element of a tensor, and their results stay int64.",
    ],
)
def unravel(flat: Tensor, width: int) -> RowsAndCols:
    """Split each flat position into its row and its column."""
    rows = []
    cols = []
    for position in flat.flatten().tolist():
        row, col = divmod(position, width)
        rows.append(row)
        cols.append(col)
    return torch.tensor(rows).reshape(flat.shape), torch.tensor(cols).reshape(flat.shape)


def images_and_coords(draw: Draw) -> Arguments:
    b, c, h, w, n = draw.sizes("B C H W N")
    images = draw.data(b, c, h, w)
    rows, cols = unravel(draw.indices(b, n, stop=h * w), w)
    return images, draw.arrange(torch.stack([rows, cols], -1))


def every_image_at_every_pair(images: Tensor, coords: Tensor) -> Tensor:
    """Every image is read at the points of all the images, so `B` appears twice in the shape. To
    pair image `b` with `coords[b]`, the batch dimension needs an index tensor too."""
    return images[:, :, coords[..., 0], coords[..., 1]]


@exercise(
    inputs=images_and_coords,
    examples=lambda: [(_two_images(), torch.tensor([[[1, 0], [0, 1]], [[1, 2], [0, 0]]]))],
    mistakes=[every_image_at_every_pair],
    hints=[
        "Each point needs three indices: the image, the row and the column. Which one is not in "
        "`coords`?",
        "`coords[..., 0]` and `coords[..., 1]` are `(B, N)`. A batch index of shape `(B, 1)` "
        "broadcasts with them.",
        "Index `images` with the three index tensors, and use `:` for the channels. Then check "
        "the shape.",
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
    """Your function takes the last time step of every sequence. In a sequence that is shorter than
    `T`, that time step is padding."""
    return hidden[:, -1]


@exercise(
    inputs={"hidden": "B T D", "lengths": "B in 1..T"},
    examples=lambda: [(_two_images().reshape(2, 3, 2), torch.tensor([2, 1]))],
    situations={"a sequence has no padding": lambda hidden, lengths: hidden.shape[1] in lengths},
    mistakes=[reads_the_padding],
    hints=[
        "If a sequence has 3 real tokens, what is the index of the last one?",
        "Use two index tensors of shape `(B,)`. The first is 0, 1, 2 and so on. The second holds "
        "the index of each sequence's last token.",
    ],
)
def last_token(hidden: Tensor, lengths: Tensor) -> Tensor:
    """Take from each row the last step that is not padding."""
    result = hidden.new_zeros(len(hidden), hidden.shape[2])
    for b, length in enumerate(lengths.tolist()):
        result[b] = hidden[b, length - 1]
    return result


@exercise(
    inputs={"images": "B C H W", "flat": "B N in H*W"},
    examples=lambda: [(_two_images(), torch.tensor([[5, 1], [0, 3]]))],
    hints=[
        "The result of `gather` has the shape of its index. What shape must your index have?",
        "Flatten the images to `(B, C, H * W)`, and gather along the last dimension.",
        "`flat[:, None, :]` is `(B, 1, N)`. Use `expand` to repeat it for every channel.",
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


@exercise(
    inputs={"images": "B C H W", "channels": "B K in C"},
    examples=lambda: [(_two_images().reshape(2, 3, 1, 2), torch.tensor([[2, 0], [1, 1]]))],
    hints=[
        "In which two dimensions do you select? Which two dimensions stay complete?",
        "Index the batch with a `(B, 1)` tensor, and the channels with `channels`. The two "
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
    """Draw images, and for each a top left corner at which the patch fits inside it."""
    # Here `H` and `W` are not the size of an image. They count the rows and the columns in which
    # the top left corner of a patch may be.
    b, c, h, w, size = draw.sizes("B C H W size")
    tops, lefts = unravel(draw.indices(b, stop=h * w), w)
    images = draw.data(b, c, h + size - 1, w + size - 1)
    return images, draw.arrange(torch.stack([tops, lefts], -1)), size


def reads_the_diagonal(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """Your result has only the diagonal of each patch. Row indices and column indices of the same
    shape are used in pairs. To get every combination, they must vary along different dimensions."""
    return crop_patches(images, corners, size).diagonal(dim1=2, dim2=3)


@wraps(reads_the_diagonal)
def reads_the_diagonal_channels_last(images: Tensor, corners: Tensor, size: int) -> Tensor:
    return reads_the_diagonal(images, corners, size).transpose(1, 2)


@exercise(
    inputs=images_and_corners,
    examples=lambda: [(torch.arange(24.0).reshape(2, 1, 3, 4), torch.tensor([[0, 1], [1, 0]]), 2)],
    situations={
        "a patch touches the bottom or the right edge of its image": lambda images, corners, size: (
            corners + size == torch.tensor(images.shape[2:])
        ).any()
    },
    mistakes=[reads_the_diagonal, reads_the_diagonal_channels_last],
    hints=[
        "Which rows does image `b` need, and which columns? Write each as a `(B, size)` tensor.",
        "Add `torch.arange(size, device=images.device)` to each top row and to each left column. "
        "Row indices of shape `(B, size, 1)` and column indices of shape `(B, 1, size)` broadcast "
        "to a whole patch.",
        "With a batch index of shape `(B, 1, 1)` and `:` for the channels, you get `(B, size, "
        "size, C)`. Then move the channels with `permute`.",
    ],
)
def crop_patches(images: Tensor, corners: Tensor, size: int) -> Tensor:
    """Cut from each image the square that starts at its own corner."""
    result = images.new_zeros(*images.shape[:2], size, size)
    for b, (top, left) in enumerate(corners.tolist()):
        result[b] = images[b, :, top : top + size, left : left + size]
    return result


def images_and_unchecked_indices(draw: Draw) -> Arguments:
    """Draw images, flat indices from -1 to `H * W` (both are out of bounds), and a fill value."""
    b, c, h, w, n = draw.sizes("B C H W N")
    flat = draw.indices(b, n, start=-1, stop=h * w + 1)
    return draw.data(b, c, h, w), flat, draw.choice([-1.5, 0.0, 0.1, 99.0, 0.1])


def _pixel_count(images: Tensor) -> int:
    return images.shape[2] * images.shape[3]


def only_clamps(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """An out-of-bounds index gives the first or the last pixel of the image, not `fill`. A valid
    index avoids the error, but the pixel that it reads must still be replaced. After clamping, you
    can no longer tell which indices were out of bounds."""
    return gather_pixels(images, flat.clamp(0, _pixel_count(images) - 1))


def wraps_all_positions(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """An out-of-bounds index wraps around and gives a real pixel, not `fill`."""
    return gather_pixels(images, flat % _pixel_count(images))


def negatives_count_from_the_end(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """A negative index counts from the end of the image. In this exercise, every negative index is
    out of bounds."""
    return gather_or_fill(images, torch.where(flat < 0, flat % _pixel_count(images), flat), fill)


def negatives_read_the_first_pixel(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """A negative index gives the first pixel of the image, not `fill`. An index can be out of
    bounds at either end."""
    return gather_or_fill(images, flat.clamp(min=0), fill)


def blends_with_the_mask(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """When `fill` is infinite, the real pixels become NaN. Zero times infinity is NaN, so
    multiplying by a mask cannot remove an infinite value."""
    inside = gather_or_fill(torch.ones_like(images), flat, 0.0)
    return gather_or_fill(images, flat, 0.0) + (1 - inside) * fill


def gathers_before_clamping(images: Tensor, flat: Tensor, fill: float) -> Tensor:
    """Your function seems to read the pixels while some indices are still out of bounds. The read
    raises an error before a mask can replace anything, so every index must be valid first."""
    # The result is not needed. This call only raises the error for an out-of-bounds index.
    images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1))
    return gather_or_fill(images, flat, fill)


@exercise(
    inputs=images_and_unchecked_indices,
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
        blends_with_the_mask,
        gathers_before_clamping,
    ],
    hints=[
        "`gather` needs valid indices. How can you remember which indices were out of bounds?",
        "First make a mask from `flat`: join two comparisons with `|`. Then clamp the indices, "
        "gather, and fill the result where the mask is True.",
        "The mask is `(B, N)` and the pixels are `(B, C, N)`, so pass `mask[:, None, :]` to "
        "`masked_fill`.",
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
    """Draw the arguments of `token_logprobs`. Some logits are so large that `exp` overflows."""
    b, t, v = draw.sizes("B T V")
    return draw.data(b, t, v, largest=1000), draw.indices(b, t, stop=v)


def _gather_ids(scores: Tensor, ids: Tensor) -> Tensor:
    return scores.gather(2, ids[..., None])[..., 0]


def returns_the_logits(logits: Tensor, ids: Tensor) -> Tensor:
    """Your result holds the chosen logits, not log probabilities. A log probability depends on all
    the `V` logits of its time step."""
    return _gather_ids(logits, ids)


def normalises_after_choosing(logits: Tensor, ids: Tensor) -> Tensor:
    """Your result is normalised over the chosen logits of a sequence, not over the vocabulary. The
    softmax needs all the `V` logits of a time step, so it must come before you choose one of
    them."""
    return _gather_ids(logits, ids).log_softmax(-1)


def takes_the_log_of_softmax(logits: Tensor, ids: Tensor) -> Tensor:
    """The probability of a very unlikely token is rounded to zero, and the logarithm of zero is
    -inf. PyTorch can compute log probabilities without computing the probabilities first."""
    return _gather_ids(logits.softmax(-1).log(), ids)


def exponentiates_raw_logits(logits: Tensor, ids: Tensor) -> Tensor:
    """Your function seems to take the exponential of the raw logits. That exponential overflows to
    inf for a large logit, and is rounded to zero for a very negative logit. PyTorch has functions
    that compute the logarithm of a sum of exponentials safely."""
    return _gather_ids(logits, ids) - logits.exp().sum(-1).log()


def subtracts_one_maximum(logits: Tensor, ids: Tensor) -> Tensor:
    """Your function seems to subtract the same maximum from every time step. If all the logits of a
    time step are far below that maximum, all their exponentials are rounded to zero. Each time step
    needs its own maximum."""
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
        normalises_after_choosing,
        takes_the_log_of_softmax,
        exponentiates_raw_logits,
        subtracts_one_maximum,
    ],
    hints=[
        "Along which dimension do the probabilities sum to 1? Along which dimension does `ids` "
        "select?",
        "`gather` needs an index with three dimensions. `ids[..., None]` has three.",
        "Gather from `logits.log_softmax(-1)`. Then remove the last dimension with `squeeze(-1)`.",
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
