"""Edits of numbers and variables, and of the order in which they are written."""

import ast
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.messages import passes_if
from checks.repair.signatures import parameter_of
from checks.repair.syntax import (
    SyntaxNode,
    attribute_name,
    called_name,
    is_variable_read,
    literal_number,
    names_in,
)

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
#: The name of each parameter of torch that takes a dimension starts with one of these.
DIM_PARAMETERS = ("dim", "axis", "start_dim", "end_dim", "source", "destination")

OTHER_NUMBER_MESSAGE = passes_if("change {it}{around} to another number")


def is_dim_argument(code: AnalyzedCode, number: SyntaxNode) -> bool:
    """Return whether an argument names a dimension, as in `x.sum(1)` or `dims=(0, 1)`."""
    argument: ast.AST = number
    if isinstance(code.parents[number], ast.Tuple | ast.List):
        argument = code.parents[number]
    parent = code.parents[argument]
    if isinstance(parent, ast.keyword):
        return (parent.arg or "").startswith(DIM_PARAMETERS)
    if isinstance(parent, ast.Call):
        return parameter_of(code, parent, argument).startswith(DIM_PARAMETERS)
    return False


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
        message = passes_if("change {it} to the size of another dimension")
        for dim in other_dims:
            yield code.replace(node, dim, "wrong_size", costs.SIZE_OF_WRONG_DIM, message, parent)
    elif is_dim_argument(code, node):
        message = passes_if("change {it}{around} to another dimension")
        for dim in other_dims:
            if not _transposes_nothing(code, node, int(dim)):
                yield code.replace(node, dim, "wrong_dim", costs.WRONG_DIM, message, culprit)
    else:
        yield from _plain_number_edits(code, node, value, culprit)


def _transposes_nothing(code: AnalyzedCode, argument: SyntaxNode, dim: int) -> bool:
    """Return whether `dim`, in place of `argument`, makes `transpose` name one dimension twice."""
    call = code.parents[argument]
    if not isinstance(call, ast.Call) or called_name(call) != "transpose":
        return False
    ndim = code.value_of(call).ndim
    others = [literal_number(other) for other in call.args if other is not argument]
    return any(same in others for same in (dim, dim - ndim, dim + ndim))


def _plain_number_edits(
    code: AnalyzedCode, node: SyntaxNode, value: float, culprit: SyntaxNode
) -> Iterator[Edit]:
    """Replace a literal that is not a dimension."""
    nearby = [value + 1, value - 1, -value, 0, 1, -1] if isinstance(value, int) else [0, 1, -value]
    parent = code.parents[node]
    is_term = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub)
    for other in dict.fromkeys(nearby):
        # Another edit removes a term, which is clearer than adding 0.
        if other != value and not (is_term and other == 0):
            cost = costs.WRONG_NUMBER
            yield code.replace(
                node, str(other), "wrong_number", cost, OTHER_NUMBER_MESSAGE, culprit
            )

    message = passes_if("replace {it}{around} with a value that comes from the arguments")
    for new in [*code.sizes_at(node), *code.variables_at(node, "float")]:
        if new in code.unused_variables:
            cost = costs.LITERAL_FOR_UNUSED_VARIABLE
            yield code.replace(node, new, "fixed_number", cost, message, culprit)
        elif value > 1:
            cost = costs.LITERAL_FOR_VARIABLE
            yield code.replace(node, new, "fixed_number", cost, message, culprit)

    if called_name(code.parents.get(parent)) == "as_strided" and code.main_input:
        new = f"{code.main_input}.stride(0)"
        message = passes_if("replace {it}{around} with a stride of the input")
        yield code.replace(node, new, "assumes_contiguous", costs.FIXED_STRIDE, message)


