"""Edits of whole statements."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from torch import Tensor

from checks.repair import costs
from checks.repair.calls import WRITES_INSTEAD_OF_READING_MESSAGE
from checks.repair.code import TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.messages import passes_if
from checks.repair.syntax import SyntaxNode, called_name, indices_of, is_variable_read, names_in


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
            yield from _read_for_write_edits(code, node, target)
        if not isinstance(target, ast.Name):
            yield from _cloned_parameter_edits(code, node, target)
    elif isinstance(node, ast.Expr) and called_name(node.value).endswith("_"):
        yield from _cloned_parameter_edits(code, node, node.value)


def _with_operator(code: AnalyzedCode, target: ast.expr, symbol: str, value: ast.expr) -> str:
    return f"{code.text_of(target)} {symbol} {code.text_of(value)}"


def _plain_assignment_edits(
    code: AnalyzedCode, node: ast.Assign, target: ast.expr
) -> Iterator[Edit]:
    is_int_in_loop = isinstance(code.parents[node], ast.For) and code.kind_of(node.value) == "int"
    if isinstance(target, ast.Subscript) or is_int_in_loop:
        new = _with_operator(code, target, "+=", node.value)
        message = passes_if("add to the old value instead", fact="{it} replaces the old value.")
        yield code.replace(node, new, "wrong_operator", costs.ASSIGNS_INSTEAD_OF_ADDING, message)
    elif isinstance(target, ast.Name) and target.id in code.parameters:
        name = target.id
        if not _is_needless_copy(node.value, name):
            new = f"{name}.copy_({code.text_of(node.value)})"
            fact = f"Assigning to the name `{name}` does not change the caller's tensor."
            message = passes_if("change {it} so that it writes into that tensor", fact)
            yield code.replace(node, new, "not_in_place", costs.REBINDS_PARAMETER, message)
    elif isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
        views = [item for item in node.value.elts if isinstance(item, ast.Subscript)]
        clones = {view: f"{code.text_of(view)}.clone()" for view in views if code.is_tensor(view)}
        if clones:
            fact = "Basic indexing returns a view, which changes when its tensor changes."
            message = passes_if("use copies on the right side of {it}", fact)
            yield code.replace_all(clones, "missing_copy", costs.SWAP_THROUGH_VIEWS, message, node)


def _is_needless_copy(value: ast.expr, name: str) -> bool:
    """Whether `value` is a clone, or a call on `name` that has an in-place form.

    Copying such a value back into `name` would hide the mistake, and copy the tensor twice.
    """
    match value:
        case ast.Call(ast.Attribute(ast.Name(receiver), method)) if receiver == name:
            if hasattr(Tensor, f"{method}_"):
                return True
    return called_name(value) == "clone"


def _augmented_assignment_edits(code: AnalyzedCode, node: ast.AugAssign) -> Iterator[Edit]:
    message = passes_if("use another assignment operator in {it}")
    for symbol in ("=", "+=", "-="):
        new = _with_operator(code, node.target, symbol, node.value)
        yield code.replace(node, new, "wrong_operator", costs.WRONG_AUGMENTED_OPERATOR, message)
    if isinstance(node.target, ast.Name):
        name = node.target.id
        new = f"{name} = {ast.unparse(ast.BinOp(ast.Name(name), node.op, node.value))}"
        fact = "An operator such as `+=` changes a tensor or a list in place."
        message = passes_if("make {it} an out-of-place operation", fact)
        yield code.replace(node, new, "changed_input", costs.IN_PLACE_OPERATOR, message)


def _read_for_write_edits(
    code: AnalyzedCode, node: ast.Assign | ast.AugAssign, target: ast.Subscript
) -> Iterator[Edit]:
    """Turn `out[index] = x` into `out[...] = x[index]`."""
    has_index_tensor = any(code.kind_of(index) == "indices" for index in indices_of(target))
    if isinstance(node, ast.Assign) and has_index_tensor and code.is_tensor(node.value):
        read = f"{code.operand(node.value)}[{', '.join(map(code.text_of, indices_of(target)))}]"
        new = f"{code.operand(target.value)}[...] = {read}"
        message, cost = WRITES_INSTEAD_OF_READING_MESSAGE, costs.WRITES_INSTEAD_OF_READING
        yield code.replace(node, new, "wrong_direction", cost, message)


def _added_value(node: ast.Assign | ast.AugAssign, target: ast.Subscript) -> ast.expr:
    """Return the `v` of `x[i] += v`, of `x[i] = v`, or of `x[i] = x[i] + v`."""
    match node:
        case ast.Assign(value=ast.BinOp(left, ast.Add(), right)):
            for old, added in ((left, right), (right, left)):
                if ast.unparse(old) == ast.unparse(target):
                    return added
    return node.value


def _accumulation_edits(
    code: AnalyzedCode, node: ast.Assign | ast.AugAssign, target: ast.Subscript
) -> Iterator[Edit]:
    """Replace `x[index] += value`, which writes a duplicate index once, with a call that adds."""
    indices = indices_of(target)
    tensor_dims = [dim for dim, index in enumerate(indices) if code.kind_of(index) == "indices"]
    if not tensor_dims:
        return
    tensor = code.operand(target.value)
    added = _added_value(node, target)
    value = code.text_of(added)
    fact = "If an index appears several times, {it} keeps only one of its values."
    message = passes_if("add up the values for duplicate indices", fact)

    if not code.is_tensor(added):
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
    """Add `x = x.clone()` for the first parameter `x` that `target` mentions.

    If `write` is inside a loop or another block, the new line goes before the outermost block.
    """
    reads = sorted(filter(is_variable_read, ast.walk(target)), key=code.span)
    name = next((read.id for read in reads if read.id in code.parameters), "")
    if not name:
        return
    outermost = write
    while code.parents[outermost] is not code.function:
        outermost = code.statement_of(code.parents[outermost])
    new = _join_lines(outermost, f"{name} = {name}.clone()", code.text_of(outermost))
    message = passes_if(f"make a copy of `{name}` before {{it}} changes it")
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
            message = passes_if("keep that result", fact="The result of {it} is never used.")
            cost = costs.RESULT_NOT_ASSIGNED
            yield code.replace(node, f"{name} = {text}", "result_discarded", cost, message)
    if isinstance(node, ast.If):
        yield from _elif_edits(code, node)
    if isinstance(node, ast.With):
        body = _join_lines(node, *map(code.text_of, node.body))
        message = passes_if("move your code out of the `with` block of {it}")
        manager = node.items[0].context_expr
        yield code.replace(node, body, "stray_call", costs.EXTRA_WITH_BLOCK, message, manager)
    yield from _missing_call_edits(code, node)
    if isinstance(node, ast.If):
        message = passes_if("remove the `if` statement that tests {it}")
        yield _removal_edit(code, node, message, culprit=node.test)
    elif isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Assert):
        yield _removal_edit(code, node, passes_if("remove the statement {it}"), culprit=node)


def _removal_edit(code: AnalyzedCode, node: ast.stmt, message: str, culprit: SyntaxNode) -> Edit:
    """Delete a statement's lines. Leave `pass` if it shares a line, or is alone in its block."""
    edit = code.replace(node, "pass", "stray_statement", costs.EXTRA_STATEMENT, message, culprit)
    start, end = code.span(node)
    previous_line_end = code.text.rfind("\n", 0, start)
    has_own_lines = code.text[previous_line_end:start].isspace() and code.text.startswith("\n", end)
    block = getattr(code.parents[node], "body", [])
    if has_own_lines and node in block and len(block) > 1:
        return replace(edit, replacements=(((previous_line_end, end), ""),))
    return edit


