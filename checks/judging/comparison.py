"""Any function against its own loop, as an exercise that is made on the spot."""

import inspect
from contextlib import suppress
from dataclasses import replace
from typing import Any

from checks.judging.exercise import Exercise, FaultyExercise, Function, exercise, parameters_for
from checks.judging.shapes import FORMS


def exercise_for(fast: Function, loop: Function, shapes: dict[str, Any]) -> Exercise:
    for role, function in (("first", fast), ("second", loop)):
        if not callable(function):
            kind = type(function).__name__
            raise TypeError(f"The {role} argument of `compare` is a function, and not a {kind}.")
    own = inspect.signature(loop).parameters
    may_loop = "" if "may_loop" in own else shapes.pop("may_loop", "")
    inputs = shapes.pop("inputs") if callable(shapes.get("inputs")) else shapes
    if inputs is not shapes and shapes:
        raise FaultyExercise("Give either `inputs=` or shape strings, and not both.")
    if not inputs:
        example = ", ".join(f'{name}="..."' for name in parameters_for(loop, None)[0])
        raise FaultyExercise(f"Say what the functions take: {example}. {FORMS}")
    made = exercise(inputs=inputs, may_loop=may_loop)(loop)
    name = getattr(fast, "__name__", "")
    if name.endswith("_") and not name.endswith("__"):
        made = replace(made, in_place=True, gradient=False, may_change=made.parameters[:1])
    with suppress(ValueError, TypeError):
        theirs = tuple(inspect.signature(fast).parameters)[: len(made.parameters)]
        # The same names in another order are passed by name.
        if theirs != made.parameters and set(theirs) == set(made.parameters):
            made = replace(made, keywords=made.parameters)
    return replace(made, name=name if name.isidentifier() else "fast")
