"""The result of marking one answer, and the share of the points that it earns."""

from dataclasses import dataclass
from typing import Literal

from checks.judging.verdict import RuleName, Verdict, VerdictStatus

OutcomeState = Literal[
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
    # It uses the course's own code from `checks.lessons`.
    "borrowed",
    # The checker, this machine or the download failed, so the mark is unknown.
    "ungraded",
]
#: This machine may cause these states. So the answer is run again, and the outcome is not cached.
TRANSIENT_STATES: tuple[OutcomeState, ...] = ("crashed", "timed out", "out of memory", "ungraded")

#: An answer that breaks only these rules still has the right values and a sound method.
HALF_MARK_RULES: frozenset[RuleName] = frozenset(
    ["dtype", "inputs unchanged", "in place", "view", "new memory", "gradient", "device"]
)


@dataclass(frozen=True)
class Outcome:
    """What happened when one answer was marked. The names of the fields are keys in stored JSON."""

    state: OutcomeState
    message: str
    #: The name of the known mistake that the answer makes, if any.
    mistake: str | None = None
    #: The verdict as the notebook would show it, in HTML and as plain text.
    card: str = ""
    text: str = ""
    #: The label of the file that the answer came from, and the answer's code.
    origin: str = ""
    code: str = ""
    #: Whether a name or a package was not found. It may have existed when the student ran the code.
    lacking: bool = False
    #: The expression that causes the failure, if it was found.
    culprit: str = ""
    #: A version of the answer that passes after a small edit, if one was found.
    repair: str = ""
    #: Whether it failed at its `check`, and earned this only with code that comes further down.
    after_check: bool = False

    @property
    def share(self) -> float | None:
        """The share of the exercise's points that it earns, or None if it is ungraded."""
        if self.state == "passed":
            return 1
        if self.state == "half marks":
            return 0.5
        if self.state == "ungraded":
            return None
        return 0

    @property
    def verdict_status(self) -> VerdictStatus:
        """How `check` would have ended for this answer."""
        if self.state == "passed" or self.state == "not started":
            return self.state
        return "failed"

    @property
    def rank(self) -> float:
        """Of several candidate answers to one exercise, the one with the highest rank counts."""
        if self.share is None:
            # An ungraded answer might have passed, so only a pass ranks higher.
            return 0.9
        if self.state == "borrowed":
            # Borrowing ranks above the other outcomes that earn 0, so that it gets reported.
            return 0.1
        return self.share


def state_of(verdict: Verdict) -> OutcomeState:
    """Convert the checker's verdict to the state that the gradebook shows."""
    if verdict.status != "failed":
        return verdict.status
    if verdict.mistake == "borrowed_code":
        return "borrowed"
    if verdict.broken[0] == "runs" and verdict.case and verdict.case.failure_kind:
        if verdict.case.failure_kind == "endless":
            return "timed out"
        if verdict.case.failure_kind == "memory":
            return "out of memory"
        return "raised an error"
    return "half marks" if HALF_MARK_RULES.issuperset(verdict.broken) else "wrong"
