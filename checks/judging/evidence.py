"""Choose the failing case that a learner is shown, and turn it into a `FailingCase`."""

from torch import Tensor

from checks.judging.attempt import Answer, Attempt, Violation
from checks.judging.cases import Case
from checks.judging.reproduction import reproduction_code
from checks.judging.suite import Suite
from checks.judging.verdict import FailingCase
from checks.judging.violations import RESULT_RULES, find_violations
from checks.runtime.tensors import elements_match, faithful_copy, tensors_in, tensors_match

#: A case with more elements than this is hard to read, so a smaller one is looked for.
MAX_READABLE_ELEMENTS = 40
#: A case with a larger number in it is hard to read.
MAX_READABLE_VALUE = 1e6
#: The size of a case that raised an error is multiplied by this, so that we prefer to show a case
#: with a wrong result.
ERROR_SIZE_FACTOR = 3


def clearest_violation(found: list[Violation]) -> Violation:
    """Return the violation that is easiest to understand: a small case, with simple numbers."""

    def reading_effort(violation: Violation) -> tuple[bool, bool, bool, int]:
        case = violation.attempt.case
        size = case.size * ERROR_SIZE_FACTOR if violation.rule == "runs" else case.size
        return _hides_its_cause(violation), _is_hard_to_read(case), violation.rule == "dtype", size

    return min(found, key=reading_effort)


def _is_hard_to_read(case: Case) -> bool:
    scenario = case.scenario
    if scenario and (scenario.values != "counting" or scenario.layout != "contiguous"):
        return True
    tensors = tensors_in(case.arguments)
    return any((tensor.double().abs() > MAX_READABLE_VALUE).any() for tensor in tensors)


def _hides_its_cause(violation: Violation) -> bool:
    """Whether the result has the wrong shape, but the correct elements in the correct order.

    That often happens when a size is 1, and such a case shows little about the mistake.
    """
    if violation.rule != "shape":
        return False
    pairs = zip(violation.attempt.results or (), violation.attempt.case.expected)
    return all(tensors_match(actual.flatten(), expected.flatten()) for actual, expected in pairs)


def shrink_violation(suite: Suite, answer: Answer, violation: Violation) -> Violation:
    """If the violation's case is large, look for a smaller case that breaks the same rule."""
    case = violation.attempt.case
    if case.size <= MAX_READABLE_ELEMENTS or case.scenario is None:
        return violation
    for smaller_case in suite.small_cases(case.scenario):
        if smaller_case.size >= case.size:
            break
        for smaller in find_violations(answer.run(smaller_case)):
            is_less_clear = _hides_its_cause(smaller) and not _hides_its_cause(violation)
            if smaller.rule == violation.rule and not is_less_clear:
                return smaller
    return violation


def failing_case(violation: Violation, answer_name: str) -> FailingCase:
    """Collect what a verdict shows. `answer_name` is the answer's name in the notebook."""
    case = violation.attempt.case
    failure = violation.attempt.failure
    is_about_result = violation.rule in RESULT_RULES
    if is_about_result:
        expected, actual = _labelled_results(violation.attempt)
    else:
        expected, actual = violation.expected, violation.actual
    differences = {}
    for (label, actual_tensor), expected_tensor in zip(actual.items(), expected.values()):
        if actual_tensor.shape == expected_tensor.shape:
            tolerance = case.tolerance(expected_tensor) if is_about_result else violation.tolerance
            differences[label] = ~elements_match(actual_tensor, expected_tensor, tolerance)
    return FailingCase(
        arguments=faithful_copy(case.named_arguments),
        expected=expected,
        actual=actual,
        differences=differences,
        line=failure.line if failure else "",
        snippet=reproduction_code(violation, answer_name),
        failure_kind=failure.kind if failure else None,
    )


def _labelled_results(attempt: Attempt) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the expected results and the actual ones, each under the label that is shown."""
    case = attempt.case
    results = attempt.results or ()
    suffixes = [f" ({label})" for label in case.result_names] if case.has_several_results else [""]
    expected = {f"expected{suffix}": tensor for suffix, tensor in zip(suffixes, case.expected)}
    actual = {f"yours{suffix}": tensor.detach() for suffix, tensor in zip(suffixes, results)}
    return expected, actual
