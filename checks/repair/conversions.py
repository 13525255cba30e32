"""Edits that remove an operation from a value, or add a conversion or a copy that it lacks."""

import ast
from collections.abc import Iterator

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, AnalyzedCode, Edit
from checks.repair.syntax import SyntaxNode, attribute_name, called_name, receiver_of
from checks.runtime.operations import op_names

#: The attributes that are an operation on a tensor, though they are not called.
OPERATION_ATTRIBUTES = ("T", "mT", "data")
CONVERTING_METHODS = op_names("float double half long to type")
#: These can return a pair of tensors, `values` and `indices`.
CALLS_RETURNING_A_PAIR = op_names("max min topk sort median")


def extra_operation_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Remove a call, an attribute such as `.T`, or an indexing, and keep what it is applied to."""
    if isinstance(node, ast.Call):
        argument = _main_argument(code, node)
        if argument is not None and code.kind_of(argument) != "other":
            yield from _removed_operation_edits(code, node, called_name(node), argument)
    elif isinstance(node, ast.Attribute):
        if node.attr in OPERATION_ATTRIBUTES and code.is_tensor(node.value):
            yield from _removed_operation_edits(code, node, node.attr, node.value)
    elif isinstance(node, ast.Subscript) and code.is_tensor(node):
        message = "the brackets do not belong in {it}"
        new = code.operand(node.value)
        yield code.replace(node, new, "stray_call", costs.EXTRA_INDEXING, message)


def _main_argument(code: AnalyzedCode, call: ast.Call) -> ast.expr | None:
    """Return the `x` of `x.log()` or of `torch.log(x)`."""
    receiver = receiver_of(call)
    if receiver is not None and code.is_tensor(receiver):
        return receiver
    return call.args[0] if call.args else None


def _removed_operation_edits(
    code: AnalyzedCode, node: ast.expr, name: str, argument: ast.expr
) -> Iterator[Edit]:
    """Remove the operation called `name`, which `node` applies to `argument`."""
    message = f"`{name}` does not belong in {{it}}"
    yield code.replace(node, code.operand(argument), "stray_call", costs.EXTRA_CALL, message)
    if name in CONVERTING_METHODS and code.main_input:
        new = f"{code.operand(argument)}.to({code.main_input}.dtype)"
        message = "{it} converts to the wrong dtype"
        yield code.replace(node, new, "wrong_dtype", costs.WRONG_CONVERSION, message)
    if name == "log" and any(called_name(inner) == "softmax" for inner in ast.walk(argument)):
        new = code.text_of(argument).replace("softmax", "log_softmax")
        message = "in {it}, a tiny probability rounds to 0 before its log is taken"
        yield code.replace(node, new, "log_of_softmax", costs.LOG_OF_SOFTMAX, message)


def missing_conversion_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add `sorted`, `.values`, `.indices`, `.clone()`, or a change of dtype or device."""
    value = code.value_of(node)
    if isinstance(node, ast.Subscript) and not code.is_tensor(node.value):
        new = f"sorted({code.text_of(node.value)})"
        yield code.replace(node.value, new, "unsorted", costs.MISSING_SORT, "{it} is not sorted")
    if value.kind == "list" and called_name(node) in CALLS_RETURNING_A_PAIR:
        message = "{it} is a pair of tensors"
        for field in ("values", "indices"):
            new = f"{code.text_of(node)}.{field}"
            yield code.replace(node, new, "pair_for_tensor", costs.PAIR_FOR_TENSOR, message)
    if value.is_tensor and attribute_name(code.parents[node]) not in METADATA_ATTRIBUTES:
        yield from _tensor_conversion_edits(code, node)


def _tensor_conversion_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    tensor = code.operand(node)

    is_indexing = isinstance(node, ast.Subscript)
    cost = costs.MISSING_CLONE_OF_INDEXING if is_indexing else costs.MISSING_CLONE
    message = "{it}{around} is the same memory, and not a copy of it"
    yield code.replace(node, f"{tensor}.clone()", "missing_copy", cost, message)

    conversions = ["long()", "bool()", "float()"]
    if code.main_input:
        conversions.insert(0, f"to({code.main_input}.dtype)")
    first_cost = costs.MISSING_CONVERSION
    if isinstance(code.parents[node], ast.Return):
        first_cost += costs.RETURNED_DTYPE_PENALTY
    message = "{it}{around} has the wrong dtype"
    for position, conversion in enumerate(conversions):
        cost = first_cost + position * costs.PER_LATER_CONVERSION
        yield code.replace(node, f"{tensor}.{conversion}", "wrong_dtype", cost, message)

    if code.main_input:
        new = f"{tensor}.to({code.main_input}.device)"
        message = "{it} is on the CPU, wherever the data is"
        yield code.replace(node, new, "cpu_tensor", costs.MISSING_MOVE_TO_DEVICE, message)
