"""Measure and kill a worker, together with any processes that a student's code has started."""

import os
import sys
from contextlib import suppress

import psutil

#: An environment variable whose value identifies a worker. The worker's descendants inherit it, so
#: they can be found even after their parent has exited.
WORKER_TAG_VARIABLE = "TENSOR_COURSE_WORKER"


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