def other_variable_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Replace a variable with another variable."""
    value = code.value_of(node)
    if not is_variable_read(node) or value.kind == "other":
        return
    parent = code.parents[node]
    if isinstance(parent, ast.Call) and parent.func is node:
        return  # Calling another parameter adds a missing call by removing a correct one.
    # Do not replace the list in `for x in items` or in `items.append(...)`. The edited loop might
    # append to the list that it iterates over, and never end.
    if value.kind == "list" and isinstance(parent, ast.For | ast.Attribute):
        return
    any_tensor_fits = value.is_tensor and _only_metadata_is_used(code, node)
    kinds = TENSOR_KINDS if any_tensor_fits else (value.kind,)
    is_only_read = node.id in code.assigned_values and len(code.reads_of(node.id)) == 1
    message = passes_if("replace {it}{around} with another variable")
    for name, other in code.variables_at(node, *kinds).items():
        if name == node.id:
            continue
        cost = costs.WRONG_VARIABLE
        if other.ndim != value.ndim:
            cost += costs.OTHER_NDIM_PENALTY
        if name in code.unused_variables:
            cost -= costs.UNUSED_VARIABLE_DISCOUNT
        if is_only_read and not _holds_a_size(code, node):
            cost += costs.ONLY_READ_PENALTY
        yield code.replace(node, name, "wrong_name", cost, message)


def expression_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Replace a tensor expression with a variable, or an integer with a size or with 1."""
    value = code.value_of(node)
    if value.is_tensor and not is_variable_read(node):
        yield from _variable_for_expression_edits(code, node)
    is_computed_int = value.kind == "int" and literal_number(node) is None
    is_scalar_index = value.kind == "indices" and value.ndim == 0 and not is_variable_read(node)
    if is_computed_int or is_scalar_index:
        yield from _other_size_edits(code, node)
    if is_computed_int and _is_step_argument(code, node):
        yield code.replace(node, "1", "wrong_number", costs.WRONG_STEP, OTHER_NUMBER_MESSAGE)


def _is_step_argument(code: AnalyzedCode, node: SyntaxNode) -> bool:
    parent = code.parents[node]
    if isinstance(parent, ast.keyword):
        return parent.arg == "step"
    return isinstance(parent, ast.Call) and parameter_of(code, parent, node) == "step"


