"""Turn a violation into the case that a learner is shown."""

from checks.judging.attempt import Violation
from checks.judging.reproduction import reproduction
from checks.judging.verdict import FailingCase
from checks.runtime.tensors import faithful_copy, matching


def evidence(violation: Violation, called: str) -> FailingCase:
    """`called` is the name that the answer has in the learner's notebook."""
    made, case = violation.attempt, violation.attempt.case
    expected, actual = violation.expected, violation.actual
    about_result = violation.rule in ("runs", "shape", "values", "dtype")
    if about_result:
        suffixes = [f" ({name})" for name in case.labels] if case.several else [""]
        expected = {f"expected{suffix}": each for suffix, each in zip(suffixes, case.expected)}
        results = made.results or ()
        actual = {f"yours{suffix}": each.detach() for suffix, each in zip(suffixes, results)}
    differences = {
        label: ~matching(
            yours, right, case.tolerance(right) if about_result else violation.tolerance
        )
        for (label, yours), right in zip(actual.items(), expected.values())
        if yours.shape == right.shape
    }
    return FailingCase(
        arguments=faithful_copy(case.named),
        expected=expected,
        actual=actual,
        differences=differences,
        line=made.failure.line if made.failure else "",
        snippet=reproduction(violation, called),
        failure_kind=made.failure.kind if made.failure else None,
    )
