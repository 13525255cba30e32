"""Edits of numbers, names and operators."""

import ast
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from checks.repair.code import ASKED, TENSORS, Code, Edit, called, is_read, number_in

ALONG_A_DIM = """
    stack cat concat concatenate gather take_along_dim index_select index_add index_copy index_fill
    index_reduce scatter scatter_add scatter_reduce sum mean amax amin max min argmax softmax
    log_softmax logsumexp cumsum squeeze unsqueeze flatten unflatten transpose swapaxes permute
    movedim flip select narrow unbind unfold any all sort argsort diagonal
""".split()
SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.MatMult: "@"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
NEAR = {
    **{
        "+": "- *",
        "-": "+",
        "*": "+ / //",
        "/": "// *",
        "//": "% /",
        "%": "//",
        "&": "|",
        "|": "&",
    },
    **{"<": "<= > >=", "<=": "< > >=", ">": ">= < <=", ">=": "> < <=", "==": "!= <", "!=": "== <"},
}


def _is_a_dim(code: Code, node: ast.AST) -> bool:
    parent: Any = code.parents[node]
    parent = code.parents[parent] if isinstance(parent, ast.Tuple | ast.List) else parent
    if isinstance(parent, ast.keyword):
        return (parent.arg or "").removeprefix("start_").startswith(("dim", "axis"))
    name = called(parent).removesuffix("_")
    if name == "roll":
        return node is parent.args[-1] and [code.kind(a).name for a in parent.args].count("int") > 1
    if name in ("unfold", "narrow", "select"):
        return next(a for a in parent.args if code.kind(a).name == "int") is node
    return name in ALONG_A_DIM and not isinstance(parent.func, ast.Name)


def _is_a_size(node: ast.AST) -> bool:
    shape = isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape"
    return shape or called(node) in ("size", "len")


def _is_measured(code: Code, node: ast.AST) -> bool:
    """Whether a tensor is only asked for its shape, dtype or device."""
    asked = getattr(code.parents[node], "attr", "")
    return asked in ASKED or asked.startswith("new_") or _is_a_size(code.parents[node])


def numbers(code: Code, node: Any) -> Iterator[Edit]:
    parent = code.parents[node]
    if (value := number_in(node)) is None or number_in(parent) is not None:
        return
    at = parent if isinstance(parent, ast.keyword) else node
    if _is_a_size(parent):
        says = "{it} is the size of the wrong dimension"
        for dim in (dim for dim in (0, 1, 2, 3, -1, -2) if dim != value):
            yield code.change(node, str(dim), "wrong_size", 1, says, parent)
    elif _is_a_dim(code, node):
        for name, _ in code.variables(node, "int"):
            yield code.change(node, name, "wrong_dim", 3.4, "{it}{around} is a fixed dimension", at)
        for dim in (dim for dim in (0, 1, 2, 3, -1, -2) if dim != value):
            yield code.change(
                node, str(dim), "wrong_dim", 1, "{it}{around} is the wrong dimension", at
            )
    else:
        near = (
            [value + 1, value - 1, -value, 0, 1, -1] if isinstance(value, int) else [0, 1, -value]
        )
        for other in (each for each in dict.fromkeys(near) if each != value):
            yield code.change(
                node, str(other), "wrong_number", 2.5, "{it}{around} is the wrong number", at
            )
        says = "{it}{around} is a fixed number, where the right one depends on the arguments"
        for name in [*code.sizes(node), *(name for name, _ in code.variables(node, "float"))]:
            cost = 1.0 if name in code.unused else 3.5
            yield code.change(node, name, "fixed_number", cost, says, at)
        if called(code.parents.get(parent)) == "as_strided":
            says = "{it}{around} is a fixed stride, and the input has its own"
            yield code.change(node, f"{code.data}.stride(0)", "assumes_contiguous", 2, says)
        if value == 0:
            yield code.change(
                node, 'float("-inf")', "wrong_number", 4, "{it}{around} is not low enough", at
            )


