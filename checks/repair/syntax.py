"""Questions about a node of Python's syntax tree that need no knowledge of its value."""

import ast
from functools import cache
from typing import TypeGuard

#: A node that an edit can replace or blame.
SyntaxNode = ast.expr | ast.stmt | ast.keyword
DEBUG_FUNCTIONS = {"print", "show", "display", "pprint", "playground"}


def is_variable_read(node: ast.AST) -> TypeGuard[ast.Name]:
    """Return whether `node` is a name that is being read, and not assigned to."""
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def literal_number(node: ast.AST) -> int | float | None:
    """Return the value of a literal such as `2` or `-0.5`, or None for any other node."""
    match node:
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant() as operand):
            magnitude = literal_number(operand)
            return None if magnitude is None else -magnitude
    return None


def attribute_name(node: ast.AST) -> str:
    """Return "shape" for `x.shape`, or "" if `node` is not an attribute."""
    return node.attr if isinstance(node, ast.Attribute) else ""


def called_name(node: ast.AST | None) -> str:
    """Return "sum" for `sum(x)`, `x.sum()` or `torch.sum(x)`, or "" if `node` is not a call."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.id if isinstance(node.func, ast.Name) else attribute_name(node.func)


def is_for_debugging(node: ast.AST) -> bool:
    """Return whether `node` is a statement such as `print(x)`, or a block that has only those."""
    if isinstance(node, ast.If | ast.For):
        return all(is_for_debugging(statement) for statement in [*node.body, *node.orelse])
    return isinstance(node, ast.Expr) and called_name(node.value) in DEBUG_FUNCTIONS


def is_guard(node: ast.AST) -> bool:
    """Return whether `node` is an `assert`, or an `if` whose only job is to raise an error."""
    if isinstance(node, ast.If):
        return isinstance(node.body[-1], ast.Raise) and not node.orelse
    return isinstance(node, ast.Assert)


def receiver_of(call: ast.Call) -> ast.expr | None:
    """Return the `x` of `x.sum()`, or None if the call has no such part."""
    return call.func.value if isinstance(call.func, ast.Attribute) else None


def indices_of(subscript: ast.Subscript) -> list[ast.expr]:
    """Return the `i` and the `1:` of `x[i, 1:]`."""
    return subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]


def names_in(node: ast.AST) -> list[str]:
    """Return every name in `node`, with repeats, in the order of `ast.walk`."""
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def unsqueeze_index(dim: int, count: int) -> str:
    """Return indexing that adds `count` dimensions at `dim`, such as `[:, None]`, or "" for 0."""
    if count == 0:
        return ""
    indices = [":"] * dim + ["None"] * count
    return f"[{', '.join(indices)}]"


@cache
def confused_with(word: str, groups: tuple[str, ...]) -> tuple[str, ...]:
    """Return the other words of each group that has `word`. Spaces separate a group's words."""
    others = (other for group in groups if word in group.split() for other in group.split())
    return tuple(other for other in dict.fromkeys(others) if other != word)
