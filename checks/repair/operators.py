"""Edits that change an operator, remove one, or add one that is missing."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.messages import passes_if, quote_code
from checks.repair.syntax import SyntaxNode, attribute_name, is_variable_read, literal_number
from checks.runtime import operation_groups as groups

OPERATOR_SYMBOLS: dict[type[ast.operator | ast.cmpop], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.MatMult: "@",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
#: For each operator, the ones that are tried in its place.
SIMILAR_OPERATORS = {
    "+": ("-", "*"),
    "-": ("+",),
    "*": ("+", "/", "//"),
    "/": ("//", "*"),
    "//": ("%", "/"),
    "%": ("//",),
    "&": ("|",),
    "|": ("&",),
    "<": ("<=", ">", ">="),
    "<=": ("<", ">", ">="),
    ">": (">=", "<", "<="),
    ">=": (">", "<", "<="),
    "==": ("!=", "<"),
    "!=": ("==", "<"),
}
#: An operator can take the place of another in its group, with no change to the parentheses.
PRECEDENCE_GROUPS = ({"+", "-"}, {"*", "/", "//", "%"}, {"<", "<=", ">", ">=", "==", "!="})
#: These methods start from the values of the tensor that they are called on.
KEEP_THEIR_TARGET = groups.SLICE_WRITES | groups.SCATTERS | {"clone"}

OFF_BY_ONE_MESSAGE = passes_if("change the value of {it}{around} by 1")
WRONG_SIGN_MESSAGE = passes_if("change the sign of {it}{around}")


def _symbol(operator: ast.operator | ast.cmpop) -> str:
    """Return how `operator` is written, or "" if it is not in `OPERATOR_SYMBOLS`."""
    return OPERATOR_SYMBOLS.get(type(operator), "")


def _replace_with_operation(
    code: AnalyzedCode, node: SyntaxNode, operation: str, mistake: str, cost: float, message: str
) -> Edit:
    """Return an edit like `code.replace`, with parentheses around `operation` if it needs them."""
    return code.replace(node, code.parenthesize_for(node, operation), mistake, cost, message)


def logic_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Change a comparison, an `and`, an `or`, a `not` or a `~`."""
    match node:
        case ast.Compare(left, [comparison], [right]):
            yield from _similar_operator_edits(code, node, left, _symbol(comparison), right)
        case ast.Compare(ops=[_, _]):
            yield from _chained_comparison_edits(code, node)
        case ast.BoolOp():
            yield from _and_or_edits(code, node)
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            message = passes_if("remove the negation from {it}{around}")
            new = code.operand(operand)
            yield code.replace(node, new, "wrong_sign", costs.EXTRA_UNARY_OPERATOR, message)


