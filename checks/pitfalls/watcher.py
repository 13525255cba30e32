"""Watch code run, and put each torch call before the rules."""

import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from traceback import walk_tb
from types import FrameType
from typing import Any, Self

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from checks.pitfalls.call import Call, named
from checks.pitfalls.evaluation import Traps, ask_before, cause_of, sample
from checks.pitfalls.explanation import Finding
from checks.pitfalls.failed_call import unseen_call
from checks.pitfalls.rule import rules_for
from checks.pitfalls.tensor_notes import TensorNotes
from checks.runtime.call_site import CallSite, site_of
from checks.runtime.eager import eagerly, replaced
from checks.runtime.frames import is_learner_code, is_learner_file, stack_from
from checks.runtime.snippet import Snippet
from checks.runtime.torch_private import active_modes, is_transforming, untransformed

#: Files of torch's that only hand on a call. One that came through them is still the user's.
WRAPPERS = frozenset(
    os.path.join(os.path.dirname(torch.__file__), *f"{name}.py".split("/"))
    for name in (
        "overrides _tensor functional _jit_internal utils/_device autograd/__init__ nn/functional "
        "nn/modules/module nn/modules/loss nn/modules/sparse nn/modules/activation"
    ).split()
) | {__file__}
#: In eval, these leave their fused kernels for other arithmetic if any function mode is active.
FUSED = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)
WHERE_METHOD = torch.Tensor.where


class Watcher(TorchFunctionMode):
    """Leaves the code's effects and its exception as they would have been."""

    def __init__(self, tries_fixes: bool = True) -> None:
        super().__init__()
        self._trial = _is_sound if tries_fixes else None
        self._traps = Traps()
        self._earlier: deque[Call] = deque(maxlen=8)
        self._memory: dict[str, Any] = {}
        self._lineage = TensorNotes()
        # By the code's id, as hashing code is slow. Holding the code keeps its id from reuse.
        self._sites: dict[tuple[int, int], tuple[CallSite, Any]] = {}
        self._settings = ExitStack()

    def __enter__(self) -> Self:
        self._settings.enter_context(eagerly())
        for kind in FUSED:
            self._settings.enter_context(replaced(kind, "forward", self._unwatched(kind.forward)))
        return super().__enter__()

    def __exit__(self, *raised: Any) -> None:
        self._leave()
        self._settings.close()
        self._earlier.clear()

    def _leave(self) -> None:
        """The watched code may have entered modes of its own, which stay."""
        modes = active_modes() or [self]
        above = modes[modes.index(self) + 1 :]
        for _ in (self, *above):
            TorchFunctionMode.__exit__(self, None, None, None)
        for mode in above:
            TorchFunctionMode.__enter__(mode)

    def _unwatched(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(forward)
        def in_eval(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if module.training or self not in active_modes():
                return forward(module, *args, **kwargs)
            self._leave()
            try:
                return forward(module, *args, **kwargs)
            finally:
                TorchFunctionMode.__enter__(self)

        return in_eval

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__":
            return func(*args, **kwargs)
        frame: Any = sys._getframe(1)
        while frame.f_code.co_filename in WRAPPERS and frame.f_back:
            frame = frame.f_back
        own = is_learner_file(frame.f_code.co_filename)
        op, writes = named(name)
        writes = writes or "out" in kwargs or kwargs.get("inplace") is True
        if writes and not own and not torch.is_grad_enabled():
            # Most of an optimiser's writes are to its own state, which no graph has saved.
            writes = bool(args) and getattr(args[0], "requires_grad", True)
        rules = rules_for(op, True, writes, own)
        call = None
        if own or rules or (args and id(args[0]) in self._lineage.marked):
            call = self._call(func, args, kwargs, frame, own)
        afterwards = call and ask_before(call, rules, self._traps)
        try:
            result = func(*args, **kwargs)
        except Exception:
            # `findings` reads this from the traceback, so a caught error keeps nothing alive.
            call = call or self._call(func, args, kwargs, frame, own)
            if call and is_transforming():
                with untransformed():
                    call = sample(call, 0, {})
            raise
        if call and afterwards:
            afterwards(result)
            call.earlier, call.frame = (), None
            if own:
                self._earlier.append(call)
        return result

    def _call(self, func: Any, args: Any, kwargs: Any, start: FrameType, own: bool) -> Call | None:
        frame = start if own else next(filter(is_learner_code, stack_from(start)), None)
        if frame is None:
            return None
        if (key := (id(frame.f_code), frame.f_lasti)) not in self._sites:
            self._sites[key] = site_of(frame, frame.f_lasti), frame.f_code
        site = self._sites[key][0]
        if self._earlier and self._earlier[-1].site.statement is not site.statement:
            self._earlier.clear()
        known = tuple(self._earlier), self._memory, self._lineage, frame
        name = getattr(func, "__name__", "")
        return Call(name, args, kwargs, site, *known, is_method=func is WHERE_METHOD, own=own)

    def findings(self, error: BaseException | None) -> tuple[Finding, ...]:
        """The traps met so far, and then the cause of `error` if it came from an indexing call."""
        call = error and self._failed(error)
        cause = [cause_of(call)] if call else []
        found = (each for each in (*self._traps.standing(), *cause) if each)
        return tuple(each.finding(self._trial) for each in found if not each.site.silenced)

    def _failed(self, error: BaseException) -> Call | None:
        for frame, _ in reversed([*walk_tb(error.__traceback__)]):
            if frame.f_code is Watcher.__torch_function__.__code__:
                if frame.f_locals["self"] is self and (call := frame.f_locals.get("call")):
                    call.error = error
                    return call
        # A library may have put the error into words of its own.
        return unseen_call(error) or (self._failed(error.__cause__) if error.__cause__ else None)


def _is_sound(code: str, scope: dict[str, Any]) -> bool:
    with Watcher(tries_fixes=False) as watcher:
        Snippet(code).run_in(scope)
    return not watcher.findings(None)
