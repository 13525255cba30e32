"""What the judge says about an answer, as plain data."""

from dataclasses import dataclass, field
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


@dataclass(frozen=True, eq=False)
class FailingCase:
    """The smallest call that was found to show what is wrong.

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

    @property
    def mishap(self) -> FailureKind | None:
        """The same as `failure_kind`. Release 0.2 used this name."""
        return self.failure_kind


@dataclass(frozen=True)
class Culprit:
    """The expression in an answer that causes its mistake."""

    #: Its line number, in the file or the cell that defines the answer.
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
    #: The broken rules. The message is about the first one. The rest follow, the most basic first.
    broken: tuple[RuleName, ...] = ()
    #: The rules that hold. A rule that could not be tested after a failure is in neither tuple.
    kept: tuple[RuleName, ...] = ()
    case: FailingCase | None = field(default=None, compare=False, repr=False)
    #: The start of what the answer printed on the failing case.
    printed: str = field(default="", compare=False, repr=False)
    culprit: Culprit | None = None
    #: The answer's whole source, after the smallest edit that was found to make it pass.
    repair: str | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed
