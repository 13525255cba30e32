"""Predict the size of an operation's result, so that a huge one is refused before it is made."""

from __future__ import annotations

from math import ceil, prod
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from checks.runtime import operation_groups as groups
from checks.runtime.operations import op_names
from checks.runtime.tensors import MASK_DTYPES, map_tensors, tensors_in
from checks.tracing import aten, limits
from checks.tracing.aten import OperatorArguments

if TYPE_CHECKING:
    from checks.runtime.torch_private import OpOverload

#: The result of each of these has no more elements than its first operand.
_NON_GROWING_OPS = (
    op_names("flip roll tril triu") | groups.ATEN_ALONG_DIMS | groups.ATEN_INDEXED_WRITES
)


def predict_result_size(operator: OpOverload, arguments: OperatorArguments) -> int:
    """Return the number of elements in the result, or an upper bound that is within the limit."""
    # Meta tensors are tried last, because their first use takes over a second.
    try:
        size = _size_by_formula(operator, arguments)
        if size is not None:
            return size
        bound = _rough_upper_bound(operator, arguments)
        if bound <= limits.MAX_TRACED_ELEMENTS:
            return int(bound)
        return _size_on_meta_device(operator, arguments)
    except (RuntimeError, IndexError, ValueError, TypeError, ArithmeticError):
        return 0  # The call itself will fail, with torch's own message.


def _size_by_formula(operator: OpOverload, arguments: OperatorArguments) -> int | None:
    """Return the size of the result, or None if no formula here gives it."""
    name = aten.name_of(operator)
    if "size" in arguments:
        return prod(arguments["size"])
    if name == "arange":
        return ceil((arguments["end"] - arguments.get("start", 0)) / arguments.get("step", 1))
    tensors = list(tensors_in(arguments))
    if not tensors:
        return None
    first = tensors[0]

    output_size = arguments.get("output_size")
    if isinstance(output_size, list | tuple):
        if name == "col2im":
            planes = prod(first.shape[:-1]) // prod(arguments["kernel_size"])
        else:
            planes = prod(first.shape[: -len(output_size)])
        return planes * prod(output_size)
    if aten.is_pointwise(operator) or name == "masked_select":
        return prod(np.broadcast_shapes(*(tensor.shape for tensor in tensors if tensor.numel())))
    for formula in (_indexing_size, _rearranging_size, _arithmetic_size):
        size = formula(name, tensors, arguments)
        if size is not None:
            return size
    if name in _NON_GROWING_OPS or name.endswith(("_like", "_norm")):
        return first.numel()
    return None


def _indexing_size(name: str, tensors: list[Tensor], arguments: OperatorArguments) -> int | None:
    first = tensors[0]
    match name:
        case "gather" | "take":
            return arguments["index"].numel()
        case "index_select":
            return _index_select_size(first, arguments["dim"], arguments["index"])
        case "index_fill":
            writes = _index_select_size(first, arguments["dim"], arguments["index"])
            return max(first.numel(), writes)
        case "index":
            return _advanced_indexing_size(first, arguments["indices"])
        case "index_put" | "_index_put_impl":
            # Indices that broadcast can make far more writes than the target has elements.
            return max(first.numel(), _advanced_indexing_size(first, arguments["indices"]))
        case "embedding":
            return arguments["indices"].numel() * first.size(-1)
        case "_embedding_bag" | "_embedding_bag_forward_only":
            return arguments["offsets"].numel() * first.size(-1)
        case "embedding_renorm":
            return 0
        case "bincount":
            bins = int(first.max()) + 1 if first.numel() else 0
            return max(bins, arguments["minlength"])
        case "nonzero":
            return int(first.count_nonzero()) * first.ndim
    return None


def _index_select_size(tensor: Tensor, dim: int, index: Tensor) -> int:
    length = tensor.size(dim) if tensor.ndim else 1
    return tensor.numel() // length * index.numel()


def _advanced_indexing_size(tensor: Tensor, indices: list[Tensor | None]) -> int:
    """Return the size of `tensor[indices]`, where None stands for `:`."""
    sliced_size = 1
    index_shapes: list[tuple[int, ...]] = []
    dim = 0
    for index in indices:
        if index is None:
            sliced_size *= tensor.size(dim)
            dim += 1
        elif index.dtype in MASK_DTYPES:
            index_shapes.append((int(index.count_nonzero()),))
            dim += index.ndim
        else:
            index_shapes.append(tuple(index.shape))
            dim += 1
    return sliced_size * prod(tensor.shape[dim:]) * prod(np.broadcast_shapes(*index_shapes))


