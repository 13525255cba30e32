"""Find the synchronizations on a real GPU, with torch's own detector."""

from collections.abc import Callable
from typing import Any

from torch.overrides import TorchFunctionMode

from checks.runner.protocol import Arguments
from checks.runner.simulated_device import describe_call
from checks.runner.synchronization import WouldSynchronize
from checks.runtime import operation_groups as groups
from checks.runtime.gpu import sync_debug_mode

#: The detector raises a plain `RuntimeError`, so only its text identifies it.
DETECTOR_ERROR_TEXT = "called a synchronizing CUDA operation"
DETECTOR_ADVICE = (
    "An operation usually synchronizes because it needs the values of a tensor, "
    "or because it copies data between the CPU and the GPU."
)


def run_with_torch_detector(work: Callable[[], object]) -> None:
    """Call `work`, and raise `WouldSynchronize` at its first synchronization with a real GPU."""
    try:
        with sync_debug_mode("error"), _DetectedCalls():
            work()
    except RuntimeError as error:
        # A function such as `torch.cuda.synchronize` takes no tensor, so the mode does not see it.
        if DETECTOR_ERROR_TEXT in str(error):
            raise _detected("your function").with_traceback(error.__traceback__) from None
        raise


class _DetectedCalls(TorchFunctionMode):
    """Names the call that the detector reports, before the answer can catch the error."""

    def __torch_function__(
        self, func: Any, types: object, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in groups.PRINTING_FUNCTIONS:
            with sync_debug_mode("default"):
                return func(*args, **(kwargs or {}))
        try:
            return func(*args, **(kwargs or {}))
        except RuntimeError as error:
            if DETECTOR_ERROR_TEXT in str(error):
                raise _detected(describe_call(name)) from None
            raise


def _detected(operation: str) -> WouldSynchronize:
    return WouldSynchronize(
        f"On this computer's GPU, PyTorch reported that {operation} synchronizes.", DETECTOR_ADVICE
    )
