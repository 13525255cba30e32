"""Whether a GPU that torch lists can be used, and if not, why in one line."""

import os
import warnings

import torch

from checks.runtime.frames import error_text

CPU = torch.device("cpu")
# Beyond the allocator's, torch has no class for each of these, and only the message tells.
NO_ROOM = ("can't allocate memory", "not enough memory", "out of memory", "Invalid buffer size")
CUDA_FAULTS = ("CUDA error", "CUDA driver", "cuDNN error", "CUBLAS_STATUS", "no kernel image")


def out_of_memory(error: BaseException) -> bool:
    said = isinstance(error, RuntimeError) and any(words in str(error) for words in NO_ROOM)
    return said or isinstance(error, MemoryError | torch.OutOfMemoryError)


def is_gpu_fault(error: BaseException | None) -> bool:
    """Whether the device failed, as opposed to refusing a call that is wrong."""
    if not isinstance(error, RuntimeError):
        return False
    return out_of_memory(error) or any(words in str(error) for words in CUDA_FAULTS)


def trouble_line(error: BaseException) -> str:
    said = str(error)
    if out_of_memory(error) or "ALLOC_FAILED" in said:
        why = "has too little free memory"
    elif "no kernel image" in said or "too old" in said:
        why = f"is not supported by this build of torch {torch.__version__}"
    elif any(words in said for words in ("device-side assert", "illegal", "launch failure")):
        why = "is stuck on an earlier error until you restart the kernel"
    else:
        why = f"does not work ({error_text(error)[:80]})"
    return f"The GPU {why}, so the CPU was used."


def trouble_with(device: torch.device) -> str:
    """Run one small kernel, and give "" if that works. A first one may take many seconds."""
    try:
        # An unsupported card is announced in a long warning, and then fails with the same news.
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=device).sum().item()
    except Exception as error:
        return trouble_line(error)
    return ""


def chosen_cuda() -> torch.device | None:
    """The CUDA device that `CHECKS_DEVICE` names or allows, if there is one."""
    wanted = os.environ.get("CHECKS_DEVICE") or "cuda"
    return torch.device(wanted) if wanted.startswith("cuda") and torch.cuda.is_available() else None
