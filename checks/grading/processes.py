"""Measure and kill a worker, together with any processes that a student's code has started."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

#: An environment variable whose value identifies a worker. The worker's descendants inherit it, so
#: they can be found even after their parent has exited.
WORKER_TAG_VARIABLE = "TENSOR_COURSE_WORKER"
MAX_SCRATCH_BYTES = 300_000_000
MAX_SCRATCH_FILES = 2000


def process_tree(pid: int) -> list[psutil.Process]:
    """Return a process and all its descendants, or nothing if it has exited."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def resident_bytes(worker: psutil.Process, may_fork: bool) -> int:
    """Return the memory that a worker uses. If it `may_fork`, its descendants are included."""
    processes = process_tree(worker.pid) if may_fork else [worker]
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def exceeds_scratch_limits(folder: Path, worker_pid: int) -> bool:
    """Whether a worker has written too many files, or too many bytes."""
    sizes = [*_sizes_in(folder), *_sizes_of_unnamed_files(worker_pid)]
    return len(sizes) > MAX_SCRATCH_FILES or sum(sizes) > MAX_SCRATCH_BYTES


def _sizes_in(folder: Path) -> list[int]:
    """Return the size of each entry under `folder`. Stop soon after there are too many."""
    pending = [str(folder)]
    sizes: list[int] = []
    while pending and len(sizes) <= MAX_SCRATCH_FILES:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                sizes.append(entry.stat(follow_symlinks=False).st_size)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return sizes


def _sizes_of_unnamed_files(pid: int) -> Iterator[int]:
    """Yield the size of each open file that no folder lists, such as a `TemporaryFile`."""
    # The worker may end, or close a file, at any moment. Only Linux has this folder.
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                status = descriptor.stat()
                if status.st_nlink == 0:
                    yield status.st_size


def kill_worker_processes(worker_pid: int, tag: str) -> None:
    """Kill a worker, its descendants and its orphans, but never the calling process.

    An orphan is a descendant whose parent has exited. It is recognised because it is in the
    worker's session, or because its `WORKER_TAG_VARIABLE` has the value `tag`.
    """
    targets = set(process_tree(worker_pid))
    for process in psutil.process_iter():
        # On macOS, pid 0 is listed, and stands for the caller.
        if process.pid == 0:
            continue
        # On macOS, reading another process's environment can raise a SystemError.
        with suppress(psutil.Error, OSError, SystemError):
            in_session = sys.platform != "win32" and os.getsid(process.pid) == worker_pid
            if in_session or process.environ().get(WORKER_TAG_VARIABLE) == tag:
                targets.add(process)
    for process in targets:
        if process.pid != os.getpid():
            with suppress(psutil.Error):
                process.kill()
