"""Edits of numbers and variables, and of the order in which they are written."""

import ast
from collections.abc import Iterator
from itertools import combinations

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.syntax import (
    SyntaxNode,
    attribute_name,
    called_name,
    is_variable_read,
    literal_number,
    names_in,
)
from checks.runtime import operation_groups as groups

#: The dimensions that are tried in place of one that the learner wrote.
REPLACEMENT_DIMS = (0, 1, 2, 3, -1, -2)
#: Two arguments of a call, or two items of a tuple or list, are swapped only if both have an index
#: below this limit.
MAX_SWAPPED_PARTS = 6
#: The orders of four parts that are tried besides rotations and single swaps. They suit calls such
#: as `F.pad` and `permute`. For example, (0, 2, 3, 1) turns `a, b, c, d` into `a, c, d, b`.
ORDERS_OF_FOUR = (
    (1, 0, 3, 2),
    (0, 2, 3, 1),
    (0, 3, 1, 2),
    (3, 2, 1, 0),
    (2, 0, 3, 1),
    (1, 3, 0, 2),
)
COMMUTATIVE_OPERATORS = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr)


def _is_dim_argument(code: AnalyzedCode, number: SyntaxNode) -> bool:
    """Return whether a literal names a dimension, as in `x.sum(1)` or `dims=(0, 1)`."""
    parent = code.parents[number]
    if isinstance(parent, ast.Tuple | ast.List):
        parent = code.parents[parent]
    if isinstance(parent, ast.keyword):
        return (parent.arg or "").removeprefix("start_").startswith(("dim", "axis"))
    if not isinstance(parent, ast.Call):
        return False
    name = called_name(parent).removesuffix("_")
    ints = [argument for argument in parent.args if code.kind_of(argument) == "int"]
    if name == "roll":  # The shift comes before the dimension.
        return number is parent.args[-1] and len(ints) > 1
    if name in ("unfold", "narrow", "select"):  # Sizes or indices come after the dimension.
        return number is ints[0]
    # A bare name, such as `max`, is Python's own function.
    return name in groups.TAKE_A_DIM and not isinstance(parent.func, ast.Name)


def _is_size(node: ast.AST) -> bool:
    """Return whether `node` is like `x.shape[0]`, `x.size(0)` or `len(x)`."""
    if isinstance(node, ast.Subscript):
        return attribute_name(node.value) == "shape"
    return called_name(node) in ("size", "len")


def _only_metadata_is_used(code: AnalyzedCode, tensor: SyntaxNode) -> bool:
    """Return whether the code uses only the shape, dtype or device of `tensor` at this place."""
    parent = code.parents[tensor]
    attribute = attribute_name(parent)
    return attribute in METADATA_ATTRIBUTES or attribute.startswith("new_") or _is_size(parent)


