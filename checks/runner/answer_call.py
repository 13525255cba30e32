"""Make one call of an answer, and turn whatever it raises into a `Failure`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from traceback import walk_tb
from typing import Any

from checks.runner.borrowing import Borrowed
from checks.runner.compiler import AnswerCompiler
from checks.runner.protocol import (
    Arguments,
    CallOptions,
    Failure,
    FailureKind,
    Observation,
    ProbeResult,
)
from checks.runner.side_effects import SideEffect, SideEffectGuard
from checks.runner.simulated_device import WouldFailOnGpu
from checks.runner.synchronization import WouldSynchronize
from checks.runtime.deadline import TimeLimitExceeded, run_with_time_limit
from checks.runtime.frames import error_text, format_learner_line, is_stub_error
from checks.runtime.gpu import describe_gpu_failure, is_gpu_failure, is_out_of_memory

#: The checker itself raises these to end a call, and their text is written for the learner.
CHECKER_ERRORS: dict[type[BaseException], FailureKind] = {
    WouldFailOnGpu: "misplaced",
    WouldSynchronize: "waited",
    Borrowed: "borrowed",
    SideEffect: "side effect",
}


@dataclass(frozen=True, eq=False)
class AnswerCall:
    """All that a probe needs in order to make one call."""

    function: Callable[..., Any]
    #: These are copies, so the answer may change them.
    arguments: Arguments
    options: CallOptions
    compiler: AnswerCompiler
    #: `may_borrow` and `cpu_time` have the same meaning as in `LocalRunner`.
    may_borrow: bool
    cpu_time: bool

    def run(self) -> Any:
        """Call the answer with its arguments."""
        return self.run_with(*self.arguments)

    def run_with(self, *arguments: Any) -> Any:
        """Call the answer with other arguments."""
        return self.apply(self.version_to_call(), arguments)

    def version_to_call(self) -> Callable[..., Any]:
        """Return the answer, or a compiled version of it if the call is edited or pure."""
        options = self.options
        if options.edited_source or options.pure:
            return self.compiler.with_edit(options.edited_function, options.edited_source)
        return self.function

    def apply(self, function: Callable[..., Any], arguments: Arguments) -> Any:
        """Call `function`, and pass the last arguments by the names in `options.keywords`."""
        keywords = self.options.keywords
        if not keywords:
            return function(*arguments)
        positional_count = len(arguments) - len(keywords)
        by_keyword = dict(zip(keywords, arguments[positional_count:]))
        return function(*arguments[:positional_count], **by_keyword)

    def guarded(
        self, work: Callable[[], ProbeResult], after_error: Callable[[BaseException], ProbeResult]
    ) -> Observation[ProbeResult]:
        """Do `work` within the time limit. If it raises, the result comes from `after_error`."""
        try:
            result = self._run_pure(work) if self.options.pure else self._run_in_time(work)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return Observation(after_error(error), self._failure(error))
        return Observation(result)

    def _run_in_time(self, work: Callable[[], ProbeResult]) -> ProbeResult:
        return run_with_time_limit(self.options.seconds, work, self.cpu_time)

    def _run_pure(self, work: Callable[[], ProbeResult]) -> ProbeResult:
        """Do `work`. If it tried to have a side effect, raise that, however the work ended."""
        guard = SideEffectGuard(self.compiler.copies.shared)
        try:
            return self._run_in_time(lambda: guard.run(work))
        finally:
            guard.finish()
            if guard.effect and not isinstance(sys.exception(), KeyboardInterrupt):
                raise guard.effect

    def _failure(self, error: BaseException) -> Failure:
        if self.options.device and is_gpu_failure(error):
            return Failure("gpu", describe_gpu_failure(error))
        return failure_of(error)


def failure_of(error: BaseException) -> Failure:
    """Describe an exception as plain data."""
    if type(error) in CHECKER_ERRORS:
        return Failure(CHECKER_ERRORS[type(error)], str(error), format_learner_line(error))
    functions = [frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__)]
    innermost = functions[-1] if functions else ""
    return Failure(_failure_kind(error), error_text(error), format_learner_line(error), innermost)


def _failure_kind(error: BaseException) -> FailureKind:
    if isinstance(error, TimeLimitExceeded):
        return "endless"
    if is_stub_error(error):
        return "stub"
    if is_out_of_memory(error):
        return "memory"
    if isinstance(error, NameError | ImportError):
        return "lacking"
    if isinstance(error, RuntimeError) and "call numpy() on Tensor that requires" in str(error):
        return "numpy"
    return "error"
