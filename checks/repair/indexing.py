"""Edits of what stands in brackets, and of a tensor's shape."""

import ast
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

from checks.repair.code import ASKED, TENSORS, Code, Edit, called, is_read, number_in

PAIRED = ("gather", "scatter", "scatter_add", "scatter_reduce")


def slices(code: Code, node: Any) -> Iterator[Edit]:
    if not isinstance(node, ast.Slice):
        return
    start, stop, step = (code.of(n) if n else "" for n in (node.lower, node.upper, node.step))
    says = "{it}{around} has a number on the wrong side of a colon"
    for parts in dict.fromkeys(permutations((start, stop, step))):
        yield code.change(node, ":".join(parts).removesuffix(":"), "wrong_slice", 1.5, says)
    rest = f":{step}" * bool(step)
    for new in (f":{stop}{rest}", f"{start}:{rest}"):
        yield code.change(node, new, "wrong_slice", 2, "{it}{around} leaves out too much")
    for bound in filter(None, (start, stop)):
        says = "{it}{around} is a slice, so it keeps a dimension that should go"
        yield code.change(node, bound, "slice_for_index", 2, says)
    if start and stop:
        says = "{it}{around} has a length where the position to stop at belongs"
        yield code.change(node, f"{start} : {start} + {stop}{rest}", "length_for_stop", 1.5, says)
    parent = code.parents[node]
    whole = code.parents[parent] if isinstance(parent, ast.Tuple) else parent
    if isinstance(node.upper, ast.UnaryOp) and number_in(node.upper) is None:
        for dim in range(4):
            size = f"{code.tight(whole.value)}.shape[{dim}]"  # type: ignore[attr-defined]
            says = "{it}{around} is empty when the stop comes to 0"
            yield code.change(
                node.upper,
                f"{size} - {code.tight(node.upper.operand)}",
                "minus_zero",
                2,
                says,
                node,
            )


def entries(code: Code, node: Any) -> Iterator[Edit]:
    if not isinstance(node, ast.Subscript) or not code.kind(node.value).is_tensor:
        return
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    texts, base = [code.of(each) for each in parts], code.tight(node.value)

    def index(new: list[str], mistake: str, cost: float, says: str, at: Any = None) -> Edit:
        return code.change(node, f"{base}[{', '.join(new)}]", mistake, cost, says, at)

    says = "the entries of {it} do not line up with the dimensions that they are meant for"
    for place in range(len(parts) + 1):
        for more in ([":"], ["..."], [":", ":"]) if place < len(parts) else ():
            yield index([*texts[:place], *more, *texts[place:]], "misplaced_index", 2, says)
        added = [*texts[:place], "None", *texts[place:]]
        yield index(added, "missing_dimension", 3, "{it}{around} lacks a dimension of size 1")
    if set(texts) == {":"}:
        yield index(["..."], "misplaced_index", 2, "{it} needs that many dimensions")
    rows = f"torch.arange(len({base}), device={base}.device)"
    unpaired = "{it} does not pair each item of the batch with its own index"
    for place, part in enumerate(parts):
        before, after = texts[:place], texts[place + 1 :]
        if before or after:
            extra = "{it} has a dimension of size 1 too many" if texts[place] == "None" else says
            yield index(before + after, "misplaced_index", 2.5, extra)
        if texts[place] == "...":
            yield index([*before, ":", *after], "misplaced_index", 2, says)
        if isinstance(part, ast.List) and len(part.elts) == 1:
            kept = "{it}{around} is a list, so it copies and keeps its dimension"
            yield index([*before, code.of(part.elts[0]), *after], "list_for_index", 1.5, kept, part)
            if called(squeezed := code.parents.get(code.parents[node])) == "squeeze":
                new = f"{base}[{', '.join([*before, code.of(part.elts[0]), *after])}]"
                yield code.change(squeezed, new, "list_for_index", 1.5, kept, part)
        if texts[place] == ":" and not place and any(code.kind(p).is_tensor for p in parts):
            for nones in range(4):
                column = f"[:{', None' * nones}]" * bool(nones)
                yield index([rows + column, *after], "unpaired_batch", 3, unpaired)
        if isinstance(part, ast.Slice) and part.step and not after:
            yield index(
                [*texts, texts[place]], "misplaced_index", 3, "{it} steps along one dimension only"
            )
        if code.kind(part).name == "int":
            one = f"{texts[place]} : {texts[place]} + 1"
            gone = "{it}{around} is an integer, so it removes a dimension that is needed"
            yield index([*before, one, *after], "index_for_slice", 4, gone, part)
    for nones in range(3) if code.kind(parts[0]).name == "indices" else ():
        yield index(
            [rows + f"[:{', None' * nones}]" * bool(nones), *texts], "unpaired_batch", 3.5, unpaired
        )
    if isinstance(inner := node.value, ast.Subscript):
        joined = f"{code.tight(inner.value)}[{code.of(inner.slice)}, {', '.join(texts)}]"
        says = "in {it}, the second pair of brackets acts on what the first gave"
        yield code.change(node, joined, "chained_brackets", 2.5, says)


