"""The rules on GPUs: what would fail on CUDA inputs or wait for them, with a GPU or without."""

from collections.abc import Sequence
from dataclasses import replace

from checks.judging.attempt import Answer, Halted, Violation
from checks.judging.cases import Case
from checks.judging.violations import violations
from checks.runner.simulated_device import ADVICE
from checks.runtime.gpu import chosen_cuda, is_gpu_fault, trouble_line, trouble_with

# The answer has already come to an end on the CPU, and CUDA loads each kernel on its first use.
GPU_SECONDS = 120.0


def device_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    for made in answer.on(cases, "pretend gpu"):
        # Any other error is the pretence breaking down, which proves nothing about the answer.
        if made.failure and made.failure.kind == "misplaced":
            message = f"This works on the CPU and would fail on CUDA inputs. {made.failure.text}"
            return Violation("device", made, message, "cpu_tensor")
        if made.seen.left_on_cpu:
            message = f"With CUDA inputs, your result would be left on the CPU. {ADVICE}"
            return Violation("device", made, message, "cpu_tensor")
    return None


def wait_violation(answer: Answer, cases: Sequence[Case]) -> Violation | None:
    for made in answer.on(cases, "waits"):
        if made.failure and made.failure.kind == "waited":
            message = f"The values are right. {made.failure.text}"
            return Violation("allowed calls", made, message, "host_waits")
    return None


def on_the_real_gpu(answer: Answer, cases: Sequence[Case]) -> tuple[list[Violation], str]:
    """What goes wrong on this machine's GPU, or else a line on why it could not be used."""
    device = chosen_cuda()
    if device is None or (trouble := trouble_with(device)):
        return [], trouble if device else ""
    try:
        attempts = replace(answer, seconds=GPU_SECONDS).on(cases, device=str(device))
    except Halted:
        return [], "The GPU took too long to start, so the CPU was used."
    except RuntimeError as error:
        if not is_gpu_fault(error):
            raise
        return [], trouble_line(error)
    for made in attempts:
        if made.failure and made.failure.kind == "gpu":
            return [], made.failure.text
        if made.seen.left_on_cpu:
            message = f"On the GPU, your result came back on the CPU. {ADVICE}"
            return [Violation("device", made, message)], ""
        for violation in violations(made):
            message = f"This works on the CPU and not on the GPU. {violation.message}"
            return [replace(violation, rule="device", message=message)], ""
    return [], ""
