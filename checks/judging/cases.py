"""The cases that an answer is tried on, each with its right result."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from checks.judging.draw import Draw, Scenario
from checks.judging.exercise import Arguments, Exercise
from checks.judging.shapes import FaultyExercise, Unfit
from checks.runner.local import TURNS, LocalRunner
from checks.runner.probes import CallResult, RunForResult
from checks.runner.protocol import CallOptions, Observation, Probe, ProbeResult
from checks.runtime.formatting import brief
from checks.runtime.frames import error_text, learner_line
from checks.runtime.tensors import map_tensors, tensors_in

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


#: The lessons pick hard cases by hand. Any other loop gets more of them by chance.
MORE = tuple(
    Scenario(100 + n, sizes="different", values="large", indices="random" if n % 2 else "edges")
    for n in range(6)
)


def widened(tensor: Tensor) -> Tensor:
    """A copy for the defining loop to work on: float64 if it holds floats."""
    return tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)


def _drawn(exercise: Exercise, draw: Draw) -> Arguments:
    assert exercise.inputs
    if exercise.vetted:
        return exercise.inputs(draw)
    try:
        # Somebody else's `inputs` may use torch's own random numbers.
        with TURNS, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(draw.scenario.seed)
            made = exercise.inputs(draw)
    except Unfit:
        raise
    except Exception as error:
        where = f" ({learner_line(error)})" if learner_line(error) else ""
        raise FaultyExercise(f"`inputs` raised {error_text(error)}{where}") from error
    if isinstance(made, dict) and made.keys() == set(exercise.parameters):
        return tuple(made[name] for name in exercise.parameters)
    count = len(exercise.parameters)
    made = tuple(made) if isinstance(made, tuple | list) and count > 1 else made
    made = made if isinstance(made, tuple) else (made,)
    if len(made) > count or not made:
        raise FaultyExercise(f"`inputs` gave {len(made)} arguments for `{exercise.signature}`.")
    return made


@dataclass(frozen=True, eq=False)
class Case:
    """One call's arguments. They are never handed to an answer, only copies of them."""

    exercise: Exercise
    arguments: Arguments
    #: None for a hand-picked example.
    scenario: Scenario | None = None

    @cached_property
    def named(self) -> dict[str, Any]:
        return dict(zip(self.exercise.parameters, self.arguments))

    @cached_property
    def floats(self) -> list[Tensor]:
        return [tensor for tensor in tensors_in(self.arguments) if tensor.is_floating_point()]

    @cached_property
    def size(self) -> int:
        return sum(tensor.numel() for tensor in tensors_in((self.arguments, self.expected)))

    def changed(self, change: Any) -> "Case":
        """The case with `change` applied to each float tensor."""
        arguments = map_tensors(lambda t: change(t) if t.is_floating_point() else t, self.arguments)
        return replace(self, arguments=arguments)

    def loop_seen(self, probe: Probe[ProbeResult]) -> Observation[ProbeResult]:
        options = CallOptions(self.exercise.keywords, seconds=10)
        return LocalRunner(self.exercise.truth, True).observe([self.arguments], probe, options)[0]

    @cached_property
    def reference(self) -> Observation[CallResult]:
        """What a loop that is not vetted did."""
        return self.loop_seen(RunForResult(self.exercise.in_place))

    @cached_property
    def _returned(self) -> Any:
        if self.exercise.vetted:
            results = self.exercise.truth(*map_tensors(widened, self.arguments))
            dtype = self.floats[0].dtype if self.floats else torch.float32
            return map_tensors(lambda t: t.to(dtype) if t.is_floating_point() else t, results)
        seen, call = self.reference, ", ".join(f"{n}={brief(v)}" for n, v in self.named.items())
        if failure := seen.failure:
            what = "did not end" if failure.kind == "endless" else f"raised {failure.text}"
            where = f" ({failure.line})" if failure.line else ""
            raise FaultyExercise(f"The loop {what}{where}. It was given {call}.")
        result = seen.result
        returned = result.in_place_target if result.returned is None else result.returned
        for part in returned if isinstance(returned, tuple | list) and returned else [returned]:
            if not isinstance(part, Tensor):
                raise FaultyExercise(
                    f"The loop's result has {part}, and it should be a tensor or a tuple of "
                    f"tensors. It was given {call}."
                )
        return returned

    @cached_property
    def expected(self) -> tuple[Tensor, ...]:
        """The loop's results. A vetted loop works in float64, and they get the data's dtype."""
        return tuple(tensors_in(self._returned))

    @property
    def several(self) -> bool:
        return not isinstance(self._returned, Tensor)

    @property
    def labels(self) -> list[str]:
        names = self.exercise.results
        count = len(self.expected)
        return list(names) if len(names) == count else [f"result[{n}]" for n in range(count)]

    @cached_property
    def magnitude(self) -> float:
        sizes = (data.nan_to_num(0, 0, 0).abs().max() for data in self.floats if data.numel())
        return max(map(float, sizes), default=0.0)

    def precision(self, dtype: torch.dtype) -> float:
        rounded = dtype == torch.float64 and self.exercise.float64 != "kept"
        return torch.finfo(torch.float32 if rounded else dtype).eps

    @cached_property
    def _sensitivity(self) -> float:
        """How far the loop's own results move when its inputs move by a rounding."""

        def nudged(data: Tensor) -> Tensor:
            signs = (torch.arange(data.numel()).reshape(data.shape) * 7 % 5 % 2) * 2 - 1
            return data + data * signs * self.precision(data.dtype)

        moves = [0.0]
        # Equal values would part, which is no matter of rounding.
        if self.scenario and self.scenario.values not in ("ties", "counting"):
            with suppress(FaultyExercise):
                for near, exact in zip(self.changed(nudged).expected, self.expected):
                    if near.shape == exact.shape and near.numel() and near.is_floating_point():
                        moves.append(float((near - exact).nan_to_num(0, 0, 0).abs().max()))
        return max(moves)

    def tolerance(self, expected: Tensor) -> Tensor | float:
        """How far an answer may be from `expected`."""
        if self.exercise.compare == "exact" or not expected.is_floating_point():
            return 0.0
        # An infinite tolerance would let anything stand for an infinity.
        size = expected.nan_to_num(0, 0, 0).abs()
        if self.exercise.compare == "last place":
            return (torch.nextafter(size, torch.full_like(size, torch.inf)) - size).double()
        rounding = ROUNDINGS * self.precision(expected.dtype)
        if self.exercise.vetted:
            return rounding * (self.magnitude + size)
        # Nothing is known of this arithmetic, so small results may be differences of large terms.
        largest = float(size.max()) if size.numel() else 0.0
        return min(rounding, 0.01) * (max(self.magnitude, 1) + largest) + 16 * self._sensitivity


