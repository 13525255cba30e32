"""One process with a student's code in it, kept within limits, as a runner for the judge."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from checks.files import remove_tree
from checks.grading.launcher import launch
from checks.grading.messages import receive, send
from checks.grading.outcome import Outcome
from checks.grading.processes import resident_bytes, stop_marked
from checks.runner import serialization
from checks.runner.protocol import (
    AnswerSource,
    Arguments,
    Description,
    Failure,
    Observation,
    Probe,
    RunnerLost,
)
from checks.runtime.tensors import tensors_in

TICK = 0.1
#: How many times its limit an exercise may take by the clock, before the machine is given up on.
PATIENCE = 15
MAX_SCRATCH_BYTES, MAX_SCRATCH_FILES = 300_000_000, 2000
BATCH_BYTES = 2_000_000
GARBLED = Outcome("crashed", "It interfered with the process that was running it.")


@dataclass(frozen=True)
class Limits:
    #: For one exercise. The checker itself stops a single call after 3 seconds.
    seconds: float = 20
    #: Beyond what Python and torch take.
    megabytes: int = 2000


@dataclass(frozen=True)
class WorkerOptions:
    limits: Limits = Limits()
    #: The folders to keep from students even if they lie among Python's. None for no confinement.
    secrets: Sequence[Path] | None = None
    stop: threading.Event = field(default_factory=threading.Event)


class Lost(RunnerLost):
    """The process has ended, or had to be ended."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Worker:
    def __init__(self, modules: Mapping[str, str], terms: WorkerOptions) -> None:
        """Raises `OSError` if the machine cannot start one."""
        self.terms, self.answers = terms, 0
        self._closed, self._asking = threading.Event(), False
        self._reason = Outcome("crashed", "It ended the Python process that was running it.")
        self._folder = Path(tempfile.mkdtemp(prefix="marking"))
        secrets = None if terms.secrets is None else [*map(str, terms.secrets)]
        most_bytes = terms.limits.megabytes * 10**6
        try:
            for name, text in modules.items():
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / name).write_bytes(text.encode("utf-8-sig"))
            self._requests, self._replies = launch()
            send(self._requests, serialization.encoded((str(self._folder), most_bytes, secrets)))
            pid, self.gaps = serialization.decoded(receive(self._replies))
            self._process = psutil.Process(pid)
            self._most_bytes = most_bytes + self._process.memory_info().rss
        except BaseException as error:
            remove_tree(self._folder)
            if isinstance(error, EOFError | BrokenPipeError | psutil.Error):
                raise OSError("A process for marking could not be started.") from error
            raise
        self.restart_clock()
        threading.Thread(target=self._watch, daemon=True).start()

    def restart_clock(self) -> None:
        self._worked = self._waited = 0.0

    def define(self, name: str, code: Sequence[str]) -> tuple[bool, list[Failure]]:
        """Run the statements. Give whether `name` is then a function, and the errors."""
        self.answers += 1
        self.restart_clock()
        match self._ask("define", name, code):
            case (bool(defined), list(errors)) if all(isinstance(e, Failure) for e in errors):
                return defined, errors
        raise Lost(GARBLED)

    def describe(self, count: int, keywords: tuple[str, ...]) -> Description:
        return self._ask("describe", count, keywords, kind=Description)

    def source(self) -> AnswerSource:
        return self._ask("source", kind=AnswerSource)

    def observe(self, calls: Sequence[Arguments], probe: Probe) -> list[Observation]:
        seen: list[Observation] = []
        for batch in _batches(calls):
            reply = self._ask("observe", batch, probe, kind=list)
            if not reply or not all(map(_fits, reply, batch, [probe] * len(batch))):
                raise Lost(GARBLED)
            seen += reply[: len(batch)]
            if seen[-1].failure and seen[-1].failure.kind == "endless":
                break
            # The judge would take the cases that were left out for passed.
            if len(reply) != len(batch):
                raise Lost(GARBLED)
        return seen

    def _ask(self, verb: str, *arguments: Any, kind: type = object) -> Any:
        most_bytes = 20_000_000 + 50 * _bytes_in(arguments)
        request = serialization.encoded((verb, most_bytes, *arguments), exactly=True)
        self._asking = True
        try:
            send(self._requests, request)
            reply = serialization.decoded(receive(self._replies, most_bytes))
        except (EOFError, OSError):
            raise KeyboardInterrupt if self.terms.stop.is_set() else Lost(self._reason) from None
        except ValueError:
            raise Lost(GARBLED) from None
        finally:
            self._asking = False
        if not isinstance(reply, kind):
            raise Lost(GARBLED)
        return reply

    def _watch(self) -> None:
        with suppress(psutil.Error):
            used, then = sum(self._process.cpu_times()[:2]), time.monotonic()
            while not self._closed.wait(TICK) and not self.terms.stop.is_set():
                more, now = sum(self._process.cpu_times()[:2]) - used, time.monotonic()
                status = self._process.status()
                if status == psutil.STATUS_ZOMBIE:
                    break
                if self._asking:
                    # Sleeping is the answer's own doing. Queueing for a processor is not.
                    self._worked += TICK if status == psutil.STATUS_SLEEPING and not more else more
                    self._waited += min(now - then, 1)
                used, then = used + more, now
                if reason := self._beyond_limits():
                    self._reason = reason
                    break
        if not self._closed.is_set():
            self._kill()

    def _beyond_limits(self) -> Outcome | None:
        seconds = self.terms.limits.seconds
        if self._worked > seconds:
            return Outcome("timed out", f"It was stopped after {seconds:g} seconds.")
        if self._waited > PATIENCE * seconds:
            return Outcome("ungraded", "The machine was too busy to run it, or it only waited.")
        if resident_bytes(self._process, bool(self.gaps)) > self._most_bytes:
            return Outcome("out of memory", "It was stopped for using too much memory.")
        if _overfull(self._folder):
            return Outcome("crashed", "It was stopped for writing too much to disk.")
        return None

    def _kill(self) -> None:
        if self.gaps:
            stop_marked(self._process.pid, str(self._folder))
        with suppress(psutil.Error):
            self._process.kill()

    def close(self) -> None:
        self._closed.set()
        self._kill()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()
        with suppress(psutil.Error):
            # It may be writing until it has gone.
            self._process.wait(5 if any(self._folder.iterdir()) or os.name == "nt" else 0)
        remove_tree(self._folder)


