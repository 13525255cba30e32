"""Edits that give a tensor another shape, or put its elements in another order."""

import ast
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, TENSOR_KINDS, AnalyzedCode, Edit
from checks.repair.syntax import (
    SyntaxNode,
    attribute_name,
    called_name,
    is_variable_read,
    receiver_of,
    unsqueeze_index,
)
from checks.runtime import operation_groups as groups

RESHAPING_METHODS = ("reshape", "view")
PERMUTING_METHODS = ("transpose", "permute", "movedim")
#: A tensor with more dimensions than this is not given new ones, and is not permuted.
MAX_EDITED_NDIM = 4
#: The most dimensions of size 1 that one edit adds after the last dimension.
MAX_TRAILING_NONES = 3


class _Suffix(NamedTuple):
    """Code to append to a tensor, such as `.flip(0)`, and the details of that edit."""

    text: str
    mistake: str
    cost: float
    message: str


def shape_edits(code: AnalyzedCode, node: SyntaxNode) -> Iterator[Edit]:
    """Add, remove, merge, reorder or expand the dimensions of a tensor."""
    if not code.is_tensor(node):
        return
    parent = code.parents[node]
    attribute = attribute_name(parent)
    if attribute in METADATA_ATTRIBUTES or attribute.startswith("new_"):
        return

    adjustment = 0.0
    if isinstance(parent, ast.Return):
        adjustment += costs.RETURNED_SHAPE_PENALTY
    if is_variable_read(node):
        adjustment -= costs.VARIABLE_SHAPE_DISCOUNT
    tensor = code.operand(node)
    for suffix in _suffixes(code, node):
        cost = suffix.cost + adjustment
        yield code.replace(node, tensor + suffix.text, suffix.mistake, cost, suffix.message)

    if isinstance(parent, ast.Call) and code.kind_of(node) == "indices":
        yield from _expanded_index_edits(code, node, parent)
    if isinstance(node, ast.Call):
        yield from _permute_edits(code, node)


def _suffixes(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[_Suffix]:
    value = code.value_of(tensor)
    yield from _size_one_suffixes(value.shape)
    yield from _rearranging_suffixes(value.ndim)
    if is_variable_read(tensor) and value.ndim > 0:
        for name in code.variables_at(tensor, "indices"):
            message = f"{{it}}{{around}} is not read at `{name}`"
            yield _Suffix(f"[{name}]", "missing_index", costs.MISSING_INDEXING, message)
    message = "{it} is left in another shape"
    for name, other in code.variables_at(tensor, *TENSOR_KINDS).items():
        if other.ndim != value.ndim and name in code.parameters:
            yield _Suffix(f".reshape({name}.shape)", "wrong_shape", costs.MISSING_RESHAPE, message)


def _size_one_suffixes(shape: tuple[int, ...]) -> Iterator[_Suffix]:
    """Add or remove dimensions of size 1."""
    ndim = len(shape)
    if ndim <= MAX_EDITED_NDIM:
        message = "{it}{around} lacks a dimension of size 1, so it lines up with the wrong ones"
        for dim in range(ndim + 1):
            max_count = MAX_TRAILING_NONES if dim == ndim else 1
            for count in range(1, max_count + 1):
                cost = costs.MISSING_DIMENSION + count * costs.PER_NEW_DIMENSION
                yield _Suffix(unsqueeze_index(dim, count), "missing_dimension", cost, message)
    message = "{it} has a dimension of size 1 too many"
    for dim, size in enumerate(shape):
        if size == 1:
            yield _Suffix(f".squeeze({dim})", "extra_dimension", costs.MISSING_SQUEEZE, message)


def _rearranging_suffixes(ndim: int) -> Iterator[_Suffix]:
    """Transpose, permute, flatten or flip."""
    message = "the dimensions of {it} are in the wrong order"
    for dims in combinations(range(ndim), 2):
        yield _Suffix(f".transpose{dims}", "transposed", costs.MISSING_TRANSPOSE, message)
    if ndim <= MAX_EDITED_NDIM:
        for order in permutations(range(ndim)):
            moved = [dim for dim in range(ndim) if order[dim] != dim]
            if len(moved) == 3:  # Moving two is a transpose, and moving four is not tried.
                yield _Suffix(f".permute{order}", "transposed", costs.MISSING_PERMUTE, message)
    if ndim > 1:
        flattenings = [".flatten()", ".flatten(0, 1)", ".flatten(1)"]
        if ndim > 2:
            flattenings.append(".flatten(2)")
        message = "{it} has dimensions that should be one"
        for flatten in flattenings:
            yield _Suffix(flatten, "unmerged", costs.MISSING_FLATTEN, message)
    for dim in range(ndim):
        yield _Suffix(f".flip({dim})", "reversed", costs.MISSING_FLIP, "{it} is in reverse order")


def _expanded_index_edits(code: AnalyzedCode, index: SyntaxNode, call: ast.Call) -> Iterator[Edit]:
    """Expand the index of a `gather` or a `scatter` to the sizes of a float operand."""
    name = called_name(call)
    if name.removesuffix("_") not in groups.GATHER_AND_SCATTERS:
        return
    message = f"{{it}} is smaller than it has to be, and `{name}` does not broadcast its index"
    cost = costs.INDEX_NOT_EXPANDED
    for operand in (receiver_of(call), *call.args):
        if operand is not None and code.kind_of(operand) == "floats":
            for new in _expansions(code, index, operand):
                yield code.replace(index, new, "index_not_expanded", cost, message)


def _expansions(code: AnalyzedCode, index: SyntaxNode, data: ast.expr) -> Iterator[str]:
    """Yield code that expands `index` to the sizes of `data`, in all dimensions or all but one."""
    index_ndim, data_ndim = code.value_of(index).ndim, code.value_of(data).ndim
    index_text, data_text = code.operand(index), code.operand(data)
    missing = data_ndim - index_ndim
    if missing > 0:
        unsqueezed = [index_text + unsqueeze_index(dim, missing) for dim in range(index_ndim + 1)]
    else:
        unsqueezed = [index_text]
    for start in unsqueezed:
        yield f"{start}.expand_as({data_text})"
        for kept_dim in range(data_ndim):
            sizes = [f"{data_text}.shape[{dim}]" for dim in range(data_ndim)]
            sizes[kept_dim] = "-1"
            yield f"{start}.expand({', '.join(sizes)})"


def _permute_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Replace a call of `reshape`, `transpose` or the like with each possible `permute`."""
    name = called_name(call)
    if name in PERMUTING_METHODS:
        mistake = "transposed"
        message = "{it} puts the dimensions in the wrong order"
    elif name in RESHAPING_METHODS:
        mistake = "reshaped_not_permuted"
        message = "{it} keeps the reading order, and moves no dimension"
    else:
        return
    receiver = receiver_of(call)
    ndim = code.value_of(call).ndim
    if receiver is not None and 1 < ndim <= MAX_EDITED_NDIM:
        for order in permutations(range(ndim)):
            new = f"{code.operand(receiver)}.permute{order}"
            yield code.replace(call, new, mistake, costs.NEEDS_PERMUTE, message)
