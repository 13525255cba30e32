"""Turn a breach into the case that a learner is shown."""

from checks.judging.attempt import Breach
from checks.judging.cases import Case
from checks.judging.verdict import FailingCase
from checks.running.frames import learner_line
from checks.running.spelling import source
from checks.running.tensors import matching, tensors_in

# Inputs with more elements than this are fetched by the snippet, not spelt out in it.
SPELT_OUT = 500


def evidence(breach: Breach) -> FailingCase:
    made, case = breach.attempt, breach.attempt.case
    expected, actual = breach.expected, breach.actual
    about_result = breach.rule in ("runs", "shape", "values", "dtype")
    if about_result:
        suffixes = [f" ({name})" for name in case.exercise.results] or [""]
        expected = {f"expected{suffix}": each for suffix, each in zip(suffixes, case.expected)}
        results = made.results or ()
        actual = {f"yours{suffix}": each.detach() for suffix, each in zip(suffixes, results)}
    differences = {
        label: ~matching(yours, right, case.tolerance(right) if about_result else breach.tolerance)
        for (label, yours), right in zip(actual.items(), expected.values())
        if yours.shape == right.shape
    }
    return FailingCase(
        arguments=dict(zip(case.exercise.parameters, case.arguments)),
        expected=expected,
        actual=actual,
        differences=differences,
        line=learner_line(made.error) if made.error else "",
        snippet=_snippet(case),
    )


def _snippet(case: Case) -> str:
    exercise = case.exercise
    if sum(tensor.numel() for tensor in tensors_in(case.arguments)) > SPELT_OUT:
        return (
            "from checks import verify\n"
            f'case = verify("{exercise.name}", {exercise.name}).case\n'
            f"{exercise.name}(*case.arguments.values())"
        )
    lines = [f"{name} = {source(each)}" for name, each in zip(exercise.parameters, case.arguments)]
    return "\n".join([*lines, exercise.signature])
