"""Whether arguments are legal, and if they are not, why."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from checks.runner.proposal import LARGEST, TOO_LARGE, is_too_large
from checks.runtime.formatting import dtype_name, element, number, shape_of
from checks.runtime.tensors import laid_out_like, whole_storage

#: For each parameter: `int`, `float`, or a shape such as "B T", "B T float", "B T bool", "B in T".
Takes = Mapping[str, str | type]

FLOATS = (torch.float32, torch.float64)
DTYPES = {
    "": (*FLOATS, torch.int64),
    "float": FLOATS,
    "bool": (torch.bool,),
    "in": (torch.int64,),
}


def objections(takes: Takes, arguments: Mapping[str, Any]) -> Iterator[str]:
    """Take only the first: each test relies on those before it. No argument is trusted."""
    sizes: dict[str, tuple[int, str]] = {}
    for name, wanted in takes.items():
        value = arguments[name]
        if isinstance(wanted, str):
            yield from _of_tensor(name, value, wanted.split(), sizes)
        elif type(value) not in (int, wanted):
            yield f"`{name}` is {_kind(value)}, and it should be a Python {wanted.__name__}."
        elif not abs(value) <= LARGEST:
            yield f"`{name}` is not between -{LARGEST:,} and {LARGEST:,}."


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return value[:100]
    return "a tensor" if isinstance(value, Tensor) else f"of type {type(value).__name__}"


def _of_tensor(
    name: str, value: Any, words: list[str], sizes: dict[str, tuple[int, str]]
) -> Iterator[str]:
    kind = next((word for word in words if word in DTYPES), "")
    axes = words[: words.index(kind)] if kind else words
    form = f"`({', '.join(axes)}{',' * (len(axes) == 1)})`"
    if isinstance(value, Tensor) and is_too_large(value) or _kind(value) == TOO_LARGE:
        yield f"`{name}` is {TOO_LARGE}. A few elements are enough."
    if not isinstance(value, Tensor):
        yield f"`{name}` is {_kind(value)}, and it should be an ordinary tensor of shape {form}."
    if value.ndim != len(axes):
        yield f"`{name}` has shape {shape_of(value)}, and it should be {form}."
    for axis, size in zip(axes, value.shape):
        known, owner = sizes.setdefault(axis, (size, name))
        if not size:
            yield f"`{name}` has shape {shape_of(value)}, and every size is at least 1."
        if size != known:
            elsewhere = f"and `{owner}` has made `{axis}` {known}"
            clash = "with the two sizes equal" if owner == name else elsewhere
            yield f"`{name}` has shape {shape_of(value)}. It should be {form}, {clash}."
    if value.dtype not in DTYPES[kind]:
        allowed = " or ".join(map(dtype_name, DTYPES[kind]))
        yield f"`{name}` is {dtype_name(value.dtype)}, and it should be {allowed}."
    if kind == "bool":
        if (value.view(torch.uint8) > 1).any():
            yield f"`{name}` holds bytes that are neither True nor False."
        return
    low, high = (0, sizes[words[-1]][0] - 1) if kind == "in" else (-LARGEST, LARGEST)
    for at in (~((value >= low) & (value <= high))).nonzero()[:1].tolist():
        found = f"`{element(name, at)}` is {number(value[tuple(at)].item())}"
        why = f", since `{words[-1]}` is {high + 1}" * (kind == "in")
        yield f"{found}, and it should be from {low:,} to {high:,}{why}."


def overlaps_itself(tensor: Tensor) -> bool:
    places = laid_out_like(torch.arange(len(whole_storage(tensor))), tensor)
    return len(places.unique()) < tensor.numel()
