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
        yield f"`heatmaps[{b}]` has its largest value in {int(counts[b])} places, and not in one."


def why_peaks_are_right(heatmaps: Tensor) -> str:
    if heatmaps.shape[1] == heatmaps.shape[2]:
        return "Your maps are square, as the test's are, so one size can stand in for the other."
    return "The sizes differ, but each peak is so near the start of its map that neither matters."


@bug_hunt_exercise(
    suspects.find_peaks,
    reference=correct_peaks,
    takes={"heatmaps": "B H W"},
    requires=check_one_peak_each,
    harmless=why_peaks_are_right,
    hints=[
        "Which two sizes are equal in the test? Which of them does `size` hold, and which should "
        "it hold?",
        "A flat index is `row * W + col`. Make `H` and `W` different.",
        "Use a heatmap that is not square, and put the largest value in its last element.",
    ],
)
def expose_find_peaks() -> None:
    """Arguments on which `find_peaks` is wrong."""


def why_scores_are_right(logits: Tensor, ids: Tensor) -> str:
    if logits.shape[2] == 1:
        return "Only `V` is 1, and the result has no dimension of that size."
    return "Every size is above 1, as in the test."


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


def check_penalty(logits: Tensor, history: Tensor, penalty: float) -> Iterator[str]:
    if penalty <= 0:
        yield f"`penalty` is {penalty:g}, and it should be above 0."


def why_penalties_are_right(logits: Tensor, history: Tensor, penalty: float) -> str:
    if count_uses(logits, history).max() > 1:
        return "The penalty is so small beside the logits that any difference is lost in rounding."
    if len(history.unique()) < history.numel():
        return "An id does repeat, but in different rows, so each write has a place of its own."
    return "No id occurs twice, so each write has a place of its own."


@bug_hunt_exercise(
    suspects.apply_penalty,
    reference=lambda logits, history, penalty: logits - penalty * count_uses(logits, history),
    takes={"logits": "B V float", "history": "B N in V", "penalty": float},
    requires=check_penalty,
    harmless=why_penalties_are_right,
    arithmetic=True,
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
        yield f"`position` is {position}, and it should be from 0 to {tokens.shape[1]}."
    if width < 1:
        yield f"`width` is {width}, and it should be at least 1."


def why_context_is_right(tokens: Tensor, position: int, width: int) -> str:
    if width <= position:
        return "There is room for the whole window before `position`, as in the test."
    if position == 0:
        return "Nothing comes before position 0, so an empty result is right, by whatever route."
    return (
        f"`start` is {position - width}. Counted from the end, that is at or before the first "
        "token, so the slice begins in the right place by luck."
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
        return "Its diagonal was 0 already, so a write that went missing would not show."
    if scores.is_contiguous():
        return "`scores` is contiguous, as the test's is."
    return (
        "`scores` is not contiguous, but in reading order its elements are evenly spaced in "
        "memory, so one stride can still describe them."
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
    harmless=lambda hidden, mask: "Every sequence has a real step, and the gradient is right too.",
    arithmetic=True,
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
