"""Record the type and shape that each expression of an answer has in one call.

The repair search uses these records to try only the edits that make sense for each expression.
"""

import ast
import sys
from typing import TypeVar

from torch import Tensor

from checks.runtime.parsing import parse_expression, parse_module

#: The global name under which instrumented code finds its `TypeRecorder`.
RECORDER_NAME = "_noted_"
RECORDED_NODES = (
    ast.Name,
    ast.Attribute,
    ast.Call,
    ast.Subscript,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
)

#: An expression's first line, first column, last line and last column, as `ast` counts them.
ExpressionRange = tuple[int, int, int, int]
#: A kind of value and its shape, such as `("floats", (2, 3))`. The kind of a tensor is "floats",
#: "mask" or "indices". The other kinds are "list", "int", "float" and "other".
TypeAndShape = tuple[str, tuple[int, ...]]
#: An expression's range or a variable's name, then its kind and shape: `("x", "floats", (2, 3))`.
#: A note is a plain tuple because `checks.repair` reads it, and imports nothing from this package.
TypeNote = tuple[ExpressionRange | str, str, tuple[int, ...]]

Recorded = TypeVar("Recorded")


def instrument(source: str) -> str:
    """Return `source` with every expression passed through the function `RECORDER_NAME`."""
    return ast.unparse(_Instrumenter().visit(parse_module(source)))


class _Instrumenter(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.arguments | ast.JoinedStr | ast.pattern):
            return node
        self.generic_visit(node)
        is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if is_target or not isinstance(node, RECORDED_NODES):
            return node
        location = (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
        location_node = parse_expression(repr(location))
        return ast.Call(ast.Name(RECORDER_NAME), [location_node, node], [])


class TypeRecorder:
    """The function that instrumented code calls with the value of each expression."""

    def __init__(self) -> None:
        self._types: dict[ExpressionRange | str, TypeAndShape] = {}

    def __call__(self, location: ExpressionRange, value: Recorded) -> Recorded:
        # The latest expression moves to the end of the dict, so that after a failure the last entry
        # shows how far the answer got. New variables go to the front, to keep that entry last.
        self._types.pop(location, None)
        self._types[location] = _type_and_shape(value)
        for name, variable in sys._getframe(1).f_locals.items():
            if name not in self._types:
                self._types = {name: _type_and_shape(variable), **self._types}
        return value

    def notes(self) -> tuple[TypeNote, ...]:
        """Return the variables, and then the expressions in the order of their last evaluation."""
        return tuple((location, name, shape) for location, (name, shape) in self._types.items())


def _type_and_shape(value: object) -> TypeAndShape:
    if isinstance(value, Tensor) and not value.is_nested:
        if value.is_floating_point():
            return "floats", tuple(value.shape)
        return "mask" if value.dtype.itemsize == 1 else "indices", tuple(value.shape)
    if isinstance(value, list | tuple):
        return "list", (len(value),)
    if type(value) in (int, float):
        return type(value).__name__, ()
    return "other", ()
