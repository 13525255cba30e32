"""How the lessons declare exercises. Their loops are tested, so every rule is asked outright."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from checks.judging import exercise as declared
from checks.judging.exercise import Exercise, Function, Simulation
from checks.judging.shapes import Shapes


def exercise(**options: Any) -> Callable[[Function], Exercise]:
    """`checks.exercise`, with "exact" as the default comparison."""

    options.setdefault("compare", "exact")

    def declare(truth: Function) -> Exercise:
        made = declared.exercise(**options)(truth)
        if isinstance(made.inputs, Shapes):
            made = replace(made, inputs=Shapes(made.inputs.declared, plain=True))
        return replace(made, vetted=True)

    return declare


def simulated(simulation: Simulation, *, hints: Sequence[str]) -> Callable[[Function], Exercise]:
    """An exercise that is not a function of tensors. The decorated function gives its signature."""
    declare = exercise(inputs=lambda _: (), hints=hints)
    return lambda signature: replace(declare(signature), simulation=simulation)
