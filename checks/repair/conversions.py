"""Edits that remove an operation from a value, or add a conversion or a copy that it lacks."""

import ast
from collections.abc import Iterator

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, AnalyzedCode, Edit
from checks.repair.messages import passes_if
from checks.repair.syntax import SyntaxNode, attribute_name, called_name, is_variable_read
from checks.runtime.operations import op_names

#: The attributes that are an operation on a tensor, though they are not called.
OPERATION_ATTRIBUTES = ("T", "mT", "data")
CONVERTING_METHODS = op_names("float double half long int bool to type")
#: These can return a pair of tensors, `values` and `indices`.
CALLS_RETURNING_A_PAIR = op_names("max min topk sort median")
#: For each kind of tensor, the conversions that are tried after one to the main input's dtype.
OTHER_CONVERSIONS = {"floats": ("long()", "float()"), "indices": ("bool()",), "mask": ("long()",)}
#: What these operations do that their names do not say.
SIDE_EFFECTS = {
    "detach": "No gradient flows back through `detach`.",
    "data": "No gradient flows back through `data`.",
    "contiguous": "`contiguous` copies a tensor that is not contiguous.",
}


def extra_operation_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Remove a call or an attribute such as `.T`, and keep what it is applied to."""
    if isinstance(node, ast.Call):
        argument = code.main_argument(node)
        if called_name(node) and argument is not None and code.kind_of(argument) != "other":
            yield from _removed_operation_edits(code, node, called_name(node), argument)
    elif isinstance(node, ast.Attribute):
        if node.attr in OPERATION_ATTRIBUTES and code.is_tensor(node.value):
            yield from _removed_operation_edits(code, node, node.attr, node.value)


def _removed_operation_edits(
    code: AnalyzedCode, node: ast.expr, name: str, argument: ast.expr
) -> Iterator[Edit]:
    """Remove the operation called `name`, which `node` applies to `argument`."""
    operand = code.operand(argument)
    message = passes_if(f"remove `{name}` from {{it}}", SIDE_EFFECTS.get(name, ""))
    yield code.replace(node, operand, "stray_call", costs.EXTRA_CALL, message)
    if name in CONVERTING_METHODS and code.main_input:
        new = operand if operand == code.main_input else f"{operand}.to({code.main_input}.dtype)"
        message = passes_if("make {it} use the dtype of the inputs")
        yield code.replace(node, new, "wrong_dtype", costs.WRONG_CONVERSION, message)
    if name == "log" and any(called_name(inner) == "softmax" for inner in ast.walk(argument)):
        new = operand.replace("softmax(", "log_softmax(")
        fact = "`softmax` can round a tiny probability to 0, and the log of 0 is `-inf`."
        message = passes_if("compute {it} with a single operation", fact)
        yield code.replace(node, new, "log_of_softmax", costs.LOG_OF_SOFTMAX, message)


def missing_conversion_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add `sorted`, `.values`, `.indices`, `.clone()`, or a change of dtype."""
    value = code.value_of(node)
    # An answer that takes no tensors may pick the median from a list of timings.
    if isinstance(node, ast.Subscript) and not code.main_input and not code.is_tensor(node.value):
        new = f"sorted({code.text_of(node.value)})"
        message = passes_if("sort {it} before you index it")
        yield code.replace(node.value, new, "unsorted", costs.MISSING_SORT, message)
    if value.kind == "list" and called_name(node) in CALLS_RETURNING_A_PAIR:
        fact = "{it} returns two tensors, the values and their indices."
        message = passes_if("use only one of the two", fact)
        for field in ("values", "indices"):
            new = f"{code.text_of(node)}.{field}"
            yield code.replace(node, new, "pair_for_tensor", costs.PAIR_FOR_TENSOR, message)
    if value.is_tensor and attribute_name(code.parents[node]) not in METADATA_ATTRIBUTES:
        yield from _missing_clone_edits(code, node)
        yield from _missing_dtype_edits(code, node)


def _missing_clone_edits(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[Edit]:
    """Copy the result of an indexing, or a value that is assigned or returned."""
    if isinstance(tensor, ast.Subscript):
        cost = costs.MISSING_CLONE_OF_INDEXING
    elif code.is_whole_value(tensor) and not isinstance(tensor, ast.BinOp | ast.Compare):
        cost = costs.MISSING_CLONE
    else:
        return
    fact = "A change to a tensor also changes every tensor that shares its memory."
    message = passes_if("use a copy of {it}{around}", fact)
    yield code.replace(tensor, f"{code.operand(tensor)}.clone()", "missing_copy", cost, message)


def _missing_dtype_edits(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[Edit]:
    if called_name(tensor) in CONVERTING_METHODS:
        return  # A second conversion would only undo this one.
    operand = code.operand(tensor)
    conversions = []
    if code.main_input and operand != code.main_input:
        conversions.append(f"to({code.main_input}.dtype)")
    if is_variable_read(tensor) or code.is_whole_value(tensor):
        conversions += OTHER_CONVERSIONS[code.kind_of(tensor)]
    first_cost = costs.MISSING_CONVERSION
    if isinstance(code.parents[tensor], ast.Return):
        first_cost += costs.RETURNED_DTYPE_PENALTY
    message = passes_if("convert {it}{around} to another dtype")
    for position, conversion in enumerate(conversions):
        cost = first_cost + position * costs.PER_LATER_CONVERSION
        yield code.replace(tensor, f"{operand}.{conversion}", "wrong_dtype", cost, message)
