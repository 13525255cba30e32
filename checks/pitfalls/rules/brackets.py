"""Errors from brackets and `index_put`: first in the index, then in the value assigned."""

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, change, instead
from checks.pitfalls.indices import broadcast, dimensions_used, outside, parts, sizes, window
from checks.pitfalls.rule import GATHER, INDEX_ADD, SLICES, VIEWS, Advice, Answer, rule

BRACKETS = "getitem setitem index_put"
X = "x = torch.zeros(3, 4)\nids = torch.tensor([2, 0])\n"


@rule("index_put", INDEX_ADD, X + "x.index_put_(ids, torch.ones(4))")
def indices_are_not_a_tuple(c: Call) -> Answer:
    """`index_put` is not given a tuple of tensors."""
    if isinstance(c.index, tuple | list) and all(isinstance(each, Tensor) for each in c.index):
        return None
    cause = (
        f"`{c.name}` takes a tuple with one index tensor for each dimension, and {c['index']} is "
        "not one."
    )
    return Advice(
        cause, "Pass a tuple of tensors. For slices, use brackets.", change(index="(index,)")
    )


@rule(BRACKETS, VIEWS, X + "x[0, 1, 2]")
def too_many_indices(c: Call) -> Answer:
    """There are more indices than dimensions."""
    if dimensions_used(c) <= c.input.ndim:
        return None
    cause = f"{c.shaped('input')}, and the index asks for {dimensions_used(c)} dimensions."
    if any(part.is_mask and part.value.ndim > 1 for part in parts(c)):
        cause += " A mask uses up as many as it has."
    number = instead("input.item()") if c.op == "getitem" and c.input.ndim == 0 else None
    return Advice(
        cause,
        "Remove an entry, or look for where a dimension was lost: an integer index, `squeeze` or "
        "a sum.",
        number,
    )


@rule(BRACKETS, VIEWS, X + "x[:, ::-1]")
def step_is_not_positive(c: Call) -> Answer:
    """A slice has a negative step."""
    found = parts(c)
    back = [
        p
        for p in found
        if isinstance(p.value, slice) and p.value.step is not None and p.value.step <= 0
    ]
    if not back:
        return None
    cause = (
        f"The slice of dimension {back[0].dim} has a step of {back[0].value.step}. Torch has no "
        "negative strides, so a step must be positive."
    )
    plain = all(
        p.value is Ellipsis or p.value in (slice(None), slice(None, None, -1))
        for p in found
        if not isinstance(p.value, Tensor)
    )
    whole = plain and c.op == "getitem" and not any(isinstance(p.value, Tensor) for p in found)
    flip = instead(f"input.flip({sizes(p.dim for p in back)})") if whole else None
    return Advice(cause, "Slice forwards, and reverse the result with `flip`, which copies.", flip)


@rule(BRACKETS, VIEWS, X + "x[: len(x) / 2]")
def index_is_not_whole(c: Call) -> Answer:
    """An index or a slice's bound is a float, or of some other type."""
    for part in parts(c):
        value = part.value
        if isinstance(value, Tensor):
            if value.is_floating_point() or value.dtype in (torch.int8, torch.int16):
                cause = f"{c.typed(part.key)}, and an index must be int64 positions or a bool mask."
                flags = bool(((value == 0) | (value == 1)).all())
                as_mask = change("as a mask", **{part.key: f"{part.key}.bool()"}) if flags else None
                return Advice(
                    cause,
                    "Convert it with `.long()`.",
                    change("as positions" * flags, **{part.key: f"{part.key}.long()"}),
                    as_mask,
                )
            continue
        for each in (value.start, value.stop, value.step) if isinstance(value, slice) else (value,):
            inexact = isinstance(each, Tensor) and (each.is_floating_point() or each.numel() > 1)
            if inexact or not (each is None or each is Ellipsis or hasattr(each, "__index__")):
                if isinstance(each, Tensor) and each.numel() > 1:
                    cause = (
                        f"The slice {c[part.key]} has a bound with {each.numel()} values. A slice "
                        "starts and stops at one place for all rows."
                    )
                    return Advice(
                        cause,
                        "Build an index tensor, such as `starts[:, None] + torch.arange(size)`.",
                    )
                cause = (
                    f"{c[part.key]} comes to {each!r}, and positions must be ints. `/` always "
                    "gives a float."
                )
                return Advice(
                    cause,
                    "Divide with `//`, or convert with `int(...)`.",
                    change(**{part.key: f"int({part.key})"}),
                )
    return None


@rule(BRACKETS, GATHER, X + "x[ids.to('cuda')]")
def index_is_on_another_device(c: Call) -> Answer:
    """The index is on a device that the tensor is not."""
    for part in parts(c):
        if isinstance(part.value, Tensor) and part.value.device not in (
            torch.device("cpu"),
            c.input.device,
        ):
            cause = (
                f"{c[part.key]} is on {part.value.device} and {c['input']} is on "
                f"{c.input.device}. An index must be on the tensor's device, or on the CPU."
            )
            return Advice(
                cause,
                "Move one of them with `.to(...)`.",
                change(**{part.key: f"{part.key}.to(input.device)"}),
            )
    return None


