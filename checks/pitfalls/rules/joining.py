"""Errors from `stack`, `cat` and `torch.tensor`."""

import torch
from torch import Tensor

from checks.pitfalls.call import FIXED_JOINS, JOINS, Call
from checks.pitfalls.conversions import OFF_META
from checks.pitfalls.fixes import Fix, change, instead
from checks.pitfalls.indices import sizes
from checks.pitfalls.rule import STACK, Advice, Answer, rule
from checks.runtime.formatting import shape_of
from checks.runtime.tensors import tensors_in

AB = "a, b = torch.ones(3, 4), torch.ones(1, 4)\n"


def _item(c: Call, number: int) -> str:
    return f"item {number} of {c['tensors']}"


@rule(JOINS, STACK, AB + "torch.cat(a, b)")
def pieces_are_not_a_list(c: Call) -> Answer:
    """The tensors are not in a list."""
    if isinstance(c.tensors, list | tuple):
        return None
    cause = (
        f"`{c.name}` takes its pieces as one list or tuple, and {c['tensors']} is a "
        f"{type(c.tensors).__name__}."
    )
    if isinstance(c.dim, Tensor):
        pieces = [key for key, value in c.values.items() if isinstance(value, Tensor)]
        rest = "".join(f", {key}" for key in c.values if key not in pieces)
        return Advice(
            cause, "Put them in a list.", instead(f"torch.{c.name}([{', '.join(pieces)}]{rest})")
        )
    return Advice(cause, "Pass a list.", change(tensors="list(tensors)"))


@rule(JOINS, STACK, "rows = []\ntorch.stack(rows)")
def list_is_empty(c: Call) -> Answer:
    """The list is empty."""
    if c.tensors:
        return None
    cause = (
        f"{c['tensors']} is empty, so `{c.name}` cannot know the shape, the dtype or the device."
    )
    return Advice(
        cause, "Find out why nothing was collected, or handle the empty case before this line."
    )


@rule(JOINS, STACK, "torch.stack([torch.tensor(1.0), 2.0])")
def piece_is_not_a_tensor(c: Call) -> Answer:
    """An item of the list is not a tensor."""
    for number, piece in enumerate(c.tensors):
        if not isinstance(piece, Tensor):
            cause = (
                f"{_item(c, number)} is of type {type(piece).__name__}, and `{c.name}` joins only "
                "tensors."
            )
            inner = (
                "torch.stack(t)" if any(True for _ in tensors_in(piece)) else "torch.as_tensor(t)"
            )
            return Advice(
                cause, "Make every item a tensor.", change(tensors=f"[{inner} for t in tensors]")
            )
    return None


@rule(JOINS, STACK, AB + "torch.cat([a, b.to('meta')])")
def pieces_are_on_different_devices(c: Call) -> Answer:
    """The pieces are on different devices."""
    for number, piece in enumerate(c.tensors):
        if piece.device != c.tensors[0].device:
            cause = (
                f"{_item(c, number)} is on {piece.device}, and item 0 is on {c.tensors[0].device}."
            )
            if any(each.is_meta for each in c.tensors):
                return Advice(cause, OFF_META)
            home = piece.device if c.tensors[0].is_cpu else c.tensors[0].device
            return Advice(
                cause,
                "Move them to one device.",
                change(tensors=f"[t.to({str(home)!r}) for t in tensors]"),
            )
    return None


@rule("cat", STACK, "totals = [row.sum() for row in torch.ones(3, 2)]\ntorch.cat(totals)")
def piece_has_no_dimensions(c: Call) -> Answer:
    """`cat` is given single numbers."""
    scalars = [number for number, piece in enumerate(c.tensors) if not piece.ndim]
    if not scalars:
        return None
    cause = f"{_item(c, scalars[0])} has no dimensions, so there is none for `cat` to extend."
    if len(scalars) == len(c.tensors):
        return Advice(cause, "`stack` adds a dimension.", instead("torch.stack(tensors)"))
    ones = ", ".join("1" * max(piece.ndim for piece in c.tensors))
    fix = change(tensors=f"[t if t.ndim else t.reshape({ones}) for t in tensors]")
    return Advice(cause, "Give it as many dimensions as the others have.", fix)


@rule("stack cat", STACK, AB + "torch.cat([a, a], dim=2)")
def join_dim_is_out_of_range(c: Call) -> Answer:
    """`dim` is not a place where the pieces can be joined."""
    choices = c.tensors[0].ndim + (c.op == "stack")
    if -choices <= (c.dim or 0) < choices:
        return None
    cause = (
        f"The pieces are {shape_of(c.tensors[0])}, so the `dim` of `{c.name}` runs from "
        f"{-choices} to {choices - 1}, and it is {c.dim}."
    )
    new = instead("torch.stack(tensors, dim)", "for a new dimension") if c.op == "cat" else None
    return Advice(cause, "Choose a `dim` in that range.", change("at the end", dim="-1"), new)


