"""Watch what an answer does in Python: how much, and which functions it calls."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runner.borrowing import LESSONS, Borrowed
from checks.runtime.frames import is_learner_code

#: These make a Python number of every element.
ONE_BY_ONE = {"tolist", "apply_", "map_"}

_running: list["Meter"] = []


class Meter(TorchFunctionMode):
    """Counts the learner's lines, and the numbers and tensors that Python handles one by one."""

    def __init__(self, may_borrow: bool) -> None:
        super().__init__()
        self.steps, self.may_borrow, self.borrowed = 0, may_borrow, ""
        self.called: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        self.called.add(name.partition(".")[0])
        result = func(*args, **(kwargs or {}))
        if name in ONE_BY_ONE:
            self.steps += args[0].numel()
        elif args and isinstance(args[0], tuple | list):
            self.steps += sum(isinstance(piece, Tensor) for piece in args[0])
        self.steps += 1
        return result

    def on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if is_learner_code(frame):
            return self._on_line
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("torch", "numpy")):
            self.called.add(frame.f_code.co_name)
        elif module.startswith(LESSONS):
            self.borrowed = self.borrowed or frame.f_code.co_name
        return None

    def _on_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        self.steps += 1
        return self._on_line

    @contextmanager
    def running(self) -> Iterator[Self]:
        tracer = sys.gettrace()
        _running.append(self)
        sys.settrace(self.on_call)
        try:
            with self:
                yield self
        finally:
            sys.settrace(tracer)
            _running.remove(self)
        if self.borrowed and not self.may_borrow:
            raise Borrowed(self.borrowed)


def _on_call_in_a_thread(frame: FrameType, event: str, arg: Any) -> Any:
    for meter in _running[-1:]:
        # Torch's calls are not seen from another thread, so every call of Python's counts there.
        meter.steps += 1
        return meter.on_call(frame, event, arg)
    return None


@contextmanager
def threads_traced() -> Iterator[None]:
    """A thread that starts in this block counts on every later meter, as a pool's may."""
    before = threading.gettrace()
    threading.settrace(_on_call_in_a_thread)
    try:
        yield
    finally:
        threading.settrace(before)