@rule(BRACKETS, VIEWS, X + "x[torch.tensor([True, False, True, True])]")
def mask_has_another_shape(c: Call) -> Answer:
    """A mask does not have the shape of what it masks."""
    for part in parts(c):
        covered = tuple(c.input.shape[part.dim :][: part.value.ndim]) if part.is_mask else None
        if covered is not None and covered != part.value.shape:
            cause = (
                f"The mask {c[part.key]} is {tuple(part.value.shape)}, and it stands over "
                f"dimensions of {c['input']} that are {covered}. A mask in brackets is not "
                "broadcast."
            )
            last = (
                change("to mask the last dimensions", index="(..., index)")
                if "index1" not in c.values
                else None
            )
            spread = change(
                "to repeat the mask", **{part.key: f"{part.key}.expand({sizes(covered)})"}
            )
            return Advice(cause, "Make the mask from the tensor that it is used on.", last, spread)
    return None


@rule(BRACKETS, GATHER, X + "x[ids, torch.tensor([0, 1, 3])]")
def indices_do_not_broadcast(c: Call) -> Answer:
    """Index tensors cannot be paired."""
    tensors = [part for part in parts(c) if isinstance(part.value, Tensor)]
    shapes = [
        (int(p.value.count_nonzero()),) if p.is_mask else tuple(p.value.shape) for p in tensors
    ]
    if broadcast(*shapes) is not None:
        return None
    said = " and ".join(
        f"{c[p.key]} {'picks' if p.is_mask else 'is'} {shape}" for p, shape in zip(tensors, shapes)
    )
    first, extra = tensors[0], max(map(len, shapes[1:]))
    column = f"{first.key}.nonzero()"
    if not first.is_mask:
        is_tensor = isinstance(c.values[first.key], Tensor)
        added = sizes([None] * (extra - len(shapes[0]) or 1))
        column = f"{first.key if is_tensor else f'torch.as_tensor({first.key})'}[..., {added}]"
    cause = f"Index tensors are read in pairs, so their shapes must broadcast, but {said}."
    return Advice(cause, "Add dimensions of size 1 with `None`.", change(**{first.key: column}))


@rule(BRACKETS, GATHER, X + "x[ids + 1]")
def position_is_out_of_range(c: Call) -> Answer:
    """A position is outside its dimension."""
    for part in parts(c):
        if part.is_positions or (
            hasattr(part.value, "__index__") and not isinstance(part.value, bool | Tensor)
        ):
            size, index = c.input.shape[part.dim], torch.as_tensor(part.value)
            if (stray := outside(index, -size, size)) is not None:
                found = (
                    c.entry(part.key, index, stray) if index.ndim else f"The index is {int(index)}"
                )
                cause = f"{found}, and dimension {part.dim} of {c['input']} has size {size}."
                from_one = (
                    change("if the positions count from 1", **{part.key: f"{part.key} - 1"})
                    if index.max() == size and index.min() > 0
                    else None
                )
                return Advice(
                    cause,
                    "Check the order of the dimensions, or mask those entries. Clamping would "
                    "use another element.",
                    from_one,
                )
    return None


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
    if not c.in_place:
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
                    cause, "Work out the overlap, and cut both the slice and the value down to it."
                )
        if part.is_mask and c.source.shape == c.input.shape:
            return Advice(cause, "Mask the value too.", change(source="source[index]"))
    return Advice(
        cause,
        "Resize, crop or pad the value, or build a larger tensor with `cat`.",
        *_fittings(c.source, room),
    )


def _fittings(source: Tensor, room: tuple[int, ...]) -> list[Fix]:
    have = tuple(source.shape)
    if source.squeeze().shape == tuple(size for size in room if size != 1):
        return [change(source=f"source.reshape({sizes(room)})")]
    if have == room[: len(have)]:
        return [change(source=f"source[..., {sizes([None] * (len(room) - len(have)))}]")]
    gaps = [want - size for size, want in zip(have[::-1], room[::-1])]
    while gaps and not gaps[-1]:
        gaps.pop()
    fixes = [change("transpose", source="source.mT")] if have[-2:] == room[:-3:-1] else []
    mode = {3: "linear", 4: "bilinear", 5: "trilinear"}.get(len(have))
    if mode:
        fixes.append(
            change(
                "resize",
                source=f"F.interpolate(source, size={room[2 - len(have) :]}, mode={mode!r})",
            )
        )
    elif len(have) == 2:
        image = f"F.interpolate(source[None, None], size={room[-2:]}, mode='bilinear')"
        fixes.append(change("resize", source=f"{image}[0, 0]"))
    if all(gap <= 0 for gap in gaps):
        cuts = [f"{-gap // 2}:{-gap // 2 + want}" for gap, want in zip(gaps, room[::-1])]
        return [*fixes, change("crop", source=f"source[..., {sizes(cuts[::-1])}]")]
    amounts = tuple(side for gap in gaps for side in (int(gap / 2), gap - int(gap / 2)))
    return [
        *fixes,
        change("pad" if min(gaps) >= 0 else "crop and pad", source=f"F.pad(source, {amounts})"),
    ]


@rule("setitem index_put", SLICES, X + "x[ids] = torch.ones(2, 4, dtype=torch.float64)")
def value_has_another_dtype(c: Call) -> Answer:
    """A value of another dtype or device is assigned through an index tensor."""
    if not any(isinstance(part.value, Tensor) and part.value.ndim for part in parts(c)):
        return None
    if c.source.device != c.input.device and c.source.ndim:
        cause = f"{c['input']} is on {c.input.device} and {c['source']} is on {c.source.device}."
        fix = change(source="source.to(input)")
    elif c.source.dtype != c.input.dtype:
        cause, fix = (
            f"{c.typed('input')} and {c.typed('source')}.",
            change(source="source.to(input.dtype)"),
        )
    else:
        return None
    cause += (
        " A write through a slice would convert the value; one through an index tensor or a mask "
        "does not."
    )
    return Advice(cause, "Convert it with `.to(...)`.", fix)
