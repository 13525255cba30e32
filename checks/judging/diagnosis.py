"""Name the mistake behind a wrong result, where the evidence allows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor

from checks.judging.attempt import Answer, Attempt, Violation
from checks.judging.exercise import Function, sentence
from checks.judging.failure_conditions import common_situation
from checks.judging.misread_arguments import misreadings
from checks.judging.patterns import patterns
from checks.judging.provenance import provenance
from checks.judging.shapes import FaultyExercise
from checks.judging.similarity import Diagnosis, is_wrong, same_results
from checks.judging.trial import hides_the_rest
from checks.judging.violations import violations
from checks.runner.local import LocalRunner
from checks.runtime.tensors import map_tensors


def diagnose(answer: Answer, shown: Violation, attempts: Sequence[Attempt]) -> Diagnosis | None:
    """The first explanation that fits every attempt: the exercise's own, then the general ones."""
    wrong = [made for made in attempts if is_wrong(made)]
    for mistake in shown.attempt.case.exercise.mistakes:
        if _behaves_like(mistake, attempts, wrong):
            return Diagnosis(mistake.__name__, sentence(mistake), adds=False)
    general = _conditions(answer, wrong)
    if shown.rule != "dtype":
        wrong = [made for made in wrong if hides_the_rest(violations(made))]
        general = chain(
            general,
            patterns(attempts, wrong),
            misreadings(attempts, wrong),
            _causes(answer, shown.attempt),
            provenance(answer, shown.attempt, wrong),
            _situation(attempts, wrong),
        )
    return next(general, None)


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
        elif same_results(made, model.results) and _kinds(made) == _kinds(model):
            evidence |= made in wrong and is_wrong(model)
        else:
            return False
    return evidence


def _causes(answer: Answer, made: Attempt) -> Iterator[Diagnosis]:
    """What `explain` would say. Its fix is left out, since that is the learner's job."""
    seen = answer.once(made.case, "causes").seen
    for rule, cause in zip(seen.called, seen.causes):
        # One only lists the operands. The other rests on sizes, which may match by chance here.
        if rule not in ("call_is_refused", "reshape_is_no_transpose"):
            yield Diagnosis(rule, cause)


def _situation(attempts: Sequence[Attempt], wrong: list[Attempt]) -> Iterator[Diagnosis]:
    cases = [made.case for made in attempts]
    if situation := common_situation(cases, [made.case for made in wrong]):
        yield Diagnosis(
            None, "", advice=f"In the {len(cases)} cases tried, it fails only when {situation}."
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
            "of another tensor, so its strides and offset are its own.",
            advice="`view` may refuse it. `reshape` may copy it.",
        )
    if cured_by(narrowed):
        yield Diagnosis(
            "assumes_float32",
            "It works on float32, and this input is float64.",
            advice="Look for a tensor that is made as float32, or converted to it.",
        )
