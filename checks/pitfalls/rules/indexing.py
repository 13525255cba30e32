"""Errors in the index of brackets and of `index_put`."""

import math
from collections.abc import Iterable, Iterator, Set
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from checks.pitfalls.call import BRACKETS, Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import (
    about_uint8,
    as_positions,
    broadcast,
    dimensions_used,
    is_flags,
    outside,
    parts,
    rearranged,
    sizes,
    stray_advice,
)
from checks.pitfalls.rule import GATHER, INDEX_ADD, VIEWS, Advice, Answer, rule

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


def _foreign(value: Any) -> Iterator[Any]:
    """Whatever in one part of an index is no kind of number."""
    if isinstance(value, slice):
        value = [value.start, value.stop, value.step]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _foreign(each)
    elif value is not None and value is not Ellipsis and not hasattr(value, "__index__"):
        yield from [] if isinstance(value, Real | range | np.bool_) else [value]


@rule("getitem setitem", VIEWS, X + "x[{2, 0}]")
def index_has_another_type(c: Call) -> Answer:
    """An index is a string, a set or a generator."""
    for key in (key for key in c.values if key.startswith("index") and key != "index"):
        for value in _foreign(c.values[key]):
            is_whole = value is c.values[key]
            cause = (
                f"{c[key]} {'is' if is_whole else 'holds a value'} of type {type(value).__name__}. "
                "Brackets take ints, slices of ints, lists and tensors."
            )
            if isinstance(value, str):
                return Advice(cause, "A tensor has no labels. Look the position up, and use that.")
            if not (is_whole and isinstance(value, Iterable)):
                return Advice(cause, "Use the position, as an int.")
            # Trying a fix on an iterator would use it up.
            listed = (
                "sorted" if isinstance(value, Set) and not hasattr(value, "mapping") else "list"
            )
            fix = None if isinstance(value, Iterator) else change(**{key: f"{listed}({key})"})
            return Advice(cause, "Collect the positions first, with `list(...)`.", fix)
    return None


@rule(BRACKETS, VIEWS, X + "x[0, 1, 2]")
def too_many_indices(c: Call) -> Answer:
    """There are more indices than dimensions."""
    if (used := dimensions_used(c)) <= c.input.ndim:
        return None
    cause = f"{c.shaped('input')}, and the index asks for {used} dimension{'s' * (used > 1)}."
    if c.input.shape == (0,):
        cause += " It is empty, and a tensor made from an empty list has just one dimension."
        return Advice(cause, "Give it its columns with `reshape(-1, n)`, or handle the empty case.")
    if any(part.is_mask and part.value.ndim > 1 for part in parts(c)):
        cause += " A mask uses up as many as it has."
    is_first = c.op == "getitem" and isinstance(c.index, int)
    number = instead("input.item()") if is_first and c.input.ndim == 0 else None
    return Advice(
        cause,
        "Remove an entry, or look for where a dimension was lost: an integer index, `squeeze` or "
        "a sum.",
        number,
    )


@rule(BRACKETS, VIEWS, X + "x[:: len(x) // 4]")
def step_is_zero(c: Call) -> Answer:
    """A slice has a step of 0."""
    for part in parts(c):
        if isinstance(part.value, slice) and part.value.step == 0:
            cause = f"The slice of dimension {part.dim} has a step of 0, so it would never move on."
            return Advice(cause, "Use a step of at least 1: `max(1, step)` if it is worked out.")
    return None


@rule(BRACKETS, VIEWS, X + "x[:, ::-1]")
def step_is_not_positive(c: Call) -> Answer:
    """A slice has a negative step."""
    found = parts(c)
    back = [
        p
        for p in found
        if isinstance(p.value, slice) and p.value.step is not None and p.value.step < 0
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
    """An index or a slice's bound is a float."""
    for part in parts(c):
        value = part.value
        if isinstance(value, Tensor):
            if value.is_floating_point() or value.dtype in (torch.int8, torch.int16):
                cause = f"{c.typed(part.key)}, and an index must be int64 positions or a bool mask."
                if not value.numel():
                    cause += " It is empty, and a tensor made from an empty list is float."
                if not (is_flags(value) and value.shape == c.input.shape[part.dim :][: value.ndim]):
                    return as_positions(c, part.key, cause)
                return Advice(
                    cause,
                    "Convert it with `.bool()` if it is a mask, or else with `.long()`.",
                    change("as a mask", **{part.key: f"{part.key}.bool()"}),
                    change("as positions", **{part.key: f"{part.key}.long()"}),
                )
            continue
        for each in (value.start, value.stop, value.step) if isinstance(value, slice) else (value,):
            inexact = isinstance(each, Tensor) and (each.is_floating_point() or each.numel() != 1)
            if inexact or isinstance(each, float | np.floating):
                if isinstance(each, Tensor) and each.numel() != 1:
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
                    change(**{part.key: f"int({part.key})"}) if each == int(each) else None,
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


@rule(BRACKETS, GATHER, X + "x[ids.byte()]")
def uint8_fails_as_a_mask(c: Call) -> Answer:
    """A uint8 index does not work as the mask that it is taken for."""
    tensors = [part for part in parts(c) if isinstance(part.value, Tensor)]
    fills = c.op == "setitem" and len(tensors) == 1 and isinstance(c.source, int | float)
    for part in tensors:
        misfits = c.input.shape[part.dim :][: part.value.ndim] != part.value.shape
        if part.value.dtype == torch.uint8 and (misfits or fills):
            return about_uint8(c)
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
            remedy = "Make the mask from the tensor that it is used on."
            if part.value.numel() == math.prod(covered):
                same = rearranged(part.key, tuple(part.value.shape), covered)
                if not same and part.value.numel() in (*covered, *part.value.shape):
                    cause += " They have as many entries, and one of the two is flattened."
                    reshaped = {part.key: f"{part.key}.reshape({sizes(covered)})"}
                    same = [change("if they are in the same order", **reshaped)]
                return Advice(cause, remedy, *same)
            if "index1" not in c.values and part.value.numel() == c.input.numel():
                cause += f" It has as many entries as all of {c['input']}, {tuple(c.input.shape)}."
                whole = change("if they are in the same order", index="index.reshape(input.shape)")
                return Advice(cause, "Give it that shape.", whole)
            last = (
                change("to mask the last dimensions", index="(..., index)")
                if "index1" not in c.values
                else None
            )
            spread = change(
                "to repeat the mask", **{part.key: f"{part.key}.expand({sizes(covered)})"}
            )
            return Advice(cause, remedy, last, spread)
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
    fix = change("for every combination" * (len(shapes[0]) >= extra), **{first.key: column})
    return Advice(
        cause, "Give them one length, or for every combination add a dimension with `None`.", fix
    )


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
                return stray_advice(c, cause, index, stray, size)
    return None
