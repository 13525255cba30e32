"""Errors in the value assigned through brackets or `index_put`."""

from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.conversions import OFF_META, changed_by, one_dtype
from checks.pitfalls.fixes import change
from checks.pitfalls.indices import broadcast, parts, rearranged, window
from checks.pitfalls.rule import SLICES, Advice, Answer, rule

X = "x = torch.zeros(3, 4)\nids = torch.tensor([2, 0])\n"


@rule("setitem index_put", SLICES, X + "x[0] = [1, 2, 3, 4]")
def value_is_not_a_tensor(c: Call) -> Answer:
    """A list or an array is assigned."""
    if isinstance(c.source, Tensor) or (c.op == "setitem" and isinstance(c.source, int | float)):
        return None
    cause = (
        f"{c.typed('source')}, and the value must be a "
        f"tensor{' or a number' * (c.op == 'setitem')}."
    )
    listed = isinstance(c.source, list | tuple) and all(
        isinstance(each, Tensor) for each in c.source
    )
    return Advice(
        cause,
        "Make it a tensor.",
        change(source="torch.stack(source)" if listed else "input.new_tensor(source)"),
    )


@rule(
    "setitem index_put copy add sub mul div",
    SLICES,
    "canvas = torch.zeros(1, 1, 6, 6)\npatch = torch.ones(1, 1, 4, 4)\n"
    "canvas[..., 1:4, 1:4] = patch",
)
def value_has_another_shape(c: Call) -> Answer:
    """The value does not fit the place that it is assigned to."""
    if not (c.in_place and isinstance(c.source, Tensor)):
        return None
    room, have = tuple(window(c)), tuple(c.source.shape)
    if broadcast(room, have) == (1,) * (len(have) - len(room)) + room and c.op in (
        "setitem",
        "index_put",
    ):
        return None
    if broadcast(room, have) == room:
        return None
    cause = (
        f"{c.shaped('source')}, and the place that it is written to is {room}. A write "
        "broadcasts, and never resizes."
    )
    for part in parts(c):
        if isinstance(part.value, slice):
            start, stop, size = part.value.start or 0, part.value.stop, c.input.shape[part.dim]
            if stop is not None and (stop > size or start < 0 < stop):
                edge = (
                    "runs past the edge, and stops there"
                    if stop > size
                    else "has a negative start, which counts from the end"
                )
                cause += f" The slice {start}:{stop} of a dimension of size {size} {edge}."
                return Advice(
                    cause,
                    "If all of the value must be kept, enlarge the tensor, or for a ring write at "
                    "positions modulo its size. If the overhang may go, cut both the slice and "
                    "the value down to the overlap.",
                )
        if part.is_mask and c.source.shape == c.input.shape:
            return Advice(cause, "Mask the value too.", change(source="source[index]"))
    if fixes := rearranged("source", have, room):
        return Advice(cause, "The sizes are all there. Put them in the same order.", *fixes)
    masks = [part for part in parts(c) if part.is_mask]
    if len(masks) == 1 and masks[0].dim == 0 and have and have[1:] == room[1:]:
        cause = (
            f"{c[masks[0].key]} picks {room[0]} places, and {c.shaped('source')}, which is "
            f"enough for {have[0]}."
        )
        return Advice(cause, "Find out which of the two counts is wrong.")
    return Advice(
        cause,
        "Find out which of the two is the wrong size. If they are meant to differ, resize, crop "
        "or pad the value, or build a larger tensor with `cat`.",
    )


@rule("setitem index_put", SLICES, X + "x[ids] = torch.ones(2, 4, dtype=torch.float64)")
def value_has_another_dtype(c: Call) -> Answer:
    """A value of another dtype or device is assigned through an index tensor."""
    by_tensor = any(isinstance(part.value, Tensor) and part.value.ndim for part in parts(c))
    if not (by_tensor and isinstance(c.source, Tensor)):
        return None
    why = (
        "A write through a slice would convert the value; one through an index tensor or a mask "
        "does not."
    )
    remedy = "Convert it with `.to(...)`."
    if c.source.device != c.input.device and c.source.ndim:
        cause = f"{c['input']} is on {c.input.device} and {c['source']} is on {c.source.device}."
        if c.input.is_meta or c.source.is_meta:
            return Advice(cause, OFF_META)
        lossless = changed_by(c.source, c.input.dtype) is None
        fix = change(source="source.to(input)" if lossless else "source.to(input.device)")
        return Advice(f"{cause} {why}", remedy, fix)
    if c.source.dtype == c.input.dtype:
        return None
    return one_dtype(c, f"{c.typed('input')} and {c.typed('source')}. {why}", remedy)
