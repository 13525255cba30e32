"""Recognise a write through brackets that updates what it has read, as `x[i] += v` does."""

import ast
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from checks.pitfalls.call import Call

OPERATORS = {ast.Add: "sum", ast.Sub: "sum", ast.Mult: "prod", ast.Div: "prod"}
INVERSES = {ast.Sub: "-amount", ast.Div: "1 / amount"}
FUNCTIONS = {
    **dict.fromkeys(["maximum", "max", "clamp_min"], "amax"),
    **dict.fromkeys(["minimum", "min", "clamp_max"], "amin"),
}


@dataclass(frozen=True)
class Update:
    #: How `scatter_reduce` names it.
    reduce: str
    #: What the old values are combined with, and its syntax.
    amount: Any
    node: ast.expr
    #: The operand of the reduction, in terms of `amount`.
    code: str = "amount"

    @property
    def operand(self) -> Any:
        if self.code == "amount":
            return self.amount
        return -self.amount if self.reduce == "sum" else 1 / self.amount


def _is_target(c: Call, node: ast.AST) -> bool:
    return c.site.node is not None and ast.unparse(node) == ast.unparse(c.site.node)


def reads_its_target(c: Call) -> bool:
    """Whether the value assigned is worked out from the very place that it is assigned to."""
    statement = c.site.statement
    if isinstance(statement, ast.Assign):
        return any(_is_target(c, node) for node in ast.walk(statement.value))
    return isinstance(statement, ast.AugAssign)


def update_in(c: Call) -> Update | None:
    statement = c.site.statement
    if c.op != "setitem" or not c.earlier or c.earlier[-1].result is not c.source:
        return None
    last, step = c.earlier[-1], statement.value if isinstance(statement, ast.Assign) else statement
    if isinstance(step, ast.Call):
        return _bounded(c, last)
    if not isinstance(step, ast.AugAssign | ast.BinOp) or type(step.op) not in OPERATORS:
        return None
    reduce, code = OPERATORS[type(step.op)], INVERSES.get(type(step.op), "amount")
    if isinstance(step, ast.AugAssign):
        return Update(reduce, last.source, step.value, code)
    if _is_target(c, step.left):
        return Update(reduce, last.source, step.right, code)
    if _is_target(c, step.right) and code == "amount":
        # With a number on the left, the tensor is still the first argument of the call.
        return Update(
            reduce, last.input if isinstance(last.source, Tensor) else last.source, step.left
        )
    return None


def _bounded(c: Call, last: Call) -> Update | None:
    """A running maximum or minimum."""
    others = [key for key, node in last.nodes.items() if not _is_target(c, node)]
    if len(last.nodes) != 2 or len(others) != 1:
        return None
    [key] = others
    clamps = (
        {"min": "amax", "source": "amax", "max": "amin"} if last.op in ("clamp", "clip") else {}
    )
    reduce = clamps.get(key) or FUNCTIONS.get(last.op)
    return Update(reduce, last.values[key], last.nodes[key]) if reduce else None