def names(code: Code, node: Any) -> Iterator[Edit]:
    kind = code.kind(node)
    # With another list in its place, a loop may append to the one that it runs over.
    grows = kind.name == "list" and (isinstance(code.parents[node], ast.For | ast.Attribute))
    if is_read(node) and kind.name != "other" and not grows:
        kinds = TENSORS if kind.is_tensor and _is_measured(code, node) else (kind.name,)
        what = {"int": "number", "float": "number", "list": "one"}.get(kind.name, "tensor")
        for name, other in code.variables(node, *kinds):
            cost = 2.0 + (other.rank != kind.rank) - (name in code.unused)
            if name != node.id:
                yield code.change(
                    node, name, "wrong_name", cost, f"{{it}}{{around}} is the wrong {what}"
                )
    if kind.is_tensor and not is_read(node):
        inside = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        for name, _ in code.variables(node, kind.name):
            if name in inside:
                yield code.change(
                    node, name, "stray_call", 4.3, f"`{name}` was right before it became {{it}}"
                )
            elif name in code.unused:
                yield code.change(
                    node, name, "unused_argument", 2.6, f"{{it}} takes no account of `{name}`"
                )
    is_whole = kind.name == "int" or kind == type(kind)("indices")
    if (
        is_whole
        and number_in(node) is None
        and not is_read(node)
        or kind.name == "int"
        and is_read(node)
    ):
        says = "{it}{around} is not the size that belongs there"
        for fixed in ("1", "0", "-1") if kind.name == "int" else ():
            yield code.change(node, fixed, "wrong_number", 3.6, "{it}{around} is the wrong number")
        for size in (each for each in code.sizes(node) if each != code.of(node)):
            cost = 1.5 if size in code.unused else 3 if _is_a_size(node) else 4.5
            yield code.change(node, size, "wrong_size", cost, says)


def swaps(code: Code, node: Any) -> Iterator[Edit]:
    parts: list[ast.expr] = []
    if isinstance(node, ast.Tuple | ast.List):
        parts = node.elts
    elif isinstance(node, ast.Call):
        parts = node.args
    elif isinstance(node, ast.BinOp) and not isinstance(
        node.op, ast.Add | ast.Mult | ast.BitAnd | ast.BitOr
    ):
        parts = [node.left, node.right]
    at = node
    if isinstance(node, ast.Tuple) and isinstance(code.parents[node], ast.Subscript):
        at = code.parents[node]
    spelt = code.tight if isinstance(node, ast.BinOp) else code.of
    says = "the parts of {it} are in the wrong order"
    for a, b in combinations(parts[:6], 2):
        yield code.edit({a: spelt(b), b: spelt(a)}, "wrong_order", 2.2, says, at)
    # Two pairs change places, as in `F.pad`, or one part moves along, as in `permute`.
    turns = [parts[step:] + parts[:step] for step in range(1, len(parts))] if len(parts) > 2 else []
    if len(parts) == 4:
        turns += [
            [parts[n] for n in order]
            for order in (
                (1, 0, 3, 2),
                (0, 2, 3, 1),
                (0, 3, 1, 2),
                (3, 2, 1, 0),
                (2, 0, 3, 1),
                (1, 3, 0, 2),
            )
        ]
    for order in turns:
        yield code.edit({a: code.of(b) for a, b in zip(parts, order)}, "wrong_order", 2.8, says, at)


def confusions(code: Code) -> Iterator[Edit]:
    """Two names that stand for each other, or one that stands for another, in several places."""
    reads = [
        node
        for node in code.nodes
        if is_read(node) and code.kind(node).name not in ("other", "list")
    ]
    first = {node.id: node for node in reversed(reads)}
    scopes = [reads, *([n for n in reads if code.statement_of(n) is s] for s in code.statements)]
    for name, node in sorted(first.items()):
        for other, _ in code.variables(reads[-1], code.kind(node).name):
            for scope in scopes if other != name else ():
                own, theirs = ([n for n in scope if n.id == each] for each in (name, other))
                if own and theirs and name < other:
                    new = dict.fromkeys(own, other) | dict.fromkeys(theirs, name)
                    says = f"`{name}` and `{other}` stand in each other's places"
                    used = {n: text for n, text in new.items() if not _is_measured(code, n)}
                    at = min(used or new, key=code.span)
                    yield code.edit(used or new, "swapped_names", 2.9, says, at)
                    yield code.edit(new, "swapped_names", 3, says, at)
                if len(own) > 1:
                    says = "{it} is the wrong one to use, here and further on"
                    yield code.edit(dict.fromkeys(own, other), "wrong_name", 3.5, says, own[0])


