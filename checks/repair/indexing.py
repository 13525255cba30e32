"""Edits of the slices and indices between a pair of square brackets."""

import ast
from collections.abc import Iterator
from itertools import permutations

from checks.repair import costs
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.syntax import (
    SyntaxNode,
    called_name,
    indices_of,
    literal_number,
    unsqueeze_index,
)

#: The stop `-n` of a slice is replaced with `x.shape[dim] - n`, for each `dim` below this limit.
MAX_SLICED_DIMS = 4
#: A batch index may need `None`s to broadcast with the other indices, as in `arange(B)[:, None]`.
#: The first limit on them is for a batch index that replaces `:`, and the second for an added one.
MAX_NONES_REPLACING_COLON = 3
MAX_NONES_IN_NEW_INDEX = 2

MISALIGNED_MESSAGE = (
    "the entries of {it} do not line up with the dimensions that they are meant for"
)
UNPAIRED_MESSAGE = "{it} does not pair each item of the batch with its own index"


def slice_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Move, remove or recompute the start, stop and step of a slice."""
    if not isinstance(node, ast.Slice):
        return
    start = code.text_of(node.lower) if node.lower else ""
    stop = code.text_of(node.upper) if node.upper else ""
    step = code.text_of(node.step) if node.step else ""
    step_suffix = f":{step}" if step else ""

    message = "{it}{around} has a number on the wrong side of a colon"
    for parts in dict.fromkeys(permutations((start, stop, step))):
        new = ":".join(parts).removesuffix(":")
        yield code.replace(node, new, "wrong_slice", costs.MISPLACED_COLON, message)

    message = "{it}{around} leaves out too much"
    for new in (f":{stop}{step_suffix}", f"{start}:{step_suffix}"):
        yield code.replace(node, new, "wrong_slice", costs.EXTRA_SLICE_BOUND, message)

    message = "{it}{around} is a slice, so it keeps a dimension that should go"
    for bound in (start, stop):
        if bound:
            yield code.replace(node, bound, "slice_for_index", costs.SLICE_FOR_INDEX, message)

    if start and stop:
        new = f"{start} : {start} + {stop}{step_suffix}"
        message = "{it}{around} has a length where the position to stop at belongs"
        yield code.replace(node, new, "length_for_stop", costs.LENGTH_FOR_STOP, message)
    yield from _negative_stop_edits(code, node)


def _negative_stop_edits(code: AnalyzedCode, node: ast.Slice) -> Iterator[Edit]:
    """Rewrite `x[:-n]`, which is empty when `n` is 0."""
    stop = node.upper
    if not isinstance(stop, ast.UnaryOp) or literal_number(stop) is not None:
        return
    subscript = code.parents[node]
    if isinstance(subscript, ast.Tuple):
        subscript = code.parents[subscript]
    assert isinstance(subscript, ast.Subscript)
    message = "{it}{around} is empty when the stop comes to 0"
    for dim in range(MAX_SLICED_DIMS):
        new = f"{code.operand(subscript.value)}.shape[{dim}] - {code.operand(stop.operand)}"
        yield code.replace(stop, new, "minus_zero", costs.MINUS_ZERO, message, culprit=node)


def subscript_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add, remove or replace one of the indices of `x[...]`, where `x` is a tensor."""
    if not isinstance(node, ast.Subscript) or not code.is_tensor(node.value):
        return
    indexing = _Indexing(code, node)
    yield from indexing.inserted_index_edits()
    for position in range(len(indexing.indices)):
        yield from indexing.changed_index_edits(position)
    yield from indexing.missing_batch_index_edits()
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
        """Insert `:`, `...` or `None`, which moves the later indices to other dimensions."""
        for position in range(len(self.texts) + 1):
            before, after = self.texts[:position], self.texts[position:]
            if after:
                for inserted in ([":"], ["..."], [":", ":"]):
                    yield self._misplaced([*before, *inserted, *after], costs.MISPLACED_INDEX)
            new = [*before, "None", *after]
            message = "{it}{around} lacks a dimension of size 1"
            yield self._edit(new, "missing_dimension", costs.MISSING_NONE_INDEX, message)
        if set(self.texts) == {":"}:
            yield self._misplaced(["..."], costs.MISPLACED_INDEX, "{it} needs that many dimensions")

    def changed_index_edits(self, position: int) -> Iterator[Edit]:
        """Remove the index at `position`, repeat it, or replace it with another kind of index."""
        index, text = self.indices[position], self.texts[position]
        before, after = self.texts[:position], self.texts[position + 1 :]

        if before or after:
            message = MISALIGNED_MESSAGE
            if text == "None":
                message = "{it} has a dimension of size 1 too many"
            yield self._misplaced(before + after, costs.EXTRA_INDEX, message)
        if text == "...":
            yield self._misplaced([*before, ":", *after], costs.MISPLACED_INDEX)
        if isinstance(index, ast.List) and len(index.elts) == 1:
            [item] = index.elts
            yield from self._list_edits(index, [*before, self.code.text_of(item), *after])
        if text == ":" and position == 0 and any(map(self.code.is_tensor, self.indices)):
            cost = costs.COLON_FOR_BATCH_INDEX
            for batch_index in self._batch_indices(MAX_NONES_REPLACING_COLON):
                yield self._edit([batch_index, *after], "unpaired_batch", cost, UNPAIRED_MESSAGE)
        if isinstance(index, ast.Slice) and index.step and not after:
            message = "{it} steps along one dimension only"
            yield self._misplaced([*self.texts, text], costs.MISSING_STEPPED_SLICE, message)
        if self.code.kind_of(index) == "int":
            new = [*before, f"{text} : {text} + 1", *after]
            message = "{it}{around} is an integer, so it removes a dimension that is needed"
            yield self._edit(new, "index_for_slice", costs.INDEX_FOR_SLICE, message, culprit=index)

    def _list_edits(self, culprit: ast.List, indices: list[str]) -> Iterator[Edit]:
        """Replace `x[[i]]`, and also `x[[i]].squeeze()`, with `x[i]`."""
        new = self._format(indices)
        message = "{it}{around} is a list, so it copies and keeps its dimension"
        cost = costs.LIST_FOR_INDEX
        yield self.code.replace(self.node, new, "list_for_index", cost, message, culprit)
        grandparent = self.code.parents.get(self.code.parents[self.node])
        if isinstance(grandparent, ast.Call) and called_name(grandparent) == "squeeze":
            yield self.code.replace(grandparent, new, "list_for_index", cost, message, culprit)

    def missing_batch_index_edits(self) -> Iterator[Edit]:
        if self.code.kind_of(self.indices[0]) == "indices":
            for batch_index in self._batch_indices(MAX_NONES_IN_NEW_INDEX):
                new = [batch_index, *self.texts]
                yield self._edit(new, "unpaired_batch", costs.MISSING_BATCH_INDEX, UNPAIRED_MESSAGE)

    def chained_indexing_edits(self) -> Iterator[Edit]:
        """Replace `x[i][j]` with `x[i, j]`."""
        code, inner = self.code, self.node.value
        if isinstance(inner, ast.Subscript):
            indices = ", ".join([code.text_of(inner.slice), *self.texts])
            new = f"{code.operand(inner.value)}[{indices}]"
            message = "in {it}, the second pair of brackets acts on what the first gave"
            yield code.replace(self.node, new, "chained_brackets", costs.CHAINED_INDEXING, message)

    def _batch_indices(self, max_nones: int) -> list[str]:
        """Return code for `arange(B)`, `arange(B)[:, None]` and so on, where B is `len(tensor)`."""
        arange = f"torch.arange(len({self.tensor}), device={self.tensor}.device)"
        return [arange + unsqueeze_index(1, count) for count in range(max_nones + 1)]

    def _format(self, indices: list[str]) -> str:
        return f"{self.tensor}[{', '.join(indices)}]"

    def _edit(
        self,
        indices: list[str],
        mistake: str,
        cost: float,
        message: str,
        culprit: ast.expr | None = None,
    ) -> Edit:
        return self.code.replace(self.node, self._format(indices), mistake, cost, message, culprit)

    def _misplaced(
        self, indices: list[str], cost: float, message: str = MISALIGNED_MESSAGE
    ) -> Edit:
        return self._edit(indices, "misplaced_index", cost, message)
