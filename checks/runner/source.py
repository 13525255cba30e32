"""Find the source code of an answer, and of the learner's helpers that it uses."""

import ast
import dis
import inspect
import linecache
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from textwrap import dedent
from types import CodeType, FunctionType
from typing import Any

from torch import Tensor

from checks.runner.protocol import FunctionSource
from checks.runtime.frames import is_learner_file
from checks.runtime.parsing import parse_module

#: A longer function is treated as one whose source is not available.
MAX_SOURCE_CHARACTERS = 20_000
#: An answer's code is followed into at most this many helpers.
MAX_HELPERS = 8


def nested_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and the code of each function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code_objects(constant)


def values_used_by(function: FunctionType) -> dict[str, Any]:
    """Return the globals and the enclosing variables that a learner's function reads."""
    code = function.__code__
    if not is_learner_file(code.co_filename):
        return {}
    namespace = function.__globals__
    values = {name: namespace[name] for name in sorted(_globals_read(code)) if name in namespace}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # The variable has no value yet.
            values[name] = cell.cell_contents
    return values


def _globals_read(code: CodeType) -> set[str]:
    names = set()
    for nested in nested_code_objects(code):
        for instruction in dis.get_instructions(nested):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                names.add(instruction.argval)
    return names


def followed_functions(answer: Callable[..., Any]) -> list[Callable[..., Any]]:
    """Return the answer and then its helpers, or an empty list if the answer has no source.

    A helper is a function of the learner's, with source, that the answer or another helper names.
    """
    if not source_of(answer).text:
        return []
    functions = [answer]
    for function in functions:  # The list grows while we go through it.
        for value in values_used_by(inspect.unwrap(function)).values():
            is_new = not any(value is known for known in functions)
            if is_new and len(functions) <= MAX_HELPERS and _is_helper(value):
                functions.append(value)
    return functions


def notebook_variables(answer: Callable[..., Any]) -> tuple[str, ...]:
    """Name the outer variables that the answer or a helper reads, and that hold sizes or data."""
    names = []
    for function in followed_functions(answer):
        used = values_used_by(inspect.unwrap(function))
        names += [name for name, value in used.items() if _is_size_or_data(value)]
    return tuple(dict.fromkeys(names))


def _is_size_or_data(value: object) -> bool:
    if isinstance(value, tuple | list):
        return any(isinstance(item, int | Tensor) and _is_size_or_data(item) for item in value)
    return isinstance(value, Tensor) or (type(value) is int and value > 0)


def _is_helper(value: object) -> bool:
    if not isinstance(value, FunctionType):
        return False
    code = getattr(inspect.unwrap(value), "__code__", None)
    return code is not None and is_learner_file(code.co_filename) and bool(source_of(value).text)


def source_of(answer: Callable[..., Any]) -> FunctionSource:
    """Find the source of a `def` or a `lambda`.

    The decorator lines are included only if a decorator wraps the function. They are left out if
    the decorators return the function itself, as one that only registers it does.
    """
    function = inspect.unwrap(answer)
    if not isinstance(function, FunctionType):
        return FunctionSource()
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if code.co_name == "<lambda>":
        source = _lambda_source(code, "".join(lines))
    else:
        source = _def_source(code, lines, with_decorators=function is not answer)
    return source if len(source.text) <= MAX_SOURCE_CHARACTERS else FunctionSource()


def _def_source(code: CodeType, lines: list[str], with_decorators: bool) -> FunctionSource:
    for node in _function_nodes("".join(lines)):
        if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
            continue
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        if first_line == code.co_firstlineno:
            start = first_line if with_decorators else node.lineno
            text = dedent("".join(lines[start - 1 : node.end_lineno]))
            # `dedent` removes nothing if a comment or a line of a string is not indented. The text
            # of an indented function then does not parse, so it counts as not available.
            return FunctionSource(text if _function_nodes(text) else "", start, code.co_name)
    return FunctionSource("", code.co_firstlineno)


def _lambda_source(code: CodeType, file_text: str) -> FunctionSource:
    text = ""
    # One line can hold several lambdas. We keep the last match, which is the innermost lambda that
    # contains the instructions of `code`.
    for node in _function_nodes(file_text):
        is_candidate = isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        if is_candidate and _contains_code(node, code):
            text = ast.get_source_segment(file_text, node) or ""
    return FunctionSource(f"({text})" if "\n" in text else text, code.co_firstlineno)


def _contains_code(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    """Whether every instruction of `code` that has a position lies inside `node`."""
    node_start = (node.lineno, node.col_offset)
    node_end = (node.end_lineno, node.end_col_offset)
    for position in code.co_positions():
        line, end_line, column, end_column = position
        if None in position or (column, end_column) == (0, 0):
            continue
        if (line, column) < node_start or (end_line, end_column) > node_end:
            return False
    return True


@lru_cache(maxsize=16)
def _function_nodes(text: str) -> list[ast.FunctionDef | ast.Lambda]:
    """Return every function in `text`, outer ones first, or none if it does not parse."""
    try:
        nodes = ast.walk(parse_module(text))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda)]
