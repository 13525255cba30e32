"""Which device to time on, and how to wait for it and weigh its memory."""

import os
import platform
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import torch


def pick_device(wanted: str | None = None) -> torch.device:
    """`wanted`, else `CHECKS_DEVICE`, else the first there is of CUDA, MPS and the CPU."""
    present = []
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    name = wanted or os.environ.get("CHECKS_DEVICE") or present[0]
    if name not in present:
        raise ValueError(
            f"{'The device' if wanted else 'CHECKS_DEVICE'} is {name!r}, and this machine has no "
            f"such device. Choose from: {', '.join(present)}."
        )
    return torch.device(name)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{device.type.upper()} ({next(models, platform.processor() or platform.machine())})"


def synchronize(device: torch.device) -> None:
    """Wait for the work queued on `device`."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def clock_for(device: torch.device) -> Callable[[], float]:
    """A clock that first waits for the work queued on `device`."""

    def clock() -> float:
        synchronize(device)
        return perf_counter()

    return clock


def out_of_memory(error: BaseException) -> bool:
    # Only CUDA's allocator has an exception of its own.
    said = "can't allocate memory", "not enough memory", "out of memory", "Invalid buffer size"
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(words in str(error) for words in said)
    )


def peak_bytes(work: Callable[[], object], device: torch.device) -> int | None:
    """The most memory that `work` holds at once, its result included and its inputs not.

    None on MPS, whose allocator keeps no peak.
    """
    if device.type == "mps":
        return None
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    # The profiler otherwise announces every start and stop on stderr.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = profile.kineto_results.events() if profile.kineto_results else []
    changes = sorted((e for e in events if e.name() == "[memory]"), key=lambda e: e.start_ns())
    return max(accumulate((change.nbytes() for change in changes), initial=0))
