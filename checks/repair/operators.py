"""Edits that change an operator, remove one, or add one that is missing."""

import ast
from collections.abc import Iterator

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.syntax import SyntaxNode, attribute_name, is_variable_read, literal_number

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
BELOW_ZERO_MESSAGE = "{it}{around} can fall below 0"


def _symbol(operator: ast.operator | ast.cmpop) -> str:
    """Return how `operator` is written, or "" if it is not in `OPERATOR_SYMBOLS`."""
    return OPERATOR_SYMBOLS.get(type(operator), "")


def _replace_with_operation(
    code: AnalyzedCode, node: SyntaxNode, operation: str, mistake: str, cost: float, message: str
) -> Edit:
    """Return an edit like `code.replace`, with parentheses around `operation` if it needs them."""
    return code.replace(node, code.parenthesize_for(node, operation), mistake, cost, message)


def operator_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Change, regroup or remove an operator that the learner wrote."""
    match node:
        case ast.BinOp(left, operator, right):
            yield from _similar_operator_edits(code, node, left, _symbol(operator), right)
            yield from _extra_operand_edits(code, node)
            yield from _grouping_edits(code, node)
            yield from _arithmetic_pitfall_edits(code, node)
        case ast.Compare(left, [comparison], [right]):
            yield from _similar_operator_edits(code, node, left, _symbol(comparison), right)
        case ast.Compare(ops=[_, _]):
            yield from _chained_comparison_edits(code, node)
        case ast.BoolOp():
            yield from _and_or_edits(code, node)
        case ast.UnaryOp(operator, operand) if literal_number(node) is None:
            is_minus = isinstance(operator, ast.USub)
            message = "{it} has the wrong sign" if is_minus else "{it} is the wrong way round"
            new = code.operand(operand)
            yield code.replace(node, new, "wrong_sign", costs.EXTRA_UNARY_OPERATOR, message)


def _similar_operator_edits(
    code: AnalyzedCode, node: ast.expr, left: ast.expr, symbol: str, right: ast.expr
) -> Iterator[Edit]:
    for other in SIMILAR_OPERATORS.get(symbol, ()):
        new = f"{code.operand(left)} {other} {code.operand(right)}"
        cost = costs.WRONG_OPERATOR
        if {symbol, other} in ({"<", "<="}, {">", ">="}):
            cost -= costs.STRICTNESS_DISCOUNT
            message = "{it} is wrong where the two sides are equal"
            yield _replace_with_operation(code, node, new, "off_by_one", cost, message)
        else:
            message = f"`{symbol}` is the wrong operator in {{it}}"
            yield _replace_with_operation(code, node, new, "wrong_operator", cost, message)


def _extra_operand_edits(code: AnalyzedCode, node: ast.BinOp) -> Iterator[Edit]:
    symbol = _symbol(node.op)
    left, right = code.operand(node.left), code.operand(node.right)
    if literal_number(node.right) == 1 and symbol in ("+", "-", ""):
        yield code.replace(node, left, "off_by_one", costs.EXTRA_ONE, "{it} is off by one")
    else:
        message = f"`{symbol} {code.text_of(node.right)}` does not belong in {{it}}"
        yield code.replace(node, left, "stray_term", costs.EXTRA_RIGHT_OPERAND, message)
    message = f"`{code.text_of(node.left)}` does not belong in {{it}}"
    yield code.replace(node, right, "stray_term", costs.EXTRA_LEFT_OPERAND, message)

    addend = literal_number(node.right)
    if symbol == "+" and addend is not None and 0 < addend <= 1:
        new = f"{left}.clamp(min=1)"
        message = "{it} changes every value, and only a 0 needed changing"
        yield code.replace(node, new, "added_constant", costs.ADDS_INSTEAD_OF_CLAMPING, message)


def _grouping_edits(code: AnalyzedCode, node: ast.BinOp) -> Iterator[Edit]:
    """Turn `(a + b) * c` into `a + (b * c)`, and the other way round."""
    outer = _symbol(node.op)
    if not outer:
        return
    regrouped = []
    if isinstance(node.left, ast.BinOp) and (inner := _symbol(node.left.op)):
        a, b, c = map(code.operand, (node.left.left, node.left.right, node.right))
        regrouped.append(f"{a} {inner} ({b} {outer} {c})")
    if isinstance(node.right, ast.BinOp) and (inner := _symbol(node.right.op)):
        a, b, c = map(code.operand, (node.left, node.right.left, node.right.right))
        regrouped.append(f"({a} {outer} {b}) {inner} {c}")
    message = "{it} is not grouped as it should be"
    for new in regrouped:
        cost = costs.WRONG_GROUPING
        yield _replace_with_operation(code, node, new, "wrong_grouping_of_terms", cost, message)


def _arithmetic_pitfall_edits(code: AnalyzedCode, node: ast.BinOp) -> Iterator[Edit]:
    """Rewrite `a // n - b // n` and `x * mask`, which look right but fail on some inputs."""
    match node:
        case ast.BinOp(ast.BinOp(a, ast.FloorDiv(), n), ast.Sub(), ast.BinOp(b, ast.FloorDiv())):
            new = f"({code.operand(a)} - {code.operand(b)}) // {code.operand(n)}"
            message = "{it} rounds twice, which can differ from rounding once"
            cost = costs.ROUNDS_TWICE
            yield _replace_with_operation(code, node, new, "rounds_twice", cost, message)
        case ast.BinOp(left, ast.Mult(), right):
            message = "{it} masks by multiplying, and 0 times inf or NaN is NaN"
            cost = costs.MASKS_BY_PRODUCT
            for mask, data in ((left, right), (right, left)):
                if code.kind_of(mask) == "mask":
                    new = f"{code.operand(data)}.where({code.text_of(mask)}, 0)"
                    yield code.replace(node, new, "masks_by_product", cost, message)


def _and_or_edits(code: AnalyzedCode, node: ast.BoolOp) -> Iterator[Edit]:
    is_and = isinstance(node.op, ast.And)
    keyword, opposite, elementwise = ("and", "or", "&") if is_and else ("or", "and", "|")
    operands = [code.operand(value) for value in node.values]

    new = f" {opposite} ".join(operands)
    message = f"`{keyword}` is the wrong operator in {{it}}"
    yield code.replace(node, new, "wrong_operator", costs.WRONG_OPERATOR, message)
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
        message = f"in {{it}}, `{symbol}` is worked out before the comparisons"
        cost = costs.COMPARISON_PRECEDENCE
        yield code.replace(node, new, "wrong_grouping_of_terms", cost, message)


def _elementwise_edit(code: AnalyzedCode, node: ast.expr, new: str) -> Edit:
    """Return an edit that replaces Python's own logic with `new`, which uses `&` or `|`."""
    message = "{it} asks for one truth value, and a tensor has many"
    cost = costs.ONE_TRUTH_VALUE
    return _replace_with_operation(code, node, new, "one_truth_value", cost, message)