def _raised(c: Call) -> list[Fix]:
    """Each place at which a dimension of 1 would bring the lower pieces up to the others."""
    rank = max(each.ndim for each in c.tensors)
    code = f"[t if t.ndim == {rank} else t.unsqueeze(%d) for t in tensors]"
    return [change(f"adding dimension {dim}", tensors=code % dim) for dim in range(rank)]


def _choices(c: Call, axes: list[int]) -> list[Fix]:
    """The readings of pieces that differ along one axis, each of which keeps every value."""
    if len(axes) != 1:
        return []
    axis, fixes = axes[0], []
    lengths, rank = {each.shape[axes[0]] for each in c.tensors}, c.tensors[0].ndim
    if len(lengths) == 2 and 1 in lengths:
        grown = sizes(max(lengths) if dim == axis else -1 for dim in range(rank))
        fixes.append(change("to repeat the 1", tensors=f"[t.expand({grown}) for t in tensors]"))
    if c.op == "stack" and not c.dim and axis == 0 and rank <= 2:
        padded = "torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)"
        fixes.append(instead(padded, "if they are sequences, to pad with 0"))
    # A `dim` that was written out says what was meant.
    if fixes or (c.op == "cat" and "dim" not in c.nodes):
        joined = f"torch.cat(tensors, {axis})"
        fixes.append(instead(joined, f"to run them together along dimension {axis}"))
    return fixes


@rule("stack cat", STACK, AB + "torch.stack([a, b])")
def pieces_differ_in_shape(c: Call) -> Answer:
    """The pieces differ in shape."""
    first = c.tensors[0]
    free = None if c.op == "stack" else (c.dim or 0) % first.ndim
    for number, piece in enumerate(c.tensors):
        differing = [axis for axis, (a, b) in enumerate(zip(first.shape, piece.shape)) if a != b]
        if piece.ndim == first.ndim and not set(differing) - {free}:
            continue
        need = "equal shapes" if free is None else f"equal sizes in every dimension but {free}"
        cause = (
            f"{_item(c, number)} is {shape_of(piece)}, and item 0 is {shape_of(first)}. "
            f"`{c.name}` needs {need}."
        )
        if piece.ndim != first.ndim:
            return Advice(cause, "Give them the same number of dimensions.", *_raised(c))
        if sorted(piece.shape) == sorted(first.shape):
            cause += " These are the same sizes in another order."
            return Advice(cause, "Transpose the pieces that are the other way round.")
        remedy = (
            "Find out which piece is the wrong size. If they are meant to differ, pad, crop or "
            "resize them to one shape."
        )
        if c.op == "cat" and len(differing) == 1:
            remedy += f" Or join them along dimension {differing[0]}."
        return Advice(cause, remedy, *_choices(c, [axis for axis in differing if axis != free]))
    return None


def _as_joined(op: str, piece: Tensor) -> torch.Size:
    """The shape that `vstack` and its kin give a piece before they join it."""
    if op == "column_stack" and piece.ndim < 2:
        return torch.Size([piece.numel(), 1])
    grow = {"hstack": torch.atleast_1d, "dstack": torch.atleast_3d}.get(op, torch.atleast_2d)
    return grow(piece).shape


@rule(FIXED_JOINS, STACK, AB + "torch.hstack([a, b])")
def pieces_do_not_line_up(c: Call) -> Answer:
    """The pieces of `vstack` or `hstack` differ in shape."""
    shapes = [tuple(_as_joined(c.op, piece)) for piece in c.tensors]
    free = min({"hstack": 1, "column_stack": 1, "dstack": 2}.get(c.op, 0), len(shapes[0]) - 1)

    def said(number: int) -> str:
        own = tuple(c.tensors[number].shape)
        return f"{own}" + f", read as {shapes[number]}" * (own != shapes[number])

    for number, shape in enumerate(shapes):
        differing = [axis for axis, (a, b) in enumerate(zip(shapes[0], shape)) if a != b]
        if len(shape) != len(shapes[0]) or set(differing) - {free}:
            cause = (
                f"{_item(c, number)} is {said(number)}, and item 0 is {said(0)}. `{c.name}` joins "
                f"along dimension {free}, and needs the same other dimensions in every piece."
            )
            other = [
                instead(f"torch.cat(tensors, {axis})", f"run them together along dimension {axis}")
                for axis in differing
            ]
            return Advice(cause, "Find out which piece is the wrong shape.", *other)
    return None


@rule("tensor as_tensor", STACK, "rows = [torch.zeros(2), torch.ones(2)]\ntorch.tensor(rows)")
def tensor_of_tensors(c: Call) -> Answer:
    """`torch.tensor` is given a list of tensors."""
    large = [each for each in tensors_in(c.data) if each.numel() != 1]
    if isinstance(c.data, Tensor) or not large:
        return None
    cause = (
        f"`torch.{c.name}` reads each item of {c['data']} as one number, and one of them is a "
        f"tensor of shape {shape_of(large[0])}."
    )
    nested = isinstance(c.data[0], list | tuple)
    fix = instead(
        "torch.stack([torch.stack(row) for row in data])" if nested else "torch.stack(data)"
    )
    return Advice(cause, "Join tensors with `stack` or `cat`.", fix)
