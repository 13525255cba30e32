"""The interface between the judge and an answer.

The judge gives a `Runner` the arguments of some calls, and a `Probe` that says what to measure.
It gets back one `Observation` for each call. The runner may be in another process, so every
request and reply is `sendable`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

from checks.runner.serialization import sendable

if TYPE_CHECKING:
    from checks.runner.answer_call import AnswerCall

#: The arguments of one call, in the order of the function's parameters.
Arguments = tuple[Any, ...]
#: What one kind of probe measures.
ProbeResult = TypeVar("ProbeResult")

FailureKind = Literal[
    "error",  # Any exception that is not listed below.
    "stub",  # The learner's own `raise NotImplementedError`.
    "endless",  # The time limit was reached.
    "memory",  # The memory ran out.
    "lacking",  # A `NameError` or an `ImportError`.
    "borrowed",  # The answer used the lessons' own code.
    "misplaced",  # On the simulated GPU, a call would have gone wrong under CUDA.
    "waited",  # On the simulated GPU, a call would have caused a synchronization.
    "gpu",  # The real GPU failed, which is not a mistake in the answer.
    "side effect",  # A `pure` call tried to change something outside itself.
    "numpy",  # A tensor that requires a gradient was given to NumPy.
]


@sendable
@dataclass(frozen=True)
class CallOptions:
    """How to call an answer, whatever the probe."""

    #: The last arguments are passed by keyword, under these names.
    keywords: tuple[str, ...] = ()
    #: The time limit for one call.
    seconds: float = 3.0
    #: Source code to run in place of the answer's own.
    edited_source: str = ""
    #: A real GPU to move the arguments to.
    device: str = ""
    #: The function that `edited_source` replaces, as an index into `AnswerSource.functions`.
    edited_function: int = 0
    #: Whether to stop the call, as a "side effect" failure, if it does more than compute and print.
    pure: bool = False


@sendable
@dataclass(frozen=True)
class Failure:
    """How a call ended, if it did not return."""

    kind: FailureKind
    text: str
    #: The learner's innermost line in the traceback, with its number and its code.
    line: str = ""
    #: The name of the innermost function in the traceback.
    function: str = ""


@sendable
@dataclass(frozen=True, eq=False)
class Observation(Generic[ProbeResult]):
    """What happened in one call."""

    #: After a failure, each field of the result has its default value, unless the probe's
    #: docstring says otherwise.
    result: ProbeResult
    failure: Failure | None = None
    printed: str = ""

    def failed_with(self, *kinds: FailureKind) -> bool:
        return self.failure is not None and self.failure.kind in kinds


class Probe(Generic[ProbeResult]):
    """A request to measure one thing about a call. `probes.py` says how to add one."""

    result_type: type[ProbeResult]

    def run(self, call: "AnswerCall") -> ProbeResult:
        """Make the call and measure it. This runs in the answer's process."""
        raise NotImplementedError

    def observe(self, call: "AnswerCall") -> Observation[ProbeResult]:
        """Do `run` within the time limit, and turn any error into a `Failure`."""
        return call.guarded(lambda: self.run(call), after_error=lambda _: self.result_type())

    def is_consistent(self, result: ProbeResult, arguments: Arguments) -> bool:
        """Whether `result` is possible for a call with `arguments` that returned normally.

        The result comes from a process that is not trusted. The types of its fields are already
        checked, so this method checks only what a type cannot express, such as a list's length.
        """
        return True


@sendable
@dataclass(frozen=True)
class Description:
    """What can be learned about an answer without calling it."""

    name: str = ""
    #: The name of the answer's type, if the answer cannot be called.
    non_callable_type: str = ""
    #: The answer's signature, if that does not accept the exercise's arguments.
    wrong_signature: str = ""
    #: The name of something from the lessons' own code that the answer uses.
    borrowed: str = ""


@sendable
@dataclass(frozen=True)
class FunctionSource:
    """A function's source code."""

    #: Empty if the source is not available.
    text: str = ""
    #: The line number at which `text` starts, in its file or cell.
    line: int = 1
    #: The name after `def`. It is empty for a `lambda`.
    name: str = ""


@sendable
@dataclass(frozen=True)
class AnswerSource:
    """The source of an answer, and then of each helper. It is empty if the answer has none."""

    functions: tuple[FunctionSource, ...] = ()
    #: The variables from outside those functions that they read, and that hold sizes or tensors.
    notebook_variables: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """The source of the answer alone."""
        return self.functions[0].text if self.functions else ""

    @property
    def text_with_helpers(self) -> str:
        return "\n".join(function.text for function in self.functions)


class RunnerLost(Exception):
    """The process that held the answer has ended."""


class Runner(Protocol):
    """Holds one answer, in this process or in another."""

    def describe(self, argument_count: int, keywords: tuple[str, ...]) -> Description: ...

    def source(self) -> AnswerSource: ...

    def observe(
        self, calls: Sequence[Arguments], probe: Probe[ProbeResult], options: CallOptions
    ) -> list[Observation[ProbeResult]]:
        """Make each call on copies of its arguments. Stop after one that runs out of time."""


class ObserveCalls(Protocol):
    """`Runner.observe` with the options already chosen. A simulation calls an answer with it."""

    def __call__(
        self, calls: Sequence[Arguments], probe: Probe[ProbeResult], /
    ) -> list[Observation[ProbeResult]]: ...
