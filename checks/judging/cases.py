"""The cases that an answer is tried on, each with its expected result.

An exercise is "vetted" if the project's tests cover its reference loop, as they do for the
lessons' exercises. Any other reference loop is run as an answer is: by a runner, with a time limit.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from checks.judging.draw import Draw, Scenario
from checks.judging.exercise import Exercise
from checks.judging.shapes import FaultyExercise, UnsuitableSizes
from checks.runner.local import PROCESS_STATE_LOCK, LocalRunner
from checks.runner.probes import CallResult, RunForResult
from checks.runner.protocol import Arguments, CallOptions, Observation, Probe, ProbeResult
from checks.runtime.formatting import format_briefly
from checks.runtime.frames import error_text, format_learner_line
from checks.runtime.tensors import map_tensors, tensors_in

#: The tolerance for arithmetic is `MAX_ROUNDING_ERRORS * epsilon * scale of the values`.
MAX_ROUNDING_ERRORS = 64
#: For a loop that is not vetted, that tolerance is at most this fraction of the values' scale.
MAX_RELATIVE_ROUNDING = 0.01
#: For a loop that is not vetted, this many times a case's `_sensitivity` is added to the tolerance.
SENSITIVITY_FACTOR = 16
#: The time limit for one call of a loop that is not vetted.
MAX_LOOP_SECONDS = 10

#: Each named size has this value in one case of every run.
LONG_SIZE = 19
#: The number of cases that depend on the seed, and the largest size in them.
RANDOM_SCENARIO_COUNT = 5
MAX_RANDOM_SIZE = 5
#: An `inputs` function that is not vetted may use different sizes in different branches. So it is
#: run this many times to find the names of its sizes.
SIZE_DISCOVERY_RUNS = 4

#: Every suite has these scenarios, whatever its seed. Each gets its index here as its own seed.
FIXED_SCENARIOS = (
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
#: The lessons declare their hard cases as examples. An exercise that is not vetted gets these
#: extra cases, in the hope that some are hard.
UNVETTED_SCENARIOS = (
    Scenario(seed=100, sizes="different", values="large", indices="edges"),
    Scenario(seed=101, sizes="different", values="large", indices="random"),
    Scenario(seed=102, sizes="different", values="large", indices="edges"),
    Scenario(seed=103, sizes="different", values="large", indices="random"),
    Scenario(seed=104, sizes="different", values="large", indices="edges"),
    Scenario(seed=105, sizes="different", values="large", indices="random"),
)

#: What a reference loop returns.
LoopResult = Tensor | Sequence[Tensor]


def float64_copy(tensor: Tensor) -> Tensor:
    """Return a copy for the reference loop to work on, in float64 if it holds floats."""
    return tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)


def finite_abs(tensor: Tensor) -> Tensor:
    """Return the absolute values, with 0 for each NaN and each infinity."""
    return tensor.nan_to_num(0, 0, 0).abs()


def _map_floats(change: Callable[[Tensor], Tensor], value: object) -> Any:
    """Return `value` with `change` applied to each float tensor in it."""
    return map_tensors(lambda each: change(each) if each.is_floating_point() else each, value)


@dataclass(frozen=True, eq=False)
class Case:
    """The arguments of one call. An answer is only ever given copies of them."""

    exercise: Exercise
    arguments: Arguments
    #: None for one of the exercise's own `examples`.
    scenario: Scenario | None = None

    @cached_property
    def named_arguments(self) -> dict[str, Any]:
        """The arguments, by the names of their parameters."""
        return dict(zip(self.exercise.parameters, self.arguments))

    @cached_property
    def float_inputs(self) -> list[Tensor]:
        """The float tensors among the arguments."""
        return [tensor for tensor in tensors_in(self.arguments) if tensor.is_floating_point()]

    @cached_property
    def size(self) -> int:
        """The number of elements in the arguments and the expected results together."""
        return sum(tensor.numel() for tensor in tensors_in((self.arguments, self.expected)))

    @cached_property
    def magnitude(self) -> float:
        """The largest finite absolute value in the float arguments."""
        largest = (float(finite_abs(data).max()) for data in self.float_inputs if data.numel())
        return max(largest, default=0.0)

    def map_floats(self, change: Callable[[Tensor], Tensor]) -> "Case":
        """Return the case with `change` applied to each float tensor among its arguments."""
        return replace(self, arguments=_map_floats(change, self.arguments))

    def observe_loop(self, probe: Probe[ProbeResult]) -> Observation[ProbeResult]:
        """Run the reference loop on this case, in the way that an answer is run."""
        runner = LocalRunner(self.exercise.truth, may_borrow=True)
        options = CallOptions(self.exercise.keywords, seconds=MAX_LOOP_SECONDS)
        [observation] = runner.observe([self.arguments], probe, options)
        return observation

    @cached_property
    def loop_observation(self) -> Observation[CallResult]:
        """What the reference loop did on this case. It is needed only if the loop is not vetted."""
        return self.observe_loop(RunForResult(self.exercise.in_place))

    @cached_property
    def _loop_result(self) -> LoopResult:
        return self._run_vetted_loop() if self.exercise.vetted else self._run_unvetted_loop()

    def _run_vetted_loop(self) -> LoopResult:
        """Run the loop in float64, and round its float results to the dtype of the data."""
        results = self.exercise.truth(*map_tensors(float64_copy, self.arguments))
        dtype = self.float_inputs[0].dtype if self.float_inputs else torch.float32
        return _map_floats(lambda result: result.to(dtype), results)

    def _run_unvetted_loop(self) -> LoopResult:
        """Raises `FaultyExercise` unless the loop returns one or more tensors."""
        observation = self.loop_observation
        if failure := observation.failure:
            what = "did not finish" if failure.kind == "endless" else f"raised {failure.text}"
            where = f" ({failure.line})" if failure.line else ""
            raise FaultyExercise(f"The reference loop {what}{where}. {self._describe_arguments()}")
        result = observation.result
        returned = result.in_place_target if result.returned is None else result.returned
        if isinstance(returned, tuple | list) and returned:
            return [self._require_tensor(part) for part in returned]
        return self._require_tensor(returned)

    def _require_tensor(self, result: object) -> Tensor:
        if not isinstance(result, Tensor):
            raise FaultyExercise(
                "The reference loop must return a tensor or a tuple of tensors, but it gave "
                f"{result}. {self._describe_arguments()}"
            )
        return result

    def _describe_arguments(self) -> str:
        named = [f"{name}={format_briefly(value)}" for name, value in self.named_arguments.items()]
        return f"The arguments were {', '.join(named)}."

    @cached_property
    def expected(self) -> tuple[Tensor, ...]:
        """The reference loop's results, as a tuple even if there is only one."""
        return tuple(tensors_in(self._loop_result))

    @property
    def has_several_results(self) -> bool:
        """Whether the reference loop returns a tuple or a list, and not a single tensor."""
        return not isinstance(self._loop_result, Tensor)

    @property
    def result_names(self) -> list[str]:
        """A name for each of the expected results."""
        count = len(self.expected)
        if len(self.exercise.results) == count:
            return list(self.exercise.results)
        return [f"result[{index}]" for index in range(count)]

    def precision(self, dtype: torch.dtype) -> float:
        """Return the epsilon of `dtype`. If the loop computes float64 in float32, use float32's."""
        is_rounded = dtype == torch.float64 and self.exercise.float64 != "kept"
        return torch.finfo(torch.float32 if is_rounded else dtype).eps

    def tolerance(self, expected: Tensor) -> Tensor | float:
        """Return how far an answer's result may be from `expected`."""
        if self.exercise.compare == "exact" or not expected.is_floating_point():
            return 0.0
        # An infinite tolerance would let any value pass for an infinity.
        scale = finite_abs(expected)
        if self.exercise.compare == "last place":
            next_float = torch.nextafter(scale, torch.full_like(scale, torch.inf))
            return (next_float - scale).double()
        rounding = MAX_ROUNDING_ERRORS * self.precision(expected.dtype)
        if self.exercise.vetted:
            return rounding * (self.magnitude + scale)
        # We do not know what this loop computes. A small element may be the difference of two large
        # terms, so every element gets the tolerance of the largest one.
        largest_result = float(scale.max()) if scale.numel() else 0.0
        overall_scale = max(self.magnitude, 1) + largest_result
        rounding = min(rounding, MAX_RELATIVE_ROUNDING)
        return rounding * overall_scale + SENSITIVITY_FACTOR * self._sensitivity

    @cached_property
    def _sensitivity(self) -> float:
        """How far the loop's own results move when its inputs move by one rounding error."""
        # These cases may hold equal values. Perturbing would make them unequal, and could change
        # the result by far more than a rounding error.
        if self.scenario is None or self.scenario.values in ("ties", "counting"):
            return 0.0
        try:
            pairs = zip(self.map_floats(self._perturb).expected, self.expected)
        except FaultyExercise:
            return 0.0
        differences = (
            float(finite_abs(perturbed - exact).max())
            for perturbed, exact in pairs
            if perturbed.shape == exact.shape
            and perturbed.numel()
            and perturbed.is_floating_point()
        )
        return max(differences, default=0.0)

    def _perturb(self, data: Tensor) -> Tensor:
        """Move each element up or down by one rounding error."""
        flat_index = torch.arange(data.numel()).reshape(data.shape)
        # This gives the signs - - - + +, over and over.
        signs = (flat_index * 7 % 5 % 2) * 2 - 1
        return data + data * signs * self.precision(data.dtype)


