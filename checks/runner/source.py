"""An answer's source, and the same function with other source."""

import __future__

import ast
import dis
import inspect
import linecache
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from textwrap import dedent
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from torch import Tensor

from checks.runner.protocol import AnswerSource
from checks.runtime.frames import is_learner_file
from checks.runtime.tensors import faithful_copy

MAX_CHARACTERS = 20_000


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from codes_in(each)


def values_used_by(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosing variables that a learner's function reads."""
    code = function.__code__
    if not is_learner_file(code.co_filename):
        return {}
    steps = (step for each in codes_in(code) for step in dis.get_instructions(each))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    found = {name: function.__globals__[name] for name in sorted(names & {*function.__globals__})}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    return found


@lru_cache(maxsize=16)
def _functions(text: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda)]


def source_of(given: Any) -> AnswerSource:
    """A decorator is part of it only if it wraps the function. One that registers it is not."""
    function = inspect.unwrap(given)
    if not isinstance(function, FunctionType):
        return AnswerSource()
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    whole, text, line = "".join(lines), "", code.co_firstlineno
    spans = [span for span in code.co_positions() if span[2:] != (0, 0) and None not in span]
    for node in _functions(whole):
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            if (node.name, first) == (code.co_name, code.co_firstlineno):
                line = node.lineno if function is given else first
                text = dedent("".join(lines[line - 1 : node.end_lineno]))
                # A comment or a string at the margin keeps the rest from moving there.
                text = text if _functions(text) else ""
        elif (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno):
            # One line can hold several lambdas. The innermost that covers the code comes last.
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            if all(start <= (a, c) and (b, d) <= end for a, b, c, d in spans):
                text = ast.get_source_segment(whole, node) or ""
                text = f"({text})" if "\n" in text else text
    return AnswerSource(text, line) if len(text) <= MAX_CHARACTERS else AnswerSource()


class Editor:
    """Compiles versions of one function. They see copies of whatever the function itself uses."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._last: tuple[str, Any] = ("", None)
        self._copies: dict[int, Any] = {}
        self._names = self._names_for(inspect.unwrap(function))

    def _names_for(self, function: Any) -> dict[str, Any]:
        names = dict(function.__globals__)
        self._copies[id(function)] = function
        return names | {name: self._copy(each) for name, each in values_used_by(function).items()}

    def _copy(self, value: Any) -> Any:
        if id(value) not in self._copies:
            self._copies[id(value)] = value
            with suppress(Exception):
                self._copies[id(value)] = self._fresh(value)
        return self._copies[id(value)]

    def _fresh(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and is_learner_file(value.__code__.co_filename):
            names = self._names_for(value)
            cells = tuple(CellType(names.get(name)) for name in value.__code__.co_freevars)
            copy = FunctionType(value.__code__, names, None, deepcopy(value.__defaults__), cells)
            copy.__kwdefaults__ = deepcopy(value.__kwdefaults__)
            return copy
        if isinstance(value, Tensor):
            return faithful_copy(value)
        return value if isinstance(value, ModuleType) else deepcopy(value)

    def compiled(self, text: str, **more: Any) -> Callable[..., Any]:
        if self._last[0] != text or more:
            [node] = (tree := ast.parse(text)).body
            names, flags = self._names | more, __future__.annotations.compiler_flag
            if isinstance(node, ast.FunctionDef):
                exec(compile(tree, "<edit>", "exec", flags, True), names)
                self._last = text, names[node.name]
            else:
                self._last = text, eval(text, names)
        return self._last[1]
