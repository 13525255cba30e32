"""The exercises of lesson 06."""

from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Arguments, Function
from checks.lessons.declaring import exercise

AUTOGRAD = (
    *("vjp", "jvp", "jacobian", "jacrev", "jacfwd", "backward", "grad", "_engine_run_backward"),
    *("embedding_backward", "embedding_dense_backward", "embedding_sparse_backward"),
    *("gather_backward", "index_select_backward", "value_selecting_reduction_backward"),
)


def _last_of_each(ids: Tensor) -> Tensor:
    """True where a 1-D `ids` holds a value for the last time."""
    return ~(ids[:, None] == ids).triu(1).any(1)


def embedding_examples() -> list[Arguments]:
    grad = torch.arange(1.0, 5).reshape(2, 2, 1)
    return [
        (grad[:1].clone(), torch.tensor([[1, 1]]), 2),
        (grad, torch.tensor([[0, 2], [1, 0]]), 4),
    ]


def keeps_one_use(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """A row that was read several times got the gradient of only one of those reads. Assignment,
    `+=` through brackets and `scatter` all write once per position."""
    kept = _last_of_each(ids.flatten()).reshape(*ids.shape, 1)
    return embedding_backward(grad * kept, ids, num_rows)


@wraps(keeps_one_use)
def adds_through_brackets(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    # Which write survives follows the layout in memory, so only torch itself behaves alike.
    result = grad.new_zeros(num_rows, grad.shape[2])
    result[ids] += grad
    return result


def averages_the_uses(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """You took the mean over a row's uses. A row that is read twice affects the loss twice, so
    its gradients add up."""
    counts = ids.flatten().bincount(minlength=num_rows).clamp(min=1)
    return embedding_backward(grad, ids, num_rows) / counts[:, None]


def stops_at_the_largest_id(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Your result stops at the largest id that occurs. A gradient has the shape of its tensor, so
    rows that were never read are there too, as zeros."""
    return embedding_backward(grad, ids, int(ids.max()) + 1)


def uses_one_sequence(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Only the first sequence was counted. The whole batch reads one table, so every sequence
    adds to its gradient."""
    return embedding_backward(grad[:1], ids[:1], num_rows)


def keeps_the_batch(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """You made one gradient for each sequence. There is only one table, so they are added up."""
    return torch.stack(
        [embedding_backward(g[None], row[None], num_rows) for g, row in zip(grad, ids)]
    )


def fills_column_zero(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Only column 0 got a gradient. `scatter_add` does not broadcast its index across `D`."""
    result = embedding_backward(grad, ids, num_rows)
    result[:, 1:] = 0
    return result


def skips_row_zero(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Row 0 got no gradient. Here 0 is an id like any other, and not padding."""
    return embedding_backward(grad * (ids > 0)[..., None], ids, num_rows)


def counts_the_uses(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """You counted how often each row was read. That is its gradient only if `grad` is all ones."""
    return embedding_backward(torch.ones_like(grad), ids, num_rows)


@exercise(
    inputs={"grad": "B T D", "ids": "B T in V", "num_rows": "= V"},
    examples=embedding_examples,
    compare="arithmetic",
    banned=AUTOGRAD,
    mistakes=[
        keeps_one_use,
        adds_through_brackets,
        averages_the_uses,
        stops_at_the_largest_id,
        uses_one_sequence,
        keeps_the_batch,
        fills_column_zero,
        skips_row_zero,
        counts_the_uses,
    ],
    hints=[
        "Which row of the table did `result[b, t]` come from? Where must `grad[b, t]` go back to?",
        "The table does not care which sequence read it. Make `ids` one list of `B * T` "
        "destinations, and `grad` one row for each.",
        "Start from `grad.new_zeros(num_rows, D)`, and `index_add` along dimension 0.",
    ],
)
def embedding_backward(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Add each step's gradient to the row of the table that the step read."""
    result = grad.new_zeros(num_rows, grad.shape[2])
    for b, sequence in enumerate(ids.tolist()):
        for t, row in enumerate(sequence):
            result[row] += grad[b, t]
    return result


def pixel_examples() -> list[Arguments]:
    grad = torch.arange(1.0, 5)
    return [
        (grad[:2].reshape(1, 1, 2), torch.tensor([[1, 1]]), 1, 2),
        (grad.reshape(1, 2, 2), torch.tensor([[1, 4]]), 2, 3),
    ]


def keeps_one_read(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """A pixel that was read twice got only one of its two gradients. `scatter` and brackets
    overwrite, and the backward of a gather must add."""
    kept = torch.stack([_last_of_each(row) for row in flat])
    return gather_pixels_backward(grad * kept[:, None], flat, height, width)


def fills_channel_zero(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """Only channel 0 got a gradient. Like `gather`, `scatter_add` does not broadcast its index:
    expand it to the shape of `grad`."""
    result = gather_pixels_backward(grad, flat, height, width)
    result[:, 1:] = 0
    return result


def stays_flat(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """The pixels are still in one flat row. The forward pass began by flattening, so the backward
    pass ends by undoing that."""
    return gather_pixels_backward(grad, flat, height, width).flatten(2)


def swaps_height_and_width(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """The last two dimensions are `(width, height)`. An image has `height` rows of `width`."""
    return gather_pixels_backward(grad, flat, width, height)


def counts_down_the_columns(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """Positions were counted down the columns. A flat position is `row * width + col`."""
    return gather_pixels_backward(grad, flat, width, height).transpose(2, 3)


def divides_by_the_height(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """A position was split by the height. Going down one row skips `width` pixels."""
    rows, cols = flat // height, flat % height
    if (rows >= height).any() or (cols >= width).any():
        raise IndexError
    return gather_pixels_backward(grad, rows * width + cols, height, width)


def fills_the_first_image(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """Every image's gradient went into image 0. If you flatten the batch away, the positions of
    image `b` must move along by `b * height * width`."""
    result = gather_pixels_backward(grad, flat, height, width)
    return torch.cat([result.sum(0, keepdim=True), torch.zeros_like(result[1:])])


def averages_the_reads(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """You took the mean over a pixel's reads. Gradients that meet are added."""
    counts = gather_pixels_backward(torch.ones_like(grad), flat, height, width)
    return gather_pixels_backward(grad, flat, height, width) / counts.clamp(min=1)


@exercise(
    inputs={"grad": "B C N", "flat": "B N in H*W", "height": "= H", "width": "= W"},
    examples=pixel_examples,
    compare="arithmetic",
    banned=AUTOGRAD,
    situations={"the image is not square": lambda grad, flat, height, width: height != width},
    mistakes=[
        keeps_one_read,
        fills_channel_zero,
        stays_flat,
        swaps_height_and_width,
        counts_down_the_columns,
        divides_by_the_height,
        fills_the_first_image,
        averages_the_reads,
    ],
    hints=[
        "The forward pass is `flatten`, then `gather`. What undoes each, and in which order?",
        "Make zeros of shape `(B, C, height * width)`. The index is the one that `gather` had: "
        "`flat`, expanded to the shape of `grad`.",
        "`scatter_add` along dimension 2, and reshape to `(B, C, height, width)`.",
    ],
)
def gather_pixels_backward(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """Add each point's gradient to the pixel that the point read."""
    result = grad.new_zeros(*grad.shape[:2], height, width)
    for b, positions in enumerate(flat.tolist()):
        for n, position in enumerate(positions):
            result[b, :, position // width, position % width] += grad[b, :, n]
    return result


def positive_where_kept(draw: Draw) -> Arguments:
    b, t = draw.sizes("B T")
    x, mask = draw.data(b, t, signed=True), draw.indices(b, t, stop=2) == 1
    x = torch.where(mask, x.abs() + (x == 0), x)
    return draw.arrange(x.contiguous()), draw.arrange(mask.contiguous())


def log_examples() -> list[Arguments]:
    return [
        (torch.tensor([[2.0, 0.0]]), torch.tensor([[True, False]])),
        (torch.tensor([[-3.0, 1.0, 4.0]]), torch.tensor([[False, True, False]])),
        (torch.tensor([[1e-30, 0.0], [0.5, 3.0]]), torch.tensor([[True, False], [True, True]])),
        (torch.tensor([[0.0, -1.0], [5.0, 1.0]]), torch.zeros(2, 2, dtype=torch.bool)),
    ]


def multiplies_by_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    """The log of 0 is -inf and the log of a negative number is NaN, and multiplying either by 0
    gives NaN. Keep those entries away from `log` altogether."""
    return x.log() * mask


@wraps(multiplies_by_the_mask)
def multiplies_a_size_by_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    return x.abs().log() * mask


def takes_the_log_of_zero(x: Tensor, mask: Tensor) -> Tensor:
    """You replaced the masked entries by 0 before the log, and the log of 0 is -inf. Which number
    has a log of 0?"""
    return masked_log(x, mask).masked_fill(~mask, -torch.inf)


def masks_by_sign(x: Tensor, mask: Tensor) -> Tensor:
    """You kept every positive entry. `mask` may leave out positive entries too."""
    return masked_log(x, x > 0)


def inverts_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    """The mask is the wrong way round. True means keep, and `masked_fill` fills where its mask is
    True. `~mask` swaps the two."""
    return masked_log(x, ~mask)


def drops_masked_entries(x: Tensor, mask: Tensor) -> Tensor:
    """`x[mask]` is a flat list of the kept entries. The result should keep the shape of `x`."""
    return x[mask].log()


def leaves_masked_entries(x: Tensor, mask: Tensor) -> Tensor:
    """Where the mask is False your result still holds `x`. It should hold 0."""
    return torch.where(mask, masked_log(x, mask), x)


def _guarded(floor: float, added: float) -> Function:
    def guards_with_an_epsilon(x: Tensor, mask: Tensor) -> Tensor:
        """A small constant, added or used as a floor, changes the log of a small value. The mask
        already says which entries are unsafe, so change only those."""
        return masked_log(x.clamp(min=floor) + added, mask)

    return guards_with_an_epsilon


EPSILONS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12, 1e-20)


@exercise(
    inputs=positive_where_kept,
    examples=log_examples,
    compare="arithmetic",
    situations={
        "a kept value is tiny": lambda x, mask: bool((x[mask] < 1e-5).any()),
        "a masked value is 0 or below": lambda x, mask: bool((x[~mask] <= 0).any()),
    },
    mistakes=[
        multiplies_by_the_mask,
        multiplies_a_size_by_the_mask,
        takes_the_log_of_zero,
        masks_by_sign,
        inverts_the_mask,
        drops_masked_entries,
        leaves_masked_entries,
        *(_guarded(floor=each, added=0) for each in EPSILONS),
        *(_guarded(floor=0, added=each) for each in EPSILONS),
    ],
    hints=[
        "Which entries must `log` never see, in the forward pass or the backward one?",
        "Replace the masked entries with a harmless number before you take the log.",
        "The log of 1 is 0, so `masked_fill` or `where` with a 1 leaves nothing to do afterwards.",
    ],
)
def masked_log(x: Tensor, mask: Tensor) -> Tensor:
    """Take the log of the kept entries, and never look at the others."""
    result = torch.zeros_like(x)
    for b, t in mask.nonzero().tolist():
        result[b, t] = x[b, t].log()
    return result
