"""What the judge says about an answer, as plain data."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from torch import Tensor

from checks.runner.protocol import FailureKind

#: Everything that an answer can be asked to do, the most basic first.
RuleName = Literal[
    "runs",
    "shape",
    "values",
    "dtype",
    "allowed calls",
    "view",
    "no loops",
    "inputs unchanged",
    "in place",
    "new memory",
    "gradient",
    "device",
    "legal input",
    "exposes the fault",
]


#: In a message, this comes before the suggestions.
CAUSE_LABEL = "Likely cause:"
VerdictStatus = Literal["passed", "failed", "not started"]
#: What is notable about a step. "not finite" means a NaN or an inf that reaches the result.
#: "caught" means an error that the answer's own `except` handles.
StepMark = Literal["raises", "caught", "empty", "not finite"]


@dataclass(frozen=True, eq=False)
class Step:
    """One thing that an answer did on the failing case: a line, or a part of a line."""

    #: Its line number, in the file or the cell that has the code.
    line: int
    code: str
    #: What it produced. For an assignment or an in-place call, that is the variable afterwards.
    #: A string describes a value that is too large to keep, or is not a tensor or a number.
    value: Any
    #: A value with which the rest of the answer gives the expected result. At most one step has it.
    needed: Any = None
    mark: StepMark | None = None
    #: The variable that holds `value`, if there is one.
    variable: str = ""
    #: The name of the learner's helper function that has this code, or "" for the answer itself.
    helper: str = ""
    is_line: bool = True
    #: How many lines were running around this step. A part comes before its line, and is 1 deeper.
    depth: int = 0
    #: How many times it ran. `value` is from the last time.
    runs: int = 1


@dataclass(frozen=True)
class ElementPath:
    """Where one wrong element came from. Each string lists some elements, such as `x[1] = 5`."""

    #: The wrong element, such as `result[1, 0]`.
    element: str
    #: What the answer used, from the arguments to the last tensor before the result.
    used: tuple[str, ...]
    #: The elements of the arguments that the reference loop takes the value from.
    correct: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FailingCase:
    """A small call that shows what is wrong.

    For an `expose_` exercise, it is the call of the buggy function that the answer proposed.
    """

    arguments: dict[str, Any]
    #: The tensors that were compared, by label: usually "expected" and "yours".
    expected: dict[str, Tensor] = field(default_factory=dict)
    actual: dict[str, Tensor] = field(default_factory=dict)
    #: For each tensor in `actual` that has the expected shape, a mask of its wrong elements.
    differences: dict[str, Tensor] = field(default_factory=dict)
    #: The learner's line that raised an error, or that was running when time ran out.
    line: str = ""
    #: Code that reproduces the problem, if a single call can show it.
    snippet: str = ""
    #: How the call ended, if it did not return.
    failure_kind: FailureKind | None = None
    #: What the answer did, in the order that it ran. It is empty if the result itself is right.
    steps: tuple[Step, ...] = ()
    path: ElementPath | None = None

    @property
    def mishap(self) -> FailureKind | None:
        """The same as `failure_kind`. Release 0.2 used this name."""
        return self.failure_kind


@dataclass(frozen=True)
class Culprit:
    """The code in an answer, or in its helper, that is the likely place of the mistake."""

    #: Its line number, in the file or the cell that has the code.
    line: int
    code: str
    #: The rest of its function's source, on either side.
    before: str = field(default="", repr=False)
    after: str = field(default="", repr=False)
    #: The name of the learner's helper function that has this code, or "" for the answer itself.
    helper: str = ""


@dataclass(frozen=True)
class MessageParts:
    """A verdict's message in three parts, so that facts and suggestions can be shown apart."""

    #: What is wrong.
    problem: str
    #: The text of an exception. It completes `problem`, which then ends in a word such as "raised".
    error: str = ""
    #: What the checker observed.
    evidence: tuple[str, ...] = ()
    #: What the checker suggests.
    causes: tuple[str, ...] = ()
    #: Whether the culprit is a fact: the code that was running when the rule was broken.
    culprit_was_observed: bool = False
    #: For `compare`: which option would make the function pass, if one would.
    option_advice: str = ""

    def as_text(self) -> str:
        text = f"{self.problem} {self.error}" if self.error else self.problem
        later = [self.option_advice, *self.evidence] if self.option_advice else [*self.evidence]
        if self.causes:
            later += [CAUSE_LABEL, *self.causes]
        if later and not text.endswith((".", "?", "!")):
            text += "."
        return " ".join([text, *later])


@dataclass(frozen=True)
class Verdict:
    """The outcome of `verify`. The same answer and seed give an equal verdict."""

    exercise: str
    status: VerdictStatus
    message: str
    #: The name of the mistake that the answer behaves like, if one was recognised.
    mistake: str | None = None
    #: The broken rules. The message is about the first one. The rest follow, the most basic first.
    broken: tuple[RuleName, ...] = ()
    #: The rules that hold. A rule that could not be tested after a failure is in neither tuple.
    kept: tuple[RuleName, ...] = ()
    case: FailingCase | None = field(default=None, compare=False, repr=False)
    #: The start of what the answer printed on the failing case.
    printed: str = field(default="", compare=False, repr=False)
    culprit: Culprit | None = None
    #: The answer's whole source, after a small edit that makes it pass. If the edit is in a
    #: helper, that helper's source comes first.
    repair: str | None = field(default=None, repr=False)
    #: If this is None, the whole message only says what is wrong.
    parts: MessageParts | None = field(default=None, compare=False, repr=False)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed


def parts_of(verdict: Verdict) -> MessageParts:
    return verdict.parts or MessageParts(verdict.message)


def with_parts(verdict: Verdict, parts: MessageParts) -> Verdict:
    return replace(verdict, message=parts.as_text(), parts=parts)


def with_evidence(verdict: Verdict, *sentences: str) -> Verdict:
    """Return the verdict with more facts in its message. Empty sentences are left out."""
    parts = parts_of(verdict)
    evidence = (*parts.evidence, *filter(None, sentences))
    return with_parts(verdict, replace(parts, evidence=evidence))
