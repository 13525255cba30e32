"""Name the mistake behind a wrong result, where the evidence allows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations

import torch
from torch import Tensor

from checks.judging.attempt import Answer, Attempt
from checks.judging.breaches import breaches
from checks.judging.cases import Case
from checks.judging.exercise import FaultyExercise, Function, sentence
from checks.judging.situations import common_situation
from checks.observing.runner import LocalRunner
from checks.running.tensors import equal, map_tensors, tensors_in


@dataclass(frozen=True)
class Diagnosis:
    name: str | None
    text: str
    #: Whether the text only adds to the plain account of what went wrong.
    adds: bool = False


def is_wrong(made: Attempt) -> bool:
    return any(each.rule in ("runs", "shape", "values", "dtype") for each in breaches(made))


def diagnose(answer: Answer, attempts: Sequence[Attempt]) -> Diagnosis | None:
    """The first explanation that fits every attempt: the exercise's own, then the general ones."""
    wrong = [made for made in attempts if is_wrong(made)]
    for mistake in wrong[0].case.exercise.mistakes:
        if _behaves_like(mistake, attempts, wrong):
            return Diagnosis(mistake.__name__, sentence(mistake))
    general = chain(_patterns(attempts, wrong), _conditions(answer, wrong))
    if diagnosis := next(general, None):
        return diagnosis
    cases, failing = [made.case for made in attempts], [made.case for made in wrong]
    if situation := common_situation(cases, failing):
        text = f"In the {len(cases)} cases tried, it fails only when {situation}."
        return Diagnosis(None, text, adds=True)
    return None


def _same_results(made: Attempt, others: Sequence[Tensor]) -> bool:
    return (
        made.results is not None
        and len(others) == len(made.results)
        and all(
            equal(yours, other, made.case.tolerance(other.to(expected.dtype)))
            for yours, other, expected in zip(made.results, others, made.case.expected, strict=True)
        )
    )


def _kinds(made: Attempt) -> list[bool]:
    return [result.is_floating_point() for result in made.results or ()]


def _behaves_like(mistake: Function, attempts: Sequence[Attempt], wrong: list[Attempt]) -> bool:
    # Two functions that both raise have shown little: they need a wrong result or an error
    # message in common as well.
    evidence, declared = False, Answer(LocalRunner(mistake, may_borrow=True))
    for made in [*wrong, *(made for made in attempts if made not in wrong)]:
        model = declared.once(made.case)
        if model.results is None:
            if made.failure is None:
                return False
            evidence |= model.failure is not None and made.failure.text == model.failure.text
        elif _same_results(made, model.results) and _kinds(made) == _kinds(model):
            evidence |= made in wrong and is_wrong(model)
        else:
            return False
    return evidence


