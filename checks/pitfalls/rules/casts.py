"""Values that do not survive the dtype that they are put into."""

import math

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.conversions import changed_by, rounding
from checks.pitfalls.fixes import change
from checks.pitfalls.rule import SLICES, STACK, Advice, Answer, rule
from checks.runtime.formatting import dtype_name

FILLS = "setitem fill masked_fill index_fill scatter new_full"
X = "x = torch.arange(12).reshape(3, 4)\n"


def _limits(dtype: torch.dtype) -> tuple[float, float]:
    if dtype == torch.bool:
        return 0, 1
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return info.min, info.max


def _is_refused(number: float, dtype: torch.dtype) -> bool:
    try:
        torch.full((2,), number, dtype=dtype, device="cpu")
    except (RuntimeError, OverflowError):
        return True
    return False


@rule(FILLS, SLICES, "photo = torch.zeros(3, dtype=torch.uint8)\nphoto[0] = 300")
def number_does_not_fit_the_dtype(c: Call) -> Answer:
    """A number is outside the range of the dtype."""
    dtype = c.dtype or c.input.dtype
    if not isinstance(c.source, int | float) or not _is_refused(c.source, dtype):
        return None
    if c.op == "setitem" and dtype.is_floating_point and c.input.is_cpu:
        return None  # Brackets make it infinite instead.
    low, high = _limits(dtype)
    shown = f"{low:g} to {high:g}" if dtype.is_floating_point else f"{low} to {high}"
    cause = f"The value is {c.source}, and {dtype_name(dtype)} holds only {shown}."
    cause += f" That is the dtype of {c['input']}." * (c.dtype is None)
    info, end = "finfo" if dtype.is_floating_point else "iinfo", "min" if c.source < 0 else "max"
    furthest = change("if any extreme will do", source=f"torch.{info}(input.dtype).{end}")
    is_extreme = dtype.is_floating_point or math.isinf(c.source)
    return Advice(cause, "Use a dtype that can hold this value.", furthest if is_extreme else None)


@rule(
    f"{FILLS} copy new_tensor",
    SLICES,
    X + "x[0, :2] = torch.tensor([0.9, 2.7])",
    X + "x[0, :2] = torch.tensor([1.0, 3.0])",
)
def cast_changes_values(c: Call) -> Answer:
    """An assignment's conversion changes the values."""
    value, dtype = c.source, c.input.dtype
    if c.dtype is not None:
        return None
    if isinstance(value, int | float):
        low, high = _limits(dtype)
        if low <= value <= high and (dtype.is_floating_point or value == int(value)):
            return None
    if not isinstance(value, Tensor):
        if dtype.is_floating_point and not isinstance(value, int | float):
            return None
        is_float = isinstance(value, float) or dtype.is_floating_point
        value = torch.as_tensor(value, dtype=torch.float64 if is_float else None)
    if (changed := changed_by(value, dtype)) is None:
        return None
    cause = (
        f"{c.entry('source', value, changed)}, and {c.typed('input')}, so it is stored as "
        f"{value[changed][0].to(dtype).item()}."
    )
    remedy = f"Give {c['input']} a dtype that can hold these values."
    return Advice(cause, remedy, rounding(c, value))


@rule(
    "stack cat",
    STACK,
    "user, score = torch.tensor(16_777_217), torch.tensor(0.5)\ntorch.stack([user, score])",
    "torch.stack([torch.tensor(17), torch.tensor(0.5)])",
)
def promotion_changes_values(c: Call) -> Answer:
    """Joining mixed dtypes changes an integer."""

    def afterwards() -> Advice | None:
        for number, piece in enumerate(c.tensors):
            if (changed := changed_by(piece, c.result.dtype)) is not None:
                was, now = piece[changed][0], dtype_name(c.result.dtype)
                cause = (
                    f"Item {number} of {c['tensors']} is {dtype_name(piece.dtype)}. `{c.name}` "
                    f"converted it to {now}, in which {was.item()} became "
                    f"{was.to(c.result.dtype).item():.0f}."
                )
                return Advice(
                    cause,
                    "Keep them in separate tensors.",
                    change(tensors="[t.double() for t in tensors]"),
                )
        return None

    return afterwards