def arithmetic_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Change or remove any other operator that the learner wrote."""
    match node:
        case ast.BinOp(left, operator, right):
            yield from _similar_operator_edits(code, node, left, _symbol(operator), right)
            yield from _extra_operand_edits(code, node)
            yield from _double_rounding_edits(code, node)
        case ast.UnaryOp(ast.USub(), operand) if literal_number(node) is None:
            new, cost = code.operand(operand), costs.EXTRA_UNARY_OPERATOR
            yield code.replace(node, new, "wrong_sign", cost, WRONG_SIGN_MESSAGE)


def _similar_operator_edits(
    code: AnalyzedCode, node: ast.expr, left: ast.expr, symbol: str, right: ast.expr
) -> Iterator[Edit]:
    for other in SIMILAR_OPERATORS.get(symbol, ()):
        if {symbol, other} in ({"<", "<="}, {">", ">="}):
            mistake, cost = "off_by_one", costs.WRONG_OPERATOR - costs.STRICTNESS_DISCOUNT
            is_true = symbol.endswith("=")
            fact = f"{{it}} is {is_true} when its two sides are equal."
            message = passes_if(f"make it {not is_true} in that case", fact)
        else:
            mistake, cost = "wrong_operator", costs.WRONG_OPERATOR
            fact = "`/` gives floats, even for integers." if (symbol, other) == ("/", "//") else ""
            message = passes_if(f"replace `{symbol}` with another operator in {{it}}", fact)
        new = f"{code.operand(left)} {other} {code.operand(right)}"
        edit = _replace_with_operation(code, node, new, mistake, cost, message)
        if any({symbol, other} <= group for group in PRECEDENCE_GROUPS):
            (_, start), (end, _) = code.span(left), code.span(right)
            between = code.text[start:end].replace(symbol, other, 1)
            edit = replace(edit, replacements=(((start, end), between),))
        yield edit


def _extra_operand_edits(code: AnalyzedCode, node: ast.BinOp) -> Iterator[Edit]:
    left = _operand_in_place_of(code, node, node.left)
    number = literal_number(node.right)
    if number == 1 and isinstance(node.op, ast.Add | ast.Sub):
        yield code.replace(node, left, "off_by_one", costs.EXTRA_ONE, OFF_BY_ONE_MESSAGE)
    else:
        message = _extra_operand_message(code, node.right)
        yield code.replace(node, left, "stray_term", costs.EXTRA_RIGHT_OPERAND, message)
    right = _operand_in_place_of(code, node, node.right)
    message = _extra_operand_message(code, node.left)
    yield code.replace(node, right, "stray_term", costs.EXTRA_LEFT_OPERAND, message)

    is_small_addend = isinstance(node.op, ast.Add) and number is not None and 0 < number <= 1
    if is_small_addend and code.is_tensor(node.left):
        new = f"{code.operand(node.left)}.clamp(min=1)"
        fact = "{it} adds a constant to every element."
        message = passes_if("change only the elements that are below 1", fact)
        yield code.replace(node, new, "added_constant", costs.ADDS_INSTEAD_OF_CLAMPING, message)


def _extra_operand_message(code: AnalyzedCode, operand: ast.expr) -> str:
    return passes_if(f"leave the operand {quote_code(code.text_of(operand))} out of {{it}}")


def _operand_in_place_of(code: AnalyzedCode, node: ast.BinOp, operand: ast.expr) -> str:
    if isinstance(operand, ast.BinOp):
        return code.parenthesize_for(node, code.text_of(operand))
    return code.operand(operand)


def _double_rounding_edits(code: AnalyzedCode, node: ast.BinOp) -> Iterator[Edit]:
    """Turn `a // n - b // n` into `(a - b) // n`."""
    match node:
        case ast.BinOp(ast.BinOp(a, ast.FloorDiv(), n), ast.Sub(), ast.BinOp(b, ast.FloorDiv())):
            new = f"({code.operand(a)} - {code.operand(b)}) // {code.operand(n)}"
            message = passes_if("round only once in {it}", fact="Each `//` rounds down.")
            cost = costs.ROUNDS_TWICE
            yield _replace_with_operation(code, node, new, "rounds_twice", cost, message)


def _and_or_edits(code: AnalyzedCode, node: ast.BoolOp) -> Iterator[Edit]:
    is_and = isinstance(node.op, ast.And)
    keyword, opposite, elementwise = ("and", "or", "&") if is_and else ("or", "and", "|")
    operands = [code.operand(value) for value in node.values]

    new = f" {opposite} ".join(operands)
    message = passes_if(f"replace `{keyword}` with another operator in {{it}}")
    yield code.replace(node, new, "wrong_operator", costs.AND_FOR_OR, message)
    if any(map(code.is_tensor, node.values)):
        yield _elementwise_edit(code, node, f" {elementwise} ".join(operands))


def _chained_comparison_edits(code: AnalyzedCode, node: ast.Compare) -> Iterator[Edit]:
    """Split `a < b < c`, and `a < b & c < d`, which Python reads as `a < (b & c) < d`."""
    middle_node, right_node = node.comparators
    left, middle, right = map(code.operand, (node.left, middle_node, right_node))
    first, second = (_symbol(comparison) or "is" for comparison in node.ops)
    yield _elementwise_edit(code, node, f"({left} {first} {middle}) & ({middle} {second} {right})")

    if isinstance(middle_node, ast.BinOp) and (symbol := _symbol(middle_node.op)):
        first_comparison = f"{left} {first} {code.text_of(middle_node.left)}"
        second_comparison = f"{code.text_of(middle_node.right)} {second} {right}"
        new = f"({first_comparison}) {symbol} ({second_comparison})"
        fact = f"Python computes `{symbol}` before it computes a comparison."
        message = passes_if("make Python compute the comparisons in {it} first", fact)
        cost = costs.COMPARISON_PRECEDENCE
        yield code.replace(node, new, "wrong_grouping_of_terms", cost, message)


def _elementwise_edit(code: AnalyzedCode, node: ast.expr, new: str) -> Edit:
    """Return an edit that replaces Python's own logic with `new`, which uses `&` or `|`."""
    fact = "Python's own logical operators do not work element by element."
    message = passes_if("combine the conditions in {it} with operators that do", fact)
    cost = costs.ONE_TRUTH_VALUE
    return _replace_with_operation(code, node, new, "one_truth_value", cost, message)