def draw_case(exercise: Exercise, scenario: Scenario) -> Case | None:
    """Return the case for `scenario`, or None if its sizes do not suit the exercise."""
    try:
        return Case(exercise, _draw_arguments(exercise, Draw(scenario)), scenario)
    except UnsuitableSizes:
        return None


def _draw_arguments(exercise: Exercise, draw: Draw) -> Arguments:
    assert exercise.inputs
    if exercise.vetted:
        return exercise.inputs(draw)
    try:
        # A user's own `inputs` may use torch's global random numbers.
        with PROCESS_STATE_LOCK, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(draw.scenario.seed)
            inputs = exercise.inputs(draw)
    except UnsuitableSizes:
        raise
    except Exception as error:
        where = f" ({format_learner_line(error)})" if format_learner_line(error) else ""
        raise FaultyExercise(f"`inputs` raised {error_text(error)}{where}") from error
    return _as_arguments(exercise, inputs)


def _as_arguments(exercise: Exercise, inputs: object) -> Arguments:
    """Convert what a user's `inputs` returned: a dict, a tuple, a list, or a single argument."""
    parameters = exercise.parameters
    if isinstance(inputs, dict) and inputs.keys() == set(parameters):
        return tuple(inputs[name] for name in parameters)
    # If there is only one parameter, a list is that parameter's value.
    if isinstance(inputs, tuple) or (isinstance(inputs, list) and len(parameters) > 1):
        arguments = tuple(inputs)
    else:
        arguments = (inputs,)
    if not 0 < len(arguments) <= len(parameters):
        raise FaultyExercise(
            f"`inputs` returned {len(arguments)} arguments, but `{exercise.signature}` takes "
            f"{len(parameters)}."
        )
    return arguments


