"""Find an operation's batch dimensions, along which it does not combine elements.

For example, dimension 0 is a batch dimension of `x.sum(1)`, because each row is summed separately.

A *slice* is all the elements that have the same indices along the batch dimensions. An element of
the output can depend only on the matching slice of each operand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from checks.runtime import operation_groups as groups
from checks.runtime.storage import StridedLayout
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Links, ReadMask, expand_ranges
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import RecordedOp

#: For each batch dimension of one operand, the dimension of the output that it becomes.
DimMap = dict[int, int]


@dataclass(frozen=True)
class BatchDims:
    """The batch dimensions of all the operands of one operation."""

    by_operand: dict[Operand, DimMap]
    #: Whether each element of the output reads its whole slice. In pooling, it reads only a part.
    reads_whole_slice: bool


class _DimLetters(NamedTuple):
    """A letter for each dimension, as in `einsum`. The output's letters are batch dimensions."""

    by_parameter: dict[str, str]
    output: str
    reads_whole_slice: bool = True


_DIM_LETTERS = {
    "mm": _DimLetters({"self": "ik", "mat2": "kj"}, "ij"),
    "addmm": _DimLetters({"self": "ij", "mat1": "ik", "mat2": "kj"}, "ij"),
    "bmm": _DimLetters({"self": "bik", "mat2": "bkj"}, "bij"),
    "baddbmm": _DimLetters({"self": "bij", "batch1": "bik", "batch2": "bkj"}, "bij"),
    "mv": _DimLetters({"self": "ik", "vec": "k"}, "i"),
    "addmv": _DimLetters({"self": "i", "mat": "ik", "vec": "k"}, "i"),
    "multinomial": _DimLetters({"self": "ik"}, "is"),
    "nll_loss_forward": _DimLetters({"self": "nc", "target": "n"}, "n", reads_whole_slice=False),
    "nll_loss2d_forward": _DimLetters(
        {"self": "nchw", "target": "nhw"}, "nhw", reads_whole_slice=False
    ),
    "grid_sampler_2d": _DimLetters(
        {"input": "ncyx", "grid": "nhwk"}, "nchw", reads_whole_slice=False
    ),
    "grid_sampler_3d": _DimLetters(
        {"input": "nczyx", "grid": "ndhwk"}, "ncdhw", reads_whole_slice=False
    ),
    "_scaled_dot_product_flash_attention_for_cpu": _DimLetters(
        {"query": "bhxy", "key": "bhxy", "value": "bhxy", "attn_mask": "bhxy"},
        "bhle",
        reads_whole_slice=False,
    ),
}


def find_batch_dims(op: RecordedOp, output_number: int) -> BatchDims | None:
    """Return the batch dimensions for one output, or None if they are not known."""
    nominal = _nominal_batch_dims(op, output_number)
    if nominal is None:
        return None
    output_shape = op.outputs[output_number].shape
    dim_maps = {operand: nominal.by_operand.get(operand, {}) for operand in op.operands}

    # A size of 1 is broadcast. Any other difference in size, as with grouped attention heads,
    # means that slices share elements. No operand then has that dimension as a batch dimension.
    mixed_dims = set()
    for operand, dims in dim_maps.items():
        for dim, output_dim in dims.items():
            if operand.shape[dim] not in (1, output_shape[output_dim]):
                mixed_dims.add(output_dim)
    by_operand = {}
    for operand, dims in dim_maps.items():
        by_operand[operand] = {
            dim: output_dim
            for dim, output_dim in dims.items()
            if output_dim not in mixed_dims and operand.shape[dim] == output_shape[output_dim]
        }
    return BatchDims(by_operand, nominal.reads_whole_slice)


def _nominal_batch_dims(op: RecordedOp, output_number: int) -> BatchDims | None:
    """Return the batch dimensions that this kind of operation has, without looking at sizes."""
    name = op.name
    first = next(iter(op.operands))
    ndim = len(first.shape)
    output_ndim = len(op.outputs[output_number].shape)

    if name in groups.ATEN_ALONG_DIMS:
        dims = _dims_other_than(op.arguments.get("dim"), ndim, output_ndim)
        return BatchDims({first: dims}, reads_whole_slice=name not in groups.ATEN_SCANS)
    if name in groups.ATEN_WHOLE_TENSOR:
        return BatchDims({}, reads_whole_slice=True)
    if name in ("searchsorted", "bucketize", "isin"):
        return _search_batch_dims(op, ndim, output_ndim)
    if name in ("max_pool2d_with_indices", "max_pool3d_with_indices"):
        return _pooling_batch_dims(name, first)

    # For the operations below, only the first output is known.
    if output_number > 0:
        return None
    if ("pool" in name or "upsample" in name) and "backward" not in name:
        return _pooling_batch_dims(name, first)
    if name in _DIM_LETTERS:
        return _batch_dims_from_letters(op, _DIM_LETTERS[name], output_ndim)
    if name == "convolution":
        return _convolution_batch_dims(op, first)
    if name in ("segment_reduce", "_pack_padded_sequence"):
        return BatchDims({}, reads_whole_slice=False)
    if name == "native_layer_norm":
        dims = _leading_dims(ndim - len(op.arguments["normalized_shape"]))
        return BatchDims({first: dims}, reads_whole_slice=False)
    return None


