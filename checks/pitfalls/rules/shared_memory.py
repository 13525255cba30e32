"""Writes into memory that several elements, or the write's own arguments, share."""

import ast

import torch
from torch import Tensor

from checks.pitfalls.call import BY_SLICE, SCATTERS, WRITES, Call
from checks.pitfalls.fixes import change
from checks.pitfalls.rule import VIEWS, Advice, Answer, rule
from checks.runtime.tensors import matching, shares_memory

CLONE = "`clone()` it after the `expand`, or make it with `repeat`, and write to that."
SEEN = "seen = torch.ones(2, 3, dtype=torch.bool)\n"
LARGEST = 10_000_000
GRID = "grid, hit = torch.zeros(2, 1), torch.tensor([[False, True], [False, False]])\n"


def _stretched(c: Call, target: Tensor) -> str:
    """Words for a tensor in which several elements are one, or "" if none are."""
    for size, stride in zip(target.shape, target.stride()):
        if size > 1 and not stride:
            return (
                f"{c['input']} is expanded: it has a stride of 0, so {size} of its elements are "
                "one number in memory."
            )
    return ""


def _on_a_copy(c: Call) -> Tensor:
    """What the write would leave in a tensor that shares nothing."""
    alone = c.input.detach().clone(memory_format=torch.contiguous_format)
    getattr(alone, c.name)(*c.args[1:], **c.kwargs)
    return alone


@rule(WRITES, VIEWS, "row = torch.zeros(3).expand(2, 3)\nrow += 1")
def expanded_tensor_is_written(c: Call) -> Answer:
    """An expanded tensor is written to."""
    if not isinstance(c.input, Tensor) or "single memory location" not in str(c.error):
        return None
    return Advice(cause, CLONE) if (cause := _stretched(c, c.input)) else None


@rule(
    f"setitem index_put index_fill masked_fill masked_scatter fill_diagonal {BY_SLICE} {SCATTERS}",
    VIEWS,
    GRID + "grid.expand(2, 2).masked_fill_(hit, 9)",
    GRID + "grid.expand(2, 2).clone().masked_fill_(hit, 9)",
)
def write_spreads_through_an_expansion(c: Call) -> Answer:
    """A write to an expanded tensor changes other elements too."""
    if not (c.in_place and (cause := _stretched(c, c.input)) and c.input.numel() <= LARGEST):
        return None
    if c.op == "setitem" and isinstance(c.site.statement, ast.AugAssign):
        # The `+=` has changed the memory already, so go by which elements it named.
        named = c.input.new_zeros(c.input.shape, dtype=torch.bool)
        named[c.index] = True
        shared = [dim for dim, stride in enumerate(c.input.stride()) if not stride]
        if (others := named.any(shared, keepdim=True) & ~named).any():
            return Advice(f"{cause} This also changes {others.nonzero()[0].tolist()}.", CLONE)
    alone = _on_a_copy(c)

    def afterwards() -> Advice | None:
        if not (spread := ~matching(c.input.detach(), alone)).any():
            return None
        position = spread.nonzero()[0].tolist()
        now, meant = (each[tuple(position)].item() for each in (c.input, alone))
        found = f"{position} now holds {now:g}, where a tensor of its own would have {meant:g}."
        return Advice(f"{cause} {found}", CLONE)

    return afterwards


@rule(WRITES, VIEWS, "x = torch.arange(5)\nx[1:] = x[:-1]")
def source_is_the_target(c: Call) -> Answer:
    """The source, mask or index of a write shares memory with its target."""
    if "single memory location" not in str(c.error) or not isinstance(c.input, Tensor):
        return None
    shared = [
        key
        for key, value in c.values.items()
        if key not in ("input", "index" * ("index0" in c.values))
        and isinstance(value, Tensor)
        and shares_memory(c.input, value)
    ]
    if not shared:
        return None
    cause = (
        f"{c[shared[0]]} is a view of the memory being written, so elements could be overwritten "
        "before they are read."
    )
    cloned = change(**{key: f"{key}.clone()" for key in shared})
    return Advice(cause, "Copy it first, with `clone()`.", cloned)


@rule(
    "setitem index_put index_fill masked_fill",
    VIEWS,
    SEEN + "seen.masked_fill_(seen[:, :1], False)",
    SEEN + "seen.masked_fill_(seen[:, :1].clone(), False)",
)
def index_is_the_target(c: Call) -> Answer:
    """A mask or an index changes while it is being used."""
    keys = [
        key
        for key, value in c.values.items()
        if key.startswith(("mask", "index")) and isinstance(value, Tensor) and value.ndim
    ]
    shared = [key for key in keys if c.in_place and shares_memory(c.input, c.values[key])]
    if not shared or c.input.numel() > LARGEST:
        return None
    key, alone = shared[-1], _on_a_copy(c)

    def afterwards() -> Advice | None:
        if matching(c.input.detach(), alone).all():
            return None
        cause = (
            f"{c[key]} is a view of the memory being written. It changed during the write, so "
            "other places were written than it first named."
        )
        return Advice(cause, "Copy it first, with `clone()`.", change(**{key: f"{key}.clone()"}))

    return afterwards