def number_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Replace a literal number with another number, or with a variable."""
    value = literal_number(node)
    parent = code.parents[node]
    # The `1` of `-1` is edited together with its sign.
    if value is None or literal_number(parent) is not None:
        return
    culprit = parent if isinstance(parent, ast.keyword) else node
    other_dims = [str(dim) for dim in REPLACEMENT_DIMS if dim != value]
    if isinstance(parent, ast.expr) and _is_size(parent):
        message = "{it} is the size of the wrong dimension"
        for dim in other_dims:
            yield code.replace(node, dim, "wrong_size", costs.SIZE_OF_WRONG_DIM, message, parent)
    elif _is_dim_argument(code, node):
        message = "{it}{around} is a fixed dimension"
        for name in code.variables_at(node, "int"):
            cost = costs.LITERAL_FOR_DIM_VARIABLE
            yield code.replace(node, name, "wrong_dim", cost, message, culprit)
        message = "{it}{around} is the wrong dimension"
        for dim in other_dims:
            yield code.replace(node, dim, "wrong_dim", costs.WRONG_DIM, message, culprit)
    else:
        yield from _plain_number_edits(code, node, value, culprit)


def _plain_number_edits(
    code: AnalyzedCode, node: SyntaxNode, value: float, culprit: SyntaxNode
) -> Iterator[Edit]:
    """Replace a literal that is not a dimension."""
    nearby = [value + 1, value - 1, -value, 0, 1, -1] if isinstance(value, int) else [0, 1, -value]
    message = "{it}{around} is the wrong number"
    for other in dict.fromkeys(nearby):
        if other != value:
            new = str(other)
            yield code.replace(node, new, "wrong_number", costs.WRONG_NUMBER, message, culprit)

    message = "{it}{around} is a fixed number, where the right one depends on the arguments"
    for new in [*code.sizes_at(node), *code.variables_at(node, "float")]:
        is_unused = new in code.unused_variables
        cost = costs.LITERAL_FOR_UNUSED_VARIABLE if is_unused else costs.LITERAL_FOR_VARIABLE
        yield code.replace(node, new, "fixed_number", cost, message, culprit)

    grandparent = code.parents.get(code.parents[node])
    if called_name(grandparent) == "as_strided":
        new = f"{code.main_input}.stride(0)"
        message = "{it}{around} is a fixed stride, and the input has its own"
        yield code.replace(node, new, "assumes_contiguous", costs.FIXED_STRIDE, message)
    if value == 0:
        message = "{it}{around} is not low enough"
        cost = costs.ZERO_FOR_MINUS_INFINITY
        yield code.replace(node, 'float("-inf")', "wrong_number", cost, message, culprit)


def variable_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Replace a variable or an expression with another variable, or with a size."""
    value = code.value_of(node)
    if is_variable_read(node):
        yield from _other_variable_edits(code, node)
    elif value.is_tensor:
        yield from _variable_for_expression_edits(code, node)
    is_computed_int = value.kind == "int" and literal_number(node) is None
    is_scalar_index = value.kind == "indices" and value.ndim == 0 and not is_variable_read(node)
    if is_computed_int or is_scalar_index:
        yield from _other_size_edits(code, node)


def _other_variable_edits(code: AnalyzedCode, variable: ast.Name) -> Iterator[Edit]:
    value = code.value_of(variable)
    if value.kind == "other":
        return
    # Do not replace the list in `for x in items` or in `items.append(...)`. The edited loop might
    # append to the list that it iterates over, and never end.
    if value.kind == "list" and isinstance(code.parents[variable], ast.For | ast.Attribute):
        return
    any_tensor_fits = value.is_tensor and _only_metadata_is_used(code, variable)
    kinds = TENSOR_KINDS if any_tensor_fits else (value.kind,)
    noun = {"int": "number", "float": "number", "list": "one"}.get(value.kind, "tensor")
    message = f"{{it}}{{around}} is the wrong {noun}"
    for name, other in code.variables_at(variable, *kinds).items():
        if name == variable.id:
            continue
        cost = costs.WRONG_VARIABLE
        if other.ndim != value.ndim:
            cost += costs.OTHER_NDIM_PENALTY
        if name in code.unused_variables:
            cost -= costs.UNUSED_VARIABLE_DISCOUNT
        yield code.replace(variable, name, "wrong_name", cost, message)


