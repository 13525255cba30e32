"""What an exercise declares."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from checks.judging.draw import Draw

Function = Callable[..., Any]
Arguments = tuple[Any, ...]


def sentence(function: Function) -> str:
    """A function's docstring on one line."""
    return " ".join((function.__doc__ or "").split())


@dataclass(frozen=True)
class Fault:
    """What a simulation found wrong with an answer."""

    mistake: str | None
    message: str
    #: The figures to show, by name, and code that runs the same simulation.
    numbers: dict[str, Any]
    snippet: str


#: Tries an answer, with a seed for what varies.
Simulation = Callable[[Function, int], Fault | None]


@dataclass(frozen=True)
class Exercise:
    """A plain loop that defines the right result, and what else an answer must do."""

    truth: Function
    inputs: Callable[[Draw], Arguments]
    hints: Sequence[str]
    mistakes: Sequence[Function] = ()
    examples: Callable[[], Sequence[Arguments]] = tuple
    situations: Mapping[str, Function] = field(default_factory=dict)
    compare: Literal["exact", "arithmetic", "last place"] = "exact"
    memory: Literal["view", "new", "any"] = "any"
    may_loop: str = ""
    banned: Sequence[str] = ()
    gradient: bool = False
    may_wait: bool = True
    results: Sequence[str] = ()
    #: Takes the place of the inputs and of every rule.
    simulation: Simulation | None = None

    def __call__(self, *arguments: Any) -> Any:
        """Run the defining loop, so that a mistake can be written as a change to it."""
        return self.truth(*arguments)

    @property
    def name(self) -> str:
        return self.truth.__name__

    @property
    def in_place(self) -> bool:
        return self.name.endswith("_")

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.truth).parameters)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


def exercise(
    *,
    inputs: Callable[[Draw], Arguments],
    hints: Sequence[str],
    mistakes: Sequence[Function] = (),
    examples: Callable[[], Sequence[Arguments]] = tuple,
    situations: Mapping[str, Function] | None = None,
    compare: Literal["exact", "arithmetic", "last place"] = "exact",
    memory: Literal["view", "new", "any"] = "any",
    may_loop: str = "",
    banned: Sequence[str] = (),
    gradient: bool = True,
    may_wait: bool = True,
    results: str = "",
) -> Callable[[Function], Exercise]:
    """Declare the decorated loop as an exercise of the same name.

    inputs: makes one call's arguments from a `Draw`.
    hints: two or three, from a question to a near-answer.
    mistakes: functions that go wrong as people do. Each one's docstring is the diagnosis.
        `functools.wraps` makes a second function stand for the same mistake.
    examples: hand-picked arguments, for edges that `inputs` might not reach.
    situations: tests on the arguments, each under a phrase that follows "It fails only when".
    compare: "exact" for moved data, "arithmetic" for sums, "last place" for one unit of rounding.
    memory: whether the result must be a view of the first argument, or share no memory.
    may_loop: the names of the sizes that a Python loop may run over, with spaces between.
    banned: names of torch or NumPy functions that would do the exercise for the learner.
    gradient: False where none is asked. In-place and `_backward` exercises never ask.
    may_wait: False to ban the calls that would make the host wait for a GPU.
    results: for a tuple, the names that the contract gives its parts, with spaces between.
    """

    def declare(truth: Function) -> Exercise:
        asked = gradient and not truth.__name__.endswith(("_", "_backward"))
        return Exercise(
            truth,
            inputs,
            hints,
            mistakes,
            examples,
            situations or {},
            compare,
            memory,
            may_loop,
            banned,
            asked,
            may_wait,
            results.split(),
        )

    return declare


def simulated(simulation: Simulation, *, hints: Sequence[str]) -> Callable[[Function], Exercise]:
    """Declare an exercise that takes no tensors. The decorated function gives its signature."""
    return lambda signature: Exercise(signature, lambda _: (), hints, simulation=simulation)
