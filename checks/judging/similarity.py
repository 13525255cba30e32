"""Define `Diagnosis`, and the functions that the diagnoses use to compare results."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.violations import find_violations
from checks.runtime.tensors import tensors_match


@dataclass(frozen=True)
class Diagnosis:
    """An explanation of why an answer is wrong."""

    #: The name of the mistake, if it has one.
    name: str | None
    text: str
    #: If True, `text` is added to the violation's message. If False, `text` replaces that message.
    extends_message: bool = True
    #: Where to look for the mistake. It is left out once the culprit is known.
    advice: str = ""


def is_wrong(attempt: Attempt) -> bool:
    """Return whether the attempt raised an error, or has a wrong shape, value or dtype."""
    result_rules = ("runs", "shape", "values", "dtype")
    return any(violation.rule in result_rules for violation in find_violations(attempt))


def equal_within_tolerance(attempt: Attempt, actual: Tensor, other: Tensor) -> bool:
    """Return whether two tensors are equal, within the rounding that the attempt's case allows."""
    if actual.shape != other.shape:
        return False
    # `other` may have been computed in float64, but the tolerance is that of the result's dtype.
    result_dtypes = [result.dtype for result in attempt.case.expected if result.is_floating_point()]
    rounded = other.to(result_dtypes[0]) if result_dtypes and other.is_floating_point() else other
    return tensors_match(actual, other, attempt.case.tolerance(rounded))


def same_results(attempt: Attempt, others: Sequence[Tensor]) -> bool:
    """Return whether the attempt's results are `others`, within rounding."""
    if attempt.results is None or len(others) != len(attempt.results):
        return False
    pairs = zip(attempt.results, others)
    return all(equal_within_tolerance(attempt, actual, other) for actual, other in pairs)
