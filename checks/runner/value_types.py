"""Record what kind of value each expression of an answer has in one call."""

import ast
import sys
from typing import Any

from torch import Tensor

NOTE = "_noted_"
NOTED = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare)
#: Where it is in the source, or a variable's name; then its kind, and its shape.
Note = tuple[Any, str, tuple[int, ...]]


def _kind(value: Any) -> tuple[str, tuple[int, ...]]:
    if isinstance(value, Tensor) and not value.is_nested:
        whole = "mask" if value.dtype.itemsize == 1 else "indices"
        return "floats" if value.is_floating_point() else whole, tuple(value.shape)
    if isinstance(value, list | tuple):
        return "list", (len(value),)
    return {int: "int", float: "float"}.get(type(value), "other"), ()


class Notes:
    def __init__(self) -> None:
        self._found: dict[Any, tuple[str, tuple[int, ...]]] = {}

    def __call__(self, place: tuple[int, ...], value: Any) -> Any:
        # The latest comes last, so that a failure is known to have come after it.
        self._found.pop(place, None)
        self._found[place] = _kind(value)
        for name, each in sys._getframe(1).f_locals.items():
            if name not in self._found:
                self._found = {name: _kind(each), **self._found}
        return value

    def listed(self) -> list[Note]:
        return [(place, *kind) for place, kind in self._found.items()]


class _Noting(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.arguments | ast.JoinedStr | ast.pattern):
            return node
        inner = self.generic_visit(node)
        if not isinstance(node, NOTED) or not isinstance(
            getattr(node, "ctx", ast.Load()), ast.Load
        ):
            return inner
        place = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        return ast.Call(ast.Name(NOTE), [ast.parse(repr(place), mode="eval").body, node], [])


def noting(text: str) -> str:
    """`text` with every expression passed through the function called `NOTE`."""
    return ast.unparse(_Noting().visit(ast.parse(text)))
