"""Edits that change which function is called."""

import ast
from collections.abc import Iterator

from torch import Tensor

from checks.repair import costs
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.messages import passes_if
from checks.repair.syntax import (
    SyntaxNode,
    called_name,
    confused_with,
    is_variable_read,
    receiver_of,
)

#: Each string lists functions or attributes that people confuse.
CONFUSABLE_NAMES = (
    "stack cat tensor",
    "cat hstack vstack dstack",
    "view reshape",
    "repeat expand tile repeat_interleave",
    "scatter scatter_add",
    "index_copy index_add",
    "sum mean amax",
    "amax amin",
    "maximum minimum",
    "argmax argmin",
    "softmax log_softmax",
    "zeros ones empty",
    "zeros_like ones_like empty_like",
    "new_zeros new_ones new_empty",
    "floor ceil round trunc",
    "any all",
    "fmod remainder",
    "squeeze unsqueeze",
    "float double long half bool",
    "gather take_along_dim index_select",
    "log log1p log2 log10 exp",
    "clamp_min clamp_max",
    "median mean fmean min max sum",
    "transpose movedim",
    "values indices",
    "triu tril",
    "sort argsort",
    "split chunk",
    "float16 float32 float64 int64 int32 bool",
    "sum cumsum",
)
#: For a function and its replacement, what the first one does that the second does not.
DIFFERENCES = {
    ("view", "reshape"): "`view` raises an error for some tensors that are not contiguous.",
    ("cat", "stack"): "`cat` joins tensors along a dimension that they already have.",
    ("stack", "cat"): "`stack` joins tensors along a new dimension.",
    ("transpose", "movedim"): "`transpose` swaps two dimensions, so both of them move.",
    ("scatter", "scatter_add"): "`scatter` keeps only one of the values for a duplicate index.",
    ("scatter_add", "scatter"): "`scatter_add` adds to the values that are already there.",
    ("index_copy", "index_add"): "`index_copy` keeps only one of the values for a duplicate index.",
    ("repeat", "repeat_interleave"): "`repeat` repeats the whole tensor, and not each element.",
}
#: Python's functions that can summarize a list of timings.
SUMMARY_FUNCTIONS = ("min", "max", "sum")
#: For each method that writes at an index, the method that reads at the same index.
READING_METHODS = {"scatter": "gather", "index_copy": "index_select"}

WRITES_INSTEAD_OF_READING_MESSAGE = passes_if(
    "use the index to read values, and not to write them",
    fact="In {it}, the index says where each value goes.",
)


def function_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Replace a function or an attribute with a similar one, or rewrite a whole call."""
    parent = code.parents[node]
    call = parent if isinstance(parent, ast.Call) and parent.func is node else None
    if isinstance(node, ast.Attribute):
        yield from _similar_name_edits(code, node, node.attr, call)
        if call and code.is_tensor(node.value):
            yield from _in_place_edits(code, node, call)
    elif call and is_variable_read(node):
        yield from _similar_name_edits(code, node, node.id, call)
    elif isinstance(node, ast.Call):
        yield from _rewritten_method_edits(code, node)
        yield from _rewritten_function_edits(code, node)
        yield from _inclusive_sum_edits(code, node)


def _other_function_message(name: str, other: str) -> str:
    fact = DIFFERENCES.get((name.removesuffix("_"), other), "")
    return passes_if(f"replace `{name}` with another function in {{it}}", fact)


def _similar_name_edits(
    code: AnalyzedCode, node: ast.expr, name: str, call: ast.Call | None
) -> Iterator[Edit]:
    """Replace `name`, which is the last word of `node`. `call` is the call of `node`, if any."""
    prefix = code.text_of(node).removesuffix(name)
    underscore = "_" if name.endswith("_") else ""
    is_of_tensor = isinstance(node, ast.Attribute) and code.is_tensor(node.value)
    for other in confused_with(name.removesuffix("_"), CONFUSABLE_NAMES):
        if is_of_tensor and not hasattr(Tensor, other + underscore):
            continue
        if call:
            message = _other_function_message(name, other)
        else:
            message = passes_if(f"replace `{name}` with another attribute in {{it}}")
        new = prefix + other + underscore
        yield code.replace(node, new, "wrong_function", costs.WRONG_FUNCTION, message, call)


def _in_place_edits(code: AnalyzedCode, method: ast.Attribute, call: ast.Call) -> Iterator[Edit]:
    """Switch between a tensor's in-place method and its out-of-place method."""
    name = method.attr
    other = name.removesuffix("_") if name.endswith("_") else f"{name}_"
    if not hasattr(Tensor, other):
        return
    new = code.text_of(method).removesuffix(name) + other
    if name.endswith("_"):
        fact = f"`{name}` changes the tensor that it is called on."
        message = passes_if("make {it} an out-of-place operation", fact)
        yield code.replace(method, new, "changed_input", costs.EXTRA_UNDERSCORE, message, call)
    elif isinstance(code.parents[call], ast.Expr | ast.Assign | ast.Return):
        fact = f"`{name}` does not change the tensor that it is called on."
        message = passes_if("make {it} an in-place operation", fact)
        yield code.replace(method, new, "result_discarded", costs.MISSING_UNDERSCORE, message, call)


