"""Run one student's answers in a process of their own, within limits."""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Event, Lock
from typing import Any
from unittest.mock import patch

from checks.files import write_whole
from checks.grading import worker
from checks.grading.find_answers import Try, Work
from checks.grading.outcome import Outcome
from checks.grading.processes import resident_bytes, stop_marked

TICK = 0.1
STARTING_SECONDS = 180
MOST_MESSAGE_BYTES = 5_000_000
_STARTING = Lock()


@dataclass(frozen=True)
class Limits:
    #: For one exercise. The checker itself stops a single call after 3 seconds.
    seconds: float = 20
    #: Beyond what Python and torch take.
    megabytes: int = 2000


def outcomes(
    work: Work, seed: int, limits: Limits, stop: Event | None = None
) -> dict[str, Outcome]:
    """Each exercise's best outcome. After a crash or a time-out, a new process goes on."""
    done: list[Outcome] = []
    while len(done) < len(work.tries):
        with tempfile.TemporaryDirectory(prefix="marking", ignore_cleanup_errors=True) as scratch:
            for name, text in work.modules.items():
                write_whole(Path(scratch, name), text.encode())
            done += _one_process(
                work.tries[len(done) :], seed, limits, Path(scratch), stop or Event()
            )
    best: dict[str, Outcome] = {}
    for each, outcome in zip(work.tries, done):
        earlier = best.get(each.exercise)
        if outcome.state != "missing" and (earlier is None or outcome.mark > earlier.mark):
            best[each.exercise] = replace(outcome, origin=each.origin, code="\n".join(each.code))
    return work.otherwise | best


@cache
def _context() -> Any:
    # A plain fork hangs once torch has used its threads. A fork server has only imported it, and
    # starts a process in milliseconds.
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([worker.__name__])
    # Otherwise the server would import from the current folder, which may hold students' files.
    with _STARTING, patch.dict(os.environ, PYTHONSAFEPATH="1"):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _one_process(
    tries: list[Try], seed: int, limits: Limits, folder: Path, stop: Event
) -> list[Outcome]:
    context, most_bytes = _context(), limits.megabytes * 10**6
    results, theirs = context.Pipe(duplex=False)
    process = context.Process(target=worker.serve, args=(tries, seed, most_bytes, folder, theirs))
    process.start()
    theirs.close()
    try:
        if isinstance(_wait(results, process, STARTING_SECONDS, sys.maxsize, stop), Outcome):
            raise OSError("A process for marking could not be started.")
        most_bytes += resident_bytes(process.pid)
        done = []
        for _ in tries:
            message = _wait(results, process, limits.seconds, most_bytes, stop)
            done.append(message if isinstance(message, Outcome) else Outcome(**json.loads(message)))
            if done[-1].state in ("crashed", "timed out", "out of memory"):
                break
        return done
    finally:
        stop_marked(process.pid, str(folder))
        process.join()
        process.close()
        results.close()


def _wait(
    results: Connection, process: BaseProcess, seconds: float, most_bytes: int, stop: Event
) -> bytes | Outcome:
    """The worker's next message, or the reason that there will be none."""
    deadline = time.monotonic() + seconds
    try:
        while not (stop.is_set() or results.poll(TICK)):
            if not process.is_alive():
                raise EOFError
            if time.monotonic() > deadline:
                return Outcome("timed out", f"It was stopped after {seconds:g} seconds.")
            if resident_bytes(process.pid or 0) > most_bytes:
                return Outcome("out of memory", "It was stopped for using too much memory.")
        if stop.is_set():
            raise CancelledError
        return results.recv_bytes(MOST_MESSAGE_BYTES)
    except (EOFError, OSError):
        return Outcome("crashed", "It ended the Python process that was running it.")
