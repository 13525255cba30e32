"""Find an answer's source code, and compile edited versions of it."""

import __future__

import ast
import dis
import inspect
import linecache
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cached_property, lru_cache
from textwrap import dedent
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from torch import Tensor

from checks.runner.protocol import AnswerSource
from checks.runtime.frames import is_learner_file
from checks.runtime.parsing import parse_module
from checks.runtime.tensors import faithful_copy

#: A longer function is treated as one whose source is not available.
MAX_SOURCE_CHARACTERS = 20_000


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


def source_of(answer: Callable[..., Any]) -> AnswerSource:
    """Find the source of a `def` or a `lambda`.

    The decorator lines are included only if a decorator wraps the function. They are left out if
    the decorators return the function itself, as one that only registers it does.
    """
    function = inspect.unwrap(answer)
    if not isinstance(function, FunctionType):
        return AnswerSource()
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if code.co_name == "<lambda>":
        source = _lambda_source(code, "".join(lines))
    else:
        source = _def_source(code, lines, with_decorators=function is not answer)
    return source if len(source.text) <= MAX_SOURCE_CHARACTERS else AnswerSource()


def _def_source(code: CodeType, lines: list[str], with_decorators: bool) -> AnswerSource:
    for node in _function_nodes("".join(lines)):
        if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
            continue
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        if first_line == code.co_firstlineno:
            start = first_line if with_decorators else node.lineno
            text = dedent("".join(lines[start - 1 : node.end_lineno]))
            # `dedent` removes nothing if a comment or a line of a string is not indented. The text
            # of an indented function then does not parse, so it counts as not available.
            return AnswerSource(text if _function_nodes(text) else "", start)
    return AnswerSource("", code.co_firstlineno)


def _lambda_source(code: CodeType, file_text: str) -> AnswerSource:
    text = ""
    # One line can hold several lambdas. We keep the last match, which is the innermost lambda that
    # contains the instructions of `code`.
    for node in _function_nodes(file_text):
        is_candidate = isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        if is_candidate and _contains_code(node, code):
            text = ast.get_source_segment(file_text, node) or ""
    return AnswerSource(f"({text})" if "\n" in text else text, code.co_firstlineno)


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


class EditCompiler:
    """Compiles edited versions of one function.

    The edited versions get copies of the values that the function uses, so that running an edit
    cannot change the learner's own variables. Nothing is copied until the first edit is compiled.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        #: The copy of each value, by the `id` of the original.
        self._copies: dict[int, object] = {}
        self._last_source = ""
        self._last_compiled = function

    def compile(
        self, source: str, extra_globals: Mapping[str, object] | None = None
    ) -> Callable[..., Any]:
        """Return the function that `source` defines. It is one `def` or one `lambda`."""
        if source == self._last_source and not extra_globals:
            return self._last_compiled
        namespace = {**self._namespace, **(extra_globals or {})}
        tree = parse_module(source)
        [node] = tree.body
        if isinstance(node, ast.FunctionDef):
            flags = __future__.annotations.compiler_flag
            exec(compile(tree, "<edit>", "exec", flags, dont_inherit=True), namespace)
            self._last_compiled = namespace[node.name]
        else:
            self._last_compiled = eval(source, namespace)
        self._last_source = source
        return self._last_compiled

    @cached_property
    def _namespace(self) -> dict[str, Any]:
        return self._copy_namespace(inspect.unwrap(self._function))

    def _copy_namespace(self, function: FunctionType) -> dict[str, Any]:
        """Return the function's globals and enclosing variables, with copies of those it uses."""
        namespace = dict(function.__globals__)
        self._copies[id(function)] = function
        for name, value in values_used_by(function).items():
            namespace[name] = self._copy_once(value)
        return namespace

    def _copy_once(self, value: object) -> object:
        if id(value) not in self._copies:
            # The original is used if the value refers to itself, or cannot be copied.
            self._copies[id(value)] = value
            with suppress(Exception):
                self._copies[id(value)] = self._copy(value)
        return self._copies[id(value)]

    def _copy(self, value: object) -> object:
        if isinstance(value, FunctionType) and is_learner_file(value.__code__.co_filename):
            return self._copy_function(value)
        if isinstance(value, Tensor):
            return faithful_copy(value)
        return value if isinstance(value, ModuleType) else deepcopy(value)

    def _copy_function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        namespace = self._copy_namespace(function)
        closure = tuple(CellType(namespace.get(name)) for name in code.co_freevars)
        defaults = deepcopy(function.__defaults__)
        copy = FunctionType(code, namespace, argdefs=defaults, closure=closure)
        copy.__kwdefaults__ = deepcopy(function.__kwdefaults__)
        return copy
