"""Tell whether an answer borrows: whether it uses the lessons' own code.

That code holds the reference loops and the benchmarks' candidates, so it would give answers away.
"""

from functools import partial
from types import FunctionType, ModuleType

from checks.runner.source import nested_code_objects, values_used_by

LESSONS_PACKAGE = "checks.lessons"


class Borrowed(BaseException):
    """An answer called the lessons' own code. The message is the called function's name.

    This is not an `Exception`, so that an answer's `except Exception` cannot hide it.
    """


def first_borrowed_name(function: object) -> str:
    """Return the first name from the lessons that `function` or its helpers use, or ""."""
    pending = [function]
    visited: set[int] = set()
    while pending:
        value = pending.pop()
        if id(value) in visited:
            continue
        visited.add(id(value))
        if name := _name_in_lessons(value):
            return name
        if isinstance(value, partial):
            pending += [value.func, *value.args]
        elif isinstance(value, FunctionType):
            if module := _imported_lesson_module(value):
                return module
            pending += values_used_by(value).values()
        if callable(value) and hasattr(value, "__dict__"):
            pending.append(vars(value).get("__wrapped__"))
    return ""


def _name_in_lessons(value: object) -> str:
    """Return the name of a module or a callable that comes from the lessons, or else ""."""
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if str(module).startswith(LESSONS_PACKAGE) and (
        callable(value) or isinstance(value, ModuleType)
    ):
        return str(getattr(value, "__name__", module))
    return ""


def _imported_lesson_module(function: FunctionType) -> str:
    """Return the name of a lesson module that is imported inside `function`, or else ""."""
    for code in nested_code_objects(function.__code__):
        for name in code.co_names:
            if name.startswith(LESSONS_PACKAGE):
                return name
    return ""
