"""Define `Diagnosis` and `LikelyCause`, and the functions that diagnoses compare results with."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.verdict import Culprit
from checks.judging.violations import find_violations
from checks.runtime.tensors import tensors_match


@dataclass(frozen=True)
class Diagnosis:
    """An explanation of why an answer is wrong."""

    #: The name of the mistake, if it has one.
    name: str | None
    #: A fact that was observed. It is shown as evidence.
    text: str
    #: Where to look for the mistake. It is left out if a repair is found.
    advice: str = ""
    #: The likely cause, which is shown whether or not a repair is found.
    cause: str = ""
    #: The name of the function, and the number of the line, that has a silent trap.
    trap_at: tuple[str, int] | None = None
    #: Whether it is one of the mistakes that the exercise declares.
    is_declared: bool = False
    #: Whether `text` is a claim about the failing cases. It counts only those that raise an error,
    #: or have a wrong shape or wrong values.
    is_about_failures: bool = False


@dataclass(frozen=True)
class LikelyCause:
    """A suggestion that comes from the answer's source."""

    text: str
    mistake: str | None = None
    culprit: Culprit | None = None
    #: A version of the answer that passes, if one was found.
    repair: str | None = None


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
