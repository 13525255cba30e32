"""Recognise an indexed assignment that updates the elements it has read, as `x[i] += v` does."""

import ast
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from checks.pitfalls.call import Call

#: The names that `scatter_reduce` has for the ways to combine values.
Reduction = Literal["sum", "prod", "amax", "amin"]

REDUCTION_OF_OPERATOR: dict[type[ast.operator], Reduction] = {
    ast.Add: "sum",
    ast.Sub: "sum",
    ast.Mult: "prod",
    ast.Div: "prod",
}
REDUCTION_OF_FUNCTION: dict[str, Reduction] = {
    "maximum": "amax",
    "max": "amax",
    "clamp_min": "amax",
    "minimum": "amin",
    "min": "amin",
    "clamp_max": "amin",
}
#: `clamp` with only a lower bound takes a maximum, and with only an upper bound a minimum.
REDUCTION_OF_CLAMP_BOUND: dict[str, Reduction] = {"min": "amax", "max": "amin"}


@dataclass(frozen=True)
class IndexedUpdate:
    """How an assignment combines the old elements with an amount."""

    reduction: Reduction
    #: The user's value, such as a number or a tensor: the `v` in `x[i] += v`.
    amount: Any
    amount_node: ast.expr
    #: True for `-` and `/`, which are a sum and a product with the inverse of the amount.
    is_inverse: bool = False

    @property
    def operand(self) -> Any:
        """The value that the reduction combines with the old elements."""
        if not self.is_inverse:
            return self.amount
        return -self.amount if self.reduction == "sum" else 1 / self.amount

    @property
    def operand_code(self) -> str:
        """`operand` as the code of a fix."""
        if not self.is_inverse:
            return "amount"
        return "-amount" if self.reduction == "sum" else "1 / amount"


def reads_its_target(call: Call) -> bool:
    """Whether the assigned value is computed from the elements that it is assigned to."""
    statement = call.site.statement
    if isinstance(statement, ast.Assign):
        return any(_is_target(call, node) for node in ast.walk(statement.value))
    return isinstance(statement, ast.AugAssign)


def update_in(call: Call) -> IndexedUpdate | None:
    """The update that an assignment makes, or None if it matches no `Reduction`."""
    if call.op != "setitem" or not call.earlier:
        return None
    # This is the call that computed the new values.
    last = call.earlier[-1]
    if last.returned is not call.given.source:
        return None
    statement = call.site.statement
    computation = statement.value if isinstance(statement, ast.Assign) else statement
    if isinstance(computation, ast.Call):
        return _maximum_or_minimum(call, last)
    if isinstance(computation, ast.AugAssign | ast.BinOp):
        return _arithmetic(call, last, computation)
    return None


def _arithmetic(call: Call, last: Call, node: ast.AugAssign | ast.BinOp) -> IndexedUpdate | None:
    reduction = REDUCTION_OF_OPERATOR.get(type(node.op))
    if reduction is None:
        return None
    is_inverse = isinstance(node.op, ast.Sub | ast.Div)
    second_argument = last.given.source
    if isinstance(node, ast.AugAssign):
        return IndexedUpdate(reduction, second_argument, node.value, is_inverse)
    if _is_target(call, node.left):
        return IndexedUpdate(reduction, second_argument, node.right, is_inverse)
    if _is_target(call, node.right) and not is_inverse:
        # With a number on the left, the tensor is still the first argument of the call.
        amount = last.given.input if isinstance(second_argument, Tensor) else second_argument
        return IndexedUpdate(reduction, amount, node.left)
    return None


def _maximum_or_minimum(call: Call, last: Call) -> IndexedUpdate | None:
    """An update such as `x[i] = torch.maximum(x[i], v)`."""
    other_keys = [key for key, node in last.nodes.items() if not _is_target(call, node)]
    if len(last.nodes) != 2 or len(other_keys) != 1:
        return None
    [key] = other_keys
    if last.op in ("clamp", "clip"):
        reduction = REDUCTION_OF_CLAMP_BOUND.get(key)
    else:
        reduction = REDUCTION_OF_FUNCTION.get(last.op)
    return IndexedUpdate(reduction, last.values[key], last.nodes[key]) if reduction else None


def _is_target(call: Call, node: ast.AST) -> bool:
    """Whether `node` is the same code as the left side of the assignment."""
    return call.site.node is not None and ast.unparse(node) == call.site.code
