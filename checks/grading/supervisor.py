"""Start a process for a student's code, keep it within limits, and use it as a `Runner`.

The student's code can change anything in that process, so no reply from it is trusted.
"""

import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import psutil

from checks.files import remove_tree
from checks.grading.launcher import start_worker
from checks.grading.messages import (
    CellFinished,
    CheckCalled,
    DescribeRequest,
    ObserveReply,
    ObserveRequest,
    RestartRequest,
    ResumeRequest,
    RunRequest,
    SelectReply,
    SelectRequest,
    SourceRequest,
    StartReply,
    StartRequest,
    WorkerRequest,
    max_reply_bytes,
    receive,
    send,
    tensor_bytes,
)
from checks.grading.outcome import Outcome
from checks.grading.processes import exceeds_scratch_limits, kill_worker_processes, resident_bytes
from checks.judging.verdict import VerdictStatus
from checks.runner import serialization
from checks.runner.protocol import (
    AnswerSource,
    Arguments,
    CallOptions,
    Description,
    Failure,
    Observation,
    Probe,
    ProbeResult,
    RunnerLost,
)

#: How often the limits are checked.
MONITOR_INTERVAL_SECONDS = 0.1
#: The time between two checks counts as at most this much wall-clock time, even if it was longer.
MAX_SECONDS_PER_INTERVAL = 1
#: An exercise is left ungraded once its wall-clock time is this many times its time limit.
MAX_WALL_CLOCK_FACTOR = 15
#: How long to wait for a killed process to end, before its folder is removed.
MAX_EXIT_WAIT_SECONDS = 5
#: One student's files get this many times the time limit in all, and at least this many seconds.
STUDENT_TIME_FACTOR = 60
MIN_STUDENT_SECONDS = 1200
#: Calls are sent in batches, each with about this many bytes of tensors.
BATCH_BYTES = 2_000_000
#: The outcome when a reply is not what was asked for.
GARBLED = Outcome("crashed", "It interfered with the process that was running it.")
OUT_OF_TIME = Outcome(
    "timed out", "The time for the whole submission ran out before this answer was fully marked."
)

ExpectedReply = TypeVar("ExpectedReply")


@dataclass(frozen=True)
class Limits:
    #: The time for one cell, or to judge one answer. The checker stops one call after 3 seconds.
    seconds: float = 20
    #: The memory, beyond what Python and torch take.
    megabytes: int = 2000
    #: The wall-clock time for all of one student's files. 0 means the default.
    total_seconds: float = 0

    @property
    def seconds_per_student(self) -> float:
        return self.total_seconds or max(MIN_STUDENT_SECONDS, STUDENT_TIME_FACTOR * self.seconds)


@dataclass(frozen=True)
class WorkerOptions:
    limits: Limits = Limits()
    #: The folders to hide from students, even if they lie inside Python's own folders. With None,
    #: the worker is not confined.
    secrets: Sequence[Path] | None = None
    #: Setting this kills every worker that has these options.
    stop: threading.Event = field(default_factory=threading.Event)


