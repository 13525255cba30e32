"""Run a string of tensor code and take its value."""

import ast
import linecache
from textwrap import dedent
from typing import Any
from zlib import crc32

import torch
import torch.nn.functional as F

# These write nothing, and with a final `_` only the tensor that they are called on.
KNOWN_CALLS = {
    *(
        "gather",
        "take_along_dim",
        "index_select",
        "index_add",
        "index_put",
        "scatter",
        "scatter_add",
    ),
    *("stack", "cat", "expand", "flatten", "reshape", "view", "zeros", "new_zeros", "sum"),
}


class Snippet:
    """One expression or a few statements, with `torch` and `F` predefined."""

    def __init__(self, code: str, first_line: int = 1) -> None:
        if not isinstance(code, str):
            raise TypeError(
                f'Give the code as a string, such as "x[0]", not as a {type(code).__name__}.'
            )
        self.text = dedent(code).strip()
        skipped = code[: len(code) - len(code.lstrip())].count("\n")
        self._source = "\n" * (first_line - 1 + skipped) + self.text + "\n"
        self._statements = ast.parse(self._source, "<code>").body
        if not self._statements:
            raise ValueError("There is no code to run.")

    def run(self, names: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The last expression's value (None after a statement), and the names as they end up."""
        scope = {"torch": torch, "F": F, **names}
        return self.run_in(scope), scope

    def run_in(self, scope: dict[str, Any]) -> Any:
        # Under a name of its own in linecache, the code shows in tracebacks and can be read back.
        name = f"<code {crc32(self._source.encode()):08x}>"
        linecache.cache[name] = (len(self._source), None, self._source.splitlines(True), name)
        *before, last = self._statements
        body = before if isinstance(last, ast.Expr) else self._statements
        exec(compile(ast.Module(body, []), name, "exec"), scope)
        if not isinstance(last, ast.Expr):
            return None
        return eval(compile(ast.Expression(last.value), name, "eval"), scope)

    @property
    def ends_in_a_semicolon(self) -> bool:
        """Which is how a notebook's cell hides its value."""
        last = self._statements[-1]
        line = self._source.split("\n")[(last.end_lineno or 0) - 1]
        return line.encode()[last.end_col_offset :].lstrip().startswith(b";")

    def written_names(self) -> set[str] | None:
        """The only names through which the code can change a tensor, or None if that is unclear."""
        roots, binds = set[str | None](), False
        for node in (node for statement in self._statements for node in ast.walk(statement)):
            stores = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            binds |= isinstance(node, ast.Name) and stores
            if isinstance(node, ast.AugAssign | ast.NamedExpr):
                roots.add(_root(node.target))
            elif stores and isinstance(node, ast.Subscript | ast.Attribute):
                roots.add(_root(node))
            elif isinstance(node, ast.Call):
                name = getattr(node.func, "attr", "")
                keywords = {keyword.arg for keyword in node.keywords}
                if name.removesuffix("_") not in KNOWN_CALLS or keywords & {"out", None}:
                    return None
                if name.endswith("_"):
                    roots.add(_root(node.func))
        if roots & {None, "torch", "F"} or (roots and binds):
            return None
        return {root for root in roots if root}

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
        target = last.targets[0] if isinstance(last, ast.Assign) else last.target
        return _root(next(iter(getattr(target, "elts", [])), target))


def _root(node: ast.expr) -> str | None:
    """The name at the start of a chain of brackets, attributes and method calls."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
