"""Choose the device for a benchmark, synchronize with it, and measure and limit its memory."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import torch

#: A benchmark may use this fraction of the GPU memory that is free when it starts.
MAX_FREE_MEMORY_FRACTION = 0.9
#: At any lower level, the profiler announces every start and stop on stderr.
SILENT_KINETO_LOG_LEVEL = "6"


def pick_device(wanted: str | None = None) -> torch.device:
    """Return the device named by `wanted`, or else by the environment variable `CHECKS_DEVICE`.

    If neither names one, return the first that is available of CUDA, MPS and the CPU.
    """
    available = _available_devices()
    name = wanted or os.environ.get("CHECKS_DEVICE") or available[0]
    if name not in available:
        raise ValueError(
            f"{'The device' if wanted else 'CHECKS_DEVICE'} is {name!r}, and this machine has no "
            f"such device. Choose from: {', '.join(available)}."
        )
    return torch.device(name)


def _available_devices() -> list[str]:
    names = []
    if torch.cuda.is_available():
        names.append("cuda")
        names += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        names.append("mps")
    names.append("cpu")
    return names


def device_name(device: torch.device) -> str:
    """Return the type of the device and the model of its hardware, as in "CUDA (Tesla T4)"."""
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return f"{device.type.upper()} ({_processor_name()})"


def _processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        for line in cpuinfo.read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def synchronize(device: torch.device) -> None:
    """Wait for the work queued on `device`."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def synchronizing_clock(device: torch.device) -> Callable[[], float]:
    """Return a clock that synchronizes with `device` before it reads the time."""

    def clock() -> float:
        synchronize(device)
        return perf_counter()

    return clock


@contextmanager
def gpu_memory_limit(device: torch.device) -> Iterator[None]:
    """Limit torch to the GPU memory that is free, and release its cached memory afterwards.

    Without the limit, Windows uses main memory when the GPU is full. The timings would then
    measure the transfers between the two.
    """
    if device.type == "cuda":
        # These calls raise an error for a device that has no index.
        index = torch.cuda.current_device() if device.index is None else device.index
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(index)
        old_limit = torch.cuda.get_per_process_memory_fraction(index)
        limit = (torch.cuda.memory_reserved(index) + MAX_FREE_MEMORY_FRACTION * free) / total
        torch.cuda.set_per_process_memory_fraction(min(old_limit, limit), index)
    try:
        yield
    finally:
        # If the GPU has failed, these fail too, and would hide the error that says why.
        with suppress(RuntimeError):
            if device.type == "cuda":
                torch.cuda.set_per_process_memory_fraction(old_limit, index)
            if device.type != "cpu":
                getattr(torch, device.type).empty_cache()


def peak_bytes(work: Callable[[], object], device: torch.device) -> int | None:
    """Return the most memory that `work` holds at once. Its result counts, and its inputs do not.

    Returns None on MPS, whose allocator does not record a peak.
    """
    if device.type == "mps":
        return None
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    return _peak_cpu_bytes(work)


def _peak_cpu_bytes(work: Callable[[], object]) -> int:
    os.environ.setdefault("KINETO_LOG_LEVEL", SILENT_KINETO_LOG_LEVEL)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = profile.kineto_results.events() if profile.kineto_results else []
    # An event's size is positive for an allocation, and negative when the memory is freed.
    memory_events = [event for event in events if event.name() == "[memory]"]
    memory_events.sort(key=lambda event: event.start_ns())
    return max(accumulate((event.nbytes() for event in memory_events), initial=0))