def _rearranging_size(name: str, tensors: list[Tensor], arguments: OperatorArguments) -> int | None:
    first = tensors[0]
    match name:
        case "cat" | "stack":
            return sum(tensor.numel() for tensor in tensors)
        case "repeat":
            return first.numel() * prod(arguments["repeats"])
        case "repeat_interleave":
            return int(first.sum())
        case "im2col":
            sides = zip(first.shape[-2:], arguments["padding"], arguments["stride"])
            windows = prod((size + 2 * padding) // stride + 1 for size, padding, stride in sides)
            window_size = prod(arguments["kernel_size"])
            return _bound_if_within_limit(prod(first.shape[:-2]) * window_size * windows)
        case "constant_pad_nd":
            # `pad` has a pair of numbers for each padded dimension, starting with the last.
            pairs = zip(arguments["pad"][::2], arguments["pad"][1::2])
            added = [before + after for before, after in pairs] + [0] * first.ndim
            return prod(size + extra for size, extra in zip(reversed(first.shape), added))
        case "diag_embed":
            side = first.size(-1) + abs(arguments["offset"])
            return prod(first.shape[:-1]) * side**2
        case "block_diag":
            # A vector counts as one row, and a scalar as a 1 x 1 block.
            shapes = [(1, 1, *tensor.shape) for tensor in tensors]
            return sum(shape[-2] for shape in shapes) * sum(shape[-1] for shape in shapes)
    return None


def _arithmetic_size(name: str, tensors: list[Tensor], arguments: OperatorArguments) -> int | None:
    first = tensors[0]
    match name:
        case "mm" | "bmm":
            return prod(first.shape[:-1]) * tensors[1].size(-1)
        case "addmm" | "baddbmm":
            return prod(tensors[1].shape[:-1]) * tensors[2].size(-1)
        case "grid_sampler_2d" | "grid_sampler_3d":
            return first.size(1) * prod(arguments["grid"].shape[:-1])
        case "convolution" if not arguments["transposed"]:
            stride = min(arguments["stride"])
            padding = max(arguments["padding"])
            windows = prod((size + 2 * padding - 1) // stride + 1 for size in first.shape[2:])
            return _bound_if_within_limit(len(first) * len(arguments["weight"]) * windows)
        case "_scaled_dot_product_flash_attention_for_cpu":
            return prod(first.shape[:-1]) * arguments["value"].size(-1)
        case "_pdist_forward":
            return len(first) * (len(first) - 1) // 2
    return None


def _bound_if_within_limit(upper_bound: int) -> int | None:
    """Return None for a bound over the limit, because the exact size may still be within it."""
    return upper_bound if upper_bound <= limits.MAX_TRACED_ELEMENTS else None


def _rough_upper_bound(operator: OpOverload, arguments: OperatorArguments) -> float:
    """Multiply together every number among the arguments, and the size of every tensor."""
    factors: list[float] = []
    map_tensors(factors.append, arguments, kinds=(int, float))
    tensors = list(tensors_in(arguments))
    factors += [tensor.numel() for tensor in tensors]
    bound = 1.0
    for factor in factors:
        bound *= max(abs(factor), 1)
    # `eye(n)` has n * n elements, and so has Q in the QR decomposition of an (n, 1) matrix. A step
    # below 1 makes `range` longer.
    if not tensors or "linalg" in aten.name_of(operator):
        bound *= bound / min(abs(arguments.get("step", 1)), 1)
    return bound


def _size_on_meta_device(operator: OpOverload, arguments: OperatorArguments) -> int:
    """Run the operation on tensors that have shapes but no values."""

    def to_meta(tensor: Tensor) -> Tensor:
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")

    meta_arguments = map_tensors(to_meta, arguments)
    if "device" in meta_arguments:
        meta_arguments["device"] = torch.device("meta")
    if "generator" in meta_arguments:
        meta_arguments["generator"] = None
    results = aten.call_with_named(operator, meta_arguments)
    return max((result.numel() for result in results), default=0)