def _elif_edits(code: AnalyzedCode, node: ast.If) -> Iterator[Edit]:
    """Turn the `elif` that follows `node` into an `if`. That `elif` may not have run."""
    match node.orelse:
        case [ast.If() as branch] if code.text_of(branch).startswith("elif"):
            new = code.text_of(branch).removeprefix("el")
            fact = "An `elif` is skipped when an earlier condition is true."
            message = passes_if("test {it} in that case too", fact)
            cost = costs.ELIF_FOR_IF
            yield code.replace(branch, new, "exclusive_branches", cost, message, branch.test)


def _missing_call_edits(code: AnalyzedCode, node: ast.stmt) -> Iterator[Edit]:
    """Call a parameter. An answer that takes no tensors may take functions, as a timer does."""
    # The new call goes just before another call, since the order of calls is what matters.
    has_call = any(isinstance(part, ast.Call) for part in ast.walk(node))
    if code.main_input or not has_call:
        return
    message = passes_if("call one of the functions that you are given, before {it}")
    for name in code.parameters:
        new = _join_lines(node, f"{name}()", code.text_of(node))
        cost = costs.MISSING_CALL
        if hasattr(node, "body"):
            cost += costs.BEFORE_A_BLOCK_PENALTY
        yield code.replace(node, new, "missing_call", cost, message)


def _return_edits(code: AnalyzedCode, node: ast.stmt) -> Iterator[Edit]:
    """Copy the returned value into the first argument, or add a `return` that is missing."""
    if isinstance(node, ast.Return):
        if node.value and code.parameters and code.is_tensor(node.value):
            first = code.parameters[0]
            if _is_needless_copy(node.value, first):
                return
            new = f"{first}.copy_({code.text_of(node.value)})"
            message = passes_if(f"write the values of {{it}} into `{first}` itself")
            yield code.replace(node.value, new, "not_in_place", costs.RETURNS_NEW_TENSOR, message)
    elif isinstance(code.function, ast.FunctionDef) and node is code.function.body[-1]:
        text = code.text_of(node)
        message = passes_if("return a result", fact="No `return` follows {it}.")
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
            message = passes_if("move {it} down, after the next statement")
            yield code.replace_all(swapped, "wrong_order", costs.SWAPPED_STATEMENTS, message, first)


def _can_move(statement: ast.stmt) -> bool:
    return not hasattr(statement, "body") and not isinstance(statement, ast.Return)
