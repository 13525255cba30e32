"""Measure how much an answer does in Python, and which functions it calls."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runner.borrowing import LESSONS_PACKAGE, Borrowed
from checks.runner.protocol import Arguments
from checks.runtime import operation_groups as groups
from checks.runtime.frames import is_learner_code

#: A function for `sys.settrace`. It returns the function that traces the same frame next.
TraceFunction = Callable[[FrameType, str, object], "TraceFunction | None"]

#: The meters that are counting, with the innermost last.
_active_meters: list["Meter"] = []


class Meter(TorchFunctionMode):
    """Counts steps, which measure the work that is done in Python.

    Each of these is a step: running a line of the learner's code, calling torch, turning an
    element into a Python number, and passing one tensor in a list to a function such as `stack`.
    """

    def __init__(self, may_borrow: bool) -> None:
        super().__init__()
        self.may_borrow = may_borrow
        self.steps = 0
        #: The names of the torch and NumPy functions that were called.
        self.called: set[str] = set()
        #: The name of the first function from the lessons that was called.
        self.borrowed = ""

    @contextmanager
    def counting(self) -> Iterator[Self]:
        """Count the block's steps. Raise `Borrowed` afterwards if it used the lessons' code."""
        previous_tracer = sys.gettrace()
        _active_meters.append(self)
        sys.settrace(self.on_call)
        try:
            with self:
                yield self
        finally:
            sys.settrace(previous_tracer)
            _active_meters.remove(self)
        if self.borrowed and not self.may_borrow:
            raise Borrowed(self.borrowed)

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Arguments = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        name = getattr(func, "__name__", "")
        # The name of an ATen operator includes its overload, as in `add.Tensor`.
        self.called.add(name.partition(".")[0])
        result = func(*args, **(kwargs or {}))
        if name in groups.PYTHON_PER_ELEMENT:
            self.steps += args[0].numel()
        elif args and isinstance(args[0], tuple | list):
            self.steps += len([item for item in args[0] if isinstance(item, Tensor)])
        self.steps += 1
        return result

    def on_call(self, frame: FrameType, event: str, arg: object) -> TraceFunction | None:
        """Note the call of a Python function, and trace its lines if it is the learner's."""
        if is_learner_code(frame):
            return self._on_line
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("torch", "numpy")):
            self.called.add(frame.f_code.co_name)
        elif module.startswith(LESSONS_PACKAGE) and not self.borrowed:
            self.borrowed = frame.f_code.co_name
        return None

    def _on_line(self, frame: FrameType, event: str, arg: object) -> TraceFunction:
        self.steps += 1
        return self._on_line


@contextmanager
def trace_new_threads() -> Iterator[None]:
    """Count the steps of each thread that starts in this block.

    A step goes to the meter that is active when the step happens, because the threads of a pool
    may start in one call of an answer, and do the work of later calls.
    """
    previous_tracer = threading.gettrace()
    threading.settrace(_on_call_in_another_thread)
    try:
        yield
    finally:
        threading.settrace(previous_tracer)


def _on_call_in_another_thread(frame: FrameType, event: str, arg: object) -> TraceFunction | None:
    try:
        meter = _active_meters[-1]
    except IndexError:  # Testing the length first would race with the meter's own thread.
        return None
    # A meter cannot see torch's calls in another thread, so there each Python call is a step.
    meter.steps += 1
    return meter.on_call(frame, event, arg)
