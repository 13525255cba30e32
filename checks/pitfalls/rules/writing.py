"""Errors from writing in place: shared memory, dtypes, and missing functions."""

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import reads_what_it_writes
from checks.pitfalls.rule import INDEX_ADD, SLICES, VIEWS, Advice, Answer, rule
from checks.running.spelling import dtype_name
from checks.running.tensors import shares_memory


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


@rule("", VIEWS, "row = torch.zeros(3).expand(2, 3)\nrow += 1")
def expanded_tensor_is_written(c: Call) -> Answer:
    """An expanded tensor is written to."""
    target = c.input.detach()[c.index] if c.op == "setitem" else c.input
    repeated = [
        axis
        for axis, (size, stride) in enumerate(zip(target.shape, target.stride()))
        if size > 1 and not stride
    ]
    if not (c.in_place and repeated):
        return None
    cause = (
        f"{c['input']} is expanded: it has a stride of 0, so {target.shape[repeated[0]]} of its "
        "elements are one number in memory."
    )
    return Advice(cause, "`clone()` it after the `expand`, and write to the clone.")


@rule("", VIEWS, "x = torch.arange(5)\nx[1:] = x[:-1]")
def source_is_the_target(c: Call) -> Answer:
    """The source of a write shares memory with its target."""
    if not (c.in_place and isinstance(c.source, Tensor) and shares_memory(c.input, c.source)):
        return None
    target = c.input.detach()[c.index] if c.op == "setitem" else c.input
    by_index = c.op not in ("setitem", "copy", "add", "sub", "mul", "div") or not shares_memory(
        target, c.input
    )
    if not (by_index or reads_what_it_writes(target, c.source, copying=False)):
        return None
    cause = (
        f"{c['source']} is a view of the memory being written, so elements could be overwritten "
        "before they are read."
    )
    return Advice(cause, "Copy the source first, with `clone()`.", change(source="source.clone()"))


@rule("add sub mul div", SLICES, "counts = torch.tensor([1, 2])\ncounts /= 2")
def result_does_not_fit_the_dtype(c: Call) -> Answer:
    """Arithmetic in place would change the dtype."""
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
