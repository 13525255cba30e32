"""Make an exercise from the arguments of `compare`: a function, and a reference loop for it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any

from torch import nn

from checks.judging.exercise import (
    Exercise,
    Function,
    Inputs,
    exercise,
    parameters_of,
    passed_parameters,
)
from checks.judging.shapes import SHAPE_STRING_HELP, FaultyExercise
from checks.runner.source import values_used_by


def exercise_for(fast: Function, loop: Function, keywords: dict[str, Any]) -> Exercise:
    """Return the exercise that `fast` must pass in order to agree with `loop`.

    `keywords` are the user's keyword arguments to `compare`: shape strings, constants and options.
    The options, `inputs` and `may_loop`, are removed from that dict. If `loop` has a parameter with
    the name of an option, the keyword means that parameter, unless it is a callable `inputs`.
    """
    for ordinal, function in (("first", fast), ("second", loop)):
        if not callable(function):
            kind = type(function).__name__
            raise TypeError(
                f"The {ordinal} argument of `compare` must be a function, but it has type {kind}."
            )
    loop_parameters = parameters_of(loop)
    may_loop = "" if "may_loop" in loop_parameters else keywords.pop("may_loop", "")
    inputs = _take_inputs(keywords, loop_parameters)
    if not inputs:
        parameters, _ = passed_parameters(loop)
        example = ", ".join(f'{name}="..."' for name in parameters)
        raise FaultyExercise(
            f"Give a shape string for each parameter: {example}. {SHAPE_STRING_HELP}"
        )
    return _adapt_to(fast, exercise(inputs=inputs, may_loop=may_loop)(loop))


def _take_inputs(
    keywords: dict[str, Any], loop_parameters: Collection[str]
) -> Mapping[str, object] | Inputs:
    """Return the option `inputs=` if there is one, and otherwise the shape strings."""
    if "inputs" not in keywords:
        return keywords
    if "inputs" in loop_parameters and not callable(keywords["inputs"]):
        return keywords
    inputs = keywords.pop("inputs")
    if keywords:
        raise FaultyExercise("Give either `inputs=` or shape strings, but not both.")
    return inputs


def _adapt_to(fast: Function, declared: Exercise) -> Exercise:
    """Return `declared`, changed to suit the name, the parameters and the weights of `fast`."""
    name = getattr(fast, "__name__", "")
    parameters = declared.parameters
    adapted = replace(declared, name=name if name.isidentifier() else "fast")
    if name.endswith("_") and not name.endswith("__"):
        adapted = replace(adapted, in_place=True, gradient=False, may_change=parameters[:1])
    fast_parameters = tuple(parameters_of(fast))[: len(parameters)]
    # If `fast` has the same parameters in another order, they are passed by keyword.
    if fast_parameters != parameters and set(fast_parameters) == set(parameters):
        adapted = replace(adapted, keywords=parameters)
    # Weights have one dtype and one device, so we cannot require float64 or CUDA inputs to work.
    if _uses_weights(fast):
        adapted = replace(adapted, device=False, float64="lost")
    return adapted


def _uses_weights(fast: Function) -> bool:
    """Return whether `fast` is a module with weights, is a method of one, or refers to one."""
    candidates = [fast, getattr(fast, "__self__", None)]
    if isinstance(fast, FunctionType):
        candidates += values_used_by(fast).values()
    return any(isinstance(value, nn.Module) and value.state_dict() for value in candidates)
