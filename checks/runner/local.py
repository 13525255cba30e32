"""The runner that calls an answer in this process."""

import inspect
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from traceback import walk_tb
from typing import Any

from torch import Tensor

from checks.pitfalls.explanation import Finding
from checks.pitfalls.watcher import Watcher
from checks.runner import meter
from checks.runner.borrowing import Borrowed, borrowed_by
from checks.runner.gradients import gradients_of
from checks.runner.proposal import proposed
from checks.runner.protocol import (
    AnswerSource,
    Arguments,
    Description,
    Failure,
    FailureKind,
    Observation,
    Probe,
)
from checks.runner.simulated_device import Misplaced, PretendGpu
from checks.runner.source import Editor, source_of
from checks.runner.synchronization import Waited, WatchedGpu
from checks.runner.value_types import NOTE, Notes, noting
from checks.runtime.deadline import TooSlow, within
from checks.runtime.frames import error_text, is_stub, learner_line
from checks.runtime.gpu import is_gpu_fault, out_of_memory, trouble_line
from checks.runtime.isolation import answering, quietly, torch_state_kept
from checks.runtime.model_gpu import ModelGpu
from checks.runtime.tensors import faithful_copy, map_tensors, oddity, shares_memory, tensors_in

#: An expanded result can have far more elements than memory could hold for a comparison.
MAX_ELEMENTS = 20_000_000
#: Output and torch's settings belong to the whole process, so its threads take turns with them.
TURNS = threading.RLock()


class LocalRunner:
    def __init__(
        self, function: Callable[..., Any], may_borrow: bool = False, own_time: bool = False
    ) -> None:
        """With `own_time`, a limit is on the processor's time, so a busy machine costs nothing."""
        self.function, self.may_borrow, self.own_time = function, may_borrow, own_time

    def describe(self, count: int, keywords: tuple[str, ...]) -> Description:
        if not callable(self.function):
            return Description(not_a_function=type(self.function).__name__)
        name = str(getattr(self.function, "__name__", ""))
        found = Description(name, borrowed="" if self.may_borrow else borrowed_by(self.function))
        try:
            signature = inspect.signature(self.function)
        except (ValueError, TypeError):  # Built-in functions may have none.
            return found
        try:
            signature.bind(*range(count - len(keywords)), **dict.fromkeys(keywords))
        except TypeError:
            return replace(found, signature=str(signature))
        return found

    def source(self) -> AnswerSource:
        return source_of(self.function)

    @cached_property
    def _editor(self) -> Editor:
        return Editor(self.function)

    def observe(self, calls: Sequence[Arguments], probe: Probe) -> list[Observation]:
        seen: list[Observation] = []
        with TURNS, quietly() as printed, torch_state_kept(), answering(), meter.threads_traced():
            for arguments in calls:
                seen.append(self._once(arguments, probe))
                if text := printed.taken():
                    seen[-1] = replace(seen[-1], printed=text)
                if (failure := seen[-1].failure) and failure.kind == "endless":
                    break
        return seen

    def _once(self, arguments: Arguments, probe: Probe) -> Observation:
        given = faithful_copy(arguments, probe.device or None)

        notes = Notes()

        def call(*values: Any) -> Any:
            function = self.function
            if probe.watch == "kinds":
                function = self._editor.compiled(noting(probe.edit), **{NOTE: notes})
            elif probe.edit:
                function = self._editor.compiled(probe.edit)
            if not probe.keywords:
                return function(*values)
            named = len(values) - len(probe.keywords)
            return function(*values[:named], **dict(zip(probe.keywords, values[named:])))

        watcher = Watcher() if probe.watch == "causes" else None
        try:
            seen = within(
                probe.seconds, lambda: self._watched(call, given, probe, watcher), self.own_time
            )
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            found = watcher.findings(error) if watcher else ()
            seen = _explained([each for each in found if not each.silent], _failure(error, probe))
        return Observation(notes.listed(), seen.failure) if probe.watch == "kinds" else seen

    def _watched(
        self, call: Callable[..., Any], given: Arguments, probe: Probe, watcher: Watcher | None
    ) -> Observation:
        home = given[0].detach() if probe.in_place else None
        if watcher:
            with watcher:
                call(*given)
            return _explained(watcher.findings(None), None)
        match probe.watch:
            case "gradients":
                return Observation(gradients_of(call, given))
            case "steps":
                with meter.Meter(self.may_borrow).running() as counted:
                    call(*given)
                return Observation(steps=counted.steps, called=tuple(sorted(counted.called)))
            case "pretend gpu" | "waits":
                with (PretendGpu if probe.watch == "pretend gpu" else WatchedGpu)(given) as gpu:
                    returned = call(*given)
                results = (each for each in tensors_in(returned) if not _oddity(each))
                return Observation(left_on_cpu=not all(map(gpu.on_gpu, results)))
            case "stopwatch":
                return _timed(call, *given)
            case "proposal":
                return Observation(proposed(self.function, probe.suspect))
        return _result(call(*given), given, home, probe)


