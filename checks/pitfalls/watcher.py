"""Watch code while it runs, and show each torch call to the rules."""

import os
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import wraps
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, Self

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from checks.pitfalls.call import Call
from checks.pitfalls.detections import TrapLog
from checks.pitfalls.evaluation import ask_before_call, call_for_sample, explain_error
from checks.pitfalls.explanation import Finding
from checks.pitfalls.failed_call import rebuild_failed_call
from checks.pitfalls.rule import silent_rules
from checks.pitfalls.tensor_notes import TensorNotes
from checks.runtime.call_site import CallSite, site_of
from checks.runtime.eager import force_eager, patch_attribute
from checks.runtime.frames import is_learner_file
from checks.runtime.operations import operation_of
from checks.runtime.snippet import Snippet
from checks.runtime.torch_private import active_modes, is_transforming, untransformed

_WRAPPER_MODULES = (
    "overrides _tensor functional _jit_internal utils/_device autograd/__init__ nn/functional "
    "nn/modules/module nn/modules/loss nn/modules/sparse nn/modules/activation"
)
#: Files that only pass a call on. A call that came through them still counts as the user's.
WRAPPER_FILES = frozenset(
    os.path.join(os.path.dirname(torch.__file__), *f"{module}.py".split("/"))
    for module in _WRAPPER_MODULES.split()
) | {__file__}
#: In eval mode these modules use fused kernels, but only while no `TorchFunctionMode` is active.
#: So they are not watched in eval mode, because other kernels would change the program's results.
FUSED_MODULES = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)
WHERE_METHOD = torch.Tensor.where
#: `Call.earlier` holds at most this many calls.
MAX_EARLIER_CALLS = 8


class Watcher(TorchFunctionMode):
    """A context in which torch calls are watched. Their results and exceptions do not change."""

    def __init__(self, tries_fixes: bool = True) -> None:
        super().__init__()
        self._fix_tester = _runs_clean if tries_fixes else None
        self._traps = TrapLog()
        self._earlier: deque[Call] = deque(maxlen=MAX_EARLIER_CALLS)
        self._states: dict[type, object] = {}
        self._notes = TensorNotes()
        # The key has the code's id, because hashing code is slow. The value holds the code, so
        # that Python cannot reuse that id.
        self._sites: dict[tuple[int, int], tuple[CallSite, CodeType]] = {}
        self._patches = ExitStack()

    def __enter__(self) -> Self:
        self._patches.enter_context(force_eager())
        for module in FUSED_MODULES:
            forward = self._unwatched_in_eval(module.forward)
            self._patches.enter_context(patch_attribute(module, "forward", forward))
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        self._leave_mode()
        self._patches.close()
        self._earlier.clear()

    def findings(self, error: BaseException | None) -> tuple[Finding, ...]:
        """The silent traps so far, and then the cause of `error`, if a rule knows it."""
        failed_call = self._failed_call(error) if error else None
        cause = explain_error(failed_call) if failed_call else None
        detections = list(self._traps.confirmed())
        if cause:
            detections.append(cause)
        return tuple(
            detection.finding(self._fix_tester)
            for detection in detections
            if not detection.site.silenced
        )

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        # This runs for every torch call of the program, so it calls few functions of its own.
        __tracebackhide__ = True
        name = getattr(func, "__name__", "")
        kwargs = kwargs or {}
        if name == "__get__":  # An attribute is being read, such as `x.shape`.
            return func(*args, **kwargs)

        frame = sys._getframe(1)
        while frame.f_code.co_filename in WRAPPER_FILES and frame.f_back:
            frame = frame.f_back
        in_user_code = is_learner_file(frame.f_code.co_filename)

        operation = operation_of(name)
        writes = operation.in_place or "out" in kwargs or kwargs.get("inplace") is True
        if writes and not in_user_code and not torch.is_grad_enabled():
            # Most of an optimizer's writes go to its own state, which no graph has saved.
            writes = bool(args) and getattr(args[0], "requires_grad", True)
        rules = silent_rules(operation.name, writes, in_user_code)

        call = None
        if in_user_code or rules or (args and id(args[0]) in self._notes.by_id):
            call = self._make_call(func, args, kwargs, frame, in_user_code)
        handle_result = ask_before_call(call, rules, self._traps) if call else None
        try:
            result = func(*args, **kwargs)
        except Exception:
            # `_failed_call` finds the variable `call` in this frame, through the traceback. The
            # watcher does not store it, so its tensors are freed if the program catches the error.
            call = call or self._make_call(func, args, kwargs, frame, in_user_code)
            if call and is_transforming():
                with untransformed():
                    call = call_for_sample(call, 0, {})
            raise
        if call and handle_result:
            handle_result(result)
            call.earlier = ()
            call.frame = None
            if in_user_code:
                self._earlier.append(call)
        return result

    def _make_call(
        self,
        func: Callable[..., object],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        caller: FrameType,
        in_user_code: bool,
    ) -> Call | None:
        """Make a `Call` at the user's line that led to it, or return None if no such line did."""
        frame = caller if in_user_code else _nearest_user_frame(caller)
        if frame is None:
            return None
        key = id(frame.f_code), frame.f_lasti
        if key not in self._sites:
            self._sites[key] = site_of(frame, frame.f_lasti), frame.f_code
        site, _ = self._sites[key]
        if self._earlier and self._earlier[-1].site.statement is not site.statement:
            self._earlier.clear()
        return Call(
            getattr(func, "__name__", ""),
            args,
            kwargs,
            site,
            tuple(self._earlier),
            self._states,
            self._notes,
            frame,
            is_where_method=func is WHERE_METHOD,
            in_user_code=in_user_code,
        )

    def _failed_call(self, error: BaseException) -> Call | None:
        """The torch call that raised `error`, if there is one."""
        for frame, _ in reversed(list(walk_tb(error.__traceback__))):
            if frame.f_code is Watcher.__torch_function__.__code__:
                call = frame.f_locals.get("call")
                if call and frame.f_locals["self"] is self:
                    call.error = error
                    return call
        if call := rebuild_failed_call(error):
            return call
        # A library may have caught torch's error, and raised its own with `raise ... from`.
        return self._failed_call(error.__cause__) if error.__cause__ else None

    def _leave_mode(self) -> None:
        """Take this mode off torch's stack, and keep any modes that the watched code entered."""
        modes = active_modes() or [self]
        entered_later = modes[modes.index(self) + 1 :]
        for _ in (self, *entered_later):
            TorchFunctionMode.__exit__(self, None, None, None)
        for mode in entered_later:
            TorchFunctionMode.__enter__(mode)

    def _unwatched_in_eval(self, forward: Callable[..., object]) -> Callable[..., object]:
        @wraps(forward)
        def wrapper(module: nn.Module, *args: object, **kwargs: object) -> object:
            if module.training or self not in active_modes():
                return forward(module, *args, **kwargs)
            self._leave_mode()
            try:
                return forward(module, *args, **kwargs)
            finally:
                TorchFunctionMode.__enter__(self)

        return wrapper


def _nearest_user_frame(frame: FrameType | None) -> FrameType | None:
    while frame is not None and not is_learner_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _runs_clean(code: str, scope: dict[str, Any]) -> bool:
    with Watcher(tries_fixes=False) as watcher:
        Snippet(code).run_in(scope)
    return not watcher.findings(None)
