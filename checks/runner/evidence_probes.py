"""The probes that follow an answer's code, to explain a failure. None of them affects a mark.

`probes.py` says how a probe is written, and `instrumentation.py` says what a site is.
"""

from collections import Counter
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from torch import Tensor

from checks.pitfalls.rule import all_rules
from checks.runner.answer_call import AnswerCall
from checks.runner.element_trace import ElementTrace, trace_elements
from checks.runner.instrumentation import Listener, instrumented, sites_of_edited_function
from checks.runner.meter import Meter
from checks.runner.plain_values import why_not_plain
from checks.runner.protocol import Arguments, Observation, Probe
from checks.runner.serialization import sendable
from checks.runner.simulated_device import SimulatedGpu
from checks.runner.steps import RecordedStep, StepRecorder
from checks.runner.synchronization import SynchronizationDetector
from checks.runner.value_types import TypeNote, TypeRecorder
from checks.runtime.tensors import faithful_copy, tensors_in
from checks.runtime.torch_private import scripts_run_as_python


def load_feedback_modules() -> None:
    """Import what is loaded on first use. A process that will fork many workers does it once."""
    all_rules()
    import_module("numpy.random")
    import_module("checks.tracing.backtracking")
    import_module("checks.tracing.execution")


@sendable
@dataclass(frozen=True, eq=False)
class RecordedSteps:
    steps: tuple[RecordedStep, ...] = ()


@sendable
@dataclass(frozen=True)
class RecordSteps(Probe[RecordedSteps]):
    """Find the value at each site. After a failure, the result has the steps up to that point."""

    result_type = RecordedSteps
    #: The indices of the arguments that the answer must not change.
    read_only: tuple[int, ...] = ()

    def observe(self, call: AnswerCall) -> Observation[RecordedSteps]:
        recorder = StepRecorder(call.arguments, [call.arguments[i] for i in self.read_only])

        def run() -> RecordedSteps:
            returned = call.apply(instrumented(call, recorder), call.arguments)
            return RecordedSteps(recorder.steps_after_return(returned))

        return call.guarded(run, lambda _: RecordedSteps(recorder.steps_after_error()))


@sendable
@dataclass(frozen=True)
class ValueTypes:
    notes: tuple[TypeNote, ...] = ()


@sendable
@dataclass(frozen=True)
class RecordValueTypes(Probe[ValueTypes]):
    """Find the type and shape of each expression in the options' `edited_function`.

    After a failure, the result has the expressions that were evaluated before it.
    """

    result_type = ValueTypes

    def observe(self, call: AnswerCall) -> Observation[ValueTypes]:
        recorder = TypeRecorder(sites_of_edited_function(call))

        def run() -> ValueTypes:
            call.apply(instrumented(call, recorder), call.arguments)
            return ValueTypes(recorder.notes())

        return call.guarded(run, after_error=lambda _: ValueTypes(recorder.notes()))


@sendable
@dataclass(frozen=True, eq=False)
class ResultsWithValues:
    #: The results for each value. They are None after an error, or if a shape is wrong.
    results: tuple[tuple[Tensor, ...] | None, ...] = ()


@sendable
@dataclass(frozen=True, eq=False)
class RunWithValues(Probe[ResultsWithValues]):
    """Call the answer once for each value, which replaces what one expression computes."""

    result_type = ResultsWithValues
    site: int
    values: tuple[Tensor | int, ...]
    #: The shapes of the expected results. Their values are never sent to the answer's process.
    shapes: tuple[tuple[int, ...], ...]
    in_place: bool = False

    def run(self, call: AnswerCall) -> ResultsWithValues:
        replacer = _ValueReplacer()
        function = instrumented(call, replacer, only=self.site)
        results: list[tuple[Tensor, ...] | None] = []
        for value in self.values:
            replacer.value = value.clone() if isinstance(value, Tensor) else value
            arguments = faithful_copy(call.arguments)
            try:
                returned = call.apply(function, arguments)
            except Exception:
                results.append(None)
            else:
                results.append(self._plain(arguments[0] if self.in_place else returned))
        return ResultsWithValues(tuple(results))

    def _plain(self, returned: object) -> tuple[Tensor, ...] | None:
        tensors = tuple(tensor for tensor in tensors_in(returned) if not why_not_plain(tensor))
        if tuple(tensor.shape for tensor in tensors) != self.shapes:
            return None
        return tuple(tensor.detach() for tensor in tensors)

    def is_consistent(self, result: ResultsWithValues, arguments: Arguments) -> bool:
        return len(result.results) == len(self.values) and all(
            tensors is None or tuple(tensor.shape for tensor in tensors) == self.shapes
            for tensors in result.results
        )