def _explained(found: Sequence[Finding], failure: Failure | None) -> Observation:
    rules, causes = tuple(each.rule for each in found), tuple(each.cause for each in found)
    return Observation(failure=failure, called=rules, causes=causes)


def _timed(call: Callable[..., Any], seconds: list[float], backlog: float, n: int) -> Observation:
    gpu = ModelGpu(seconds, backlog)
    returned = call(gpu.launch, gpu.synchronize, gpu.clock, n)
    number = isinstance(returned, Real | Tensor) and getattr(returned, "ndim", 0) == 0
    return Observation(float(returned) if number else _plain(returned), called=tuple(gpu.calls))


def _result(returned: Any, given: Arguments, home: Tensor | None, probe: Probe) -> Observation:
    plain = _plain(returned)
    after = map_tensors(_plain, given)
    seen = Observation(
        plain,
        arguments=after,
        home=home,
        returned_home=home is not None and isinstance(plain, Tensor) and plain.is_set_to(home),
        aliases=tuple(
            number
            for number, each in enumerate(tensors_in(after) if probe.memory else ())
            if any(result.numel() and shares_memory(result, each) for result in tensors_in(plain))
        ),
    )
    if not probe.device:
        return seen
    left = not all(each.is_cuda for each in tensors_in(plain))
    plain, after, home = map_tensors(Tensor.cpu, (plain, after, home))
    return replace(seen, returned=plain, arguments=after, home=home, left_on_cpu=left)


def _plain(value: Any, inner: bool = False) -> Any:
    if isinstance(value, Tensor):
        odd = _oddity(value)
        return f"a {odd} tensor" if odd else value.detach() if value.requires_grad else value
    if isinstance(value, tuple | list) and not inner and len(value) <= 1000:
        return (list if isinstance(value, list) else tuple)(_plain(each, True) for each in value)
    return None if value is None else f"a value of type {type(value).__name__}"


def _oddity(tensor: Tensor) -> str:
    return oddity(tensor) or ("huge" if tensor.numel() > MAX_ELEMENTS else "")


#: These end a call on our behalf, and their text is for the learner.
OURS: dict[type, FailureKind] = {
    Misplaced: "misplaced",
    Waited: "waited",
    Borrowed: "borrowed",
}


def failure_of(error: BaseException) -> Failure:
    kind: FailureKind = "error"
    if type(error) in OURS:
        return Failure(OURS[type(error)], str(error), learner_line(error))
    if isinstance(error, TooSlow):
        kind = "endless"
    elif is_stub(error):
        kind = "stub"
    elif out_of_memory(error):
        kind = "memory"
    elif isinstance(error, NameError | ImportError):
        kind = "lacking"
    elif isinstance(error, RuntimeError) and "call numpy() on Tensor that requires" in str(error):
        kind = "numpy"
    functions = [frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__)]
    return Failure(kind, error_text(error), learner_line(error), "".join(functions[-1:]))


def _failure(error: BaseException, probe: Probe) -> Failure:
    if probe.device and is_gpu_fault(error):
        return Failure("gpu", trouble_line(error))
    return failure_of(error)
