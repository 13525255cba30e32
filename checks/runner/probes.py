"""What a runner can measure about a call. Each probe is below its result class.

The probes that only explain a failure, by following the answer's code, are in `evidence_probes.py`.

To add a probe, write two `sendable` frozen dataclasses in this file:

1. The result. Give each field a default, which is what the judge gets if the call fails, and an
   exact type, which is checked when the result comes from a student's process.
2. The request, a subclass of `Probe[TheResult]`. Its fields are its settings. Set `result_type`
   and write `run`. To report something even after a failure, write `observe` instead.

Both runners then support it, and the judge calls `answer.observe(case, TheRequest())`. Add an
example of it to `tests/grading/test_replies.py`, which tries it in a student's process.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real

from torch import Tensor

from checks.pitfalls.explanation import Finding
from checks.pitfalls.settings import ExplainSettings
from checks.pitfalls.watcher import Watcher
from checks.runner.answer_call import AnswerCall
from checks.runner.gradients import gradients_of
from checks.runner.meter import Meter
from checks.runner.plain_values import PlainValue, plain_item, plain_value, why_not_plain
from checks.runner.proposal import pack_proposal
from checks.runner.protocol import Arguments, Observation, Probe
from checks.runner.real_synchronization import run_with_torch_detector
from checks.runner.serialization import sendable
from checks.runner.simulated_device import BrokenGpuRule, SimulatedGpu
from checks.runner.synchronization import SynchronizationDetector
from checks.runtime.model_gpu import ModelGpu
from checks.runtime.tensors import map_tensors, shares_memory, tensors_in
from checks.runtime.torch_private import scripts_run_as_python


@sendable
@dataclass(frozen=True, eq=False)
class CallResult:
    returned: PlainValue = None
    #: The arguments as the answer left them.
    arguments_after: Arguments = ()
    #: With `in_place`: what the first argument's original memory holds after the call.
    in_place_target: Tensor | None = None
    #: With `in_place`: whether the answer returned exactly that memory.
    returned_the_target: bool = False
    #: With `find_aliases`: the index of each input tensor that shares memory with a returned
    #: tensor. The indices follow the order of `tensors_in(arguments)`.
    aliased_inputs: tuple[int, ...] = ()
    #: On a real GPU: whether a returned tensor was not on the GPU.
    left_on_cpu: bool = False


@sendable
@dataclass(frozen=True)
class RunForResult(Probe[CallResult]):
    """Find what the answer returns, and what it does to its arguments."""

    result_type = CallResult
    #: Whether the answer is meant to write its result into its first argument.
    in_place: bool = False
    find_aliases: bool = False

    def run(self, call: AnswerCall) -> CallResult:
        # This view keeps the original memory, even if the answer gives the argument a new storage.
        target = call.arguments[0].detach() if self.in_place else None
        returned = plain_value(call.run())
        arguments_after = map_tensors(plain_item, call.arguments)
        returned_the_target = (
            target is not None and isinstance(returned, Tensor) and returned.is_set_to(target)
        )
        aliased = _aliased_inputs(arguments_after, returned) if self.find_aliases else ()
        result = CallResult(returned, arguments_after, target, returned_the_target, aliased)
        return _move_to_cpu(result) if call.options.device else result

    def is_consistent(self, result: CallResult, arguments: Arguments) -> bool:
        return len(result.arguments_after) == len(arguments)


def _aliased_inputs(arguments: Arguments, returned: PlainValue) -> tuple[int, ...]:
    outputs = [tensor for tensor in tensors_in(returned) if tensor.numel()]
    return tuple(
        number
        for number, tensor in enumerate(tensors_in(arguments))
        if any(shares_memory(output, tensor) for output in outputs)
    )


def _move_to_cpu(result: CallResult) -> CallResult:
    return replace(
        result,
        left_on_cpu=not all(tensor.is_cuda for tensor in tensors_in(result.returned)),
        returned=map_tensors(Tensor.cpu, result.returned),
        arguments_after=map_tensors(Tensor.cpu, result.arguments_after),
        in_place_target=map_tensors(Tensor.cpu, result.in_place_target),
    )


@sendable
@dataclass(frozen=True, eq=False)
class InputGradients:
    #: One for each float tensor among the arguments.
    gradients: tuple[Tensor, ...] = ()


@sendable
@dataclass(frozen=True)
class ComputeGradients(Probe[InputGradients]):
    """Find the gradients that the answer sends back to its float arguments."""

    result_type = InputGradients

    def run(self, call: AnswerCall) -> InputGradients:
        return InputGradients(tuple(gradients_of(call.run_with, call.arguments)))

    def is_consistent(self, result: InputGradients, arguments: Arguments) -> bool:
        inputs = [tensor for tensor in tensors_in(arguments) if tensor.is_floating_point()]
        return len(result.gradients) == len(inputs) and all(
            gradient.shape == tensor.shape and gradient.dtype == tensor.dtype
            for gradient, tensor in zip(result.gradients, inputs)
        )


@sendable
@dataclass(frozen=True)
class StepCount:
    #: How much work was done in Python. `Meter` defines a step.
    steps: int = 0
    #: The names of the torch and NumPy functions that were called, sorted.
    called: tuple[str, ...] = ()


@sendable
@dataclass(frozen=True)
class CountSteps(Probe[StepCount]):
    """Find how much the answer does in Python, and which functions it calls."""

    result_type = StepCount

    def run(self, call: AnswerCall) -> StepCount:
        with scripts_run_as_python(), Meter(call.may_borrow).counting() as meter:
            call.run()
        return StepCount(meter.steps, tuple(sorted(meter.called)))


@sendable
@dataclass(frozen=True)
class ResultDevice:
    #: Whether a returned tensor would be on the CPU, although the inputs were on the GPU.
    left_on_cpu: bool = False
    #: After a "misplaced" failure: a suggestion for the learner.
    advice: str = ""


@sendable
@dataclass(frozen=True)
class SimulateDevice(Probe[ResultDevice]):
    """Run as if the inputs were on a GPU. A call that CUDA rejects fails as "misplaced"."""

    result_type = ResultDevice

    def run(self, call: AnswerCall) -> ResultDevice:
        with scripts_run_as_python(), SimulatedGpu(call.arguments) as gpu:
            returned = call.run()
        outputs = [tensor for tensor in tensors_in(returned) if not why_not_plain(tensor)]
        return ResultDevice(left_on_cpu=not all(gpu.is_on_gpu(tensor) for tensor in outputs))

    def observe(self, call: AnswerCall) -> Observation[ResultDevice]:
        return call.guarded(
            lambda: self.run(call), after_error=lambda error: ResultDevice(advice=_advice(error))
        )


@sendable
@dataclass(frozen=True)
class SynchronizationAdvice:
    #: After a "waited" failure: a suggestion for the learner.
    advice: str = ""


@sendable
@dataclass(frozen=True)
class FindSynchronization(Probe[SynchronizationAdvice]):
    """Run on a simulated GPU, or on the real one that the options name.

    The first synchronization is a "waited" failure.
    """

    result_type = SynchronizationAdvice

    def run(self, call: AnswerCall) -> SynchronizationAdvice:
        if call.options.device:
            # The runner has already copied the arguments to the GPU, so those copies do not count.
            run_with_torch_detector(call.run)
        else:
            with scripts_run_as_python(), SynchronizationDetector(call.arguments):
                call.run()
        return SynchronizationAdvice()

    def observe(self, call: AnswerCall) -> Observation[SynchronizationAdvice]:
        return call.guarded(
            lambda: self.run(call), after_error=lambda error: SynchronizationAdvice(_advice(error))
        )


def _advice(error: BaseException) -> str:
    return error.advice if isinstance(error, BrokenGpuRule) else ""


@sendable
@dataclass(frozen=True)
class ExplainedCause:
    #: The name of the `explain` rule that found the cause.
    rule: str
    text: str
    #: For a silent trap, the function and the line that have it. For an error, "" and 0.
    function: str = ""
    line: int = 0


@sendable
@dataclass(frozen=True)
class ExplainedCauses:
    causes: tuple[ExplainedCause, ...] = ()


@sendable
@dataclass(frozen=True)
class ExplainCall(Probe[ExplainedCauses]):
    """Find what `explain` says about the call. After a failure, that is the error's cause."""

    result_type = ExplainedCauses
    #: Whether to run the backward pass too, as `ComputeGradients` does.
    with_gradients: bool = False

    def observe(self, call: AnswerCall) -> Observation[ExplainedCauses]:
        # The steps of a verdict show where each value came from. No project's settings apply here.
        watcher = Watcher(ExplainSettings(), follows_origins=False)

        def run() -> ExplainedCauses:
            with watcher:
                if self.with_gradients:
                    gradients_of(call.run_with, call.arguments)
                else:
                    call.run()
            return _causes(watcher.findings(None))

        def after_error(error: BaseException) -> ExplainedCauses:
            return _causes(finding for finding in watcher.findings(error) if not finding.silent)

        return call.guarded(run, after_error)


