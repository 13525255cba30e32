"""Remove the `print` and `show` calls that a learner left in an answer's source."""

import ast

from checks.repair.syntax import is_for_debugging
from checks.runtime.parsing import parse_module


class _DebugCallRemover(ast.NodeTransformer):
    """Removes each statement that is a debug call, and each `for` or `if` that held only those."""

    def visit(self, node: ast.AST) -> ast.AST | None:
        if is_for_debugging(node):
            return None
        self.generic_visit(node)
        if hasattr(node, "body") and node.body == []:
            node.body = [ast.Pass()]
        return node


def without_debug_calls(text: str) -> str:
    """Return the source `text` without its debug calls, or "" if it has none."""
    tree = parse_module(text)
    before = ast.unparse(tree)
    _DebugCallRemover().visit(tree)
    after = ast.unparse(tree)
    return "" if after == before else after
