"""Build other versions of an answer from source: with an edit, or with instrumentation."""

import __future__

import ast
import inspect
import linecache
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import CodeType
from typing import Any

from checks.runner.computing import names_unchecked_method, route_unchecked_methods
from checks.runner.copies import LazyNamespace, VariableCopies
from checks.runner.protocol import FunctionSource
from checks.runner.side_effects import stop_call
from checks.runner.source import followed_functions, source_of, values_used_by
from checks.runtime.parsing import parse_module

#: A `nonlocal` must be rewritten, and a line that is not indented may start a second statement.
NEEDS_A_TREE = re.compile(r"nonlocal|\n\S")


class AnswerCompiler:
    """Compiles versions of one answer and of its helpers.

    A function's *number* is its index in `sources`, so the answer is number 0. The compiled
    functions get copies of the variables that they use. Nothing is copied until it is needed.
    With `pure`, they are for pure calls, which `side_effects.py` describes.
    """

    def __init__(self, answer: Callable[..., Any], pure: bool = False) -> None:
        self.copies = VariableCopies(pure)
        self._answer = answer
        self._last_edit: tuple[int, str] | None = None
        self._last_edited_answer = answer

    @cached_property
    def _functions(self) -> list[Callable[..., Any]]:
        return followed_functions(self._answer)

    @cached_property
    def sources(self) -> tuple[FunctionSource, ...]:
        return tuple(source_of(function) for function in self._functions)

    def texts(self, edited_number: int, edited_source: str) -> tuple[str, ...]:
        """Return the source of each function, with one function's source replaced."""
        texts = [source.text for source in self.sources]
        if edited_source:
            texts[edited_number] = edited_source
        return tuple(texts)

    def with_edit(self, number: int, source: str) -> Callable[..., Any]:
        """Return the answer, with `source` in place of the function that has this number."""
        texts = self.texts(number, source)
        if (number, source) != self._last_edit:
            self._last_edited_answer = self.build(compile_functions(texts, self.copies.pure))
            self._last_edit = (number, source)
        # Some rules of `explain` read the running code. All compilers use the same file names.
        for each, text in enumerate(texts):
            linecache.cache[_file_of(each)] = (len(text), None, text.splitlines(True), "")
        return self._last_edited_answer

    def build(
        self, codes: Sequence[CodeType], extra_globals: Mapping[str, object] | None = None
    ) -> Callable[..., Any]:
        """Define each function from its code, make them call each other, and return the answer."""
        if self.copies.pure and not codes:
            stop_call("has no source to copy")
        for number in range(len(codes)):  # The text of an earlier edit does not match this code.
            linecache.cache.pop(_file_of(number), None)
        namespaces = [namespace.extended(extra_globals or {}) for namespace in self._namespaces]
        built = [_define(code, namespace) for code, namespace in zip(codes, namespaces)]
        for function, attributes in zip(built, self._attributes):
            for name, value in attributes.items():
                setattr(function, name, value)
        for namespace, numbers in zip(namespaces, self._function_numbers):
            namespace.update({name: built[number] for name, number in numbers.items()})
        return built[0]

    @cached_property
    def _namespaces(self) -> list[LazyNamespace]:
        return [self.copies.namespace_of(inspect.unwrap(function)) for function in self._functions]

    @cached_property
    def _attributes(self) -> list[dict[str, Any]]:
        """For each function, copies of the attributes that the learner gave it, as in `f.calls`."""
        return [
            {name: self.copies.copy(value) for name, value in vars(each).items() if name[0] != "_"}
            for each in self._functions
        ]

    @cached_property
    def _function_numbers(self) -> list[dict[str, int]]:
        """For each function, the names by which it calls the others, and their numbers."""
        numbers = {id(function): number for number, function in enumerate(self._functions)}
        used_values = [values_used_by(inspect.unwrap(function)) for function in self._functions]
        return [
            {name: numbers[id(value)] for name, value in used.items() if id(value) in numbers}
            for used in used_values
        ]


def _file_of(number: int) -> str:
    return f"<edit {number}>"


def _define(code: CodeType, namespace: LazyNamespace) -> Callable[..., Any]:
    """Run the code of one `lambda` or one `def`, and return that function."""
    defined: dict[str, Any] = {}
    return eval(code, namespace, defined) or defined.popitem()[1]


def compile_functions(sources: Sequence[str | ast.Module], pure: bool) -> list[CodeType]:
    """Compile an answer and its helpers, each from its text or from its syntax tree."""
    codes = []
    for number, source in enumerate(sources):
        code = _compile(source, _file_of(number))
        if pure and names_unchecked_method(code):
            tree = _tree_of(source)
            route_unchecked_methods(tree)
            code = _compile(tree, _file_of(number))
        codes.append(code)
    return codes


def _tree_of(source: str | ast.Module) -> ast.Module:
    return parse_module(source) if isinstance(source, str) else source


def _compile(source: str | ast.Module, file: str) -> CodeType:
    flags = __future__.annotations.compiler_flag
    # Making the tree would take as long again, and a search compiles hundreds of edits.
    if isinstance(source, str) and source.startswith("def ") and not NEEDS_A_TREE.search(source):
        return compile(source, file, "exec", flags, dont_inherit=True)
    tree = _tree_of(source)
    [node] = tree.body
    if isinstance(node, ast.Expr):
        return compile(ast.Expression(node.value), file, "eval", flags, dont_inherit=True)
    assert isinstance(node, ast.FunctionDef)
    for index, statement in enumerate(node.body):
        # The variables of an enclosing function are globals of the compiled function.
        if isinstance(statement, ast.Nonlocal):
            node.body[index] = ast.copy_location(ast.Global(statement.names), statement)
    return compile(tree, file, "exec", flags, dont_inherit=True)
