"""Run a string of tensor code and take its value."""

import ast
from textwrap import dedent
from typing import Any

import torch
import torch.nn.functional as F


class Snippet:
    """One expression or a few statements, with `torch` and `F` predefined."""

    def __init__(self, code: str) -> None:
        if not isinstance(code, str):
            raise TypeError(
                f'Give the code as a string, such as "x[0]", not as a {type(code).__name__}.'
            )
        self.text = dedent(code).strip()
        self._statements = ast.parse(self.text, "<code>").body
        if not self._statements:
            raise ValueError("There is no code to run.")

    def run(self, names: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The last expression's value (None after a statement), and the names as they end up."""
        scope = {"torch": torch, "F": F, **names}
        *before, last = self._statements
        body = before if isinstance(last, ast.Expr) else self._statements
        exec(compile(ast.Module(body, []), "<code>", "exec"), scope)
        if not isinstance(last, ast.Expr):
            return None, scope
        return eval(compile(ast.Expression(last.value), "<code>", "eval"), scope), scope

    def target(self) -> str | None:
        """The name that the last assignment writes to: `x` for `x[i][0] += 1`."""
        writes = [
            node
            for statement in self._statements
            for node in ast.walk(statement)
            if isinstance(node, ast.Assign | ast.AugAssign)
        ]
        if not writes:
            return None
        last = max(writes, key=lambda node: (node.lineno, node.col_offset))
        node: ast.expr = last.targets[0] if isinstance(last, ast.Assign) else last.target
        while not isinstance(node, ast.Name):
            if isinstance(node, ast.Subscript | ast.Attribute):
                node = node.value
            elif isinstance(node, ast.Call):
                node = node.func
            elif isinstance(node, ast.Tuple | ast.List) and node.elts:
                node = node.elts[0]
            else:
                return None
        return node.id