def _rewritten_method_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Replace a method call with similar code that is written in another way."""
    name = called_name(call)
    receiver = receiver_of(call)
    if receiver is None or not code.is_tensor(receiver):
        return
    tensor = code.operand(receiver)
    if name == "repeat":
        message = _other_function_message(name, "repeat_interleave")
        for position, count in enumerate(call.args):
            new = f"{tensor}.repeat_interleave({code.text_of(count)}, {position})"
            yield code.replace(call, new, "wrong_function", costs.REPEAT_FOR_INTERLEAVE, message)
    elif name == "contiguous":
        fact = "`contiguous` does not copy a tensor that is already contiguous."
        message = passes_if("replace {it} with a call that always copies", fact)
        cost = costs.CONTIGUOUS_FOR_CLONE
        yield code.replace(call, f"{tensor}.clone()", "missing_copy", cost, message)
    elif name in ("abs", "clamp") and code.kind_of(receiver) == "indices":
        fact = f"`{name}` does not make a negative index count from the end."
        message = passes_if("replace {it} with code that does", fact)
        for size in code.sizes_at(call):
            new = code.parenthesize_for(call, f"{tensor} % {size}")
            yield code.replace(call, new, "unwrapped_index", costs.ABS_OR_CLAMP_FOR_MODULO, message)
    elif name in ("zero_", "fill_") and isinstance(receiver, ast.Subscript):
        value = "".join(map(code.text_of, call.args)) if call.args else "0"
        new = f"{code.text_of(receiver)} = {value}"
        fact = "Advanced indexing returns a copy, and an in-place method changes only that copy."
        message = passes_if("change {it} so that it writes into the original tensor", fact)
        yield code.replace(call, new, "result_discarded", costs.FILLS_A_COPY, message)
    elif name.removesuffix("_") in READING_METHODS and len(call.args) == 3:
        dim, index, source = call.args
        method = READING_METHODS[name.removesuffix("_")]
        new = f"{code.operand(source)}.{method}({code.text_of(dim)}, {code.text_of(index)})"
        if name.endswith("_"):
            new = f"{tensor}.copy_({new})"
        message, cost = WRITES_INSTEAD_OF_READING_MESSAGE, costs.WRITES_INSTEAD_OF_READING
        yield code.replace(call, new, "wrong_direction", cost, message)


def _rewritten_function_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Replace a call that has one positional argument with another function of that argument."""
    if len(call.args) != 1:
        return
    name = called_name(call)
    argument = code.text_of(call.args[0])
    if name == "zeros_like" and code.kind_of(call) == "floats":
        new = f'torch.full_like({argument}, float("-inf"))'
        message = passes_if("replace the zeros of {it} with the lowest possible value")
        yield code.replace(call, new, "wrong_start", costs.ZEROS_FOR_MINUS_INFINITY, message)
    elif name in SUMMARY_FUNCTIONS and not code.main_input:
        new = f"statistics.median({argument})"
        message = _other_function_message(name, "median")
        yield code.replace(call, new, "wrong_function", costs.NEEDS_MEDIAN, message)


def _inclusive_sum_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Turn `x.cumsum(0)` into `x.cumsum(0) - x`, which sums only the earlier elements."""
    summed = code.main_argument(call)
    if called_name(call) == "cumsum" and summed is not None:
        new = code.parenthesize_for(call, f"{code.text_of(call)} - {code.operand(summed)}")
        fact = "Each sum in {it} includes the current element."
        message = passes_if("sum only the elements before the current one", fact)
        yield code.replace(call, new, "inclusive_sum", costs.INCLUSIVE_SUM, message)
