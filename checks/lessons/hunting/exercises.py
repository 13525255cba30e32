"""The exercises of lesson 10. Each asks for arguments that reveal the bug in one of `suspects`.

A `correct_` function gives the right result. A `check_` function yields a message for each way in
which arguments break the contract. A `why_` function explains why the learner's arguments did not
reveal the bug.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from checks.lessons.declaring import bug_hunt_exercise
from checks.lessons.hunting import suspects


def correct_peaks(heatmaps: Tensor) -> Tensor:
    return (heatmaps == heatmaps.amax((1, 2), keepdim=True)).nonzero()[:, 1:]


def check_one_peak_each(heatmaps: Tensor) -> Iterator[str]:
    counts = (heatmaps == heatmaps.amax((1, 2), keepdim=True)).sum((1, 2))
    maps_with_ties = (counts > 1).nonzero()
    if len(maps_with_ties) > 0:
        b = int(maps_with_ties[0])
        yield (
            f"The largest value of `heatmaps[{b}]` occurs {int(counts[b])} times, but it must "
            "occur only once."
        )


def why_peaks_are_right(heatmaps: Tensor) -> str:
    if heatmaps.shape[1] == heatmaps.shape[2]:
        return "Your heatmaps are square, like those in the test, so `H` and `W` are equal."
    return (
        "`H` and `W` differ, but the flat index of each peak is less than both. Dividing that "
        "index by `H` or by `W` gives the same row and column."
    )


@bug_hunt_exercise(
    suspects.find_peaks,
    reference=correct_peaks,
    takes={"heatmaps": "B H W"},
    requires=check_one_peak_each,
    harmless=why_peaks_are_right,
    hints=[
        "Which two sizes are equal in the test? Which of them is `size`, and which should `size` "
        "be?",
        "A flat index is `row * W + col`. Make `H` and `W` different.",
        "Use a heatmap that is not square, and put the largest value in its last element.",
    ],
)
def expose_find_peaks() -> None:
    """Arguments on which `find_peaks` is wrong."""


def why_scores_are_right(logits: Tensor, ids: Tensor) -> str:
    if logits.shape[2] == 1:
        return "Only `V` is 1, and `V` is not one of the dimensions of the result."
    return "Every size is greater than 1, as in the test."


@bug_hunt_exercise(
    suspects.token_scores,
    reference=lambda logits, ids: logits.take_along_dim(ids[:, :, None], 2)[:, :, 0],
    takes={"logits": "B T V", "ids": "B T in V"},
    harmless=why_scores_are_right,
    hints=[
        "The values are always right. What else does the contract promise?",
        "Write down the shape after each call. Which call behaves differently for some sizes?",
        "`squeeze()` removes every dimension of size 1. Give size 1 to a dimension that the "
        "result must keep.",
    ],
)
def expose_token_scores() -> None:
    """Arguments on which `token_scores` is wrong."""


def count_uses(logits: Tensor, history: Tensor) -> Tensor:
    """Return how often each token occurs in each row of `history`, in the shape of `logits`."""
    return torch.zeros_like(logits).scatter_add(1, history, logits.new_ones(history.shape))


def penalty_scale(logits: Tensor, history: Tensor, penalty: float) -> Tensor:
    return logits.abs() + penalty * count_uses(logits, history)


def check_penalty(logits: Tensor, history: Tensor, penalty: float) -> Iterator[str]:
    if penalty <= 0:
        yield f"`penalty` is {penalty:g}, but it must be greater than 0."


def why_penalties_are_right(logits: Tensor, history: Tensor, penalty: float) -> str:
    if count_uses(logits, history).max() > 1:
        return (
            "An id occurs twice in one row, but `penalty` is tiny compared with that id's logit. "
            "Any error is too small to tell apart from a rounding error."
        )
    if len(history.unique()) < history.numel():
        return "No id occurs twice in the same row, so no logit is penalized more than once."
    return "No id occurs twice, so no logit is penalized more than once."


@bug_hunt_exercise(
    suspects.apply_penalty,
    reference=lambda logits, history, penalty: logits - penalty * count_uses(logits, history),
    takes={"logits": "B V float", "history": "B N in V", "penalty": float},
    requires=check_penalty,
    harmless=why_penalties_are_right,
    rounding_scale=penalty_scale,
    hints=[
        "Which part of the contract does the test never try?",
        "`index_put` does the same as `x[index] = values`. What happens when two values go to the "
        "same index?",
        "Put the same id twice in one row of `history`.",
    ],
)
def expose_apply_penalty() -> None:
    """Arguments on which `apply_penalty` is wrong."""


def check_position_and_width(tokens: Tensor, position: int, width: int) -> Iterator[str]:
    if not 0 <= position <= tokens.shape[1]:
        yield f"`position` is {position}, but it must be from 0 to {tokens.shape[1]}."
    if width < 1:
        yield f"`width` is {width}, but it must be at least 1."


def why_context_is_right(tokens: Tensor, position: int, width: int) -> str:
    if width <= position:
        return "There are at least `width` tokens before `position`, as in the test."
    if position == 0:
        return "`position` is 0, so the correct result is empty. A slice that stops at 0 is empty."
    return (
        f"`start` is {position - width}, and a negative start counts from the end. Each row has "
        f"length {tokens.shape[1]}, so the slice starts at index 0, which is correct here."
    )


@bug_hunt_exercise(
    suspects.context_before,
    reference=lambda tokens, position, width: tokens[:, :position][:, -width:],
    takes={"tokens": "B T", "position": int, "width": int},
    requires=check_position_and_width,
    harmless=why_context_is_right,
    hints=[
        "Can `start` be negative? What does a slice do with a negative start?",
        "A negative start counts from the end. Try a `position` that is smaller than `width`.",
        "Use a long row, a `position` of 1 or 2, and a `width` that is a little larger than "
        "`position`.",
    ],
)
def expose_context_before() -> None:
    """Arguments on which `context_before` is wrong."""


def why_diagonal_is_cleared(scores: Tensor) -> str:
    if not scores.diagonal().any():
        return "The diagonal of `scores` is already 0, so the function has nothing to change."
    if scores.is_contiguous():
        return "`scores` is contiguous, like the tensor in the test."
    return (
        "`scores` is not contiguous, but its elements are evenly spaced in memory, in row-major "
        "order. So a 1-D view of `scores` is still possible."
    )


@bug_hunt_exercise(
    suspects.clear_diagonal_,
    reference=lambda scores: scores.masked_fill(torch.eye(len(scores), dtype=torch.bool), 0),
    takes={"scores": "N N"},
    harmless=why_diagonal_is_cleared,
    hints=[
        "Which tensor does the assignment write into? Does that tensor always share memory with "
        "`scores`?",
        "`flatten` returns a view when it can, and a copy when it cannot.",
        "Transpose a matrix whose diagonal is not 0. Or slice a square out of a wider matrix.",
    ],
)
def expose_clear_diagonal() -> None:
    """Arguments on which `clear_diagonal_` is wrong."""


def correct_mean_pool(hidden: Tensor, mask: Tensor) -> Tensor:
    return (hidden * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


@bug_hunt_exercise(
    suspects.mean_pool,
    reference=correct_mean_pool,
    takes={"hidden": "B T D float", "mask": "B T bool"},
    harmless=lambda hidden, mask: "The gradient is correct too. Every row of `mask` has a True.",
    # This is not divided by the count, because each addition can add a rounding error.
    rounding_scale=lambda hidden, mask: (hidden.abs() * mask[:, :, None]).sum(1),
    gradient=True,
    hints=[
        "The contract promises a result and a gradient. Have you checked both, for each input "
        "that you tried?",
        "`totals / counts` is computed for every sequence, even if `where` replaces the result. "
        "When is that division invalid?",
        "Make one row of `mask` all False, call `backward`, and look at `hidden.grad`.",
    ],
)
def expose_mean_pool() -> None:
    """Arguments on which `mean_pool` is wrong."""
