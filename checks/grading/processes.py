"""Find and stop whatever a student's code has started."""

import os
import sys
from contextlib import suppress

import psutil

#: An environment variable that a worker's descendants inherit, even once they are orphans.
MARK = "TENSOR_COURSE_WORKER"


def family(pid: int) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def resident_bytes(worker: psutil.Process, may_fork: bool) -> int:
    total = 0
    for process in family(worker.pid) if may_fork else [worker]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def stop_marked(worker: int, mark: str) -> None:
    """Kill the worker, its descendants and its orphans, except for the calling process."""
    found = set(family(worker))
    for process in psutil.process_iter():
        # On macOS, pid 0 is listed, and stands for the caller. Reading another process's
        # environment can raise a SystemError there.
        with suppress(psutil.Error, OSError, SystemError):
            in_session = sys.platform != "win32" and os.getsid(process.pid) == worker
            if process.pid and (in_session or process.environ().get(MARK) == mark):
                found.add(process)
    for process in found:
        with suppress(psutil.Error):
            if process.pid != os.getpid():
                process.kill()