def _bytes_in(value: Any) -> int:
    return sum(each.nbytes for each in tensors_in(value))


def _batches(calls: Sequence[Arguments]) -> Iterator[Sequence[Arguments]]:
    count = max(1, len(calls) * BATCH_BYTES // (_bytes_in(calls) + 1))
    return (calls[start : start + count] for start in range(0, len(calls), count))


def _fits(seen: Any, arguments: Arguments, probe: Probe) -> bool:
    """Whether `seen` has the form that the judge relies on."""
    if not isinstance(seen, Observation) or seen.failure:
        return isinstance(seen, Observation)
    if probe.watch == "gradients":
        floats = [each for each in tensors_in(arguments) if each.is_floating_point()]
        sent = seen.returned if isinstance(seen.returned, list) else []
        forms = [[(t.shape, t.dtype) for t in tensors_in(each)] for each in (sent, floats)]
        return len(sent) == len(floats) and forms[0] == forms[1]
    return probe.watch != "result" or len(seen.arguments) == len(arguments)


def _overfull(folder: Path) -> bool:
    waiting, count, size = [str(folder)], 0, 0
    while waiting and count <= MAX_SCRATCH_FILES:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                waiting += [entry.path] * entry.is_dir(follow_symlinks=False)
    return count > MAX_SCRATCH_FILES or size > MAX_SCRATCH_BYTES
