"""Build other versions of an answer from source: with an edit, or with instrumentation."""

import __future__

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from checks.runner.copies import VariableCopies
from checks.runner.protocol import FunctionSource
from checks.runner.source import followed_functions, source_of, values_used_by
from checks.runtime.parsing import parse_module


class AnswerCompiler:
    """Compiles versions of one answer and of its helpers.

    A function's *number* is its index in `sources`, so the answer is number 0. The compiled
    functions get copies of the variables that they use. Nothing is copied until it is needed.
    """

    def __init__(self, answer: Callable[..., Any]) -> None:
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
        texts = [source.text for source in self.sources]
        if edited_source:
            texts[edited_number] = edited_source
        return [parse_module(text) for text in texts]

    def with_edit(self, number: int, source: str) -> Callable[..., Any]:
        """Return the answer, with `source` in place of the function that has this number."""
        if (number, source) != self._last_edit:
            self._last_edited_answer = self.build(self.parse(number, source))
            self._last_edit = (number, source)
        return self._last_edited_answer

    def build(
        self, trees: Sequence[ast.Module], extra_globals: Mapping[str, object] | None = None
    ) -> Callable[..., Any]:
        """Define each function from its tree, make them call each other, and return the answer."""
        namespaces = [{**namespace, **(extra_globals or {})} for namespace in self._namespaces]
        built = [_define(tree, namespace) for tree, namespace in zip(trees, namespaces)]
        for namespace, numbers in zip(namespaces, self._function_numbers):
            namespace.update({name: built[number] for name, number in numbers.items()})
        return built[0]

    @cached_property
    def _namespaces(self) -> list[dict[str, Any]]:
        copies = VariableCopies()
        return [copies.namespace_of(inspect.unwrap(function)) for function in self._functions]

    @cached_property
    def _function_numbers(self) -> list[dict[str, int]]:
        """For each function, the names by which it calls the others, and their numbers."""
        numbers = {id(function): number for number, function in enumerate(self._functions)}
        used_values = [values_used_by(inspect.unwrap(function)) for function in self._functions]
        return [
            {name: numbers[id(value)] for name, value in used.items() if id(value) in numbers}
            for used in used_values
        ]


def _define(tree: ast.Module, namespace: dict[str, Any]) -> Callable[..., Any]:
    """Return the function in `tree`, which is one `def` or one `lambda`."""
    [node] = tree.body
    flags = __future__.annotations.compiler_flag
    if isinstance(node, ast.Expr):
        expression = ast.Expression(node.value)
        return eval(compile(expression, "<edit>", "eval", flags, dont_inherit=True), namespace)
    assert isinstance(node, ast.FunctionDef)
    defined: dict[str, Any] = {}
    exec(compile(tree, "<edit>", "exec", flags, dont_inherit=True), namespace, defined)
    return defined[node.name]
