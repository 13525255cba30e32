"""Edits of whole statements."""

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from checks.repair.code import TENSORS, Code, Edit, called

REPEATS = "{it} writes once to a position that is named twice"


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def writes(code: Code, node: Any) -> Iterator[Edit]:
    target: Any
    if isinstance(node, ast.AugAssign | ast.Assign):
        target = node.target if isinstance(node, ast.AugAssign) else node.targets[0]
        left, right, adds = code.of(target), code.of(node.value), isinstance(node, ast.AugAssign)
        for symbol in ("=", "+=", "-=") if adds or isinstance(target, ast.Subscript) else ():
            says = (
                "{it} changes what is there in the wrong way"
                if adds
                else "{it} replaces what is there"
            )
            yield code.change(
                node, f"{left} {symbol} {right}", "wrong_operator", 2.4 if adds else 1.1, says
            )
        if isinstance(target, ast.Subscript):
            yield from _accumulating(code, node, target)
        if isinstance(target, ast.Name) and left in code.parameters and not adds:
            says = f"{{it}} only moves the name `{left}`, and the caller's tensor stays as it was"
            yield code.change(node, f"{left}.copy_({right})", "not_in_place", 1.4, says)
        if isinstance(node, ast.AugAssign) and isinstance(target, ast.Name):
            new = ast.unparse(ast.BinOp(ast.Name(left), node.op, node.value))
            yield code.change(node, f"{left} = {new}", "changed_input", 2, "{it} works in place")
        if isinstance(node.value, ast.Tuple) and isinstance(target, ast.Tuple):
            copies = {each: f"{code.tight(each)}.clone()" for each in node.value.elts}
            says = "the right side of {it} holds views, which the first write changes"
            yield code.edit(copies, "missing_copy", 2.5, says, node)
    else:
        target = (
            node.value if isinstance(node, ast.Expr) and called(node.value).endswith("_") else None
        )
    written = [] if target is None or isinstance(target, ast.Name) else ast.walk(target)
    for name in [each.id for each in written if getattr(each, "id", "") in code.parameters][:3]:  # type: ignore[attr-defined]
        top: Any = node
        while code.parents[top] is not code.function:
            top = code.parents[top]
        copied = f"{name} = {name}.clone()\n{' ' * top.col_offset}{code.of(top)}"
        yield code.change(
            top, copied, "changed_input", 3, f"{{it}} writes into the caller's `{name}`", node
        )


def _accumulating(code: Code, node: Any, target: ast.Subscript) -> Iterator[Edit]:
    parts = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
    base, value = code.tight(target.value), code.of(node.value)
    picks = [(dim, each) for dim, each in enumerate(parts) if code.kind(each).name == "indices"]
    says = REPEATS
    if not code.kind(node.value).is_tensor:
        says, value = (
            f"{REPEATS}, so the count never passes {value}",
            f"{base}.new_full((), {value})",
        )
    if picks and code.kind(node.value).is_tensor and len(picks) == 1:
        [(dim, index)] = picks
        yield code.change(
            node, f"{base}.index_add_({dim}, {code.of(index)}, {value})", "repeats_lost", 1.2, says
        )
        wrapped = f"{code.tight(index)} % {base}.shape[{dim}]"
        yield code.change(
            node, f"{base}.index_add_({dim}, {wrapped}, {value})", "repeats_lost", 1.4, says
        )
    if picks:
        # Slices become indices too, by way of the flat positions that the brackets name.
        places = f"torch.arange({base}.numel(), device={base}.device).view({base}.shape)"
        flat = f"{places}[{code.of(target.slice)}]"
        listed = "".join(f"{code.of(each)}, " for each in parts).removesuffix(" ")
        new = f"{base}.index_put_(({listed}), {value}, accumulate=True)"
        if len(picks) < len(parts):
            new = f"{base}.view(-1).index_put_(({flat},), {value}, accumulate=True)"
        yield code.change(node, new, "repeats_lost", 1.3 + (len(picks) < len(parts)), says)


def endings(code: Code, node: Any) -> Iterator[Edit]:
    first = "".join(code.parameters[:1])
    if isinstance(node, ast.Return) and node.value:
        says = f"{{it}} is a new tensor, and not `{first}` itself"
        yield code.change(
            node.value, f"{first}.copy_({code.of(node.value)})", "not_in_place", 2.6, says
        )
    body = code.function.body
    if isinstance(body, list) and node is body[-1] and not isinstance(node, ast.Return):
        says = "nothing is returned after {it}"
        if isinstance(node, ast.Expr):
            yield code.change(node, f"return {code.of(node)}", "missing_return", 1, says)
        stored = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        for name in dict.fromkeys([*stored, *(each for each, _ in code.variables(node, *TENSORS))]):
            new = f"{code.of(node)}\n{' ' * node.col_offset}return {name}"
            yield code.change(node, new, "missing_return", 1.1, says)
    if (
        isinstance(node, ast.Expr)
        and code.kind(node.value).is_tensor
        and (name := _root(node.value))
    ):
        says = "the result of {it} is thrown away"
        yield code.change(node, f"{name} = {code.of(node)}", "result_discarded", 1.7, says)
    if isinstance(node, ast.If) and code.of(node).startswith("elif"):
        says = "{it} is not tested once the branch above it has been taken"
        yield code.change(node, code.of(node)[2:], "exclusive_branches", 2.5, says, node.test)
    if isinstance(node, ast.With):
        inside = f"\n{' ' * node.col_offset}".join(map(code.of, node.body))
        says = "{it} does not belong there"
        yield code.change(node, inside, "stray_call", 2.5, says, node.items[0].context_expr)
    for name in code.parameters if isinstance(node, ast.stmt) and not code.data else ():
        new = f"{name}()\n{' ' * node.col_offset}{code.of(node)}"
        yield code.change(node, new, "missing_call", 3, "a call is missing before {it}")
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.If):
        yield code.change(node, "pass", "stray_statement", 4, "{it} should not be there")


def orders(code: Code) -> Iterator[Edit]:
    for a, b in pairwise(code.statements):
        simple = not any(hasattr(each, "body") or isinstance(each, ast.Return) for each in (a, b))
        if simple and code.parents[a] is code.parents[b]:
            yield code.edit(
                {a: code.of(b), b: code.of(a)}, "wrong_order", 3.3, "{it} comes too early", a
            )
