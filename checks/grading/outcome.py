"""What became of one answer, and the mark that it earns."""

from dataclasses import dataclass
from typing import Literal

from checks.judging.verdict import RuleName, Verdict

State = Literal[
    "passed",
    "half marks",
    "wrong",
    "raised an error",
    "syntax error",
    "crashed",
    "timed out",
    "out of memory",
    "not started",
    "missing",
    "unreadable",
    "borrowed",
    "ungraded",
]
#: These may be the machine's doing. They are tried again, and are never saved for a later run.
MISHAPS: tuple[State, ...] = ("crashed", "timed out", "out of memory", "ungraded")

#: Breaking only these leaves the values right, and the method sound.
LESSER: frozenset[RuleName] = frozenset(
    ["dtype", "inputs unchanged", "in place", "view", "new memory", "gradient", "device"]
)


@dataclass(frozen=True)
class Outcome:
    state: State
    message: str
    mistake: str | None = None
    #: The card that the notebook would show, as HTML and as text.
    card: str = ""
    text: str = ""
    #: The file that the answer came from, and the code that was run.
    origin: str = ""
    code: str = ""
    #: Whether a name or a package was absent, which the student's own session may have had.
    lacking: bool = False
    culprit: str = ""
    repair: str = ""

    @property
    def mark(self) -> float | None:
        """The share of the exercise's points, or None if we failed to find out."""
        return {"passed": 1, "half marks": 0.5, "ungraded": None}.get(self.state, 0)

    @property
    def rank(self) -> float:
        """For choosing between tries. One that we failed to judge might have passed."""
        return {"ungraded": 0.9, "borrowed": 0.1}.get(self.state, self.mark or 0)


def state_of(verdict: Verdict) -> State:
    if verdict.status != "failed":
        return verdict.status
    if verdict.mistake == "borrowed_code":
        return "borrowed"
    if verdict.broken[0] == "runs" and verdict.case and (failure_kind := verdict.case.failure_kind):
        states: dict[str, State] = {"endless": "timed out", "memory": "out of memory"}
        return states.get(failure_kind, "raised an error")
    return "half marks" if LESSER.issuperset(verdict.broken) else "wrong"
