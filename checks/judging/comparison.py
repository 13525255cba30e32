"""Any function against its own loop, as an exercise that is made on the spot."""

from dataclasses import replace
from types import FunctionType
from typing import Any

from torch import nn

from checks.judging.exercise import Exercise, Function, exercise, parameters_for, parameters_of
from checks.judging.shapes import FORMS, FaultyExercise
from checks.runner.source import values_used_by


def exercise_for(fast: Function, loop: Function, shapes: dict[str, Any]) -> Exercise:
    for role, function in (("first", fast), ("second", loop)):
        if not callable(function):
            kind = type(function).__name__
            raise TypeError(f"The {role} argument of `compare` is a function, and not a {kind}.")
    own = parameters_of(loop)
    may_loop = "" if "may_loop" in own else shapes.pop("may_loop", "")
    is_option = callable(shapes.get("inputs")) or ("inputs" in shapes and "inputs" not in own)
    inputs = shapes.pop("inputs") if is_option else shapes
    if inputs is not shapes and shapes:
        raise FaultyExercise("Give either `inputs=` or shape strings, and not both.")
    if not inputs:
        example = ", ".join(f'{name}="..."' for name in parameters_for(loop, None)[0])
        raise FaultyExercise(f"Say what the functions take: {example}. {FORMS}")
    made = exercise(inputs=inputs, may_loop=may_loop)(loop)
    name = getattr(fast, "__name__", "")
    if name.endswith("_") and not name.endswith("__"):
        made = replace(made, in_place=True, gradient=False, may_change=made.parameters[:1])
    theirs = tuple(parameters_of(fast))[: len(made.parameters)]
    # The same names in another order are passed by name.
    if theirs != made.parameters and set(theirs) == set(made.parameters):
        made = replace(made, keywords=made.parameters)
    if _holds_weights(fast):
        made = replace(made, device=False, float64="lost")
    return replace(made, name=name if name.isidentifier() else "fast")


def _holds_weights(fast: Function) -> bool:
    """A module has one dtype and one device, until its owner moves it."""
    used = values_used_by(fast).values() if isinstance(fast, FunctionType) else ()
    owners = (fast, getattr(fast, "__self__", None), *used)
    return any(isinstance(each, nn.Module) and each.state_dict() for each in owners)