def _causes(findings: Iterable[Finding]) -> ExplainedCauses:
    causes = []
    for finding in findings:
        place = (finding.function, finding.line) if finding.silent else ("", 0)
        causes.append(ExplainedCause(finding.rule, finding.cause, *place))
    return ExplainedCauses(tuple(causes))


@sendable
@dataclass(frozen=True)
class StopwatchReading:
    #: The number that was returned, or None, or a phrase that stands for any other value.
    returned: float | str | None = None
    #: The names of the model GPU's methods that the answer called, in order.
    gpu_calls: tuple[str, ...] = ()


@sendable
@dataclass(frozen=True)
class RunStopwatch(Probe[StopwatchReading]):
    """Let an answer to `time_call` time the kernels of a `ModelGpu`.

    A call's arguments are the model's `seconds` and `backlog`, and the number of repeats.
    """

    result_type = StopwatchReading

    def run(self, call: AnswerCall) -> StopwatchReading:
        kernel_seconds, backlog, repeats = call.arguments
        gpu = ModelGpu(kernel_seconds, backlog)
        returned = call.run_with(gpu.launch, gpu.synchronize, gpu.clock, repeats)
        if isinstance(returned, Real | Tensor) and getattr(returned, "ndim", 0) == 0:
            return StopwatchReading(float(returned), tuple(gpu.calls))
        phrase = None if returned is None else f"a value of type {type(returned).__name__}"
        return StopwatchReading(phrase, tuple(gpu.calls))


@sendable
@dataclass(frozen=True)
class Proposal:
    #: `unpack_proposal` reads this.
    packed_arguments: bytes = b""


@sendable
@dataclass(frozen=True)
class ProposeArguments(Probe[Proposal]):
    """Get the arguments that an `expose_` answer proposes, to make a buggy function go wrong."""

    result_type = Proposal
    #: The source of the buggy function.
    suspect_source: str

    def run(self, call: AnswerCall) -> Proposal:
        return Proposal(pack_proposal(call.version_to_call(), self.suspect_source))
