"""Tell whether an answer leans on the lessons' own code, which holds loops and race candidates."""

from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from checks.runner.source import codes_in, values_used_by

LESSONS = "checks.lessons"


class Borrowed(BaseException):
    """Names what was called. Not an `Exception`, so that an answer's `except` cannot hide it."""


def borrowed_by(function: Any) -> str:
    """The first thing from the lessons that `function` or its helpers import or name, or ""."""
    waiting, seen = [function], set()
    while waiting:
        each = waiting.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        home = each.__name__ if isinstance(each, ModuleType) else getattr(each, "__module__", "")
        if str(home).startswith(LESSONS) and (callable(each) or isinstance(each, ModuleType)):
            return str(getattr(each, "__name__", home))
        if isinstance(each, partial):
            waiting += [each.func, *each.args]
        elif isinstance(each, FunctionType):
            imported = (name for code in codes_in(each.__code__) for name in code.co_names)
            if module := next((name for name in imported if name.startswith(LESSONS)), ""):
                return module
            waiting += values_used_by(each).values()
        if callable(each):
            waiting += [vars(each).get("__wrapped__")] if hasattr(each, "__dict__") else []
    return ""