def find_size_names(exercise: Exercise) -> list[str]:
    """Return the names of the sizes that the exercise's `inputs` draws, such as B and T."""
    if not exercise.inputs:
        return []
    names = []
    for turn in range(1 if exercise.vetted else SIZE_DISCOVERY_RUNS):
        draw = Draw(Scenario(seed=turn, turn=turn))
        with suppress(UnsuitableSizes):
            _draw_arguments(exercise, draw)
        names += draw.size_names
    return list(dict.fromkeys(names))


def fixed_scenarios(size_names: list[str]) -> Iterator[Scenario]:
    """Yield `FIXED_SCENARIOS`, and two more for each named size: with 1, and with `LONG_SIZE`."""
    scenarios = list(FIXED_SCENARIOS)
    for name in size_names:
        scenarios.append(Scenario(sizes="threes", set_sizes={name: 1}, indices="spread"))
    for name in size_names:
        scenarios.append(Scenario(sizes="twos", set_sizes={name: LONG_SIZE}, values="random"))
    for turn, scenario in enumerate(scenarios):
        yield replace(scenario, seed=turn, turn=turn)


def random_scenarios(size_names: list[str], seed: int) -> Iterator[Scenario]:
    """Yield the few scenarios that depend on `seed`."""
    rng = random.Random(seed)
    for _ in range(RANDOM_SCENARIO_COUNT):
        yield Scenario(
            seed=rng.getrandbits(48),
            turn=rng.getrandbits(16),
            set_sizes={name: rng.randint(1, MAX_RANDOM_SIZE) for name in size_names},
            values="random",
            dtype=rng.choice([torch.float32, torch.float64]),
            layout=rng.choice(["contiguous", "transposed", "sliced"]),
        )
