"""Stop Python code that runs too long, without signals or a second process.

A watchdog thread counts down each time limit. When one runs out, the watchdog raises an exception
in the thread that runs the code.
"""

import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import TYPE_CHECKING, TypeVar

from checks.runtime.frames import is_learner_code, stack_from

if TYPE_CHECKING:
    from _typeshed import TraceFunction

# These are looked up on import, because a learner's code may replace them in `time`.
_sleep = time.sleep
_process_time = time.process_time

WorkResult = TypeVar("WorkResult")

#: How often the watchdog looks at the time limits.
WATCHDOG_TICK_SECONDS = 0.05
#: The watchdog's thread ends when it has had nothing to watch for more than this many ticks.
MAX_IDLE_TICKS = 10
#: This much time in imports does not count against a limit. torch imports parts of itself on first
#: use, which takes seconds, and a module whose import was interrupted stays broken.
IMPORT_GRACE_SECONDS = 20.0
#: Code that is stuck at the recursion limit needs this many more frames, so that it can be stopped.
EXTRA_RECURSION_DEPTH = 50
#: The functions in which debugpy (JupyterLab, VS Code and PyCharm) and pdb wait at a breakpoint.
DEBUGGER_WAIT_FUNCTIONS = {"PyDB.do_wait_suspend", "Pdb.interaction"}


class TimeLimitExceeded(BaseException):
    """The time limit ran out. This is a `BaseException`, so `except Exception` misses it."""


class _Stop(TimeLimitExceeded):
    """The exception that the watchdog raises. Python creates it in the interrupted thread."""

    def __init__(self) -> None:
        # A bare `except:` would catch this exception. So a trace function makes every later line of
        # the learner's code raise one too. Python removes a trace function once it has raised, so
        # we also set a profile function, which installs the trace function again.
        sys.setprofile(_trace_learner_frame)
        for frame in stack_from(sys._getframe(1)):
            if frame.f_code is run_with_time_limit.__code__:
                break
            _trace_learner_frame(frame, "call", None)


def _trace_learner_frame(frame: FrameType, event: str, arg: object) -> None:
    """If `frame` runs the learner's code, make its next line raise an exception."""
    if is_learner_code(frame):
        # A frame's own trace function is called only while the thread has one too.
        sys.settrace(lambda *_: None)
        frame.f_trace = _raise_on_next_line


def _raise_on_next_line(frame: FrameType, event: str, arg: object) -> "TraceFunction":
    if event == "line":
        raise TimeLimitExceeded
    return _raise_on_next_line


def _interrupt(thread_id: int) -> None:
    # We never cancel a pending exception. On Python 3.11, cancelling leaves a flag set, and any
    # code that runs under a trace function then hangs.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(_Stop))


def _running_code(thread_id: int) -> list[CodeType]:
    """Return the code of each frame that the thread is running under its innermost time limit."""
    running = []
    # On Python 3.11, creating a frame object can start a garbage collection, which can let the
    # other thread return from that frame. The object then points at freed memory, and Python
    # crashes.
    with _garbage_collection_paused():
        for frame in stack_from(sys._current_frames().get(thread_id)):
            if frame.f_code is run_with_time_limit.__code__:
                break
            running.append(frame.f_code)
    return running


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Countdown:
    """One time limit, on the thread that creates it."""

    def __init__(self, seconds: float, cpu_time: bool) -> None:
        self.thread_id = threading.get_ident()
        self.seconds_left = seconds
        self.import_seconds_left = IMPORT_GRACE_SECONDS
        self.retry_seconds = WATCHDOG_TICK_SECONDS
        self.expired = False
        #: The process's CPU time at the last tick, or None if the limit is on wall-clock time.
        self.last_cpu_time = _process_time() if cpu_time else None

    def tick(self) -> None:
        """Count the time since the last tick, and interrupt the thread if none is left."""
        elapsed = WATCHDOG_TICK_SECONDS
        if self.last_cpu_time is not None:
            elapsed = _process_time() - self.last_cpu_time
            self.last_cpu_time += elapsed
        running = _running_code(self.thread_id)
        if any(code.co_qualname in DEBUGGER_WAIT_FUNCTIONS for code in running):
            return
        is_importing = any(code.co_filename.startswith("<frozen importlib") for code in running)
        if is_importing and self.import_seconds_left > 0:
            self.import_seconds_left -= elapsed
        else:
            self.seconds_left -= elapsed
        if self.seconds_left <= 0:
            self._expire()

    def _expire(self) -> None:
        self.expired = True
        sys.setrecursionlimit(sys.getrecursionlimit() + EXTRA_RECURSION_DEPTH)
        _interrupt(self.thread_id)
        # A deep stack takes a while to unwind, and another interrupt would undo that progress. So
        # the wait before each further interrupt is twice as long.
        self.retry_seconds *= 2
        self.seconds_left = self.retry_seconds


class _Watchdog:
    """Ticks every countdown from one shared thread, because starting a thread is slow."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.countdowns: set[_Countdown] = set()
        self.lock = threading.Lock()
        self.is_running = False

    def add(self, countdown: _Countdown) -> None:
        with self.lock:
            self.countdowns.add(countdown)
            if not self.is_running:
                self.is_running = True
                threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        sys.settrace(None)
        idle_ticks = 0
        while True:
            _sleep(WATCHDOG_TICK_SECONDS)
            with self.lock:
                idle_ticks = 0 if self.countdowns else idle_ticks + 1
                if idle_ticks > MAX_IDLE_TICKS:
                    self.is_running = False
                    return
                for countdown in list(self.countdowns):
                    countdown.tick()


_WATCHDOG = _Watchdog()
if hasattr(os, "register_at_fork"):
    # A forked process has no watchdog thread, and its copy of the lock may be held.
    os.register_at_fork(after_in_child=_WATCHDOG.reset)


def run_with_time_limit(
    seconds: float, work: Callable[[], WorkResult], cpu_time: bool = False
) -> WorkResult:
    """Return `work()`, or raise `TimeLimitExceeded` in it once `seconds` have passed.

    The exception arrives between two Python instructions, so one long call into C finishes first.
    With `cpu_time`, the limit is on this process's CPU time, and not on wall-clock time.
    """
    tracer = sys.gettrace()
    profiler = sys.getprofile()
    recursion_limit = sys.getrecursionlimit()
    countdown = _Countdown(seconds, cpu_time)
    try:
        try:
            _WATCHDOG.add(countdown)
            result = work()
        finally:
            with _WATCHDOG.lock:
                _WATCHDOG.countdowns.discard(countdown)
    finally:
        # The interrupt may have arrived during the block above, before it removed the countdown.
        _WATCHDOG.countdowns.discard(countdown)
        if countdown.expired:
            sys.setprofile(profiler)
            sys.settrace(tracer)
            sys.setrecursionlimit(recursion_limit)
    if countdown.expired:
        raise TimeLimitExceeded
    return result