def missing_operation_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add an operation to a value, such as `+ 1`, a minus sign, a clamp, or `* scale`."""
    kind = code.kind_of(node)
    if kind == "list" and is_variable_read(node):
        message = "the first of {it} is used twice"
        cost = costs.FIRST_ITEM_USED_TWICE
        yield code.replace(node, f"{node.id}[1:]", "counted_twice", cost, message)
    if kind not in ("int", "float", *TENSOR_KINDS) or literal_number(node) is not None:
        return
    if attribute_name(code.parents[node]) in METADATA_ATTRIBUTES:
        return

    operand = code.operand(node)
    if kind == "mask":
        message = "{it}{around} is True where it should be False"
        cost = costs.INVERTED_MASK
        yield _replace_with_operation(code, node, f"~{operand}", "inverted_mask", cost, message)
        return
    if kind == "floats" and is_variable_read(node):
        new = f"torch.zeros_like({operand})"
        message = "{it}{around} brings its own values along, where zeros belong"
        yield code.replace(node, new, "wrong_start", costs.VALUES_FOR_ZEROS, message)
    message = "{it}{around} has the wrong sign"
    cost = costs.MISSING_MINUS
    yield _replace_with_operation(code, node, f"-{operand}", "wrong_sign", cost, message)

    yield from _missing_variable_edits(code, node)
    if kind in ("int", "indices"):
        yield from _index_arithmetic_edits(code, node)
    if kind == "int":
        yield from _int_limit_edits(code, node)
    elif kind in TENSOR_KINDS:
        yield from _tensor_limit_edits(code, node)


def _missing_variable_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Apply `+`, `-` or `*` to a value and an unused parameter, or an index and an int variable."""
    operand = code.operand(node)
    is_integer = code.kind_of(node) in ("int", "indices")
    for name, value in code.variables_at(node, "float", "int", "floats", "indices").items():
        if name in code.unused_variables and name in code.parameters:
            message = f"{{it}} takes no account of `{name}`"
            cost = costs.MISSING_UNUSED_PARAMETER
            for symbol in ("*", "+", "-"):
                new = f"{operand} {symbol} {name}"
                yield _replace_with_operation(code, node, new, "unused_argument", cost, message)
        if is_integer and value.kind == "int":
            message = "{it}{around} lacks a term"
            cost = costs.MISSING_TERM
            for symbol in ("+", "*", "-"):
                new = f"{operand} {symbol} {name}"
                yield _replace_with_operation(code, node, new, "missing_term", cost, message)