def _variable_for_expression_edits(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[Edit]:
    names_inside = names_in(tensor)
    for name in code.variables_at(tensor, code.kind_of(tensor)):
        if name in names_inside:
            message = f"`{name}` was right before it became {{it}}"
            yield code.replace(tensor, name, "stray_call", costs.EXTRA_COMPUTATION, message)
        elif name in code.unused_variables:
            message = f"{{it}} takes no account of `{name}`"
            cost = costs.EXPRESSION_FOR_UNUSED_VARIABLE
            yield code.replace(tensor, name, "unused_argument", cost, message)


def _other_size_edits(code: AnalyzedCode, integer: SyntaxNode) -> Iterator[Edit]:
    if code.kind_of(integer) == "int":
        message = "{it}{around} is the wrong number"
        for literal in ("1", "0", "-1"):
            yield code.replace(integer, literal, "wrong_number", costs.INTEGER_FOR_LITERAL, message)
    message = "{it}{around} is not the size that belongs there"
    for size in code.sizes_at(integer):
        if size == code.text_of(integer):
            continue
        if size in code.unused_variables:
            cost = costs.INTEGER_FOR_UNUSED_SIZE
        elif _is_size(integer):
            cost = costs.WRONG_SIZE
        else:
            cost = costs.INTEGER_FOR_SIZE
        yield code.replace(integer, size, "wrong_size", cost, message)


def order_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Reorder the items of a tuple or a list, the arguments of a call, or two operands."""
    if isinstance(node, ast.Tuple | ast.List):
        parts = node.elts
    elif isinstance(node, ast.Call):
        parts = node.args
    elif isinstance(node, ast.BinOp) and not isinstance(node.op, COMMUTATIVE_OPERATORS):
        parts = [node.left, node.right]
    else:
        return
    parent = code.parents[node]
    culprit = parent if isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript) else node
    text_of = code.operand if isinstance(node, ast.BinOp) else code.text_of
    message = "the parts of {it} are in the wrong order"
    for first, second in combinations(parts[:MAX_SWAPPED_PARTS], 2):
        new_texts = {first: text_of(second), second: text_of(first)}
        yield code.replace_all(new_texts, "wrong_order", costs.SWAPPED_PAIR, message, culprit)
    for reordered in _reorderings(parts):
        new_texts = {old: text_of(new) for old, new in zip(parts, reordered)}
        yield code.replace_all(new_texts, "wrong_order", costs.REORDERED_PARTS, message, culprit)


def _reorderings(parts: list[ast.expr]) -> Iterator[list[ast.expr]]:
    """Yield the likely orders of `parts` in which more than two of them move."""
    if len(parts) > 2:
        for shift in range(1, len(parts)):
            yield parts[shift:] + parts[:shift]
    if len(parts) == 4:
        for order in ORDERS_OF_FOUR:
            yield [parts[index] for index in order]


def confused_variable_edits(code: AnalyzedCode) -> Iterator[Edit]:
    """Swap two variables, or replace one with another, in a whole function or a whole statement."""
    reads = [
        node
        for node in code.executed_nodes
        if is_variable_read(node) and code.kind_of(node) not in ("other", "list")
    ]
    # A scope is the reads that one edit may change: all of them, or those of one statement.
    scopes = [reads]
    for statement in code.statements:
        scopes.append([read for read in reads if code.statement_of(read) is statement])
    for name in sorted({read.id for read in reads}):
        first_read = next(read for read in reads if read.id == name)
        for other in code.variables_at(reads[-1], code.kind_of(first_read)):
            if other != name:
                for scope in scopes:
                    yield from _confused_pair_edits(code, scope, name, other)


def _confused_pair_edits(
    code: AnalyzedCode, reads: list[ast.Name], name: str, other: str
) -> Iterator[Edit]:
    """Among `reads`, swap `name` and `other`, or write `other` for every `name`."""
    name_to_other = {read: other for read in reads if read.id == name}
    other_to_name = {read: name for read in reads if read.id == other}
    # This function is called for both (a, b) and (b, a). `name < other` makes the swap only once.
    if name_to_other and other_to_name and name < other:
        every_swap = name_to_other | other_to_name
        value_swaps = {
            read: new for read, new in every_swap.items() if not _only_metadata_is_used(code, read)
        }
        likely_swaps = value_swaps or every_swap
        culprit = min(likely_swaps, key=code.span)
        message = f"`{name}` and `{other}` stand in each other's places"
        for swaps, cost in (
            (likely_swaps, costs.SWAPPED_VARIABLE_VALUES),
            (every_swap, costs.SWAPPED_VARIABLES),
        ):
            yield code.replace_all(swaps, "swapped_names", cost, message, culprit)
    if len(name_to_other) > 1:
        culprit = next(iter(name_to_other))
        message = "{it} is the wrong one to use, here and further on"
        cost = costs.WRONG_VARIABLE_THROUGHOUT
        yield code.replace_all(name_to_other, "wrong_name", cost, message, culprit)
