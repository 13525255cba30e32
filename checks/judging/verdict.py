"""What the judge says of an answer, as plain data."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

from checks.runner.protocol import FailureKind

RuleName = Literal[
    "runs",
    "shape",
    "values",
    "dtype",
    "allowed calls",
    "no loops",
    "inputs unchanged",
    "in place",
    "view",
    "new memory",
    "gradient",
    "device",
    "legal input",
    "exposes the fault",
]
NOT_STARTED = "Replace `raise NotImplementedError` with your answer, and run both cells again."


@dataclass(frozen=True, eq=False)
class FailingCase:
    """The smallest call found that shows what is wrong. For `expose_`, the call proposed."""

    arguments: dict[str, Any]
    #: What was compared, by label: usually "expected" and "yours".
    expected: dict[str, Tensor] = field(default_factory=dict)
    actual: dict[str, Tensor] = field(default_factory=dict)
    #: For the labels of `actual` that have the expected shape, True where the value is wrong.
    differences: dict[str, Tensor] = field(default_factory=dict)
    #: The learner's line that raised, or that was running when time ran out.
    line: str = ""
    #: Code that shows the fault, if a single call can.
    snippet: str = ""
    #: The kind of ending, if the call did not return.
    failure_kind: FailureKind | None = None

    @property
    def mishap(self) -> FailureKind | None:
        """The name of `failure_kind` in release 0.2."""
        return self.failure_kind


@dataclass(frozen=True)
class Culprit:
    """The expression at fault."""

    #: In the file or the cell that defines the answer.
    line: int
    code: str
    #: The rest of the answer's source, on either side.
    before: str = field(default="", repr=False)
    after: str = field(default="", repr=False)


@dataclass(frozen=True)
class Verdict:
    """The outcome of `verify`. The same answer and seed give an equal verdict."""

    exercise: str
    status: Literal["passed", "failed", "not started"]
    message: str
    #: The name of the mistake that the answer behaves like, if one was recognised.
    mistake: str | None = None
    #: The rules broken, the most basic first. The message is about the first.
    broken: tuple[RuleName, ...] = ()
    #: The rules found to hold. Those that a failure kept from being tested are in neither tuple.
    kept: tuple[RuleName, ...] = ()
    case: FailingCase | None = field(default=None, compare=False, repr=False)
    #: The start of what the answer printed on the failing case.
    printed: str = field(default="", compare=False, repr=False)
    culprit: Culprit | None = None
    #: The answer's whole source after the smallest edit found that passes every rule.
    repair: str | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed
