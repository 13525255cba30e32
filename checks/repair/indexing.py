"""Edits of the slices and indices in an indexing expression."""

import ast
from collections.abc import Iterator
from itertools import permutations

from checks.repair import costs
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.messages import passes_if
from checks.repair.syntax import (
    SyntaxNode,
    called_name,
    indices_of,
    is_variable_read,
    literal_number,
    unsqueeze_index,
)
from checks.runtime import operation_groups as groups

#: The stop `-n` of a slice is replaced with `x.shape[dim] - n`, for each `dim` below this limit.
MAX_SLICED_DIMS = 4
#: A batch index may need `None`s to broadcast with the other indices, as in `arange(B)[:, None]`.
MAX_NONES_IN_BATCH_INDEX = 3

MISPLACED_MESSAGE = passes_if(
    "move the indices in {it} to other dimensions",
    fact="Indices apply to the dimensions in order, starting from the first.",
)


def slice_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Move, remove or recompute the start, stop and step of a slice."""
    if not isinstance(node, ast.Slice):
        return
    start = code.text_of(node.lower) if node.lower else ""
    stop = code.text_of(node.upper) if node.upper else ""
    step = code.text_of(node.step) if node.step else ""
    step_suffix = f":{step}" if step else ""
    if not (start or stop or step):
        return

    fact = "A slice is written as `start:stop:step`."
    message = passes_if("move a colon in the slice {it}{around}", fact)
    for parts in dict.fromkeys(permutations((start, stop, step))):
        if parts != (start, stop, step):
            new = ":".join(parts).removesuffix(":")
            yield code.replace(node, new, "wrong_slice", costs.MISPLACED_COLON, message)

    for bound, new, end in (
        (start, f":{stop}{step_suffix}", "start at the beginning"),
        (stop, f"{start}:{step_suffix}", "continue to the end"),
    ):
        if bound:
            message = passes_if(f"make the slice {{it}}{{around}} {end} of its dimension")
            yield code.replace(node, new, "wrong_slice", costs.EXTRA_SLICE_BOUND, message)

    message = passes_if("replace {it}{around} with one index", "A slice keeps its dimension.")
    for bound in (start, stop):
        if bound:
            yield code.replace(node, bound, "slice_for_index", costs.SLICE_FOR_INDEX, message)

    if start and stop:
        new = f"{start} : {start} + {stop}{step_suffix}"
        fact = "The second part of a slice is the index to stop at, and not a length."
        message = passes_if("change the stop of {it}{around}", fact)
        yield code.replace(node, new, "length_for_stop", costs.LENGTH_FOR_STOP, message)
    if mirrored := _mirrored(code, node):
        message = passes_if("make the slice {it}{around} count from the other end")
        yield code.replace(node, mirrored, "wrong_slice", costs.SLICE_AT_WRONG_END, message)
    yield from _negative_stop_edits(code, node)


def _mirrored(code: AnalyzedCode, node: ast.Slice) -> str:
    """Return `:-1` for `1:`, `-n:` for `:n`, and so on. Return "" unless there is one bound."""
    match node:
        case ast.Slice(ast.expr() as start, None, None):
            return f":{_negated(code, start)}"
        case ast.Slice(None, ast.expr() as stop, None):
            return f"{_negated(code, stop)}:"
    return ""


def _negated(code: AnalyzedCode, number: ast.expr) -> str:
    if isinstance(number, ast.UnaryOp) and isinstance(number.op, ast.USub):
        return code.text_of(number.operand)
    return f"-{code.operand(number)}"


def reversed_shift_edits(code: AnalyzedCode) -> Iterator[Edit]:
    """Swap every `1:` with every `:-1`, which reverses the direction of a shift."""
    slices = [node for node in code.executed_nodes if isinstance(node, ast.Slice)]
    mirrored = {node: _mirrored(code, node) for node in slices}
    shifts = {node: new for node, new in mirrored.items() if new in ("1:", ":-1")}
    if len(set(shifts.values())) == 2:
        message = passes_if("make {it}{around} and the other slices shift the other way")
        cost = costs.REVERSED_SHIFT
        yield code.replace_all(shifts, "wrong_slice", cost, message, culprit=next(iter(shifts)))


def _negative_stop_edits(code: AnalyzedCode, node: ast.Slice) -> Iterator[Edit]:
    """Rewrite `x[:-n]`, which is empty when `n` is 0."""
    stop = node.upper
    if not isinstance(stop, ast.UnaryOp) or not isinstance(stop.op, ast.USub):
        return
    subscript = code.parents[node]
    if isinstance(subscript, ast.Tuple):
        subscript = code.parents[subscript]
    if literal_number(stop) is not None or not isinstance(subscript, ast.Subscript):
        return
    fact = "A slice that stops at `-0` is empty, because `-0` is 0."
    message = passes_if("write the stop of {it} without a negative index", fact)
    for dim in range(MAX_SLICED_DIMS):
        new = f"{code.operand(subscript.value)}.shape[{dim}] - {code.operand(stop.operand)}"
        yield code.replace(stop, new, "minus_zero", costs.MINUS_ZERO, message, culprit=node)


def inverse_permutation_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Invert a permutation that is used as an index, as in `x.gather(1, order)`."""
    is_named = is_variable_read(node) or isinstance(node, ast.Attribute)
    value = code.value_of(node)
    if is_named and value.kind == "indices" and value.ndim > 0 and _is_in_an_index(code, node):
        fact = "The inverse of a permutation puts the elements back in their original order."
        message = passes_if("use the inverse of the permutation {it}{around}", fact)
        new = f"{code.text_of(node)}.argsort(-1)"
        yield code.replace(node, new, "wrong_direction", costs.PERMUTATION_NOT_INVERTED, message)


