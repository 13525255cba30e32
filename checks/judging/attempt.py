"""The judge's view of an answer: how to call it on a case, and what happened in the call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor

from checks.judging.cases import Case
from checks.judging.verdict import RuleName
from checks.runner.probes import CallResult, RunForResult
from checks.runner.protocol import CallOptions, Failure, Observation, Probe, ProbeResult, Runner

MAX_CALL_SECONDS = 3.0
ENDLESS_LOOP_MESSAGE = (
    f"Your function did not finish within {MAX_CALL_SECONDS:g} seconds on a small input, so it "
    "was stopped."
)
ENDLESS_LOOP_ADVICE = "Look for a loop that never ends."


@dataclass(frozen=True, eq=False)
class Attempt:
    """One call of an answer on one case."""

    case: Case
    observation: Observation[CallResult]

    @classmethod
    def without_result(cls, case: Case, observation: Observation[ProbeResult]) -> "Attempt":
        """Make an attempt from any probe's observation. Keep only its failure and printed text."""
        return cls(case, Observation(CallResult(), observation.failure, observation.printed))

    @property
    def failure(self) -> Failure | None:
        return self.observation.failure

    @cached_property
    def results(self) -> tuple[Tensor, ...] | None:
        """The tensors to compare with the expected ones, or None if there are none to compare."""
        if self.failure:
            return None
        call = self.observation.result
        value = call.in_place_target if self.case.exercise.in_place else call.returned
        items = (
            value if self.case.has_several_results and isinstance(value, tuple | list) else [value]
        )
        tensors = tuple(item for item in items if isinstance(item, Tensor))
        return tensors if len(tensors) == len(items) == len(self.case.expected) else None


@dataclass(frozen=True, eq=False)
class Violation:
    """A rule that one attempt broke."""

    rule: RuleName
    attempt: Attempt
    message: str
    mistake: str | None = None
    #: The tensors to show side by side, by label, if the rule is not about the result. Two elements
    #: are shown as different if they are more than `tolerance` apart.
    expected: dict[str, Tensor] = field(default_factory=dict)
    actual: dict[str, Tensor] = field(default_factory=dict)
    tolerance: float = 0.0
    #: Where the learner should look. It is left out if a repair is found.
    advice: str = ""
    #: For a loop in Python, a smaller and a larger case between which the work grows.
    growing_cases: tuple[Case, ...] = ()


class Halted(Exception):
    """An attempt ended in a way that makes further attempts pointless, such as a timeout."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


@dataclass(frozen=True)
class Answer:
    """The function that a runner holds, or an edited version of it.

    Every method that calls it raises `Halted` if it runs out of time or uses the lessons' code.
    """

    runner: Runner
    #: Source code to run in place of the function's own.
    edited_source: str = ""
    #: The time limit for one call, if that is not `MAX_CALL_SECONDS`.
    seconds: float | None = None
    #: A real GPU to run on.
    device: str = ""
    #: `edited_function` and `pure` have the same meaning as in `CallOptions`.
    edited_function: int = 0
    pure: bool = False

    def call_options(self, keywords: tuple[str, ...] = ()) -> CallOptions:
        seconds = self.seconds or MAX_CALL_SECONDS
        return CallOptions(
            keywords, seconds, self.edited_source, self.device, self.edited_function, self.pure
        )

    def run(self, case: Case) -> Attempt:
        return self.run_all([case])[0]

    def run_all(self, cases: Sequence[Case]) -> list[Attempt]:
        """Call the answer on each case, for its result."""
        if not cases:
            return []
        exercise = cases[0].exercise
        probe = RunForResult(exercise.in_place, find_aliases=exercise.memory != "any")
        observations = self.observe_all(cases, probe)
        return [Attempt(case, observation) for case, observation in zip(cases, observations)]

    def observe(self, case: Case, probe: Probe[ProbeResult]) -> Observation[ProbeResult]:
        return self.observe_all([case], probe)[0]

    def observe_all(
        self, cases: Sequence[Case], probe: Probe[ProbeResult]
    ) -> list[Observation[ProbeResult]]:
        """Call the answer on each case, and measure what `probe` asks for."""
        if not cases:
            return []
        options = self.call_options(cases[0].exercise.keywords)
        observations = self.runner.observe([case.arguments for case in cases], probe, options)
        for case, observation in zip(cases, observations):
            if observation.failed_with("endless", "borrowed"):
                raise Halted(Attempt.without_result(case, observation))
        return observations