class _ValueReplacer(Listener):
    value: Tensor | int = 0

    def on_value(self, site: int, value: Any) -> Any:
        return self.value


@sendable
@dataclass(frozen=True)
class SiteWork:
    site: int
    runs: int
    #: The steps, as `Meter` counts them, that the site took apart from the sites inside it.
    steps: int
    #: The torch and NumPy functions that this site was the first to call.
    called: tuple[str, ...]


@sendable
@dataclass(frozen=True)
class WorkBySite:
    #: In the order in which the sites first started.
    sites: tuple[SiteWork, ...] = ()


@sendable
@dataclass(frozen=True)
class LocateWork(Probe[WorkBySite]):
    """Find how often each site runs, how much it does in Python, and what it calls."""

    result_type = WorkBySite

    def run(self, call: AnswerCall) -> WorkBySite:
        counter = _WorkCounter(Meter(call.may_borrow))
        function = instrumented(call, counter)
        with scripts_run_as_python(), counter.meter.counting():
            call.apply(function, call.arguments)
        return WorkBySite(counter.work())


class _WorkCounter(Listener):
    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter
        self._runs: Counter[int] = Counter()
        self._steps: Counter[int] = Counter()
        self._steps_so_far = 0
        self._first_caller: dict[str, int] = {}

    def enter(self, site: int) -> int:
        if self.running:
            self._charge(self.running[-1])
        self._runs[site] += 1
        return super().enter(site)

    def on_value(self, site: int, value: Any) -> Any:
        self._charge(site)
        return value

    def _charge(self, site: int) -> None:
        """Give `site` what the meter has seen since the last charge."""
        self._steps[site] += self.meter.steps - self._steps_so_far
        self._steps_so_far = self.meter.steps
        for name in self.meter.called.difference(self._first_caller):
            self._first_caller[name] = site

    def work(self) -> tuple[SiteWork, ...]:
        return tuple(
            SiteWork(site, runs, self._steps[site], self._first_called_by(site))
            for site, runs in self._runs.items()
        )

    def _first_called_by(self, site: int) -> tuple[str, ...]:
        return tuple(sorted(name for name, first in self._first_caller.items() if first == site))


@sendable
@dataclass(frozen=True)
class GpuProblem:
    site: int | None = None


@sendable
@dataclass(frozen=True)
class LocateGpuProblem(Probe[GpuProblem]):
    """Find the site that fails on the simulated GPU, or else the first to give a CPU tensor."""

    result_type = GpuProblem
    #: Whether a synchronization counts as a failure.
    synchronization: bool = False

    def observe(self, call: AnswerCall) -> Observation[GpuProblem]:
        simulation = SynchronizationDetector if self.synchronization else SimulatedGpu
        finder = _CpuTensorFinder(simulation(call.arguments))

        def run() -> GpuProblem:
            function = instrumented(call, finder)
            with scripts_run_as_python(), finder.gpu:
                call.apply(function, call.arguments)
            return GpuProblem(finder.first_site())

        def after_error(error: BaseException) -> GpuProblem:
            return GpuProblem(finder.running[-1] if finder.running else None)

        return call.guarded(run, after_error)


class _CpuTensorFinder(Listener):
    def __init__(self, gpu: SimulatedGpu) -> None:
        super().__init__()
        self.gpu = gpu
        self._tensors: list[tuple[int, Tensor]] = []

    def on_value(self, site: int, value: Any) -> Any:
        if isinstance(value, Tensor):
            self._tensors.append((site, value))
        return value

    def first_site(self) -> int | None:
        for site, tensor in self._tensors:
            if tensor.ndim and not why_not_plain(tensor) and not self.gpu.is_on_gpu(tensor):
                return site
        return None


@sendable
@dataclass(frozen=True)
class TraceElements(Probe[ElementTrace]):
    """Find which elements of the arguments some elements of one result came from."""

    result_type = ElementTrace
    parameters: tuple[str, ...]
    flat_indices: tuple[int, ...]
    #: Which of the returned tensors has those elements.
    result_index: int = 0
    in_place: bool = False

    def run(self, call: AnswerCall) -> ElementTrace:
        def traced(**named: Any) -> Tensor:
            arguments = list(named.values())
            returned = call.run_with(*arguments)
            return list(tensors_in(arguments if self.in_place else returned))[self.result_index]

        return trace_elements(traced, dict(zip(self.parameters, call.arguments)), self.flat_indices)
