"""What a change of dtype or device loses, and the ways to convert that lose nothing."""

import ast

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import Fix, change, instead
from checks.pitfalls.rule import Advice
from checks.runtime.formatting import dtype_name

OFF_META = "A meta tensor holds no values. Make it on the device that the others are on."


def changed_by(value: Tensor, dtype: torch.dtype) -> Tensor | None:
    """Where converting `value` does more than round a float's last digits, or None."""
    if value.dtype == dtype or value.dtype == torch.bool:
        return None
    value = value.detach()
    if value.is_complex() or dtype.is_complex:
        changed = value.to(dtype).to(value.dtype) != value
    elif value.is_floating_point() and dtype.is_floating_point:
        changed = value.isfinite() & ~value.to(dtype).isfinite()
    else:
        changed = (value.to(dtype).to(value.dtype) != value) | (
            (value.to(dtype) < 0) != (value < 0)
        )
    return changed if changed.any() else None


def rounding(c: Call, value: Tensor) -> Fix | None:
    """The fix that rounds the source, if fractions are all that keep `value` out of the target."""
    fractions = value.is_floating_point() and not c.input.is_floating_point()
    if not fractions or changed_by(value.round(), c.input.dtype) is not None:
        return None
    is_tensor = isinstance(c.source, Tensor)
    code = "source.round().to(input.dtype)" if is_tensor else "round(source)"
    return change("if rounding is meant", source=code)


def _widening(c: Call) -> Fix | None:
    wider = c.source.dtype
    if torch.promote_types(c.input.dtype, wider) != wider or changed_by(c.input, wider) is not None:
        return None
    when = f"to work in {dtype_name(wider)}"
    if not c.in_place:
        return change(when, input="input.to(source.dtype)")
    # The name is bound anew, which would also change positions that are made from it.
    if "source" not in c.nodes or "index" not in c.nodes or not c.text("input").isidentifier():
        return None
    used = {getattr(node, "id", "") for node in ast.walk(c.nodes["index"])}
    if c.text("input") in used and getattr(c.index, "dtype", None) != torch.bool:
        return None
    write = (
        "input[index] = source" if c.op == "setitem" else f"input.{c.name}({c.after_the_input()})"
    )
    return instead(f"input = input.to({wider}); {write}", f"{when}, in a new tensor")


def one_dtype(c: Call, cause: str, remedy: str) -> Advice:
    """How to give the source and the target one dtype, without changing a value unasked."""
    own = dtype_name(c.input.dtype)
    if (changed := changed_by(c.source, c.input.dtype)) is not None:
        cause += f" {c.entry('source', c.source.detach(), changed)}, which {own} cannot hold."
        remedy = f"Give {c['input']} a dtype that can hold these values."
        # Alone, rounding would stand in place of the advice that keeps the values.
        widened = _widening(c)
        return Advice(cause, remedy, widened, widened and rounding(c, c.source))
    # Whole numbers in a float tensor may be chance, so that target is worth a new tensor too.
    may_lose = c.source.is_floating_point() and not c.input.is_floating_point()
    widened = _widening(c) if may_lose or not c.in_place else None
    narrowed = change(f"to work in {own}" if widened else "", source="source.to(input.dtype)")
    return Advice(cause, remedy, narrowed, widened)
