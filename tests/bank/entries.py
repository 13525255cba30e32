"""The list of model-written answers, and the decorators that add to it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    """One answer to an exercise. `fault` says what is wrong with it, or is None if it is right."""

    exercise: str
    function: Callable
    fault: str | None
    #: "one edit", "two faults" or "wrong idea", and the pieces of source that are at fault.
    kind: str = ""
    at: tuple = ()


ANSWERS = []


def right(exercise):
    """Register an answer that the checker must pass."""
    return _register(exercise, None)


def wrong(exercise, fault, kind="", at=()):
    """Register an answer that the checker must fail."""
    return _register(exercise, fault, kind, tuple(at))


def _register(exercise, fault, *labels):
    def decorate(function):
        name = function.__name__
        if not name.startswith(exercise):
            raise ValueError(f"{name} must start with its exercise's name, {exercise}")
        if any(answer.function.__name__ == name for answer in ANSWERS):
            raise ValueError(f"the bank already has an answer named {name}")
        ANSWERS.append(Answer(exercise, function, fault, *labels))
        return function

    return decorate
