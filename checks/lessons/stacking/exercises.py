"""The exercises of lesson 02."""

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments


def equal_samples(draw: Draw) -> Arguments:
    """Draw a list of tensors that all have the same shape."""
    n, c, h, w = draw.sizes("N C H W")
    return ([draw.data(c, h, w) for _ in range(n)],)


@exercise(
    inputs=equal_samples,
    memory="new",
    may_loop="N",
    hints=[
        "Does the result have as many dimensions as a sample, or one more?",
        "One function joins a list of tensors along a new dimension. By default, that dimension "
        "comes first.",
    ],
)
def make_batch(samples: list[Tensor]) -> Tensor:
    """Copy sample `n` into place `n` of a new tensor."""
    batch = samples[0].new_zeros(len(samples), *samples[0].shape)
    for n, sample in enumerate(samples):
        batch[n] = sample
    return batch


def planes_side_by_side(red: Tensor, green: Tensor, blue: Tensor) -> Tensor:
    """The three colours are joined side by side, along an existing dimension. The result needs a
    new dimension for the colour. `cat` never adds a dimension."""
    return torch.cat([red, green, blue], 1)


@exercise(
    inputs={"red": "H W", "green": "H W", "blue": "H W"},
    mistakes=[planes_side_by_side],
    hints=[
        "The inputs are `(H, W)` and the result is `(H, W, 3)`. Which dimension is new?",
        "The new dimension of `stack` becomes dimension `dim` of the result. `dim=-1` makes it "
        "the last one.",
    ],
)
def to_rgb(red: Tensor, green: Tensor, blue: Tensor) -> Tensor:
    """Give every pixel its three colours."""
    picture = red.new_zeros(*red.shape, 3)
    for colour, plane in enumerate([red, green, blue]):
        picture[:, :, colour] = plane
    return picture


def one_after_the_other(a: Tensor, b: Tensor) -> Tensor:
    """All the rows of `a` come before all the rows of `b`. Merging dimensions keeps the row-major
    order. So `a[n]` and `b[n]` must be next to each other before any dimensions are merged."""
    return torch.cat([a, b])


@exercise(
    inputs={"a": "N D", "b": "N D"},
    mistakes=[one_after_the_other],
    hints=[
        "Think of the result as `N` pairs of rows. What shape would that have?",
        "Stack the inputs to get `(N, 2, D)`. Then merge the first two dimensions into one.",
    ],
)
def interleave(a: Tensor, b: Tensor) -> Tensor:
    """Take one row of `a`, then one of `b`, in turn."""
    result = a.new_zeros(2 * len(a), a.shape[1])
    for n in range(len(a)):
        result[2 * n] = a[n]
        result[2 * n + 1] = b[n]
    return result


def uneven_batches(draw: Draw) -> Arguments:
    """Draw a list of matrices with the same number of columns, and any number of rows."""
    count, rows, d = draw.sizes("batches rows D")
    return ([draw.data(draw.integer(1, rows), d) for _ in range(count)],)


def pads_the_batches(batches: list[Tensor]) -> Tensor:
    """The short batches are padded, so your result has rows that are not in any batch."""
    return torch.nn.utils.rnn.pad_sequence(batches, batch_first=True).flatten(0, 1)


@exercise(
    inputs=uneven_batches,
    examples=lambda: [(list(torch.arange(1.0, 13).reshape(6, 2).split([2, 3, 1])),)],
    may_loop="batches",
    mistakes=[pads_the_batches],
    hints=[
        "Does the result need a new dimension, or does an existing dimension get longer?",
        "`cat` allows the sizes to differ along the dimension that it joins.",
    ],
)
def merge_batches(batches: list[Tensor]) -> Tensor:
    """Write all the rows one below another."""
    rows = [row for batch in batches for row in batch]
    result = rows[0].new_zeros(len(rows), len(rows[0]))
    for n, row in enumerate(rows):
        result[n] = row
    return result


def plane_and_shifts(draw: Draw) -> Arguments:
    """Draw a matrix, and shifts in both directions that may be larger than its width."""
    h, w, k = draw.sizes("H W K")
    return draw.data(h, w), [draw.integer(-w - 1, w + 1) for _ in range(k)]