def _is_in_an_index(code: AnalyzedCode, node: SyntaxNode) -> bool:
    """Return whether `node` is an index of a read, perhaps after a change to its shape."""
    parent = code.parents[node]
    if isinstance(parent, ast.Tuple):
        return _is_in_an_index(code, parent)
    if isinstance(parent, ast.Subscript) and parent.slice is node:
        return isinstance(parent.ctx, ast.Load)
    if isinstance(parent, ast.Call) and parent.func is not node:
        return called_name(parent) in groups.INDEXED_READS
    if isinstance(parent, ast.Attribute):
        return parent.attr in groups.KEEP_ELEMENTS and _is_in_an_index(code, parent)
    if isinstance(parent, ast.Subscript | ast.Call):
        return _is_in_an_index(code, parent)
    if isinstance(parent, ast.Assign):
        _, end = code.span(parent)
        reads = code.reads_of(code.text_of(parent.targets[0]))
        return any(_is_in_an_index(code, read) for read in reads if code.span(read)[0] > end)
    return False


def missing_indexing_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Index an operand of arithmetic: turn `scores / totals` into `scores / totals[ids]`."""
    is_operand = is_variable_read(node) and isinstance(code.parents[node], ast.BinOp)
    if is_operand and code.kind_of(node) == "floats" and code.value_of(node).ndim > 0:
        message = passes_if("index {it}{around} with another tensor")
        for name in code.variables_at(node, "indices"):
            new = f"{code.text_of(node)}[{name}]"
            yield code.replace(node, new, "missing_index", costs.MISSING_INDEXING, message)


def subscript_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add, remove or replace one of the indices of `x[...]`, where `x` is a tensor."""
    if not isinstance(node, ast.Subscript) or not code.is_tensor(node.value):
        return
    indexing = _Indexing(code, node)
    yield from indexing.inserted_index_edits()
    for position in range(len(indexing.indices)):
        yield from indexing.changed_index_edits(position)
    yield from indexing.chained_indexing_edits()


