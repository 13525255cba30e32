"""Make other values for one expression of an answer, and measure how well each one works."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import torch
from torch import Tensor

from checks.judging.attempt import Answer
from checks.judging.cases import Case
from checks.runner.evidence_probes import RunWithValues
from checks.runtime.tensors import elements_match, named_tensors

#: A size or an index as an int, or a tensor of indices, or a mask.
TrialValue = Tensor | int

#: One element at a time is changed only in a tensor with at most this many elements.
MAX_CHANGED_ELEMENTS = 32
#: The largest integer that is tried for an element.
MAX_TRIED_INTEGER = 48
#: Integers below this are always tried. A larger one must first look useful.
SMALL_INTEGERS = 6
MAX_SWEEPS = 3


class OutOfRuns(Exception):
    """The search has called the answer as often as it may."""


@dataclass
class RunBudget:
    runs_left: int

    def spend(self, runs: int) -> None:
        self.runs_left -= runs
        if self.runs_left < 0:
            raise OutOfRuns


@dataclass(frozen=True)
class ValueTrials:
    """Runs the answer on one case, with other values at one site."""

    answer: Answer
    case: Case
    site: int
    budget: RunBudget

    def wrong_elements(self, values: Sequence[TrialValue]) -> list[Tensor | None]:
        """For each value, return a flat mask of the wrong elements of all the results.

        None means that the call raised an error, or gave a wrong shape.
        """
        if not values:
            return []
        self.budget.spend(len(values))
        expected = self.case.expected
        shapes = tuple(tuple(tensor.shape) for tensor in expected)
        probe = RunWithValues(self.site, tuple(values), shapes, self.case.exercise.in_place)
        results = self.answer.observe(self.case, probe).result.results or [None] * len(values)
        returned = [tensors for tensors in results if tensors is not None]
        # Comparing all the results at once is many times faster than comparing each.
        masks = []
        for actual, right in zip(zip(*returned), expected):
            stacked = torch.stack([tensor.double() for tensor in actual])
            is_right = elements_match(stacked, right, self.case.tolerance(right))
            masks.append(~is_right.reshape(len(stacked), right.numel()))
        rows = iter(torch.cat(masks, dim=1) if masks else ())
        return [None if tensors is None else next(rows) for tensors in results]

    def errors(self, values: Sequence[TrialValue]) -> list[float]:
        """Count the wrong elements for each value. An error or a wrong shape counts as `inf`."""
        return [inf if mask is None else int(mask.sum()) for mask in self.wrong_elements(values)]

    def working(self, values: Mapping[str, TrialValue]) -> list[str]:
        """Return the keys of the values that give the expected result."""
        return [key for key, count in zip(values, self.errors(list(values.values()))) if count == 0]


def whole_values(value: TrialValue, case: Case) -> dict[str, TrialValue]:
    """Return simple changes of `value`. A change has the same key on every case."""
    tensors = named_tensors(case.named_arguments | {"expected": case.expected})
    if not isinstance(value, Tensor):
        sizes = {
            f"{name}.shape[{dim}]": size
            for name, tensor in tensors.items()
            for dim, size in enumerate(tensor.shape)
        }
        return {"minus 1": value - 1, "plus 1": value + 1, **sizes}

    is_mask = value.dtype == torch.bool
    values: dict[str, TrialValue] = {}
    if is_mask:
        values["not"] = ~value
    else:
        values["minus 1"] = value - 1
        values["plus 1"] = value + 1
        values["negative"] = -value
    for dim in range(value.ndim):
        values[f"flip {dim}"] = value.flip(dim)
        values[f"roll {dim} forward"] = value.roll(1, dim)
        values[f"roll {dim} back"] = value.roll(-1, dim)
        values[f"squeeze {dim}"] = value.squeeze(dim)
        if not is_mask:
            values[f"argsort {dim}"] = value.argsort(dim=dim, stable=True)
    for dim in range(value.ndim + 1):
        values[f"unsqueeze {dim}"] = value.unsqueeze(dim)
    if value.ndim >= 2:
        values["transpose"] = value.mT
    for name, tensor in tensors.items():
        if tensor.ndim == value.ndim:
            shape = [other if own == 1 else own for own, other in zip(value.shape, tensor.shape)]
            values[f"expand to {name}"] = value.expand(shape)
    return values


def is_only_solution(trials: ValueTrials, value: TrialValue, solution: TrialValue) -> bool:
    """Whether no element that had to change has a neighbouring integer that works too."""
    if not isinstance(value, Tensor) or not isinstance(solution, Tensor):
        return 0 not in trials.errors([solution - 1, solution + 1])
    if value.dtype == torch.bool:
        return True
    pairs = enumerate(zip(value.flatten().tolist(), solution.flatten().tolist()))
    neighbours = [(i, new + step) for i, (old, new) in pairs if old != new for step in (-1, 1)]
    return 0 not in trials.errors([_with_changes(solution, [change]) for change in neighbours])


def solve_by_elements(trials: ValueTrials, value: TrialValue) -> TrialValue | None:
    """Change one element at a time, until the result is right. Return None if that fails."""
    if not isinstance(value, Tensor):
        integers = sorted(_integers_for(trials.case), key=lambda integer: abs(integer - value))
        errors = trials.errors(integers)
        return integers[errors.index(0)] if 0 in errors else None
    if not 0 < value.numel() <= MAX_CHANGED_ELEMENTS:
        return None

    # If the value is out of bounds, the search starts from zeros, which are in bounds.
    zeros = torch.zeros_like(value)
    wrong, wrong_with_zeros = trials.wrong_elements([value, zeros])
    current, wrong = (zeros, wrong_with_zeros) if wrong is None else (value, wrong)
    if wrong is None:
        return None
    options = _useful_integers(trials, value, wrong)
    error = float(wrong.sum())
    for _ in range(MAX_SWEEPS):
        if error == 0:
            break
        swept, swept_error = _sweep(trials, current, error, options)
        if swept_error >= error:
            return None
        current, error = swept, swept_error
    return _closest_to(value, current, trials) if error == 0 else None


def _integers_for(case: Case) -> range:
    """Return the integers that could be a size of this case, or a flat index into a tensor."""
    tensors = named_tensors(case.named_arguments | {"expected": case.expected})
    largest = max(tensor.numel() for tensor in tensors.values())
    return range(min(largest, MAX_TRIED_INTEGER) + 1)


def _useful_integers(trials: ValueTrials, value: Tensor, wrong: Tensor) -> list[int]:
    """Return the integers that are worth trying in each element.

    We put each integer into all the elements at once. That shows whether it is in bounds, and
    whether it makes any wrong element right.
    """
    if value.dtype == torch.bool:
        return [0, 1]
    integers = _integers_for(trials.case)
    masks = trials.wrong_elements([torch.full_like(value, integer) for integer in integers])
    return [
        integer
        for integer, mask in zip(integers, masks)
        if mask is not None and (integer < SMALL_INTEGERS or bool((wrong & ~mask).any()))
    ]


def _sweep(
    trials: ValueTrials, current: Tensor, error: float, options: list[int]
) -> tuple[Tensor, float]:
    """Try each option in each element. Return the best value found, and its error."""
    changes = [
        (index, option)
        for index, element in enumerate(current.flatten().tolist())
        for option in options
        if option != element
    ]
    errors = trials.errors([_with_changes(current, [change]) for change in changes])
    # Of equally good options the smallest wins, since some calls wrap an index that is too large.
    helpful = sorted(
        (new_error, option, index)
        for new_error, (index, option) in zip(errors, changes)
        if new_error < error
    )
    if not helpful:
        return current, error

    # Elements usually act independently, so we first try the best option of each, all together.
    best_options = {index: option for _, option, index in reversed(helpful)}
    together = _with_changes(current, list(best_options.items()))
    [error_together] = trials.errors([together])
    error_alone, option, index = helpful[0]
    if error_together <= error_alone:
        return together, error_together
    return _with_changes(current, [(index, option)]), error_alone


def _closest_to(original: Tensor, solution: Tensor, trials: ValueTrials) -> Tensor:
    """Undo the changes that the solution does not need."""
    pairs = zip(original.flatten().tolist(), solution.flatten().tolist())
    undoings = [(index, old) for index, (old, new) in enumerate(pairs) if old != new]
    errors = trials.errors([_with_changes(solution, [undoing]) for undoing in undoings])
    harmless = [undoing for undoing, error in zip(undoings, errors) if error == 0]
    closer = _with_changes(solution, harmless)
    return closer if harmless and trials.errors([closer]) == [0] else solution


def _with_changes(tensor: Tensor, changes: list[tuple[int, int]]) -> Tensor:
    """Return a copy of `tensor` with new values at some flat indices."""
    elements = tensor.flatten().tolist()
    for index, element in changes:
        elements[index] = element
    return torch.tensor(elements, dtype=tensor.dtype).reshape(tensor.shape)