def missing_operation_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add an operation to a value, such as `+ 1`, a minus sign, a clamp, or `* scale`."""
    kind = code.kind_of(node)
    parent = code.parents[node]
    if kind == "list" and is_variable_read(node) and isinstance(parent, ast.For):
        message = passes_if("skip the first item of {it} in the loop")
        cost = costs.FIRST_ITEM_USED_TWICE
        yield code.replace(node, f"{node.id}[1:]", "counted_twice", cost, message)
    if kind not in ("int", "float", *TENSOR_KINDS) or literal_number(node) is not None:
        return
    if attribute_name(parent) in METADATA_ATTRIBUTES:
        return

    operand = code.operand(node)
    if kind == "mask":
        message = passes_if("invert the mask {it}{around}")
        cost = costs.INVERTED_MASK
        yield _replace_with_operation(code, node, f"~{operand}", "inverted_mask", cost, message)
        return
    if is_variable_read(node) or isinstance(node, ast.Call):
        cost = costs.MISSING_MINUS
        new = f"-{operand}"
        yield _replace_with_operation(code, node, new, "wrong_sign", cost, WRONG_SIGN_MESSAGE)
    if kind == "floats":
        yield from _float_tensor_edits(code, node)
    if kind in ("int", "indices"):
        yield from _index_arithmetic_edits(code, node)
        yield from _negative_index_edits(code, node)
    if kind in TENSOR_KINDS:
        yield from _invalid_element_edits(code, node)


def _float_tensor_edits(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[Edit]:
    """Start from zeros in place of a tensor's values, or apply a parameter that nothing reads."""
    operand = code.operand(tensor)
    method = attribute_name(code.parents[tensor])
    if is_variable_read(tensor) and method.removesuffix("_") in KEEP_THEIR_TARGET:
        new = f"torch.zeros_like({operand})"
        message = passes_if(f"call `{method}` on a different tensor in place of {{it}}")
        yield code.replace(tensor, new, "wrong_start", costs.VALUES_FOR_ZEROS, message)
    for name in code.variables_at(tensor, "float", "int", "floats"):
        if name in code.unused_variables and name in code.parameters:
            message = passes_if(f"combine {{it}} with `{name}`")
            cost = costs.MISSING_UNUSED_PARAMETER
            for symbol in ("*", "+"):
                new = f"{operand} {symbol} {name}"
                yield _replace_with_operation(code, tensor, new, "unused_argument", cost, message)


def _is_sum(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _index_arithmetic_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add or subtract 1, or multiply a term of a flat index by a size."""
    operand = code.operand(node)
    # Arithmetic on the tensor that a helper returns would make up for a mistake in the helper.
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and code.is_tensor(node):
        return
    # Adding 1 to any term of a sum has the same effect, so only the whole sum is blamed.
    if not _is_sum(code.parents[node]):
        cost = costs.MISSING_ONE
        if _is_sum(node):
            operand = code.text_of(node)
            cost -= costs.WHOLE_SUM_DISCOUNT
        for new in (f"{operand} + 1", f"{operand} - 1"):
            yield _replace_with_operation(code, node, new, "off_by_one", cost, OFF_BY_ONE_MESSAGE)
    elif code.is_tensor(node) and not isinstance(node, ast.BinOp):
        message = passes_if("multiply {it}{around} by a size")
        for size in code.sizes_at(node):
            new = f"{operand} * {size}"
            yield code.replace(node, new, "missing_term", costs.MISSING_FACTOR, message)


def _negative_index_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Wrap an index that the answer was given, or replace the negative elements of an index.

    An index that the answer computed is never wrapped. That would hide a mistake in its formula.
    """
    if is_variable_read(node) and node.id not in code.assigned_values:
        message = passes_if("wrap {it}{around} into the valid range of indices")
        cost = costs.UNWRAPPED_INPUT
        for size in code.sizes_at(node):
            if size != node.id:
                new = f"{node.id} % {size}"
                yield _replace_with_operation(code, node, new, "unwrapped_index", cost, message)
    if is_variable_read(node) and code.is_tensor(node):
        message = passes_if("first replace the negative elements of {it}{around}")
        new = f"{node.id}.clamp(min=0)"
        yield code.replace(node, new, "unbounded", costs.INDEX_BELOW_ZERO, message)


def _invalid_element_edits(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[Edit]:
    """Keep a divisor from being 0, or replace the elements that a mask leaves out."""
    operand = code.operand(tensor)
    match code.parents[tensor]:
        case ast.BinOp(_, ast.Div(), divisor) if divisor is tensor:
            fact = "Dividing a tensor by 0 gives inf or NaN."
            message = passes_if("make sure that the divisor {it} is at least 1", fact)
            new = f"{operand}.clamp(min=1)"
            yield code.replace(tensor, new, "divides_by_zero", costs.UNCLAMPED_DIVISOR, message)
    if not is_variable_read(tensor):
        return
    for name, mask in code.variables_at(tensor, "mask").items():
        if mask.shape == code.value_of(tensor).shape:
            change = f"first give {{it}}{{around}} a safe value where `{name}` is False"
            message = passes_if(change)
            for safe_value in (1, 0):
                new = f"{operand}.where({name}, {safe_value})"
                yield code.replace(tensor, new, "unmasked", costs.MISSING_MASK, message)
