"""The runner that calls an answer in this process."""

import inspect
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from checks.runner import meter
from checks.runner.answer_call import AnswerCall
from checks.runner.borrowing import first_borrowed_name
from checks.runner.compiler import AnswerCompiler
from checks.runner.protocol import (
    AnswerSource,
    Arguments,
    CallOptions,
    Description,
    Observation,
    Probe,
    ProbeResult,
)
from checks.runner.source import notebook_variables
from checks.runtime.isolation import capture_output, preserve_torch_state, running_an_answer
from checks.runtime.tensors import faithful_copy

#: Printed output and torch's settings belong to the whole process, so only the thread that holds
#: this lock may change them.
PROCESS_STATE_LOCK = threading.RLock()


class LocalRunner:
    """A `Runner` for a function in this process.

    With `may_borrow`, the function may use the lessons' own code. With `cpu_time`, a time limit
    counts only this process's processor time, so a busy machine cannot make an answer fail.
    """

    def __init__(
        self, function: Callable[..., Any], may_borrow: bool = False, cpu_time: bool = False
    ) -> None:
        self.function = function
        self.may_borrow = may_borrow
        self.cpu_time = cpu_time
        self._compiler = AnswerCompiler(function)

    @cached_property
    def _pure_compiler(self) -> AnswerCompiler:
        return AnswerCompiler(self.function, pure=True)

    def describe(self, argument_count: int, keywords: tuple[str, ...]) -> Description:
        if not callable(self.function):
            return Description(non_callable_type=type(self.function).__name__)
        return Description(
            name=str(getattr(self.function, "__name__", "")),
            borrowed="" if self.may_borrow else first_borrowed_name(self.function),
            wrong_signature=self._wrong_signature(argument_count, keywords),
        )

    def _wrong_signature(self, argument_count: int, keywords: tuple[str, ...]) -> str:
        """Return the function's signature if it does not accept these arguments, or else ""."""
        try:
            signature = inspect.signature(self.function)
        except (ValueError, TypeError):  # A built-in function may have no signature.
            return ""
        positional = [None] * (argument_count - len(keywords))
        by_keyword = dict.fromkeys(keywords)
        try:
            signature.bind(*positional, **by_keyword)
        except TypeError:
            return str(signature)
        return ""

    def source(self) -> AnswerSource:
        return AnswerSource(self._compiler.sources, notebook_variables(self.function))

    def observe(
        self, calls: Sequence[Arguments], probe: Probe[ProbeResult], options: CallOptions
    ) -> list[Observation[ProbeResult]]:
        observations = []
        with (
            PROCESS_STATE_LOCK,
            capture_output() as output,
            preserve_torch_state(),
            running_an_answer(),
            meter.trace_new_threads(),
        ):
            for arguments in calls:
                observation = probe.observe(self._prepare_call(arguments, options))
                if printed := output.take():
                    observation = replace(observation, printed=printed)
                observations.append(observation)
                if observation.failed_with("endless"):
                    break
        return observations

    def _prepare_call(self, arguments: Arguments, options: CallOptions) -> AnswerCall:
        copies = faithful_copy(arguments, options.device or None)
        compiler = self._compiler
        if options.pure:
            compiler = self._pure_compiler
            copies = compiler.copies.copy_argument(copies)
        return AnswerCall(self.function, copies, options, compiler, self.may_borrow, self.cpu_time)
