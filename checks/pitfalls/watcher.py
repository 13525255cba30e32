"""Watch code run, and put each torch call before the rules."""

import ast
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from torch.overrides import TorchFunctionMode

from checks.pitfalls.call import Call
from checks.pitfalls.explanation import Finding
from checks.pitfalls.failed_call import unseen_call
from checks.pitfalls.fixes import offered
from checks.pitfalls.rule import Advice, Answer, Rule, rules_for
from checks.pitfalls.site import site_of
from checks.running.frames import is_learner_code, stack_from
from checks.running.snippet import Snippet

# How many frames of torch's own Python may lie between the user's line and the call.
WRAPPERS = 4


class Watcher(TorchFunctionMode):
    """Leaves the code's effects and its exception as they would have been."""

    def __init__(self, tries_fixes: bool = True) -> None:
        super().__init__()
        self._tries_fixes = tries_fixes
        self._traps: dict[tuple[Rule, object], Finding] = {}
        self._earlier: deque[Call] = deque(maxlen=8)
        self._memory: dict[str, Any] = {}
        self._failed: tuple[Call, FrameType] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__":
            return func(*args, **kwargs)
        frames = enumerate(stack_from(sys._getframe(1)))
        depth, frame = next((each for each in frames if is_learner_code(each[1])), (0, None))
        if frame is None:
            return func(*args, **kwargs)
        site = site_of(frame, frame.f_lasti)
        if self._earlier and self._earlier[-1].site.statement is not site.statement:
            self._earlier.clear()
        call = Call(name, args, kwargs, site, tuple(self._earlier), self._memory)
        # What a library does on purpose is not the user's trap.
        asked = (r for r in rules_for(call.op, True) if depth <= WRAPPERS or r.only_observes)
        answers = [(r, _ask(partial(r.check, call))) for r in asked if (r, site) not in self._traps]
        try:
            call.result = func(*args, **kwargs)
        except Exception as error:
            call.error, self._failed = error, (call, frame)
            raise
        for rule, answer in answers:
            advice = _ask(answer) if callable(answer) else answer
            if isinstance(advice, Advice):
                self._traps[rule, site] = self._finding(rule, call, advice, frame)
        call.earlier = ()
        self._earlier.append(call)
        return call.result

    def findings(self, error: BaseException | None) -> tuple[Finding, ...]:
        """The traps met so far, and then the cause of `error` if a rule knows it."""
        traps = tuple(self._traps.values())
        if error is None:
            return traps
        seen = self._failed and self._failed[0].error is error
        failed = self._failed if seen else unseen_call(error)
        if failed is not None:
            call, frame = failed
            for rule in rules_for(call.op, False):
                if isinstance(advice := _ask(partial(rule.check, call)), Advice):
                    return (*traps, self._finding(rule, call, advice, frame))
        return traps

    def _finding(self, rule: Rule, call: Call, advice: Advice, frame: FrameType) -> Finding:
        names = {**frame.f_globals, **frame.f_locals}
        fixes = advice.fixes if self._tries_fixes else []
        lines = list(filter(None, (offered(call, fix, names, _is_sound) for fix in fixes)))
        shown = call.site.shown
        return Finding(
            rule.name,
            call.site.line,
            ast.unparse(shown) if shown else "",
            advice.cause[0].upper() + advice.cause[1:],
            "\n".join(lines) or advice.remedy,
            bool(lines),
            rule.lesson_for(call.op),
            call.error is None,
        )


def _is_sound(code: str, scope: dict[str, Any]) -> bool:
    watcher = Watcher(tries_fixes=False)
    with watcher:
        Snippet(code).run_in(scope)
    return not watcher.findings(None)


def _ask(question: Callable[[], Answer]) -> Answer:
    # A rule may meet arguments of any type. One that trips over them has nothing to say.
    try:
        return question()
    except Exception:
        return None
