"""The rules about GPUs: an answer must work on CUDA inputs, and some must not synchronize.

Both rules are tested on a simulated GPU, and also on a real one if there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from checks.judging.attempt import Answer, Attempt, Halted, Violation
from checks.judging.cases import Case
from checks.judging.debug_calls import without_debug_calls
from checks.judging.violations import find_violations
from checks.runner.probes import FindSynchronization, SimulateDevice
from checks.runner.simulated_device import NEW_TENSOR_ADVICE
from checks.runtime.gpu import (
    describe_gpu_failure,
    find_gpu_problem,
    is_gpu_failure,
    pick_cuda_device,
    without_sync_detector,
)

#: This is long because CUDA loads each kernel on its first use. The answer has already finished
#: on the CPU, so it is not an endless loop.
MAX_GPU_CALL_SECONDS = 120.0
WORKS_ON_CPU = "Your function works on the CPU, but it must also work on a GPU."


def device_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    """Find a case on which the answer would fail with CUDA inputs, or return a CPU tensor."""
    for case, observation in zip(cases, answer.observe_all(cases, SimulateDevice())):
        failure = observation.failure
        # Any other error means that the simulation broke down, and says nothing about the answer.
        if failure and failure.kind == "misplaced":
            fact, advice = failure.text, observation.result.advice
        elif observation.result.left_on_cpu:
            fact = "With CUDA inputs, the result should be a CUDA tensor, but yours is on the CPU."
            advice = NEW_TENSOR_ADVICE
        else:
            continue
        attempt = Attempt.without_result(case, observation)
        return Violation("device", attempt, f"{WORKS_ON_CPU} {fact}", "cpu_tensor", advice=advice)
    return None


def synchronization_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    """Find a case on which the answer would make the host wait for a GPU."""
    for case, observation in zip(cases, answer.observe_all(cases, FindSynchronization())):
        failure = observation.failure
        if failure and failure.kind == "waited":
            attempt = Attempt.without_result(case, observation)
            message = (
                f"Your values are correct, but your function must not synchronize. {failure.text}"
            )
            advice = observation.result.advice
            return Violation("allowed calls", attempt, message, "host_waits", advice=advice)
    return None


@dataclass(frozen=True)
class RealGpuReport:
    violation: Violation | None = None
    #: A sentence that says why this machine's GPU could not be used.
    trouble: str = ""


def check_on_real_gpu(answer: Answer, cases: Sequence[Case]) -> RealGpuReport:
    """Run the answer on this machine's GPU. The report is empty if there is none."""
    device = pick_cuda_device()
    if device is None:
        return RealGpuReport()
    if trouble := find_gpu_problem(device):
        return RealGpuReport(trouble=trouble)
    try:
        with without_sync_detector():
            on_gpu = replace(answer, seconds=MAX_GPU_CALL_SECONDS, device=str(device))
            return _run_on_gpu(on_gpu, cases)
    except Halted:
        return RealGpuReport(trouble="The GPU took too long to start, so the CPU was used.")
    except RuntimeError as error:
        if not is_gpu_failure(error):
            raise
        return RealGpuReport(trouble=describe_gpu_failure(error))


def _run_on_gpu(answer: Answer, cases: Sequence[Case]) -> RealGpuReport:
    for attempt in answer.run_all(cases):
        if attempt.failure and attempt.failure.kind == "gpu":
            return RealGpuReport(trouble=attempt.failure.text)
        if attempt.observation.result.left_on_cpu:
            message = f"{WORKS_ON_CPU} On this computer's GPU, it returned a CPU tensor."
            return RealGpuReport(Violation("device", attempt, message, advice=NEW_TENSOR_ADVICE))
        if found := find_violations(attempt):
            message = f"{WORKS_ON_CPU} It failed on this computer's GPU. {found[0].message}"
            return RealGpuReport(replace(found[0], rule="device", message=message))
    if all(case.exercise.may_wait for case in cases):
        return RealGpuReport()

    # The calls above were a warm-up, so work that is done only on a first call does not count.
    violation = synchronization_violation(answer, cases)
    # As in `run_trial`, a debugging call such as `print(x.tolist())` is not part of the answer.
    if violation and (quiet_source := without_debug_calls(answer.runner.source().text)):
        violation = synchronization_violation(replace(answer, edited_source=quiet_source), cases)
    return RealGpuReport(violation)
