"""Build other versions of an answer from source: with an edit, or with instrumentation."""

import __future__

import ast
import inspect
import linecache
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

    def parse(self, edited_number: int = 0, edited_source: str = "") -> list[ast.Module]:
        """Return a new syntax tree for each function, with one function's source replaced."""
        return [parse_module(text) for text in self._texts(edited_number, edited_source)]

    def _texts(self, edited_number: int, edited_source: str) -> list[str]:
        texts = [source.text for source in self.sources]
        if edited_source:
            texts[edited_number] = edited_source
        return texts

    def with_edit(self, number: int, source: str) -> Callable[..., Any]:
        """Return the answer, with `source` in place of the function that has this number."""
        if (number, source) != self._last_edit:
            self._last_edited_answer = self.build(self.parse(number, source))
            self._last_edit = (number, source)
        # Some rules of `explain` read the running code. All compilers use the same file names.
        for each, text in enumerate(self._texts(number, source)):
            linecache.cache[_file_of(each)] = (len(text), None, text.splitlines(True), "")
        return self._last_edited_answer

    def build(
        self, trees: Sequence[ast.Module], extra_globals: Mapping[str, object] | None = None
    ) -> Callable[..., Any]:
        """Define each function from its tree, make them call each other, and return the answer."""
        if self.copies.pure and not trees:
            stop_call("has no source to copy")
        for number in range(len(trees)):  # The text of an earlier edit does not match these trees.
            linecache.cache.pop(_file_of(number), None)
        namespaces = [namespace.extended(extra_globals or {}) for namespace in self._namespaces]
        built = [
            self._define(tree, _file_of(number), namespaces[number])
            for number, tree in enumerate(trees)
        ]
        for function, attributes in zip(built, self._attributes):
            for name, value in attributes.items():
                setattr(function, name, value)
        for namespace, numbers in zip(namespaces, self._function_numbers):
            namespace.update({name: built[number] for name, number in numbers.items()})
        return built[0]

    def _define(self, tree: ast.Module, file: str, namespace: LazyNamespace) -> Callable[..., Any]:
        """Return the function in `tree`, which is one `def` or one `lambda`."""
        code = _compile(tree, file)
        if self.copies.pure and names_unchecked_method(code):
            route_unchecked_methods(tree)
            code = _compile(tree, file)
        defined: dict[str, Any] = {}
        value = eval(code, namespace, defined)
        [node] = tree.body
        return defined[node.name] if isinstance(node, ast.FunctionDef) else value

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


def _compile(tree: ast.Module, file: str) -> CodeType:
    [node] = tree.body
    flags = __future__.annotations.compiler_flag
    if isinstance(node, ast.Expr):
        return compile(ast.Expression(node.value), file, "eval", flags, dont_inherit=True)
    assert isinstance(node, ast.FunctionDef)
    for index, statement in enumerate(node.body):
        # The variables of an enclosing function are globals of the compiled function.
        if isinstance(statement, ast.Nonlocal):
            node.body[index] = ast.copy_location(ast.Global(statement.names), statement)
    return compile(tree, file, "exec", flags, dont_inherit=True)