def operators(code: Code, node: Any) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp | ast.Compare) and len(getattr(node, "ops", [0])) == 1:
        op: Any = node.op if isinstance(node, ast.BinOp) else node.ops[0]
        right = node.right if isinstance(node, ast.BinOp) else node.comparators[0]
        symbol = SYMBOLS.get(type(op), "")
        for other in NEAR.get(symbol, "").split():
            edge = {symbol, other} in ({"<", "<="}, {">", ">="})
            says = (
                "{it} is wrong where the two sides are equal"
                if edge
                else f"`{symbol}` is the wrong operator in {{it}}"
            )
            new = code.loose(node, f"{code.tight(node.left)} {other} {code.tight(right)}")
            yield code.change(
                node, new, "off_by_one" if edge else "wrong_operator", 2.2 - edge, says
            )
    if isinstance(node, ast.BinOp):
        yield from _operands(code, node)
    yield from _truths(code, node)
    if isinstance(node, ast.UnaryOp) and number_in(node) is None:
        says = (
            "{it} has the wrong sign"
            if isinstance(node.op, ast.USub)
            else "{it} is the wrong way round"
        )
        yield code.change(node, code.tight(node.operand), "wrong_sign", 2, says)


def _operands(code: Code, node: ast.BinOp) -> Iterator[Edit]:
    symbol, (a, b) = SYMBOLS.get(type(node.op), ""), map(code.tight, (node.left, node.right))
    by_one = number_in(node.right) == 1 and symbol in "+-"
    says = (
        "{it} is off by one"
        if by_one
        else f"`{symbol} {code.of(node.right)}` does not belong in {{it}}"
    )
    yield code.change(node, a, "off_by_one" if by_one else "stray_term", 1.8 if by_one else 3, says)
    yield code.change(
        node, b, "stray_term", 3.5, f"`{code.of(node.left)}` does not belong in {{it}}"
    )
    if symbol == "+" and 0 < (number_in(node.right) or 0) <= 1:
        says = "{it} changes every value, and only a 0 needed changing"
        yield code.change(node, f"{a}.clamp(min=1)", "added_constant", 2, says)
    says = "{it} is not grouped as it should be"
    for side, inner in enumerate((node.left, node.right)):
        if isinstance(inner, ast.BinOp) and type(inner.op) in SYMBOLS and symbol:
            c, d, op = code.tight(inner.left), code.tight(inner.right), SYMBOLS[type(inner.op)]
            new = f"({a} {symbol} {c}) {op} {d}" if side else f"{c} {op} ({d} {symbol} {b})"
            yield code.change(node, code.loose(node, new), "wrong_grouping_of_terms", 3, says)
    match node:
        case ast.BinOp(ast.BinOp(x, ast.FloorDiv(), by), ast.Sub(), ast.BinOp(y, ast.FloorDiv())):
            new = f"({code.tight(x)} - {code.tight(y)}) // {code.tight(by)}"
            says = "{it} rounds twice, which can differ from rounding once"
            yield code.change(node, code.loose(node, new), "rounds_twice", 2, says)
        case ast.BinOp(_, ast.Mult(), _):
            for mask, other in ((node.left, b), (node.right, a)):
                if code.kind(mask).name == "mask":
                    says = "{it} masks by multiplying, and 0 times inf or NaN is NaN"
                    yield code.change(
                        node, f"{other}.where({code.of(mask)}, 0)", "masks_by_product", 3, says
                    )