def _index_arithmetic_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add or subtract 1, or wrap a negative index with `%`."""
    operand = code.operand(node)
    parent = code.parents[node]
    # Adding 1 to any term of a sum has the same effect, so only the whole sum is blamed.
    is_term = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub)
    if not is_term:
        message = "{it}{around} is off by one"
        for new in (f"{operand} + 1", f"{operand} - 1"):
            yield _replace_with_operation(code, node, new, "off_by_one", costs.MISSING_ONE, message)

    message = "{it}{around} can be negative, and is not turned into the position that it means"
    cost = costs.UNWRAPPED_VARIABLE if is_variable_read(node) else costs.UNWRAPPED_EXPRESSION
    for size in code.sizes_at(node):
        new = f"{operand} % {size}"
        yield _replace_with_operation(code, node, new, "unwrapped_index", cost, message)


def _int_limit_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    text = code.text_of(node)
    new = f"max({text}, 0)"
    yield code.replace(node, new, "unbounded", costs.INTEGER_BELOW_ZERO, BELOW_ZERO_MESSAGE)
    message = "{it}{around} can run past the end"
    for size in code.sizes_at(node):
        new = f"min({text}, {size})"
        yield code.replace(node, new, "unbounded", costs.INTEGER_PAST_THE_END, message)


def _tensor_limit_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Clamp a tensor, or replace the elements that a mask leaves out."""
    tensor = code.operand(node)
    value = code.value_of(node)
    parent = code.parents[node]

    is_division = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Div)
    is_right_operand = isinstance(parent, ast.BinOp) and parent.right is node
    cost = costs.UNCLAMPED_DIVISOR if is_division and is_right_operand else costs.UNCLAMPED_TENSOR
    message = "{it} can be 0, and is divided by"
    yield code.replace(node, f"{tensor}.clamp(min=1)", "divides_by_zero", cost, message)

    if is_variable_read(node):
        for name, mask in code.variables_at(node, "mask").items():
            if mask.shape == value.shape:
                message = f"{{it}}{{around}} still has the entries that `{name}` leaves out"
                for safe_value in (1, 0):
                    new = f"{tensor}.where({name}, {safe_value})"
                    yield code.replace(node, new, "unmasked", costs.MISSING_MASK, message)
    if value.kind == "indices":
        new = f"{tensor}.clamp(min=0)"
        yield code.replace(node, new, "unbounded", costs.INDEX_BELOW_ZERO, BELOW_ZERO_MESSAGE)
