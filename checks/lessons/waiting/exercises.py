"""The exercises of lesson 07."""

from collections.abc import Callable

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Function
from checks.lessons.declaring import exercise, simulation_exercise
from checks.lessons.waiting.stopwatch import judge_time_call
from checks.runner.protocol import Arguments


@simulation_exercise(
    judge_time_call,
    hints=[
        "When `fn()` returns, has its work finished? When you start the clock, is the queue empty?",
        "Call `fn()` once before the loop. In the loop, call `synchronize()` just before every "
        "`clock()`.",
        "In each iteration: synchronize, read the clock, call `fn`, synchronize, and read the "
        "clock again. Collect the differences in a list, and pass it to `statistics.median`.",
    ],
)
def time_call(
    fn: Function, synchronize: Function, clock: Callable[[], float], repeats: int
) -> None:
    """The median time of `repeats` calls of `fn`, after a warm-up."""


def values_and_mask(draw: Draw) -> Arguments:
    """Draw signed values, and a mask that is True for about two thirds of them."""
    b, t = draw.sizes("B T")
    mask = draw.indices(b, t, stop=3) > 0
    return draw.data(b, t, signed=True), draw.arrange(mask.contiguous())


def mean_examples() -> list[Arguments]:
    x = torch.tensor([[2.0, 4.0, 9.0], [1.0, 0.0, 5.0]])
    masks = ([[1, 1, 0], [0, 0, 0]], [[0, 1, 1], [1, 1, 0]], [[0, 0, 0], [0, 0, 0]])
    examples: list[Arguments] = [(x, torch.tensor(mask).bool()) for mask in masks]
    # A division by 3 is not exact, so this example detects an answer that computes in float32 when
    # its data is float64.
    examples.append((x.double(), x > 0))
    return examples


def sums_the_masked_too(x: Tensor, mask: Tensor) -> Tensor:
    """Your count uses the mask, but your sum also includes the elements where the mask is False."""
    return x.sum(1) / mask.sum(1).clamp(min=1)


def counts_the_nonzero(x: Tensor, mask: Tensor) -> Tensor:
    """An element that equals zero is not counted, even where the mask is True. The count should
    depend only on the mask."""
    return masked_mean(x, mask & (x != 0))


def averages_everything(x: Tensor, mask: Tensor) -> Tensor:
    """Your result is one mean for the whole batch, not one mean for each row. Indexing with a mask
    of the same shape gives a tensor with only one dimension, so the rows are lost."""
    return x[mask].mean()


@exercise(
    inputs=values_and_mask,
    examples=mean_examples,
    compare="arithmetic",
    may_wait=False,
    situations={"a row of the mask is all False": lambda x, mask: not mask.any(1).all()},
    mistakes=[sums_the_masked_too, counts_the_nonzero, averages_everything],
    hints=[
        "How can you leave some elements out of a sum without changing the shape of `x`?",
        "Replace them with 0, and sum each row. The sum of each row of the mask is the count.",
        "Divide by the count after `clamp(min=1)`. That handles empty rows without an `if`.",
    ],
)
def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Average the kept entries of each row."""
    result = x.new_zeros(len(x))
    for b in range(len(x)):
        if mask[b].any():
            result[b] = x[b][mask[b]].mean()
    return result