def shifts_add_up(x: Tensor, shifts: list[int]) -> Tensor:
    """The shifts add up: each copy is shifted from the copy before it. Every shift should start
    from the original `x`."""
    return shifted_copies(x, [sum(shifts[: k + 1]) for k in range(len(shifts))])


def shifts_do_not_wrap(x: Tensor, shifts: list[int]) -> Tensor:
    """A shift of `W` or more columns, in either direction, does not move your copy at all. A slice
    stops at the edge of the tensor, but a large shift must wrap around again."""
    return shifted_copies(x, [shift if abs(shift) < x.shape[1] else 0 for shift in shifts])


def drops_repeated_shifts(x: Tensor, shifts: list[int]) -> Tensor:
    """A shift that appears twice in `shifts` gives only one copy. Sets and dict keys cannot hold
    duplicates."""
    return shifted_copies(x, list(dict.fromkeys(shifts)))


@exercise(
    inputs=plane_and_shifts,
    examples=lambda: [
        (torch.arange(1.0, 7).reshape(2, 3), shifts) for shifts in ([1], [1, 0, 1], [-1, 4, -8])
    ],
    may_loop="K",
    mistakes=[shifts_add_up, shifts_do_not_wrap, drops_repeated_shifts],
    hints=[
        "How would you compute just one of the `K` shifted copies?",
        "`x.roll(shift, dims=1)` makes one copy. Collect the copies in a list, and then join the "
        "list.",
    ],
)
def shifted_copies(x: Tensor, shifts: list[int]) -> Tensor:
    """In copy `k`, every column moves `shifts[k]` places right, wrapping at the edge."""
    height, width = x.shape
    result = x.new_zeros(len(shifts), height, width)
    for k, shift in enumerate(shifts):
        for column in range(width):
            result[k, :, (column + shift) % width] = x[:, column]
    return result


def ragged_sequences(draw: Draw) -> Arguments:
    """Draw a list of 1-D tensors of any lengths, and a value to pad them with."""
    n, longest = draw.sizes("N L")
    sequences = [draw.data(draw.integer(1, longest)) for _ in range(n)]
    return sequences, draw.choice([0.0, -1.0, 1.0, 0.5, 0.1])


def _sequences(*rows: list[float]) -> list[Tensor]:
    return [torch.tensor(row) for row in rows]


#: The padded batch, and a mask that is True for its real elements.
BatchAndMask = tuple[Tensor, Tensor]


def masks_by_value(sequences: list[Tensor], pad_value: float) -> BatchAndMask:
    """Your mask is False for a real element that equals `pad_value`. Only the lengths of the
    sequences can tell you which elements are real."""
    batch, _ = pad_and_stack(sequences, pad_value)
    return batch, batch != pad_value


def pads_on_the_left(sequences: list[Tensor], pad_value: float) -> BatchAndMask:
    """The padding comes before the real elements, but it should come after them."""
    batch, mask = pad_and_stack([sequence.flip(0) for sequence in sequences], pad_value)
    return batch.flip(1), mask.flip(1)


@exercise(
    inputs=ragged_sequences,
    results="batch mask",
    examples=lambda: [
        (_sequences([4.0], [5.0, 0.0, 6.0], [7.0, 0.0]), 0.0),
        (_sequences([4.0, 5.0], [6.0]), -1.0),
    ],
    may_loop="N",
    mistakes=[masks_by_value, pads_on_the_left],
    hints=[
        "How many columns does the result have? What should it contain before you copy the "
        "sequences into it?",
        "Start from `batch = sequences[0].new_full(...)` and a mask that is all False: "
        "`torch.zeros_like(batch, dtype=torch.bool)`.",
        "Loop over the list. In row `n`, set the first `len(sequence)` elements of `batch` to the "
        "sequence, and those of `mask` to True.",
    ],
)
def pad_and_stack(sequences: list[Tensor], pad_value: float) -> BatchAndMask:
    """Copy each sequence to the start of its row, and mark the places that it fills."""
    shape = len(sequences), max(len(sequence) for sequence in sequences)
    batch = sequences[0].new_full(shape, pad_value)
    mask = torch.zeros(shape, dtype=torch.bool)
    for n, sequence in enumerate(sequences):
        for t, value in enumerate(sequence):
            batch[n, t] = value
            mask[n, t] = True
    return batch, mask
