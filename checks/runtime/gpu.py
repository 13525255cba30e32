"""Find out whether a GPU that torch lists really works, and if it does not, say why in one line."""

import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from checks.runtime.frames import error_text

CPU = torch.device("cpu")
#: A note about the GPU quotes this many characters of an error that it does not recognise.
MAX_GPU_ERROR_LENGTH = 80

# Only the GPU allocator's error has a class of its own. The others are known by their messages.
_OUT_OF_MEMORY_PHRASES = (
    "can't allocate memory",
    "not enough memory",
    "out of memory",
    "Invalid buffer size",
)
_CUDA_FAILURE_PHRASES = (
    "CUDA error",
    "CUDA driver",
    "cuDNN error",
    "CUBLAS_STATUS",
    "no kernel image",
)
_UNSUPPORTED_GPU_PHRASES = ("no kernel image", "too old")
#: After one of these errors, the process cannot use the GPU again.
_STICKY_ERROR_PHRASES = ("device-side assert", "illegal", "launch failure")


def _mentions(error: BaseException, phrases: tuple[str, ...]) -> bool:
    message = str(error)
    return any(phrase in message for phrase in phrases)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` means that memory ran out, on any device."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and _mentions(error, _OUT_OF_MEMORY_PHRASES)


def is_gpu_failure(error: BaseException | None) -> bool:
    """Whether `error` means that the device failed, and not that a call was invalid."""
    if not isinstance(error, RuntimeError):
        return False
    return is_out_of_memory(error) or _mentions(error, _CUDA_FAILURE_PHRASES)


def describe_gpu_failure(error: BaseException) -> str:
    """Return a sentence that says why the GPU failed with `error`, and that the CPU was used."""
    if is_out_of_memory(error) or "ALLOC_FAILED" in str(error):
        reason = "has too little free memory"
    elif _mentions(error, _UNSUPPORTED_GPU_PHRASES):
        reason = f"is not supported by this build of torch {torch.__version__}"
    elif _mentions(error, _STICKY_ERROR_PHRASES):
        reason = "cannot be used after an earlier CUDA error until you restart the kernel"
    else:
        reason = f"does not work ({error_text(error)[:MAX_GPU_ERROR_LENGTH]})"
    return f"The GPU {reason}, so the CPU was used."


def find_gpu_problem(device: torch.device) -> str:
    """Run one small kernel. Return "" if that works, and otherwise a sentence that says why not.

    The first kernel that a process runs may take many seconds.
    """
    try:
        # For an unsupported card, torch gives a long warning, and then an error that says the same.
        with warnings.catch_warnings(action="ignore"), without_sync_detector():
            torch.ones(2, device=device).sum().item()
    except Exception as error:
        return describe_gpu_failure(error)
    return ""


@contextmanager
def sync_debug_mode(mode: str) -> Iterator[None]:
    """Set torch's detector of synchronizations to `mode`, and restore its mode afterwards."""
    previous = torch.cuda.get_sync_debug_mode()
    _set_sync_debug_mode(mode)
    try:
        yield
    finally:
        _set_sync_debug_mode(previous)


def _set_sync_debug_mode(mode: int | str) -> None:
    # torch warns that its detector is a prototype.
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode(mode)


def without_sync_detector() -> AbstractContextManager[None]:
    """Turn off torch's detector, which a user may have turned on, while we make our own copies."""
    # Turning the detector on starts CUDA. So before CUDA has started, the detector is off.
    return sync_debug_mode("default") if torch.cuda.is_initialized() else nullcontext()


def pick_cuda_device() -> torch.device | None:
    """Return the CUDA device to use, or None if there is none or `CHECKS_DEVICE` names another."""
    wanted = os.environ.get("CHECKS_DEVICE") or "cuda"
    if wanted.startswith("cuda") and torch.cuda.is_available():
        return torch.device(wanted)
    return None