def _truths(code: Code, node: Any) -> Iterator[Edit]:
    says = "{it} asks for one truth value, and a tensor has many"
    if isinstance(node, ast.BoolOp):
        word, other = ("and", "or") if isinstance(node.op, ast.And) else ("or", "and")
        new = f" {other} ".join(map(code.tight, node.values))
        yield code.change(
            node, new, "wrong_operator", 2.2, f"`{word}` is the wrong operator in {{it}}"
        )
        joint = " & " if isinstance(node.op, ast.And) else " | "
        new = code.loose(node, joint.join(map(code.tight, node.values)))
        yield code.change(node, new, "one_truth_value", 1, says)
    if isinstance(node, ast.Compare) and len(node.ops) == 2:
        a, b, c = map(code.tight, (node.left, *node.comparators))
        first, second = (SYMBOLS.get(type(op), "is") for op in node.ops)
        new = code.loose(node, f"({a} {first} {b}) & ({b} {second} {c})")
        yield code.change(node, new, "one_truth_value", 1, says)
        if isinstance(middle := node.comparators[0], ast.BinOp) and type(middle.op) in SYMBOLS:
            b, d = code.of(middle.left), code.of(middle.right)
            new = f"({a} {first} {b}) {SYMBOLS[type(middle.op)]} ({d} {second} {c})"
            says = f"in {{it}}, `{SYMBOLS[type(middle.op)]}` is worked out before the comparisons"
            yield code.change(node, new, "wrong_grouping_of_terms", 1, says)


def terms(code: Code, node: Any) -> Iterator[Edit]:
    """Something that is missing from a value: a 1, a sign, a limit, or a forgotten argument."""
    kind = code.kind(node)
    if kind.name == "list" and is_read(node):
        yield code.change(
            node, f"{node.id}[1:]", "counted_twice", 4, "the first of {it} is used twice"
        )
    if number_in(node) is not None or kind.name not in ("int", "float", *TENSORS):
        return
    if getattr(code.parents[node], "attr", "") in ASKED:
        return
    it = code.tight(node)

    def missing(text: str, mistake: str, cost: float, says: str) -> Edit:
        return code.change(node, code.loose(node, text), mistake, cost, says)

    if kind.name == "mask":
        yield missing(
            f"~{it}", "inverted_mask", 2.5, "{it}{around} is True where it should be False"
        )
        return
    if kind.name == "floats" and is_read(node):
        says = "{it}{around} brings its own values along, where zeros belong"
        yield code.change(node, f"torch.zeros_like({it})", "wrong_start", 4.2, says)
    yield missing(f"-{it}", "wrong_sign", 4, "{it}{around} has the wrong sign")
    for name, other in code.variables(node, "float", "int", "floats", "indices"):
        for symbol in "*+-" if name in code.unused and name in code.parameters else "":
            says = f"{{it}} takes no account of `{name}`"
            yield missing(f"{it} {symbol} {name}", "unused_argument", 3.5, says)
        if other.name == "int" and kind.name in ("int", "indices"):
            for symbol in "+*-":
                yield missing(
                    f"{it} {symbol} {name}", "missing_term", 6.5, "{it}{around} lacks a term"
                )
    if kind.name in ("int", "indices"):
        # Any term of a sum would mend it as well as another, so the sum takes the blame.
        outer = code.parents[node]
        is_term = isinstance(outer, ast.BinOp) and isinstance(outer.op, ast.Add | ast.Sub)
        for step in "" if is_term else "+-":
            yield missing(f"{it} {step} 1", "off_by_one", 3, "{it}{around} is off by one")
        for size in code.sizes(node):
            says = "{it}{around} can be negative, and is not turned into the position that it means"
            yield missing(f"{it} % {size}", "unwrapped_index", 4.8 if is_read(node) else 6, says)
    if kind.name == "int":
        yield code.change(
            node, f"max({code.of(node)}, 0)", "unbounded", 4, "{it}{around} can fall below 0"
        )
        for size in code.sizes(node):
            says = "{it}{around} can run past the end"
            yield code.change(node, f"min({code.of(node)}, {size})", "unbounded", 6.5, says)
    elif kind.is_tensor:
        parent = code.parents[node]
        divides = (
            isinstance(getattr(parent, "op", 0), ast.Div) and getattr(parent, "right", 0) is node
        )
        says = "{it} can be 0, and is divided by"
        yield code.change(node, f"{it}.clamp(min=1)", "divides_by_zero", 2 if divides else 6, says)
        for name, mask in code.variables(node, "mask"):
            for safe in "10" if mask.shape == kind.shape and is_read(node) else "":
                says = f"{{it}}{{around}} still has the entries that `{name}` leaves out"
                yield code.change(node, f"{it}.where({name}, {safe})", "unmasked", 3.6, says)
        if kind.name == "indices":
            yield code.change(
                node, f"{it}.clamp(min=0)", "unbounded", 5, "{it}{around} can fall below 0"
            )
