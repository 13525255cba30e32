"""What `trace` refuses, and how large an operation's result will be, told before it is made."""

from dataclasses import dataclass
from math import ceil, inf, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from checks.runtime.tensors import DENSE_REAL_KINDS, map_tensors, tensor_kind, tensors_in
from checks.tracing import operations

MAX_ELEMENTS = 50_000_000
#: The inputs and all that the code makes are kept, since links are worked out later.
MAX_HELD = 300_000_000
MAX_LINKS = 2_000_000
#: Changing one input at a time takes a run for each.
MAX_PROBED = 6_000


class Untraceable(ValueError):
    """The code may be fine, but it is too large, or of a kind that cannot be followed."""


class TooManyLinks(Untraceable):
    """One question about a trace is too large. Smaller ones can still be answered."""


@dataclass
class Budget:
    """What one question may cost: links in hand at once, and elements differentiated in all."""

    links: int = MAX_LINKS
    work: float = inf

    def allow(self, links: int = 0, work: int = 0) -> None:
        self.work -= work
        if links > self.links or self.work < 0:
            raise TooManyLinks(
                f"That element has more than {self.links:,} links, which is the limit. Try a slice."
            )


def refuse_exotic(tensor: Tensor) -> None:
    if tensor_kind(tensor) not in DENSE_REAL_KINDS:
        raise Untraceable("Complex, sparse, nested, quantised and meta tensors cannot be traced.")


def refuse_large(name: str, count: int) -> None:
    if count > MAX_ELEMENTS:
        raise Untraceable(
            f"`{name}` needs a tensor of {count:,} elements on the way, and the limit is "
            f"{MAX_ELEMENTS:,}. Try smaller sizes."
        )


def coming_size(operation: Any, arguments: dict[str, Any]) -> int:
    """The number of elements in the result, or a bound on it that is within the limit."""
    try:
        size = _by_formula(operation, operations.name_of(operation), arguments)
        return _on_meta(operation, arguments) if size is None else size
    except (RuntimeError, IndexError, ValueError, TypeError, ArithmeticError):
        return 0  # The call itself will fail, in torch's own words.


def _by_formula(operation: Any, name: str, given: dict[str, Any]) -> int | None:
    """Meta tensors could answer for most of these, but their first use takes over a second."""
    tensors = [*tensors_in(given)]
    if "size" in given:
        return prod(given["size"])
    if name == "arange":
        return ceil((given["end"] - given.get("start", 0)) / given.get("step", 1))
    if not tensors:
        return None
    first = tensors[0]
    if "output_size" in given and not isinstance(size := given["output_size"], int | None):
        planes = prod(first.shape[: -len(size)])
        if name == "col2im":
            planes = prod(first.shape[:-1]) // prod(given["kernel_size"])
        return planes * prod(size)
    if operations.is_pointwise(operation) or name == "masked_select":
        return prod(np.broadcast_shapes(*(each.shape for each in tensors if each.numel())))
    match name:
        case "gather" | "take":
            return given["index"].numel()
        case "index_select":
            length = first.size(given["dim"]) if first.ndim else 1
            return first.numel() // length * given["index"].numel()
        case "embedding":
            return given["indices"].numel() * first.size(-1)
        case "index":
            return _in_brackets(first, given["indices"])
        case "index_put" | "_index_put_impl":
            # Indices that broadcast can name far more writes than the target has elements.
            return max(first.numel(), _in_brackets(first, given["indices"]))
        case "index_fill":
            return max(first.numel(), _by_formula(operation, "index_select", given) or 0)
        case "cat" | "stack":
            return sum(each.numel() for each in tensors)
        case "repeat":
            return first.numel() * prod(given["repeats"])
        case "repeat_interleave":
            return int(first.sum())
        case "bincount":
            return max(int(first.max()) + 1 if first.numel() else 0, given["minlength"])
        case "nonzero":
            return int(first.count_nonzero()) * first.ndim
        case "mm" | "bmm" | "addmm" | "baddbmm":
            left, right = tensors[1:3] if "add" in name else tensors[:2]
            return prod(left.shape[:-1]) * right.size(-1)
        case "im2col":
            sides = zip(first.shape[-2:], *(given[key] for key in ("padding", "stride")))
            places = prod((size + 2 * pad) // step + 1 for size, pad, step in sides)
            most = prod(first.shape[:-2]) * prod(given["kernel_size"]) * places
            return most if most <= MAX_ELEMENTS else None
        case "constant_pad_nd":
            pads = [*map(sum, zip(given["pad"][::2], given["pad"][1::2])), *[0] * first.ndim]
            return prod(size + pad for size, pad in zip(reversed(first.shape), pads))
        case "_embedding_bag" | "_embedding_bag_forward_only":
            return given["offsets"].numel() * first.size(-1)
        case "embedding_renorm":
            return 0
        case "grid_sampler_2d" | "grid_sampler_3d":
            return first.size(1) * prod(given["grid"].shape[:-1])
        case "convolution" if not given["transposed"]:
            step, pad = min(given["stride"]), max(given["padding"])
            places = prod((size + 2 * pad - 1) // step + 1 for size in first.shape[2:])
            most = len(first) * len(given["weight"]) * places
            return most if most <= MAX_ELEMENTS else None
        case "_scaled_dot_product_flash_attention_for_cpu":
            return prod(first.shape[:-1]) * given["value"].size(-1)
        case "diag_embed":
            return prod(first.shape[:-1]) * (first.size(-1) + abs(given["offset"])) ** 2
        case "block_diag":
            return prod(map(sum, zip(*((1, 1, *each.shape)[-2:] for each in tensors))))
        case "_pdist_forward":
            return len(first) * (len(first) - 1) // 2
    keeps_size = {"flip", "roll", "tril", "triu", *operations.ALONG_DIMS}
    if name in keeps_size | operations.WRITES or name.endswith(("_like", "_norm")):
        return first.numel()
    return None


def _in_brackets(tensor: Tensor, indices: list[Tensor | None]) -> int:
    kept, shapes, dim = 1, list[tuple[int, ...]](), 0
    for index in indices:
        is_mask = index is not None and index.dtype in operations.MASK_DTYPES
        if index is None:
            kept *= tensor.size(dim)
        else:
            shapes.append((int(index.count_nonzero()),) if is_mask else tuple(index.shape))
        dim += index.ndim if index is not None and is_mask else 1
    return kept * prod(tensor.shape[dim:]) * prod(np.broadcast_shapes(*shapes))


def _on_meta(operation: Any, arguments: dict[str, Any]) -> int:
    generous, numbers = 1.0, list[float]()
    map_tensors(numbers.append, arguments, (int, float))
    for each in (*numbers, *(tensor.numel() for tensor in tensors_in(arguments))):
        generous *= max(abs(each), 1)
    # `eye(n)` and the Q of a column have n * n elements, and `range` divides by its step.
    if not [*tensors_in(arguments)] or "linalg" in operations.name_of(operation):
        generous *= generous / min(abs(arguments.get("step", 1)), 1)
    if generous <= MAX_ELEMENTS:
        return int(generous)
    hollow = map_tensors(
        lambda each: torch.empty(each.shape, dtype=each.dtype, device="meta"), arguments
    )
    hollow |= {"device": torch.device("meta")} if "device" in hollow else {}
    hollow |= {"generator": None} if "generator" in hollow else {}
    return max((each.numel() for each in tensors_in(operations.call(operation, hollow))), default=0)