class WorkerLost(RunnerLost):
    """The process has ended, or had to be ended. `outcome` says why."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Worker:
    """Controls one worker process. It is a `Runner` for the answer that was last selected."""

    def __init__(
        self, modules: Mapping[str, str], options: WorkerOptions, deadline: float = math.inf
    ) -> None:
        """Start the process, or raise an `OSError` if the machine cannot.

        `modules` holds the text of the student's importable files, by relative path. The process
        is killed at `deadline`, on the clock of `time.monotonic`.
        """
        self.options = options
        self._closed = threading.Event()
        self._awaiting_reply = False
        self._deadline = deadline
        self._lost: WorkerLost | None = None
        #: The outcome to report if the process ends.
        self._exit_outcome = Outcome("crashed", "It ended the Python process that was running it.")
        self._folder = Path(tempfile.mkdtemp(prefix="marking"))
        try:
            self._write_modules(modules)
            self._start_process()
        except BaseException as error:
            remove_tree(self._folder)
            if isinstance(error, EOFError | BrokenPipeError | psutil.Error):
                raise OSError("A process for marking could not be started.") from error
            raise
        self.reset_clocks()
        threading.Thread(target=self._monitor, daemon=True).start()

    def _write_modules(self, modules: Mapping[str, str]) -> None:
        for name, text in modules.items():
            path = self._folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            # The byte order mark makes Python read a script as UTF-8.
            path.write_bytes(text.encode("utf-8-sig" if path.suffix == ".py" else "utf-8"))

    def _start_process(self) -> None:
        secrets = self.options.secrets
        secret_folders = None if secrets is None else [str(folder) for folder in secrets]
        max_memory_bytes = self.options.limits.megabytes * 10**6
        request = StartRequest(str(self._folder), max_memory_bytes, secret_folders)
        self._requests, self._replies = start_worker()
        send(self._requests, serialization.encode(request))
        reply = serialization.decode(receive(self._replies))
        assert isinstance(reply, StartReply)  # None of the student's code has run yet.
        #: A sentence for each limit that this machine cannot enforce.
        self.unenforced_limits = reply.unenforced_limits
        self._process = psutil.Process(reply.pid)
        self._max_resident_bytes = max_memory_bytes + self._process.memory_info().rss

    def reset_clocks(self) -> None:
        """Give the worker its whole time limit again."""
        #: The time for which the student's code has computed or slept.
        self._charged_seconds = 0.0
        #: The time for which the grader has waited for replies.
        self._wall_clock_seconds = 0.0

    def restart(self, script_name: str = "") -> None:
        """Forget all variables, as a notebook's kernel does when it is restarted."""
        self.reset_clocks()
        self._ask(RestartRequest(script_name), CellFinished)

    def run_cell(
        self, code: str, number: int, on_check: Callable[[CheckCalled], VerdictStatus]
    ) -> Failure | None:
        """Run a cell, and return its error, if any. Each `check` in it waits for `on_check`."""
        self.reset_clocks()
        reply = self._ask(RunRequest(code, number), CheckCalled, CellFinished)
        while isinstance(reply, CheckCalled):
            clocks = self._charged_seconds, self._wall_clock_seconds
            status = on_check(reply)
            self._charged_seconds, self._wall_clock_seconds = clocks
            reply = self._ask(ResumeRequest(status), CheckCalled, CellFinished)
        assert isinstance(reply, CellFinished)
        return reply.failure

    def select(self, name: str) -> bool:
        """Take the variable `name` as the answer. Return whether it can be called."""
        return self._ask(SelectRequest(name), SelectReply).is_callable

    def describe(self, argument_count: int, keywords: tuple[str, ...]) -> Description:
        return self._ask(DescribeRequest(argument_count, keywords), Description)

    def source(self) -> AnswerSource:
        return self._ask(SourceRequest(), AnswerSource)

    def observe(
        self, calls: Sequence[Arguments], probe: Probe[ProbeResult], options: CallOptions
    ) -> list[Observation[ProbeResult]]:
        observations: list[Observation[ProbeResult]] = []
        for batch in _batches(calls):
            received = self._ask(ObserveRequest(batch, probe, options), ObserveReply).observations
            if not received:
                raise WorkerLost(GARBLED)
            for observation, arguments in zip(received, batch):
                if not _is_valid_observation(observation, probe, arguments):
                    raise WorkerLost(GARBLED)
                observations.append(observation)
            if observations[-1].failed_with("endless"):
                break
            # Each call needs an observation, or the judge would count the missing ones as passed.
            if len(received) != len(batch):
                raise WorkerLost(GARBLED)
        return observations

    def _ask(self, request: WorkerRequest, *reply_types: type[ExpectedReply]) -> ExpectedReply:
        """Send a request and wait. Raise `WorkerLost` unless one of `reply_types` comes back."""
        self.raise_if_lost()
        message = serialization.encode(request, exactly=True)
        self._awaiting_reply = True
        try:
            send(self._requests, message)
            reply = serialization.decode(receive(self._replies, max_reply_bytes(request)))
        except (EOFError, OSError):
            if self.options.stop.is_set():
                raise KeyboardInterrupt from None
            raise self._lose(self._exit_outcome) from None
        except ValueError:
            raise self._lose(GARBLED) from None
        finally:
            self._awaiting_reply = False
        if not isinstance(reply, reply_types):
            raise WorkerLost(GARBLED)
        return reply

    def _lose(self, outcome: Outcome) -> WorkerLost:
        """Record that the pipes cannot be used again."""
        self._lost = WorkerLost(outcome)
        return self._lost

    def raise_if_lost(self) -> None:
        """Raise `WorkerLost` if the pipes have failed. The judge hides that during a diagnosis."""
        if self._lost:
            raise self._lost

    def _monitor(self) -> None:
        """Kill the process when it exceeds a limit, or when grading is stopped."""
        with suppress(psutil.Error):
            self._wait_for_reason_to_kill()
        if not self._closed.is_set():
            self._kill()

    def _wait_for_reason_to_kill(self) -> None:
        last_cpu_seconds = self._cpu_seconds()
        last_check = time.monotonic()
        while not self._closed.wait(MONITOR_INTERVAL_SECONDS) and not self.options.stop.is_set():
            cpu_seconds = self._cpu_seconds()
            now = time.monotonic()
            status = self._process.status()
            if status == psutil.STATUS_ZOMBIE:
                return
            if self._awaiting_reply:
                # Sleeping counts towards the time limit, but waiting for a free processor does not.
                if status == psutil.STATUS_SLEEPING and cpu_seconds == last_cpu_seconds:
                    self._charged_seconds += MONITOR_INTERVAL_SECONDS
                else:
                    self._charged_seconds += cpu_seconds - last_cpu_seconds
                self._wall_clock_seconds += min(now - last_check, MAX_SECONDS_PER_INTERVAL)
            last_cpu_seconds = cpu_seconds
            last_check = now
            if outcome := self._exceeded_limit():
                self._exit_outcome = outcome
                return

    def _cpu_seconds(self) -> float:
        times = self._process.cpu_times()
        return times.user + times.system

    def _exceeded_limit(self) -> Outcome | None:
        """Return the outcome for a limit that the process has exceeded, if there is one."""
        seconds = self.options.limits.seconds
        if time.monotonic() > self._deadline:
            return OUT_OF_TIME
        if self._charged_seconds > seconds:
            return Outcome("timed out", f"It was stopped after {seconds:g} seconds.")
        if self._wall_clock_seconds > MAX_WALL_CLOCK_FACTOR * seconds:
            return Outcome("ungraded", "The machine was too busy to run it, or it only waited.")
        may_fork = bool(self.unenforced_limits)
        if resident_bytes(self._process, may_fork) > self._max_resident_bytes:
            return Outcome("out of memory", "It was stopped for using too much memory.")
        if exceeds_scratch_limits(self._folder, self._process.pid):
            return Outcome("crashed", "It was stopped for writing too much to disk.")
        return None

    def _kill(self) -> None:
        if self.unenforced_limits:  # Without full confinement, it may have started other processes.
            kill_worker_processes(self._process.pid, str(self._folder))
        with suppress(psutil.Error):
            self._process.kill()

    def close(self) -> None:
        """Kill the process, and remove its folder."""
        self._closed.set()
        self._kill()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()
        with suppress(psutil.Error):
            # The process may go on writing to the folder until it has ended.
            must_wait = any(self._folder.iterdir()) or os.name == "nt"
            self._process.wait(MAX_EXIT_WAIT_SECONDS if must_wait else 0)
        remove_tree(self._folder)


def _batches(calls: Sequence[Arguments]) -> Iterator[list[Arguments]]:
    batch_size = max(1, len(calls) * BATCH_BYTES // (tensor_bytes(calls) + 1))
    for start in range(0, len(calls), batch_size):
        yield list(calls[start : start + batch_size])


def _is_valid_observation(
    observation: Observation[ProbeResult], probe: Probe[ProbeResult], arguments: Arguments
) -> bool:
    """Whether an observation from the worker holds the result that `probe` asks for."""
    if type(observation.result) is not probe.result_type:
        return False
    return observation.failure is not None or probe.is_consistent(observation.result, arguments)
