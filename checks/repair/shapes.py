"""Edits that give a tensor another shape."""

import ast
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

from checks.repair import costs
from checks.repair.code import METADATA_ATTRIBUTES, AnalyzedCode, Edit
from checks.repair.messages import passes_if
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
REPEATING_METHODS = ("expand", "expand_as", "repeat", "tile")
PERMUTING_METHODS = ("transpose", "permute", "movedim")
#: A tensor with more dimensions than this is not permuted, and no edit adds dimensions beyond it.
MAX_EDITED_NDIM = 4
#: The most dimensions of size 1 that one edit adds after the last dimension.
MAX_TRAILING_NONES = 3

OTHER_ORDER_MESSAGE = passes_if("swap or move some dimensions of {it}{around}")


class _Suffix(NamedTuple):
    """Code to append to a tensor, such as `.squeeze(0)`, and the details of that edit."""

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
    if isinstance(node, ast.Call) and called_name(node) in PERMUTING_METHODS:
        yield from _other_permutation_edits(code, node)
    elif isinstance(node, ast.Call) and called_name(node) in RESHAPING_METHODS:
        yield from _reshape_edits(code, node)


def _suffixes(code: AnalyzedCode, tensor: SyntaxNode) -> Iterator[_Suffix]:
    value = code.value_of(tensor)
    if _may_need_to_broadcast(code, tensor):
        yield from _size_one_suffixes(value.shape)
    if is_variable_read(tensor) or code.is_whole_value(tensor):
        for dims in combinations(range(value.ndim), 2):
            cost = costs.MISSING_TRANSPOSE
            yield _Suffix(f".transpose{dims}", "transposed", cost, OTHER_ORDER_MESSAGE)
    if code.is_whole_value(tensor) and value.ndim <= MAX_EDITED_NDIM:
        for order in permutations(range(value.ndim)):
            moved = [dim for dim in range(value.ndim) if order[dim] != dim]
            if len(moved) == 3:  # Moving two is a transpose, and moving four is not tried.
                cost = costs.MISSING_PERMUTE
                yield _Suffix(f".permute{order}", "transposed", cost, OTHER_ORDER_MESSAGE)
    if is_variable_read(tensor) and value.ndim > 1:
        message = passes_if("merge two dimensions of {it}{around} into one")
        flatten = ".flatten()" if value.ndim == 2 else ".flatten(0, 1)"
        yield _Suffix(flatten, "unmerged", costs.MISSING_FLATTEN, message)


def _may_need_to_broadcast(code: AnalyzedCode, tensor: SyntaxNode) -> bool:
    """Return whether to try dimensions of size 1 on `tensor`, and not only on what it becomes."""
    parent = code.parents[tensor]
    if isinstance(parent, ast.Attribute) and code.kind_of(tensor) == "floats":
        return parent.attr in REPEATING_METHODS
    return not isinstance(parent, ast.Subscript) or parent.value is not tensor


def _size_one_suffixes(shape: tuple[int, ...]) -> Iterator[_Suffix]:
    """Add or remove dimensions of size 1."""
    ndim = len(shape)
    for dim in range(ndim + 1):
        max_count = min(MAX_TRAILING_NONES if dim == ndim else 1, MAX_EDITED_NDIM - ndim)
        for count in range(1, max_count + 1):
            added = "a dimension" if count == 1 else "some dimensions"
            message = passes_if(f"add {added} of size 1 to {{it}}{{around}}")
            cost = costs.MISSING_DIMENSION + count * costs.PER_NEW_DIMENSION
            yield _Suffix(unsqueeze_index(dim, count), "missing_dimension", cost, message)
    message = passes_if("remove a dimension of size 1 from {it}")
    for dim, size in enumerate(shape):
        if size == 1:
            yield _Suffix(f".squeeze({dim})", "extra_dimension", costs.MISSING_SQUEEZE, message)


def _expanded_index_edits(code: AnalyzedCode, index: SyntaxNode, call: ast.Call) -> Iterator[Edit]:
    """Expand the index of a `gather` or a `scatter` to the sizes of a float operand."""
    name = called_name(call)
    if name.removesuffix("_") not in groups.GATHER_AND_SCATTERS:
        return
    fact = f"`{name}` does not broadcast its index."
    message = passes_if("expand the index {it} to match the shape of the data", fact)
    cost = costs.INDEX_NOT_EXPANDED
    # The repair repeats the operand's code, so the shortest operand comes first.
    operands = [each for each in (receiver_of(call), *call.args) if each is not None]
    for operand in sorted(operands, key=lambda each: len(code.text_of(each))):
        if code.kind_of(operand) == "floats":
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


def _other_permutation_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Replace a call of `transpose` or the like with each possible `permute`."""
    tensor = code.main_argument(call)
    ndim = code.value_of(call).ndim
    if tensor is None or ndim > MAX_EDITED_NDIM:
        return
    # The first permutation moves nothing. Removing the call is another edit.
    for order in list(permutations(range(ndim)))[1:]:
        new = f"{code.operand(tensor)}.permute{order}"
        yield code.replace(call, new, "transposed", costs.WRONG_PERMUTATION, OTHER_ORDER_MESSAGE)


def _reshape_edits(code: AnalyzedCode, call: ast.Call) -> Iterator[Edit]:
    """Give a `reshape` or a `view` the same shape, but move dimensions to get it."""
    tensor = code.main_argument(call)
    if tensor is None:
        return
    fact = (
        f"`{called_name(call)}` keeps the elements in row-major order, so it swaps no dimensions."
    )
    message = passes_if("swap or move dimensions to get the shape of {it}", fact)
    mistake = "reshaped_not_permuted"

    before, after = code.value_of(tensor).shape, code.value_of(call).shape
    if len(before) <= MAX_EDITED_NDIM:
        for order in list(permutations(range(len(before))))[1:]:
            if tuple(before[dim] for dim in order) == after:
                new = f"{code.operand(tensor)}.permute{order}"
                yield code.replace(call, new, mistake, costs.NEEDS_PERMUTE, message)

    if len(call.args) == len(after) and len(after) != len(before):
        for first, second in combinations(range(len(after)), 2):
            sizes = [code.text_of(size) for size in call.args]
            sizes[first], sizes[second] = sizes[second], sizes[first]
            new = f"{code.text_of(call.func)}({', '.join(sizes)}).transpose({first}, {second})"
            yield code.replace(call, new, mistake, costs.NEEDS_RESHAPE_AND_TRANSPOSE, message)