class _Indexing:
    """Makes the edits of one expression `tensor[indices]`."""

    def __init__(self, code: AnalyzedCode, node: ast.Subscript) -> None:
        self.code = code
        self.node = node
        self.tensor = code.operand(node.value)
        self.indices = indices_of(node)
        self.texts = [code.text_of(index) for index in self.indices]

    def inserted_index_edits(self) -> Iterator[Edit]:
        """Insert `:` or `...`, which moves the later indices to other dimensions."""
        used = sum(text not in ("None", "...") for text in self.texts)
        spare_dims = self.code.value_of(self.node.value).ndim - used
        insertions = [[":"] * count for count in (1, 2) if count <= spare_dims]
        if spare_dims > 0 and "..." not in self.texts:
            insertions.insert(1, ["..."])
        for position in range(len(self.texts)):
            before, after = self.texts[:position], self.texts[position:]
            for inserted in insertions:
                yield self._misplaced([*before, *inserted, *after], costs.MISPLACED_INDEX)
        if set(self.texts) == {":"}:
            fact = "Each `:` needs a dimension of its own."
            message = passes_if("make {it} work for any number of dimensions", fact)
            yield self._misplaced(["..."], costs.MISPLACED_INDEX, message)

    def changed_index_edits(self, position: int) -> Iterator[Edit]:
        """Remove the index at `position`, or replace it with another kind of index."""
        index, text = self.indices[position], self.texts[position]
        before, after = self.texts[:position], self.texts[position + 1 :]

        if before or after:
            if text == "None":
                message = passes_if("remove a `None` from {it}")
            elif text in (":", "..."):
                message = MISPLACED_MESSAGE
            else:
                message = passes_if("remove an index from {it}")
            yield self._misplaced(before + after, costs.EXTRA_INDEX, message)
        if text == "...":
            yield self._misplaced([*before, ":", *after], costs.MISPLACED_INDEX)
        if isinstance(index, ast.List) and len(index.elts) == 1:
            [item] = index.elts
            yield from self._list_edits(index, [*before, self.code.text_of(item), *after])
        if text == ":" and position == 0 and any(map(self.code.is_tensor, self.indices)):
            fact = "The first `:` in {it} applies all of the indices to every item of the batch."
            message = passes_if("pair each item with its own indices", fact)
            arange = f"torch.arange(len({self.tensor}), device={self.tensor}.device)"
            cost = costs.COLON_FOR_BATCH_INDEX
            for count in range(MAX_NONES_IN_BATCH_INDEX + 1):
                new = self._format([arange + unsqueeze_index(1, count), *after])
                yield self.code.replace(self.node, new, "unpaired_batch", cost, message)

    def _list_edits(self, culprit: ast.List, indices: list[str]) -> Iterator[Edit]:
        """Replace `x[[i]]`, and also `x[[i]].squeeze()`, with `x[i]`."""
        new = self._format(indices)
        fact = "Indexing with a list makes a copy, and keeps the dimension."
        message = passes_if("replace the list {it}{around} with one index", fact)
        cost = costs.LIST_FOR_INDEX
        yield self.code.replace(self.node, new, "list_for_index", cost, message, culprit)
        grandparent = self.code.parents.get(self.code.parents[self.node])
        if isinstance(grandparent, ast.Call) and called_name(grandparent) == "squeeze":
            message = passes_if("replace the list {it}{around}, and remove `squeeze`", fact)
            yield self.code.replace(grandparent, new, "list_for_index", cost, message, culprit)

    def chained_indexing_edits(self) -> Iterator[Edit]:
        """Replace `x[i][j]` with `x[i, j]`."""
        code, inner = self.code, self.node.value
        if isinstance(inner, ast.Subscript) and code.is_tensor(inner.value):
            indices = ", ".join([code.text_of(inner.slice), *self.texts])
            new = f"{code.operand(inner.value)}[{indices}]"
            fact = "In chained indexing, the second index applies to the result of the first."
            message = passes_if("index the tensor only once in {it}", fact)
            yield code.replace(self.node, new, "chained_brackets", costs.CHAINED_INDEXING, message)

    def _format(self, indices: list[str]) -> str:
        return f"{self.tensor}[{', '.join(indices)}]"

    def _misplaced(self, indices: list[str], cost: float, message: str = MISPLACED_MESSAGE) -> Edit:
        return self.code.replace(self.node, self._format(indices), "misplaced_index", cost, message)
