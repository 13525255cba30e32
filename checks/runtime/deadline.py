"""Stop Python code that runs too long, without signals or a second process."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any, TypeVar

from checks.runtime.frames import is_learner_code, stack_from

# Bound now, since an answer may replace them.
_sleep, _process_time = time.sleep, time.process_time

Result = TypeVar("Result")

TICK = 0.05
# torch imports parts of itself on first use, for seconds; an import cut short stays broken.
IMPORT_GRACE = 20.0
# Where debugpy (JupyterLab, VS Code and PyCharm) and pdb wait for the person who is debugging.
AT_A_BREAKPOINT = {"PyDB.do_wait_suspend", "Pdb.interaction"}


class TooSlow(BaseException):
    """The time ran out. Not an `Exception`, so that `except Exception` lets it through."""


class _Stop(TooSlow):
    def __init__(self) -> None:
        # A bare `except:` would swallow this, so from now on every line of the learner's raises.
        # Python drops a trace function that raises; the profile function puts it back.
        sys.setprofile(_arm)
        for frame in stack_from(sys._getframe(1)):
            if frame.f_code is within.__code__:
                break
            _arm(frame, "call", None)


def _arm(frame: FrameType, event: str, arg: Any) -> None:
    if is_learner_code(frame):
        sys.settrace(lambda *_: None)
        frame.f_trace = _raise_again


def _raise_again(frame: FrameType, event: str, arg: Any) -> Any:
    if event == "line":
        raise TooSlow
    return _raise_again


def _interrupt(thread: int) -> None:
    # This is never withdrawn: on Python 3.11 that leaves a flag set which hangs all traced code.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Stop))


def _work_in_hand(thread: int) -> list[CodeType]:
    frames = stack_from(sys._current_frames().get(thread))
    return list(takewhile(lambda code: code is not within.__code__, (f.f_code for f in frames)))


class _Timer:
    def __init__(self, seconds: float, own_time: bool) -> None:
        self.thread, self.left, self.fired = threading.get_ident(), seconds, False
        self.grace, self.pause = IMPORT_GRACE, TICK
        self.used = _process_time() if own_time else None

    def tick(self) -> None:
        spent = TICK
        if self.used is not None:
            spent = _process_time() - self.used
            self.used += spent
        codes = _work_in_hand(self.thread)
        if any(code.co_qualname in AT_A_BREAKPOINT for code in codes):
            return
        if self.grace > 0 and any(c.co_filename.startswith("<frozen importlib") for c in codes):
            self.grace -= spent
        else:
            self.left -= spent
        if self.left <= 0:
            self.fired = True
            # Code that is stuck at the recursion limit has no room to be stopped in.
            sys.setrecursionlimit(sys.getrecursionlimit() + 50)
            _interrupt(self.thread)
            # A deep stack takes a while to unwind, and a new interrupt would undo that.
            self.left = self.pause = 2 * self.pause


class _Watchdog:
    """One thread serves all the timers, and ends when there are none. Starting one is slow."""

    def __init__(self) -> None:
        self.timers: set[_Timer] = set()
        self.lock, self.awake = threading.Lock(), False

    def add(self, timer: _Timer) -> None:
        with self.lock:
            self.timers.add(timer)
            if not self.awake:
                self.awake = True
                threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        sys.settrace(None)
        idle = 0
        while True:
            _sleep(TICK)
            with self.lock:
                idle = 0 if self.timers else idle + 1
                if idle > 10:
                    self.awake = False
                    return
                for timer in list(self.timers):
                    timer.tick()


_WATCHDOG = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_WATCHDOG.__init__)  # type: ignore[misc]


def within(seconds: float, work: Callable[[], Result], own_time: bool = False) -> Result:
    """Return `work()`, or raise `TooSlow` in it once `seconds` have passed.

    The exception arrives between two Python instructions, so one long call into C finishes first.
    With `own_time`, only the time that this process has had on a processor counts.
    """
    tracer, profiler, depth = sys.gettrace(), sys.getprofile(), sys.getrecursionlimit()
    timer = _Timer(seconds, own_time)
    try:
        try:
            _WATCHDOG.add(timer)
            result = work()
        finally:
            with _WATCHDOG.lock:
                _WATCHDOG.timers.discard(timer)
    finally:
        _WATCHDOG.timers.discard(timer)
        if timer.fired:
            sys.setprofile(profiler)
            sys.settrace(tracer)
            sys.setrecursionlimit(depth)
    if timer.fired:
        raise TooSlow
    return result