def _variable_for_expression_edits(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[Edit]:
    names_inside = names_in(tensor)
    for name in code.variables_at(tensor, code.kind_of(tensor)):
        if name in names_inside:
            message = passes_if(f"use just `{name}` in place of {{it}}")
            yield code.replace(tensor, name, "stray_call", costs.EXTRA_COMPUTATION, message)
        elif name in code.unused_variables:
            # An unused parameter is reported as a cause of its own.
            fact = "" if name in code.parameters else f"`{name}` is never used."
            message = passes_if(f"use `{name}` in place of {{it}}", fact)
            cost = costs.EXPRESSION_FOR_UNUSED_VARIABLE
            yield code.replace(tensor, name, "unused_argument", cost, message)


def _holds_a_size(code: AnalyzedCode, node: SyntaxNode) -> bool:
    """Return whether `node` is a variable that is taken from a shape, or is not the function's."""
    if not is_variable_read(node):
        return False
    if value := code.assigned_values.get(node.id):
        return _is_size(value) or attribute_name(value) == "shape"
    return not code.is_defined_at(node, node.id)


def _other_size_edits(code: AnalyzedCode, integer: SyntaxNode) -> Iterator[Edit]:
    # A variable's own edits replace it with the other variables.
    variables = code.variables_at(integer, "int")
    is_variable = is_variable_read(integer)
    holds_a_size = _holds_a_size(code, integer)
    message = passes_if("replace {it}{around} with another size")
    for size in code.sizes_at(integer):
        if size == code.text_of(integer) or (is_variable and size in variables):
            continue
        if size in code.unused_variables:
            cost = costs.INTEGER_FOR_UNUSED_SIZE
        elif _is_size(integer):
            cost = costs.WRONG_SIZE
        elif holds_a_size or size in code.parameters:
            cost = costs.INTEGER_FOR_SIZE
        else:
            continue
        yield code.replace(integer, size, "wrong_size", cost, message)


def order_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Reorder the items of a tuple or a list, the arguments of a call, or two operands."""
    parent = code.parents[node]
    culprit = node
    if isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript):
        parts, noun, culprit = node.elts, "comma-separated indices", parent
    elif isinstance(node, ast.Tuple | ast.List):
        parts, noun = node.elts, "items"
    elif isinstance(node, ast.Call):
        parts, noun = node.args, "arguments"
    elif isinstance(node, ast.BinOp) and not _is_commutative(code, node):
        parts, noun = [node.left, node.right], "two sides"
    else:
        return
    text_of = code.operand if isinstance(node, ast.BinOp) else code.text_of
    message = passes_if(f"change the order of the {noun} of {{it}}")
    penalty = costs.RENAMING_PENALTY if _only_gives_names(code, node) else 0
    for first, second in combinations(parts[:MAX_SWAPPED_PARTS], 2):
        new_texts = {first: text_of(second), second: text_of(first)}
        if not isinstance(node, ast.Call) or _are_alike(code, new_texts):
            cost = costs.SWAPPED_PAIR + penalty
            yield code.replace_all(new_texts, "wrong_order", cost, message, culprit)
    if not isinstance(node, ast.Call) or _are_alike(code, parts):
        for reordered in _reorderings(parts):
            new_texts = {old: text_of(new) for old, new in zip(parts, reordered)}
            cost = costs.REORDERED_PARTS + penalty
            yield code.replace_all(new_texts, "wrong_order", cost, message, culprit)


def _is_commutative(code: AnalyzedCode, node: ast.BinOp) -> bool:
    return isinstance(node.op, COMMUTATIVE_OPERATORS) and code.kind_of(node) != "list"


def _are_alike(code: AnalyzedCode, arguments: Iterable[ast.expr]) -> bool:
    """Return whether the arguments are all tensors, or none of them is."""
    return len({code.is_tensor(argument) for argument in arguments}) == 1


def _only_gives_names(code: AnalyzedCode, node: SyntaxNode) -> bool:
    """Return whether `node` is a side of `a, b = x, y`, or the left side of `a, b = x.shape`."""
    parent = code.parents[node]
    if not isinstance(parent, ast.Assign) or not isinstance(parent.targets[0], ast.Tuple):
        return False
    value = parent.value
    return isinstance(value, ast.Tuple) or _is_size(value) or attribute_name(value) == "shape"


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
    reads = [read for read in code.variable_reads if code.kind_of(read) not in ("other", "list")]
    # A scope is the reads that one edit may change: all of them, or those of one statement.
    by_statement = [list(group) for _, group in groupby(reads, key=code.statement_of)]
    for name in sorted({read.id for read in reads}):
        first_read = next(read for read in reads if read.id == name)
        scopes = [each for each in (reads, *by_statement) if any(r.id == name for r in each)]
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
        swaps = {
            read: new for read, new in every_swap.items() if not _only_metadata_is_used(code, read)
        }
        if len(set(swaps.values())) < 2:
            swaps = every_swap
        culprit = min(swaps, key=code.span)
        message = passes_if(f"swap `{name}` and `{other}` in some of the places that use them")
        if _are_defined(code, swaps):
            yield code.replace_all(
                swaps, "swapped_names", costs.SWAPPED_VARIABLES, message, culprit
            )
    if len(name_to_other) > 1 and _are_defined(code, name_to_other):
        culprit = next(iter(name_to_other))
        message = passes_if("replace {it} with another variable, here and further on")
        cost = costs.WRONG_VARIABLE_THROUGHOUT
        yield code.replace_all(name_to_other, "wrong_name", cost, message, culprit)


def _are_defined(code: AnalyzedCode, new_names: dict[ast.Name, str]) -> bool:
    """Return whether each new name has a value at the read that it replaces."""
    return all(code.is_defined_at(read, name) for read, name in new_names.items())
