"""Find which side of an operator, such as `a * b`, gave each argument of a call.

Torch gets the tensor first in both `x * 2` and `2 * x`, and for some operators the call even has
the same name. So the side is worked out from the user's variables, without running any code.
"""

import ast
from inspect import getattr_static
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

if TYPE_CHECKING:
    from checks.pitfalls.call import Call

#: The value of an expression that cannot be found without running it.
UNKNOWN = object()


class Operands(NamedTuple):
    left: ast.expr
    right: ast.expr


#: The values of `Call.op` for each operator. The first string has those that can get the left side
#: as their first argument, and the second those that can get the right side.
OPERATOR_OPS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("add", "add radd"),
    ast.Sub: ("sub", "rsub"),
    ast.Mult: ("mul", "mul rmul"),
    ast.Div: ("div", "rdiv rtruediv"),
    ast.FloorDiv: ("floordiv floor_divide", "rfloordiv"),
    ast.Mod: ("mod remainder", "rmod"),
    ast.Pow: ("pow", "rpow"),
    ast.MatMult: ("matmul", "rmatmul"),
    ast.BitAnd: ("and", "and"),
    ast.BitOr: ("or", "or"),
    ast.BitXor: ("xor", "xor"),
    ast.LShift: ("lshift ilshift", "rlshift"),
    ast.RShift: ("rshift irshift", "rrshift"),
    ast.Eq: ("eq", "eq"),
    ast.NotEq: ("ne", "ne"),
    ast.Lt: ("lt", "gt"),
    ast.LtE: ("le", "ge"),
    ast.Gt: ("gt", "lt"),
    ast.GtE: ("ge", "le"),
}


def operands_of(node: ast.AST | None) -> Operands | None:
    """The two sides of `a * b`, `a < b` or `a += b`. Any other syntax has none."""
    match node:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            return Operands(left, right)
        case ast.Compare(left=left, comparators=[right]):
            return Operands(left, right)
    return None


def operands_in_call_order(call: "Call") -> list[ast.expr]:
    """The two sides in the order in which torch got them, or [] if that order is not known."""
    node = call.site.node
    operands = operands_of(node)
    if operands is None or not call.in_user_code or len(call.args) != 2:
        return []
    assert isinstance(node, ast.BinOp | ast.AugAssign | ast.Compare)
    operator = node.ops[0] if isinstance(node, ast.Compare) else node.op
    forward_ops, reflected_ops = OPERATOR_OPS.get(type(operator), ("", ""))
    may_be_forward = call.op in forward_ops.split()
    may_be_reflected = call.op in reflected_ops.split() and not call.in_place
    if may_be_forward and may_be_reflected:
        is_forward = _left_is_first(call, operands)
    elif may_be_forward or may_be_reflected:
        is_forward = may_be_forward
    else:
        is_forward = None
    if is_forward is None:
        return []
    return list(operands if is_forward else reversed(operands))


def _left_is_first(call: "Call", operands: Operands) -> bool | None:
    """Whether the left side is the call's first argument, or None if that is not known."""
    first, second = call.args
    # Of two tensors, Python asks the right one first only to compare it with one of a base class.
    is_subclass = type(first) is not type(second) and isinstance(first, type(second))
    is_comparison = isinstance(call.site.node, ast.Compare)
    if isinstance(second, Tensor) and not (is_subclass and is_comparison):
        return True
    for side in operands:
        value = _value_of(call, side)
        if value is not UNKNOWN:
            is_first = value is first if isinstance(second, Tensor) else isinstance(value, Tensor)
            return is_first == (side is operands.left)
        if _is_made_of_numbers(call, side):
            return side is operands.right
    return None


def _value_of(call: "Call", node: ast.expr) -> object:
    """The value of a constant, a variable, an attribute or a list's item, or else `UNKNOWN`.

    The call's first argument is also recognised as the result of an earlier call.
    """
    if any(each.site.node is node and each.returned is call.args[0] for each in call.earlier):
        return call.args[0]
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name) if call.frame:
            return call.frame.f_locals.get(name, call.frame.f_globals.get(name, UNKNOWN))
        case ast.Attribute(value=owner_node, attr=name):
            owner = _value_of(call, owner_node)
            found = UNKNOWN if owner is UNKNOWN else getattr_static(owner, name, UNKNOWN)
            # A property would have to run.
            return UNKNOWN if hasattr(type(found), "__get__") else found
        case ast.Subscript(value=owner_node, slice=key_node):
            items, key = _value_of(call, owner_node), _value_of(call, key_node)
            if type(items) is dict and isinstance(key, int | str):
                return items.get(key, UNKNOWN)
            if isinstance(items, list | tuple) and type(key) is int and key in range(len(items)):
                return items[key]
    return UNKNOWN


def _is_made_of_numbers(call: "Call", node: ast.expr) -> bool:
    """Whether the expression is arithmetic on Python's own numbers, such as `1 - p`."""
    match node:
        case ast.UnaryOp(operand=operand):
            return _is_made_of_numbers(call, operand)
        case ast.BinOp(left=left, right=right):
            return _is_made_of_numbers(call, left) and _is_made_of_numbers(call, right)
    return isinstance(_value_of(call, node), int | float)
