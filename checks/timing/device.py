"""Which device to time on, and how to wait for it and weigh its memory."""

import os
import platform
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import torch


def pick_device() -> torch.device:
    """`CHECKS_DEVICE` if it is set, else CUDA if there is one, else the CPU."""
    wanted = os.environ.get("CHECKS_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu"]
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if wanted not in present:
        raise ValueError(
            f"CHECKS_DEVICE is {wanted!r}, and this machine has no such device. "
            f"Unset it, or choose from: {', '.join(present)}."
        )
    return torch.device(wanted)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"CPU ({next(models, platform.machine())})"


def clock_for(device: torch.device) -> Callable[[], float]:
    """A clock that first waits for the work queued on `device`."""

    def clock() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return perf_counter()

    return clock


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most memory that `work` holds at once, its result included and its inputs not."""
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
