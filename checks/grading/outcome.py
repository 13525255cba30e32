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
]

#: Breaking only these leaves the values right, and the method sound.
LESSER: frozenset[RuleName] = frozenset(
    ["dtype", "inputs unchanged", "in place", "view", "new memory", "gradient", "device"]
)


@dataclass(frozen=True)
class Outcome:
    state: State
    message: str
    mistake: str | None = None
    #: The card that the notebook would show, as HTML.
    card: str = ""
    #: The file that the answer came from, and the code that was run.
    origin: str = ""
    code: str = ""

    @property
    def mark(self) -> float:
        return {"passed": 1, "half marks": 0.5}.get(self.state, 0)


def state_of(verdict: Verdict) -> State:
    if verdict.status != "failed":
        return verdict.status
    if verdict.mistake == "endless_loop":
        return "timed out"
    if verdict.broken[0] == "runs" and verdict.case and verdict.case.line:
        starved = "MemoryError" in verdict.message or "allocate memory" in verdict.message
        return "out of memory" if starved else "raised an error"
    return "half marks" if LESSER.issuperset(verdict.broken) else "wrong"