def _leading_dims(count: int) -> DimMap:
    return {dim: dim for dim in range(count)}


def _dims_other_than(
    dim_argument: int | Sequence[int] | None, ndim: int, output_ndim: int
) -> DimMap:
    """Return the batch dimensions of an operation along `dim`, which are all the other ones."""
    named_dims = [dim_argument] if isinstance(dim_argument, int) else dim_argument
    if not named_dims:
        return {}
    used_dims = {dim % max(ndim, 1) for dim in named_dims}
    other_dims = [dim for dim in range(ndim) if dim not in used_dims]
    if output_ndim == ndim:
        return {dim: dim for dim in other_dims}
    return {dim: output_dim for output_dim, dim in enumerate(other_dims)}


def _search_batch_dims(op: RecordedOp, sequence_ndim: int, output_ndim: int) -> BatchDims:
    searched_for = op.arguments["elements" if op.name == "isin" else "self"]
    by_operand = {searched_for: _leading_dims(output_ndim)}
    if sequence := op.arguments.get("sorted_sequence"):
        by_operand[sequence] = _leading_dims(sequence_ndim - 1)
    return BatchDims(by_operand, reads_whole_slice=True)


def _pooling_batch_dims(name: str, images: Operand) -> BatchDims:
    ndim = len(images.shape)
    # The name says how many dimensions are spatial, as in `avg_pool2d`.
    spatial_ndim = next((int(character) for character in name if character in "123"), ndim)
    return BatchDims({images: _leading_dims(ndim - spatial_ndim)}, reads_whole_slice=False)


def _convolution_batch_dims(op: RecordedOp, images: Operand) -> BatchDims:
    by_operand = {images: _leading_dims(1)}
    if op.arguments["groups"] == 1:
        # Each output channel, along dimension 1, has its own part of the weight and the bias.
        channel_dim = 1 if op.arguments["transposed"] else 0
        by_operand[op.arguments["weight"]] = {channel_dim: 1}
        if op.arguments["bias"] is not None:
            by_operand[op.arguments["bias"]] = {0: 1}
    return BatchDims(by_operand, reads_whole_slice=False)


def _batch_dims_from_letters(op: RecordedOp, letters: _DimLetters, output_ndim: int) -> BatchDims:
    output_letters = _last_letters(letters.output, output_ndim)
    by_operand = {}
    for parameter, all_letters in letters.by_parameter.items():
        operand = op.arguments[parameter]
        if isinstance(operand, Operand):
            by_operand[operand] = {
                dim: output_letters.index(letter)
                for dim, letter in enumerate(_last_letters(all_letters, len(operand.shape)))
                if letter in output_letters
            }
    return BatchDims(by_operand, letters.reads_whole_slice)


def _last_letters(letters: str, ndim: int) -> str:
    """Drop the first letters for a tensor with fewer dimensions, as broadcasting would."""
    return letters[len(letters) - ndim :]


def link_to_slices(
    operand: Operand, dims: DimMap, output_shape: Sequence[int], links: Links, budget: Budget
) -> Links:
    """Link each element of the output to every element of its slice of `operand`."""
    layout = operand.layout
    # First move each link to the start of its slice. `slice_starts` has the output's shape, and
    # gives each element of the output the offset of the first element of its slice.
    strides = [0] * len(output_shape)
    for dim, output_dim in dims.items():
        strides[output_dim] = layout.strides[dim]
    slice_starts = StridedLayout(tuple(output_shape), tuple(strides), layout.start)
    at_starts = links.moved_to(slice_starts.offsets_of(links.location), NO_WEIGHT).merged()

    # Then repeat each link once for every element of the slice.
    slice_shape = tuple(1 if dim in dims else size for dim, size in enumerate(layout.shape))
    one_slice = StridedLayout(slice_shape, layout.strides, start=0)
    counts = np.full(len(at_starts), one_slice.size)
    rows, indices_in_slice = expand_ranges(np.zeros_like(at_starts.location), counts, budget)
    repeated = at_starts[rows]
    return repeated.moved_to(repeated.location + one_slice.offsets_of(indices_in_slice))


def slices_read(operand: Operand, dims: DimMap, wanted: Tensor) -> ReadMask:
    """Mark the slices of `operand` that were read to compute the output where `wanted` is True.

    For the operand `b` of `a @ b`, `dims` is `{1: 1}`, so a slice is a column. If `wanted[i, j]` is
    True for any `i`, then all of `b[:, j]` is marked.
    """
    # Reduce `wanted` to one flag for each slice. Only the batch dimensions remain.
    output_batch_dims = sorted(dims.values())
    other_dims = tuple(dim for dim in range(wanted.ndim) if dim not in output_batch_dims)
    is_slice_read = wanted.new_tensor(wanted.numpy().any(other_dims))

    # Those dimensions are in the output's order. Put them in the operand's order.
    operand_order = [output_batch_dims.index(dims[dim]) for dim in sorted(dims)]
    is_slice_read = is_slice_read.permute(operand_order)

    # Broadcast each flag to every element of its slice.
    flags_shape = [size if dim in dims else 1 for dim, size in enumerate(operand.shape)]
    return ReadMask(operand, is_slice_read.reshape(flags_shape).expand(operand.shape))
