"""Stop Python code that runs too long, without signals or a second process."""

import ctypes
import sys
import threading
from collections.abc import Callable
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any, TypeVar

from checks.running.frames import is_learner_code, stack_from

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


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """Return `work()`, or raise `TooSlow` in it once `seconds` have passed.

    The exception arrives between two Python instructions, so one long call into C finishes first.
    """
    thread, tracer, profiler = threading.get_ident(), sys.gettrace(), sys.getprofile()
    finished, firing = threading.Event(), threading.Lock()
    fired, depth = False, sys.getrecursionlimit()

    def watch() -> None:
        nonlocal fired
        left, grace, pause = seconds, IMPORT_GRACE, TICK
        while not finished.wait(TICK):
            codes = _work_in_hand(thread)
            if any(code.co_qualname in AT_A_BREAKPOINT for code in codes):
                continue
            if grace > 0 and any(
                code.co_filename.startswith("<frozen importlib") for code in codes
            ):
                grace -= TICK
            else:
                left -= TICK
            with firing:
                if left <= 0 and not finished.is_set():
                    fired = True
                    # Code that is stuck at the recursion limit has no room to be stopped in.
                    sys.setrecursionlimit(sys.getrecursionlimit() + 50)
                    _interrupt(thread)
                    # A deep stack takes a while to unwind, and a new interrupt would undo that.
                    left = pause = 2 * pause

    threading.Thread(target=watch, daemon=True).start()
    try:
        try:
            result = work()
        finally:
            with firing:
                finished.set()
    finally:
        finished.set()
        if fired:
            sys.setprofile(profiler)
            sys.settrace(tracer)
            sys.setrecursionlimit(depth)
    if fired:
        raise TooSlow
    return result
