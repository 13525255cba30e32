"""Which device to time on, and how to wait for it and weigh its memory."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import torch

FREE_SHARE = 0.9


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


@contextmanager
def borrowed_memory(device: torch.device) -> Iterator[None]:
    """Keep within the GPU's free memory, and give back what was taken.

    Without the limit, Windows spills into main memory, and the timings are then the bus's.
    """
    if device.type == "cuda":
        # These calls refuse a device that has no number.
        number = torch.cuda.current_device() if device.index is None else device.index
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(number)
        before = torch.cuda.get_per_process_memory_fraction(number)
        room = (torch.cuda.memory_reserved(number) + FREE_SHARE * free) / total
        torch.cuda.set_per_process_memory_fraction(min(before, room), number)
    try:
        yield
    finally:
        with suppress(RuntimeError):  # The GPU has failed, and the first error says how.
            if device.type == "cuda":
                torch.cuda.set_per_process_memory_fraction(before, number)
            if device.type != "cpu":
                getattr(torch, device.type).empty_cache()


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
