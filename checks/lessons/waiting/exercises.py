"""The exercises of lesson 07."""

from collections.abc import Callable

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Arguments, Function
from checks.lessons.declaring import exercise, simulated
from checks.lessons.waiting.stopwatch import judge_time_call


@simulated(
    judge_time_call,
    hints=[
        "When `fn()` returns, has its work been done? And when you start the clock, is the queue "
        "empty?",
        "Call `fn()` once before the loop. In the loop, each reading of the clock comes straight "
        "after a `synchronize()`.",
        "Synchronise, read the clock, call, synchronise, read again. Keep the differences in a "
        "list, and hand it to `statistics.median`.",
    ],
)
def time_call(
    fn: Function, synchronize: Function, clock: Callable[[], float], repeats: int
) -> None:
    """The median time of `repeats` calls of `fn`, after a warm-up."""


def values_and_mask(draw: Draw) -> Arguments:
    b, t = draw.sizes("B T")
    mask = draw.indices(b, t, stop=3) > 0
    return draw.data(b, t, signed=True), draw.arrange(mask.contiguous())


def mean_examples() -> list[Arguments]:
    x = torch.tensor([[2.0, 4.0, 9.0], [1.0, 0.0, 5.0]])
    masks = ([[1, 1, 0], [0, 0, 0]], [[0, 1, 1], [1, 1, 0]], [[0, 0, 0], [0, 0, 0]])
    # A third is where a step through float32 shows.
    return [*((x, torch.tensor(mask).bool()) for mask in masks), (x.double(), x > 0)]


def _sums(x: Tensor, mask: Tensor) -> Tensor:
    return masked_mean(x, mask) * mask.sum(1)


def divides_by_zero(x: Tensor, mask: Tensor) -> Tensor:
    """An empty row gives 0 / 0, which is NaN. What could you divide its sum by instead?"""
    return _sums(x, mask) / mask.sum(1)


def divides_by_the_length(x: Tensor, mask: Tensor) -> Tensor:
    """Each sum is divided by `T`, so the masked entries count as zeros. Divide by the number of
    entries that the row keeps."""
    return _sums(x, mask) / x.shape[1]


def sums_the_masked_too(x: Tensor, mask: Tensor) -> Tensor:
    """The count follows the mask, and the sum does not: masked entries were added as well."""
    return x.sum(1) / mask.sum(1).clamp(min=1)


def counts_the_whole_batch(x: Tensor, mask: Tensor) -> Tensor:
    """Each row is divided by the count of the whole batch. Count along dimension 1."""
    return _sums(x, mask) / mask.sum().clamp(min=1)


def counts_one_more(x: Tensor, mask: Tensor) -> Tensor:
    """Each sum is divided by one more than its count. Only a count of 0 needs changing."""
    return _sums(x, mask) / (mask.sum(1) + 1)


def counts_the_nonzero(x: Tensor, mask: Tensor) -> Tensor:
    """A kept entry that happens to be 0 was not counted. Count the mask, and not the values."""
    return masked_mean(x, mask & (x != 0))


def inverts_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    """The mask is the wrong way round. True means keep, and `masked_fill` fills where its mask is
    True. `~mask` swaps the two."""
    return _sums(x, ~mask) / mask.sum(1).clamp(min=1)


def averages_the_columns(x: Tensor, mask: Tensor) -> Tensor:
    """You averaged down the columns. Each row's entries lie along dimension 1."""
    return masked_mean(x.T, mask.T)


def averages_everything(x: Tensor, mask: Tensor) -> Tensor:
    """That is one mean for the whole batch. `x[mask]` is a flat list, which forgets the rows."""
    return x[mask].mean()


def _padded(epsilon: float) -> Function:
    def adds_an_epsilon(x: Tensor, mask: Tensor) -> Tensor:
        """A small constant in the divisor makes every mean a little too small. Change only the
        counts that are 0."""
        return _sums(x, mask) / (mask.sum(1).to(x.dtype) + epsilon)

    return adds_an_epsilon


@exercise(
    inputs=values_and_mask,
    examples=mean_examples,
    compare="arithmetic",
    may_wait=False,
    situations={"a row is empty": lambda x, mask: not mask.any(1).all()},
    mistakes=[
        divides_by_zero,
        divides_by_the_length,
        sums_the_masked_too,
        counts_the_whole_batch,
        counts_one_more,
        counts_the_nonzero,
        inverts_the_mask,
        averages_the_columns,
        averages_everything,
        *map(_padded, (1e-5, 1e-6, 1e-8, 1e-9)),
    ],
    hints=[
        "Can you leave the masked entries where they are, and still keep them out of a sum?",
        "Turn them into zeros, and sum each row. The mask's own sum is the count.",
        "Divide by the count after `clamp(min=1)`, which deals with empty rows and needs no `if`.",
    ],
)
def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Average the kept entries of each row."""
    result = x.new_zeros(len(x))
    for b in range(len(x)):
        if mask[b].any():
            result[b] = x[b][mask[b]].mean()
    return result
