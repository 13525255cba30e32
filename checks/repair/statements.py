"""Edits of whole statements."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from checks.repair import costs
from checks.repair.code import TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.syntax import SyntaxNode, called_name, indices_of, names_in

#: An in-place write may mention many parameters. We try to clone at most this many, from the first.
MAX_CLONED_PARAMETERS = 3


def _join_lines(statement: ast.stmt, *lines: str) -> str:
    """Join `lines` so that they can replace `statement`, at its indentation."""
    indentation = " " * statement.col_offset
    return f"\n{indentation}".join(lines)


def assignment_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Change how an assignment or an in-place call writes, or which tensor it writes to."""
    if isinstance(node, ast.Assign | ast.AugAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if isinstance(node, ast.Assign):
            yield from _plain_assignment_edits(code, node, target)
        else:
            yield from _augmented_assignment_edits(code, node)
        if isinstance(target, ast.Subscript):
            yield from _accumulation_edits(code, node, target)
        if not isinstance(target, ast.Name):
            yield from _cloned_parameter_edits(code, node, target)
    elif isinstance(node, ast.Expr) and called_name(node.value).endswith("_"):
        yield from _cloned_parameter_edits(code, node, node.value)


def _with_each_operator(code: AnalyzedCode, target: ast.expr, value: ast.expr) -> list[str]:
    left, right = code.text_of(target), code.text_of(value)
    return [f"{left} {symbol} {right}" for symbol in ("=", "+=", "-=")]


def _plain_assignment_edits(
    code: AnalyzedCode, node: ast.Assign, target: ast.expr
) -> Iterator[Edit]:
    if isinstance(target, ast.Subscript):
        message = "{it} replaces what is there"
        cost = costs.ASSIGNS_INSTEAD_OF_ADDING
        for new in _with_each_operator(code, target, node.value):
            yield code.replace(node, new, "wrong_operator", cost, message)
    elif isinstance(target, ast.Name) and code.text_of(target) in code.parameters:
        name = target.id
        new = f"{name}.copy_({code.text_of(node.value)})"
        message = f"{{it}} only moves the name `{name}`, and the caller's tensor stays as it was"
        yield code.replace(node, new, "not_in_place", costs.REBINDS_PARAMETER, message)
    elif isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
        clones = {item: f"{code.operand(item)}.clone()" for item in node.value.elts}
        message = "the right side of {it} holds views, which the first write changes"
        yield code.replace_all(clones, "missing_copy", costs.SWAP_THROUGH_VIEWS, message, node)


def _augmented_assignment_edits(code: AnalyzedCode, node: ast.AugAssign) -> Iterator[Edit]:
    message = "{it} changes what is there in the wrong way"
    for new in _with_each_operator(code, node.target, node.value):
        yield code.replace(node, new, "wrong_operator", costs.WRONG_AUGMENTED_OPERATOR, message)
    if isinstance(node.target, ast.Name):
        name = code.text_of(node.target)
        new = f"{name} = {ast.unparse(ast.BinOp(ast.Name(name), node.op, node.value))}"
        message = "{it} works in place"
        yield code.replace(node, new, "changed_input", costs.IN_PLACE_OPERATOR, message)


def _accumulation_edits(
    code: AnalyzedCode, node: ast.Assign | ast.AugAssign, target: ast.Subscript
) -> Iterator[Edit]:
    """Replace `x[index] += value`, which writes a duplicate index once, with a call that adds."""
    indices = indices_of(target)
    tensor_dims = [dim for dim, index in enumerate(indices) if code.kind_of(index) == "indices"]
    if not tensor_dims:
        return
    tensor = code.operand(target.value)
    value = code.text_of(node.value)
    message = "{it} writes once to a position that is named twice"

    if not code.is_tensor(node.value):
        message += f", so the count never passes {value}"
        value = f"{tensor}.new_full((), {value})"
    elif len(tensor_dims) == 1:
        [dim] = tensor_dims
        # Unlike indexing, `index_add_` does not accept a negative index.
        wrapped = f"{code.operand(indices[dim])} % {tensor}.shape[{dim}]"
        for index, cost in (
            (code.text_of(indices[dim]), costs.NEEDS_INDEX_ADD),
            (wrapped, costs.NEEDS_WRAPPED_INDEX_ADD),
        ):
            new = f"{tensor}.index_add_({dim}, {index}, {value})"
            yield code.replace(node, new, "repeats_lost", cost, message)

    if len(tensor_dims) == len(indices):
        index_list = ", ".join(map(code.text_of, indices))
        new = f"{tensor}.index_put_(({index_list},), {value}, accumulate=True)"
        yield code.replace(node, new, "repeats_lost", costs.NEEDS_INDEX_PUT, message)
    else:
        # `index_put_` takes no slices, so it is given the flat index of each selected element.
        arange = f"torch.arange({tensor}.numel(), device={tensor}.device)"
        flat_index = f"{arange}.view({tensor}.shape)[{code.text_of(target.slice)}]"
        new = f"{tensor}.view(-1).index_put_(({flat_index},), {value}, accumulate=True)"
        yield code.replace(node, new, "repeats_lost", costs.NEEDS_FLAT_INDEX_PUT, message)


def _cloned_parameter_edits(
    code: AnalyzedCode, write: ast.stmt, target: ast.expr
) -> Iterator[Edit]:
    """Add `x = x.clone()` for a parameter `x` that `target` mentions.

    If `write` is inside a loop or another block, the new line goes before the outermost block.
    """
    outermost = write
    while code.parents[outermost] is not code.function:
        outermost = code.statement_of(code.parents[outermost])
    parameters = [name for name in names_in(target) if name in code.parameters]
    for name in parameters[:MAX_CLONED_PARAMETERS]:
        new = _join_lines(outermost, f"{name} = {name}.clone()", code.text_of(outermost))
        message = f"{{it}} writes into the caller's `{name}`"
        cost = costs.MISSING_CLONE_OF_PARAMETER
        yield code.replace(outermost, new, "changed_input", cost, message, culprit=write)


def control_flow_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add or remove a statement, assign or return a result, or change an `elif` or a `with`."""
    if not isinstance(node, ast.stmt):
        return
    yield from _return_edits(code, node)
    text = code.text_of(node)

    if isinstance(node, ast.Expr) and code.is_tensor(node.value):
        if name := _leftmost_name(node.value):
            message = "the result of {it} is thrown away"
            cost = costs.RESULT_NOT_ASSIGNED
            yield code.replace(node, f"{name} = {text}", "result_discarded", cost, message)
    if isinstance(node, ast.If) and text.startswith("elif"):
        new = "if" + text.removeprefix("elif")
        message = "{it} is not tested once the branch above it has been taken"
        yield code.replace(node, new, "exclusive_branches", costs.ELIF_FOR_IF, message, node.test)
    if isinstance(node, ast.With):
        body = _join_lines(node, *map(code.text_of, node.body))
        message = "{it} does not belong there"
        manager = node.items[0].context_expr
        yield code.replace(node, body, "stray_call", costs.EXTRA_WITH_BLOCK, message, manager)
    # An answer that takes no tensors may take functions, as a timing exercise does.
    if not code.main_input:
        message = "a call is missing before {it}"
        for name in code.parameters:
            new = _join_lines(node, f"{name}()", text)
            yield code.replace(node, new, "missing_call", costs.MISSING_CALL, message)
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.If):
        message = "{it} should not be there"
        yield code.replace(node, "pass", "stray_statement", costs.EXTRA_STATEMENT, message)


def _return_edits(code: AnalyzedCode, node: ast.stmt) -> Iterator[Edit]:
    """Copy the returned value into the first argument, or add a `return` that is missing."""
    if isinstance(node, ast.Return):
        if node.value:
            first = code.parameters[0] if code.parameters else ""
            new = f"{first}.copy_({code.text_of(node.value)})"
            message = f"{{it}} is a new tensor, and not `{first}` itself"
            yield code.replace(node.value, new, "not_in_place", costs.RETURNS_NEW_TENSOR, message)
    elif isinstance(code.function, ast.FunctionDef) and node is code.function.body[-1]:
        text = code.text_of(node)
        message = "nothing is returned after {it}"
        if isinstance(node, ast.Expr):
            new = f"return {text}"
            yield code.replace(node, new, "missing_return", costs.MISSING_RETURN_KEYWORD, message)
        for name in dict.fromkeys([*names_in(node), *code.variables_at(node, *TENSOR_KINDS)]):
            new = _join_lines(node, text, f"return {name}")
            yield code.replace(node, new, "missing_return", costs.MISSING_RETURN_STATEMENT, message)


def _leftmost_name(node: ast.expr) -> str:
    """Return "x" for `x[0].add(1)`, or "" if the chain does not start with a name."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def statement_order_edits(code: AnalyzedCode) -> Iterator[Edit]:
    """Swap each simple statement with the next one in the same block."""
    for first, second in pairwise(code.statements):
        if _can_move(first) and _can_move(second) and code.parents[first] is code.parents[second]:
            swapped = {first: code.text_of(second), second: code.text_of(first)}
            message = "{it} comes too early"
            yield code.replace_all(swapped, "wrong_order", costs.SWAPPED_STATEMENTS, message, first)


def _can_move(statement: ast.stmt) -> bool:
    return not hasattr(statement, "body") and not isinstance(statement, ast.Return)
