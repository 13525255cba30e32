"""Errors from writing in place: dtypes, and missing functions."""

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import instead
from checks.pitfalls.rule import INDEX_ADD, SLICES, Advice, Answer, rule
from checks.runtime.formatting import dtype_name


@rule("", INDEX_ADD, "x = torch.zeros(3)\ntorch.index_add_(x, 0, torch.tensor([2]), torch.ones(1))")
def function_is_only_a_method(c: Call) -> Answer:
    """`torch.index_add_` does not exist."""
    if (
        not isinstance(c.error, AttributeError)
        or hasattr(torch, c.name)
        or not hasattr(Tensor, c.name)
    ):
        return None
    cause = f"There is no function `torch.{c.name}`. It exists only as a method of a tensor."
    return Advice(
        cause, f"Call `tensor.{c.name}(...)`.", instead(f"input.{c.name}({c.after_the_input()})")
    )


@rule("add sub mul div", SLICES, "counts = torch.tensor([1, 2])\ncounts /= 2")
def result_does_not_fit_the_dtype(c: Call) -> Answer:
    """Arithmetic in place would change the dtype."""
    if not isinstance(c.source, torch.Tensor | int | float):
        return None
    result = torch.result_type(c.input, c.source)
    result = (
        torch.promote_types(result, torch.float32)
        if c.op == "div" and not result.is_floating_point
        else result
    )
    if not c.in_place or torch.can_cast(result, c.input.dtype):
        return None
    cause = (
        f"{c.typed('input')}, and the result would be {dtype_name(result)}. A write in place "
        "cannot change the dtype."
    )
    return Advice(cause, "Convert the tensor first, or write `x = x / y` in place of `x /= y`.")
