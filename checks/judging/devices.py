"""The rules about GPUs: an answer must work on CUDA inputs, and some must not synchronize.

Both rules are tested on a simulated GPU. The first is also tested on a real one, if there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from checks.judging.attempt import Answer, Attempt, Halted, Violation
from checks.judging.cases import Case
from checks.judging.violations import find_violations
from checks.runner.probes import FindSynchronization, SimulateDevice
from checks.runner.simulated_device import NEW_TENSOR_ADVICE
from checks.runtime.gpu import (
    describe_gpu_failure,
    find_gpu_problem,
    is_gpu_failure,
    pick_cuda_device,
)

#: This is long because CUDA loads each kernel on its first use. The answer has already finished
#: on the CPU, so it is not an endless loop.
MAX_GPU_CALL_SECONDS = 120.0


def device_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    """Find a case on which the answer would fail with CUDA inputs, or return a CPU tensor."""
    for case, observation in zip(cases, answer.observe_all(cases, SimulateDevice())):
        failure = observation.failure
        # Any other error means that the simulation broke down, and says nothing about the answer.
        if failure and failure.kind == "misplaced":
            message = f"This works on the CPU and would fail on CUDA inputs. {failure.text}"
        elif observation.result.left_on_cpu:
            message = f"With CUDA inputs, your result would be left on the CPU. {NEW_TENSOR_ADVICE}"
        else:
            continue
        return Violation("device", Attempt.without_result(case, observation), message, "cpu_tensor")
    return None


def synchronization_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    """Find a case on which the answer would make the host wait for a GPU."""
    for case, observation in zip(cases, answer.observe_all(cases, FindSynchronization())):
        failure = observation.failure
        if failure and failure.kind == "waited":
            attempt = Attempt.without_result(case, observation)
            message = f"The values are right. {failure.text}"
            return Violation("allowed calls", attempt, message, "host_waits")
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
        attempts = replace(answer, seconds=MAX_GPU_CALL_SECONDS, device=str(device)).run_all(cases)
    except Halted:
        return RealGpuReport(trouble="The GPU took too long to start, so the CPU was used.")
    except RuntimeError as error:
        if not is_gpu_failure(error):
            raise
        return RealGpuReport(trouble=describe_gpu_failure(error))
    for attempt in attempts:
        if attempt.failure and attempt.failure.kind == "gpu":
            return RealGpuReport(trouble=attempt.failure.text)
        if attempt.observation.result.left_on_cpu:
            message = f"On the GPU, your result came back on the CPU. {NEW_TENSOR_ADVICE}"
            return RealGpuReport(Violation("device", attempt, message))
        if found := find_violations(attempt):
            message = f"This works on the CPU and not on the GPU. {found[0].message}"
            return RealGpuReport(replace(found[0], rule="device", message=message))
    return RealGpuReport()
