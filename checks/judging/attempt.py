"""One call of an answer on one case, as the judge sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from torch import Tensor

from checks.judging.cases import Case
from checks.judging.verdict import RuleName
from checks.runner.protocol import Failure, Observation, Probe, Runner, Watch

SECONDS = 3.0
ENDLESS = (
    f"Your function was stopped after {SECONDS:g} seconds on a small input. "
    "Look for a loop that never ends."
)


@dataclass(frozen=True, eq=False)
class Attempt:
    case: Case
    seen: Observation

    @property
    def failure(self) -> Failure | None:
        return self.seen.failure

    @cached_property
    def results(self) -> tuple[Tensor, ...] | None:
        """The tensors to compare with the expected ones, or None if there are none to compare."""
        if self.failure:
            return None
        returned: Any = self.seen.home if self.case.exercise.in_place else self.seen.returned
        several = self.case.several and isinstance(returned, tuple | list)
        results = tuple(returned) if several else (returned,)
        usable = all(isinstance(result, Tensor) for result in results)
        return results if usable and len(results) == len(self.case.expected) else None


@dataclass(frozen=True, eq=False)
class Violation:
    """A rule that one attempt broke."""

    rule: RuleName
    attempt: Attempt
    message: str
    mistake: str | None = None
    #: What to show side by side, where that is not the expected and the actual result.
    expected: dict[str, Tensor] = field(default_factory=dict)
    actual: dict[str, Tensor] = field(default_factory=dict)
    tolerance: float = 0.0
    #: Where to look. It is left out once the culprit is known.
    advice: str = ""


class Halted(Exception):
    """An attempt ran out of time or borrowed, so there is no point in making another."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


@dataclass(frozen=True)
class Answer:
    """A runner's function, or an edit of it."""

    runner: Runner
    edit: str = ""
    seconds: float = 0.0

    def on(self, cases: Sequence[Case], watch: Watch = "result", device: str = "") -> list[Attempt]:
        if not cases:
            return []
        exercise = cases[0].exercise
        probe = Probe(watch, exercise.in_place, exercise.memory != "any", exercise.keywords)
        probe = replace(probe, device=device, seconds=self.seconds or SECONDS, edit=self.edit)
        seen = self.runner.observe([case.arguments for case in cases], probe)
        attempts = [Attempt(*pair) for pair in zip(cases, seen)]
        for made in attempts:
            if made.failure and made.failure.kind in ("endless", "borrowed"):
                raise Halted(made)
        return attempts

    def once(self, case: Case, watch: Watch = "result") -> Attempt:
        return self.on([case], watch)[0]
