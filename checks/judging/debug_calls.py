"""An answer's source without the `print` and `show` calls that were left in it."""

import ast

SHOWING = {"print", "show", "display", "pprint", "playground"}


class _Quiet(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        called = node.value.func if isinstance(node.value, ast.Call) else None
        return None if getattr(called, "id", getattr(called, "attr", "")) in SHOWING else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if getattr(node, "body", None) == []:
            if isinstance(node, ast.For | ast.If) and not node.orelse:
                return None  # type: ignore[return-value]
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        return node


def without_showing(text: str) -> str:
    """Empty if there is nothing to take out."""
    quiet = ast.unparse(_Quiet().visit(ast.parse(text)))
    return "" if quiet == ast.unparse(ast.parse(text)) else quiet