def _patterns(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    """Ways in which the wrong results relate to the right ones."""
    if any(made.results is None for made in attempts):
        return

    def always(change: Callable[[Tensor], Tensor]) -> bool:
        return all(_same_results(made, [*map(change, made.case.expected)]) for made in attempts)

    def when_wrong(holds: Callable[[Tensor, Tensor, Attempt], bool]) -> bool:
        return all(
            holds(yours, expected, made)
            for made in wrong
            for yours, expected in zip(made.results or (), made.case.expected)
        )

    rules = [{breach.rule for breach in breaches(made)} for made in wrong]
    if all("dtype" in broken for broken in rules):
        return
    exercise = wrong[0].case.exercise
    first = exercise.parameters[0]
    untouched = (
        made.results and equal(made.results[0], made.case.arguments[0]) for made in attempts
    )
    if exercise.in_place and all(untouched):
        yield Diagnosis(
            "not_in_place",
            f"`{first}` is unchanged after your function. `{first} = ...` only moves the name, "
            "a method without `_` returns a new tensor, and a write into a copy is lost.",
        )
    if when_wrong(lambda y, e, made: equal(y.squeeze(), e.squeeze(), _slack(made))):
        if when_wrong(lambda y, e, _: y.ndim < e.ndim):
            yield Diagnosis(
                "stray_squeeze",
                "The values are right, but a dimension of size 1 has gone missing. An integer "
                "index removes one, and a bare `squeeze()` removes them all, a batch of one too.",
                adds=True,
            )
        if when_wrong(lambda y, e, _: y.ndim > e.ndim):
            yield Diagnosis(
                "extra_dimension",
                "The values are right, but a dimension of size 1 is left over. A slice or a "
                "list keeps its dimension; an integer index, or `squeeze(dim)`, removes it.",
                adds=True,
            )
    ranks = {expected.ndim for made in attempts for expected in made.case.expected}
    for order in permutations(range(min(ranks))) if len(ranks) == 1 else ():
        if always(lambda expected: expected.permute(order)):  # noqa: B023
            yield Diagnosis(
                "transposed",
                "The right values are there, with their dimensions in another order.",
                adds=True,
            )
        if always(lambda expected: expected.permute(order).reshape(expected.shape)):  # noqa: B023
            yield Diagnosis(
                "reshaped_not_permuted",
                "The shape and the numbers are right, but the numbers are in the wrong places. "
                "`reshape` and `view` keep the reading order; `permute` is what moves dimensions.",
            )
    if when_wrong(lambda y, e, made: equal(y.flatten(), e.flatten(), _slack(made))):
        yield Diagnosis(
            "wrong_grouping", "The right values are there in the right order.", adds=True
        )
    blank = len(wrong) > len(attempts) / 2 and when_wrong(lambda y, e, m: _is_blank(y, e, m.case))
    if blank and not exercise.in_place:
        yield Diagnosis(
            "result_discarded",
            "Your result is still the tensor that you started from. A method without `_` returns "
            "a new tensor, and a write into a copy is lost: is either happening here?",
        )
    yield from _first_row_only(attempts)
    if when_wrong(lambda y, e, made: _differs_only(y, e, made, ~y.isfinite())):
        yield Diagnosis(
            "not_a_number",
            "NaN comes from 0 / 0, inf / inf, inf - inf or 0 * inf, and inf from an overflow or "
            "the log of 0.",
            adds=True,
        )
    if when_wrong(
        lambda y, e, made: equal(y, e, 1e-5 * (made.case.magnitude + e.nan_to_num(0, 0, 0).abs()))
    ):
        yield Diagnosis(
            "lost_precision",
            "That is close, but further off than rounding explains. Look for a step through "
            "float32, or a small constant added for safety.",
            adds=True,
        )


def _slack(made: Attempt) -> float:
    return float(max(_peak(made.case.tolerance(expected)) for expected in made.case.expected))


def _peak(tolerance: Tensor | float) -> float:
    if not isinstance(tolerance, Tensor):
        return tolerance
    return float(tolerance.max()) if tolerance.numel() else 0.0


def _differs_only(yours: Tensor, expected: Tensor, made: Attempt, where: Tensor) -> bool:
    return yours.shape == expected.shape and equal(yours[~where], expected[~where], _slack(made))


def _is_blank(yours: Tensor, expected: Tensor, case: Case) -> bool:
    start = next(tensors_in(case.arguments), expected)
    return yours.shape == expected.shape and (not yours.any() or equal(yours, start))


def _first_row_only(attempts: Sequence[Attempt]) -> Iterator[Diagnosis]:
    exercise = attempts[0].case.exercise
    for place, name in enumerate(exercise.parameters):
        given = attempts[0].case.arguments[place]
        if not isinstance(given, Tensor):
            continue

        def fits(made: Attempt, place: int = place) -> bool:
            arguments = list(made.case.arguments)
            tensor = arguments[place]
            arguments[place] = tensor[:1].expand_as(tensor) if tensor.ndim else tensor
            try:
                return _same_results(made, Case(exercise, tuple(arguments)).expected)
            except FaultyExercise:
                return False

        if all(map(fits, attempts)):
            yield Diagnosis(
                "first_row_only",
                f"Your result is what you would get if every row of `{name}` were `{name}[0]`. "
                "Each item of the batch has to use its own row.",
            )


def _conditions(answer: Answer, wrong: list[Attempt]) -> Iterator[Diagnosis]:
    """Traits of the inputs without which the answer is right."""

    def cured_by(change: Callable[[Tensor], Tensor]) -> bool:
        cases = (
            replace(made.case, arguments=map_tensors(change, made.case.arguments)) for made in wrong
        )
        try:
            return not any(is_wrong(answer.once(case)) for case in cases)
        except FaultyExercise:
            return False

    def narrowed(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.dtype == torch.float64 else tensor

    if cured_by(lambda tensor: tensor.clone(memory_format=torch.contiguous_format)):
        yield Diagnosis(
            "assumes_contiguous",
            "It works when the same values are contiguous. This input is a slice or a transpose "
            "of another tensor, so `view` may refuse it, `reshape` may copy it, and its strides "
            "and offset are its own.",
            adds=True,
        )
    if cured_by(narrowed):
        yield Diagnosis(
            "assumes_float32",
            "It works on float32, and this input is float64. `torch.zeros` and `.float()` give "
            "float32 whatever the data is; `x.new_zeros` and `dtype=x.dtype` follow the data.",
            adds=True,
        )
