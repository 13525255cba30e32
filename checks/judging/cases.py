"""The cases that an answer is tried on, each with its right result."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from checks.judging.draw import Draw, Scenario
from checks.judging.exercise import Arguments, Exercise
from checks.running.tensors import map_tensors, tensors_in

# Rounding errors allowed in arithmetic, in units of the dtype's precision at the inputs' scale.
ROUNDINGS = 64
LONG = 19
SEEDED = 5

ALWAYS = (
    Scenario(sizes="ones"),
    Scenario(sizes="twos", indices="spread", edges="lh", gradient=True),
    Scenario(sizes="twos", indices="repeated", edges="hl", gradient=True),
    Scenario(sizes="threes", indices="spread", edges="m"),
    Scenario(indices="edges", edges="l"),
    Scenario(indices="edges", edges="h"),
    Scenario(sizes="different", indices="edges", edges="llhh"),
    Scenario(sizes="different", indices="repeated", edges="hhll", values="random", gradient=True),
    Scenario(sizes="different", indices="spread", edges="m", values="random"),
    Scenario(sizes="different", layout="transposed"),
    Scenario(sizes="twos", layout="sliced", indices="spread", gradient=True),
    Scenario(sizes="twos", dtype=torch.float64),
    Scenario(sizes="different", dtype=torch.float64, values="random", gradient=True),
    Scenario(sizes="threes", values="ties", indices="edges", gradient=True),
    Scenario(sizes="threes", values="large", indices="repeated", gradient=True),
    Scenario(sizes="twos", values="large", dtype=torch.float64),
    Scenario(sizes="twos", values="tiny"),
)


def widened(tensor: Tensor) -> Tensor:
    """A copy for the defining loop to work on: float64 if it holds floats."""
    return tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)


@dataclass(frozen=True, eq=False)
class Case:
    """One call's arguments. They are never handed to an answer, only copies of them."""

    exercise: Exercise
    arguments: Arguments
    #: None for a hand-picked example.
    scenario: Scenario | None = None

    @classmethod
    def drawn(cls, exercise: Exercise, scenario: Scenario) -> "Case":
        return cls(exercise, exercise.inputs(Draw(scenario)), scenario)

    @cached_property
    def floats(self) -> list[Tensor]:
        return [tensor for tensor in tensors_in(self.arguments) if tensor.is_floating_point()]

    @cached_property
    def size(self) -> int:
        return sum(tensor.numel() for tensor in tensors_in((self.arguments, self.expected)))

    @cached_property
    def expected(self) -> tuple[Tensor, ...]:
        """The defining loop's results, worked out in float64 and given in the data's dtype."""
        results = self.exercise.truth(*map_tensors(widened, self.arguments))
        return tuple(
            result.to(self.floats[0].dtype) if result.is_floating_point() else result
            for result in tensors_in(results)
        )

    @cached_property
    def magnitude(self) -> float:
        return max((float(data.abs().max()) for data in self.floats if data.numel()), default=0.0)

    def tolerance(self, expected: Tensor) -> Tensor | float:
        """How far an answer may be from `expected`."""
        if self.exercise.compare == "exact" or not expected.is_floating_point():
            return 0.0
        # An infinite tolerance would let anything stand for an infinity.
        size = expected.nan_to_num(0, 0, 0).abs()
        if self.exercise.compare == "last place":
            return (torch.nextafter(size, torch.full_like(size, torch.inf)) - size).double()
        return ROUNDINGS * torch.finfo(expected.dtype).eps * (self.magnitude + size)


def size_names(exercise: Exercise) -> list[str]:
    draw = Draw(Scenario())
    exercise.inputs(draw)
    return draw.size_names


def _scenarios(exercise: Exercise, seed: int) -> Iterator[Scenario]:
    names = size_names(exercise)
    fixed = [
        *ALWAYS,
        *(Scenario(sizes="threes", set_sizes={name: 1}, indices="spread") for name in names),
        *(Scenario(sizes="twos", set_sizes={name: LONG}, values="random") for name in names),
    ]
    for turn, scenario in enumerate(fixed):
        yield replace(scenario, seed=turn, turn=turn)
    chance = random.Random(seed)
    for _ in range(SEEDED):
        yield Scenario(
            seed=chance.getrandbits(48),
            turn=chance.getrandbits(16),
            set_sizes={name: chance.randint(1, 5) for name in names},
            values="random",
            dtype=chance.choice([torch.float32, torch.float64]),
            layout=chance.choice(["contiguous", "transposed", "sliced"]),
        )


def cases_for(exercise: Exercise, seed: int) -> list[Case]:
    """The examples and fixed scenarios, which every run has, and then a few from `seed`."""
    examples = [Case(exercise, arguments) for arguments in exercise.examples()]
    return examples + [Case.drawn(exercise, each) for each in _scenarios(exercise, seed)]


def smaller_cases(case: Case) -> list[Case]:
    """Small, easily read cases with the traits of `case`, the smallest first."""
    if case.scenario is None:
        return []
    small = replace(case.scenario, sizes="small", set_sizes={})
    drawn = [
        Case.drawn(case.exercise, replace(small, seed=turn, turn=turn, values="counting"))
        if turn % 3
        else Case.drawn(case.exercise, replace(small, seed=turn, turn=turn))
        for turn in range(45)
    ]
    return sorted((each for each in drawn if each.size < case.size), key=lambda each: each.size)
