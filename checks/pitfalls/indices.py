"""Read what stands between brackets: which part indexes which dimensions."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, change
from checks.pitfalls.rule import Advice


@dataclass(frozen=True)
class Part:
    #: Its name as a parameter of the call, such as `index1`.
    key: str
    #: Lists and arrays have been made tensors.
    value: Any
    dim: int

    @property
    def is_mask(self) -> bool:
        return is_mask(self.value)

    @property
    def is_positions(self) -> bool:
        return isinstance(self.value, Tensor) and not self.is_mask


def is_mask(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.bool, torch.uint8)


def _span(value: Any) -> int:
    if value is None or value is Ellipsis or isinstance(value, bool):
        return 0
    return value.ndim if is_mask(value) else 1


def _values(call: Call) -> dict[str, Any]:
    given = {k: v for k, v in call.values.items() if k.startswith("index") and k != "index"}
    listed = list | tuple | range | np.ndarray
    return {k: torch.as_tensor(v) if isinstance(v, listed) else v for k, v in given.items()}


def dimensions_used(call: Call) -> int:
    return sum(map(_span, _values(call).values()))


def parts(call: Call) -> list[Part]:
    found, dim, values = [], 0, _values(call)
    for key, value in values.items():
        found.append(Part(key, value, dim))
        spare = call.input.ndim - sum(map(_span, values.values()))
        dim += spare if value is Ellipsis else _span(value)
    return found


def about_uint8(call: Call) -> Advice | None:
    """What to say of the first part that is a uint8 tensor or array, if there is one."""
    for key, value in call.values.items():
        is_array = isinstance(value, np.ndarray) and value.dtype == np.uint8
        is_tensor = isinstance(value, Tensor) and value.dtype == torch.uint8
        if key.startswith("index") and key != "index" and (is_array or is_tensor):
            cause = (
                f"{call[key]} is uint8, which brackets read as a mask: every entry but 0 means "
                "keep, and none is a position."
            )
            long, flag = ("astype('int64')", "astype(bool)") if is_array else ("long()", "bool()")
            flags = bool((value <= 1).all())
            return Advice(
                cause,
                f"Convert it with `.{long}`.",
                change("as positions" * flags, **{key: f"{key}.{long}"}),
                change("as a mask", **{key: f"{key}.{flag}"}) if flags else None,
            )
    return None


def window(call: Call) -> torch.Size:
    """The shape that a write's value must broadcast to."""
    if call.op not in ("setitem", "index_put"):
        return call.input.shape
    index = tuple(call.index) if call.op == "index_put" else call.index
    return call.input.detach()[index].shape


def written_view(c: Call) -> Tensor | None:
    """What a write goes into, if that is a view."""
    if c.op != "setitem":
        return c.input if c.in_place else None
    copies = any(isinstance(part.value, Tensor) and part.value.ndim for part in parts(c))
    return None if copies else c.input.detach()[c.index]


def broadcast(*shapes: Any) -> tuple[int, ...] | None:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        return None


def outside(index: Tensor, low: int, stop: int) -> Tensor | None:
    """Where `index` is not in `range(low, stop)`, or None if it is everywhere."""
    if not index.numel():
        return None
    least, most = torch.aminmax(index)
    return (index < low) | (index >= stop) if least < low or most >= stop else None


def sizes(values: Any) -> str:
    return ", ".join(map(str, values))


def rearranged(key: str, have: tuple[int, ...], want: tuple[int, ...]) -> list[Fix]:
    """Ways to give an argument the shape `want` that keep every value, and make none up."""
    if [size for size in have if size != 1] == [size for size in want if size != 1]:
        return [change(**{key: f"{key}.reshape({sizes(want)})"})]
    if have == want[: len(have)] and have:
        return [change(**{key: f"{key}[..., {sizes([None] * (len(want) - len(have)))}]"})]
    if sorted(have) != sorted(want) or len(have) > 6:
        return []
    moves = {
        order: [dim for dim, other in enumerate(order) if dim != other]
        for order in permutations(range(len(have)))
        if tuple(have[dim] for dim in order) == want
    }
    fewest = min(map(len, moves.values()))
    calls = [
        f"transpose({sizes(moved)})" if fewest == 2 else f"permute({sizes(order)})"
        for order, moved in moves.items()
        if len(moved) == fewest
    ]
    when = "some sizes are equal, so check the order" * (len(moves) > 1)
    return [change(when, **{key: f"{key}.{call}"}) for call in calls]


def past_the_end(c: Call, index: Tensor, size: int) -> str:
    """What to do about positions of `size` or more. Any change to them would use other elements."""
    most = int(index.max())
    if most == size and index.min() > 0 and not (c.in_place or "source" in c.values):
        return "The last position is one less than the size. Check whether these count from 1."
    room = f"make that dimension at least {most + 1} long"
    if c.in_place and c.op in ("index_copy", "setitem"):
        return (
            f"If it is filled step by step, as a cache is, it is full: {room}. Otherwise check "
            "the positions. A lower one would overwrite what is there."
        )
    return (
        f"Check the positions and the dimension. If both are right, {room}. Clamping would use "
        "another element."
    )


def _places(tensor: Tensor) -> Tensor:
    places = torch.tensor(tensor.storage_offset())
    for size, stride in zip(tensor.shape, tensor.stride()):
        places = places[..., None] + stride * torch.arange(size)
    return places


def reads_what_it_writes(target: Tensor, source: Any, copying: bool) -> bool:
    """Whether an element of `source` may be overwritten before it is read for another place."""
    if not isinstance(source, Tensor) or source.untyped_storage() is not target.untyped_storage():
        return False
    written, read = torch.broadcast_tensors(_places(target), _places(source))
    moves = written != read
    return bool(torch.isin(read[moves], written[moves] if copying else written).any())
