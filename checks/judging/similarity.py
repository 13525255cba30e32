"""What the general diagnoses share."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from checks.judging.attempt import Attempt
from checks.judging.violations import violations
from checks.runtime.tensors import equal


@dataclass(frozen=True)
class Diagnosis:
    name: str | None
    text: str
    #: Whether the text only adds to the plain account of what went wrong.
    adds: bool = True
    #: Where to look. It is left out once the culprit is known.
    advice: str = ""


def is_wrong(made: Attempt) -> bool:
    return any(each.rule in ("runs", "shape", "values", "dtype") for each in violations(made))


def alike(made: Attempt, yours: Tensor, other: Tensor) -> bool:
    """Equal, within what the exercise allows for rounding."""
    if yours.shape != other.shape:
        return False
    floats = [each.dtype for each in made.case.expected if each.is_floating_point()]
    rounded = other.to(floats[0]) if floats and other.is_floating_point() else other
    return equal(yours, other, made.case.tolerance(rounded))


def same_results(made: Attempt, others: Sequence[Tensor]) -> bool:
    if made.results is None or len(others) != len(made.results):
        return False
    return all(alike(made, yours, other) for yours, other in zip(made.results, others))