def drawn_case(exercise: Exercise, scenario: Scenario) -> Case | None:
    """None if the scenario's sizes do not suit the exercise."""
    try:
        return Case(exercise, _drawn(exercise, Draw(scenario)), scenario)
    except Unfit:
        return None


def size_names(exercise: Exercise) -> list[str]:
    """Over several scenarios, since `inputs` may branch."""
    names: dict[str, None] = {}
    for turn in range(1 if exercise.vetted else 4) if exercise.inputs else ():
        draw = Draw(Scenario(seed=turn, turn=turn))
        with suppress(Unfit):
            _drawn(exercise, draw)
        names |= dict.fromkeys(draw.size_names)
    return list(names)


def scenarios(names: list[str], seed: int) -> Iterator[Scenario]:
    """The fixed ones, which every run has, and then a few from `seed`."""
    fixed = [
        *ALWAYS,
        *(Scenario(sizes="threes", set_sizes={name: 1}, indices="spread") for name in names),
        *(Scenario(sizes="twos", set_sizes={name: LONG}, values="random") for name in names),
    ]
    for turn, scenario in enumerate(fixed):
        yield replace(scenario, seed=turn, turn=turn)
    yield from seeded(names, seed)


def seeded(names: list[str], seed: int) -> Iterator[Scenario]:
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