def shapes(code: Code, node: Any) -> Iterator[Edit]:
    kind, parent = code.kind(node), code.parents[node]
    asked = getattr(parent, "attr", "")
    if not kind.is_tensor or asked in ASKED or asked.startswith("new_"):
        return
    it, rank = code.tight(node), kind.rank
    # A change to the very last value can make up for many a fault, so it is a poor explanation.
    late = 0.6 * isinstance(parent, ast.Return) - 0.2 * is_read(node)

    def followed(text: str, mistake: str, cost: float, says: str) -> Edit:
        return code.change(node, it + text, mistake, cost + late, says)

    says = "{it}{around} lacks a dimension of size 1, so it lines up with the wrong ones"
    for dim in range(rank + 1) if rank < 5 else ():
        for count in (1, 2, 3) if dim == rank else (1,):
            yield followed(
                f"[{':, ' * dim}{', '.join(['None'] * count)}]",
                "missing_dimension",
                3.2 + count / 5,
                says,
            )
    for dim in (dim for dim, size in enumerate(kind.shape) if size == 1):
        yield followed(
            f".squeeze({dim})", "extra_dimension", 3.4, "{it} has a dimension of size 1 too many"
        )
    says = "the dimensions of {it} are in the wrong order"
    for a, b in combinations(range(rank), 2):
        yield followed(f".transpose({a}, {b})", "transposed", 4.2, says)
    for order in permutations(range(rank)) if rank in (3, 4) else ():
        if sum(a != b for a, b in enumerate(order)) == 3:
            yield followed(f".permute{order}", "transposed", 5.2, says)
    for dims in ["", "0, 1", "1", "2"][: rank + 1] if rank > 1 else ():
        yield followed(
            f".flatten({dims})", "unmerged", 4.8, "{it} has dimensions that should be one"
        )
    for dim in range(rank):
        yield followed(f".flip({dim})", "reversed", 6.5, "{it} is in reverse order")
    for name, _ in code.variables(node, "indices") if is_read(node) and rank else ():
        yield followed(
            f"[{name}]", "missing_index", 4.6, f"{{it}}{{around}} is not read at `{name}`"
        )
    for name, other in code.variables(node, *TENSORS):
        if other.rank != rank and name in code.parameters:
            yield followed(
                f".reshape({name}.shape)", "wrong_shape", 6, "{it} is left in another shape"
            )
    if called(parent).removesuffix("_") in PAIRED and kind.name == "indices":
        yield from _expansions(code, node, parent)
    if called(node) in ("reshape", "view", "transpose", "permute", "movedim") and isinstance(
        node.func, ast.Attribute
    ):
        moves = called(node) not in ("reshape", "view")
        says = (
            "{it} puts the dimensions in the wrong order"
            if moves
            else "{it} keeps the reading order, and moves no dimension"
        )
        for order in permutations(range(rank)) if 1 < rank <= 4 else ():
            new = f"{code.tight(node.func.value)}.permute{order}"
            yield code.change(
                node, new, "transposed" if moves else "reshaped_not_permuted", 3, says
            )


def _expansions(code: Code, index: ast.expr, call: Any) -> Iterator[Edit]:
    """`gather` and `scatter` do not broadcast, so their index is given another operand's sizes."""
    others: list[Any] = [
        n for n in (getattr(call.func, "value", None), *call.args) if code.kind(n).name == "floats"
    ]
    says = f"{{it}} is smaller than it has to be, and `{called(call)}` does not broadcast its index"
    for other in others:
        rank, it, theirs = code.kind(other).rank, code.tight(index), code.tight(other)
        lacking = rank - code.kind(index).rank
        for dim in range(code.kind(index).rank + 1) if lacking > 0 else [0]:
            start = f"{it}[{':, ' * dim}{', '.join(['None'] * lacking)}]" if lacking > 0 else it
            yield code.change(index, f"{start}.expand_as({theirs})", "index_not_expanded", 2, says)
            for along in range(rank):
                sizes = ("-1" if n == along else f"{theirs}.shape[{n}]" for n in range(rank))
                yield code.change(
                    index, f"{start}.expand({', '.join(sizes)})", "index_not_expanded", 2, says
                )
