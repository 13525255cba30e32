"""Errors from writing in place: shared memory, autograd's rules, and missing functions."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from checks.pitfalls.call import Call
from checks.pitfalls.fixes import change, instead
from checks.pitfalls.indices import reads_what_it_writes
from checks.pitfalls.rule import INDEX_ADD, SLICES, VIEWS, Advice, Answer, observer, rule
from checks.running.spelling import dtype_name
from checks.running.tensors import shares_memory, tensors_in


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


@rule("", INDEX_ADD, "weight = torch.zeros(3, requires_grad=True)\nweight[0] = 1")
def leaf_is_written(c: Call) -> Answer:
    """A leaf that needs gradients is changed in place."""
    base = c.input if c.input._base is None else c.input._base
    if not (c.in_place and c.grad_enabled and base.is_leaf and base.requires_grad):
        return None
    what = "a leaf" if base is c.input else "a view of a leaf"
    cause = (
        f"{c['input']} is {what} that requires gradients, like a model's parameter. Autograd does "
        "not allow a write into one."
    )
    through, update = "for gradients to flow through the change", "to update the values"
    remedy = f"Write into a `clone()` {through}, or under `with torch.no_grad():` {update}."
    if c.op == "setitem":
        write, new = "input[index] = source", "input = input.clone(); input[index] = source"
    else:
        write, new = (
            f"input.{c.op}_({c.after_the_input()})",
            f"input = input.{c.op}({c.after_the_input()})",
        )
    rebound = instead(new, through) if c.text("input").isidentifier() else None
    return Advice(cause, remedy, rebound, instead(f"with torch.no_grad(): {write}", update))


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


@rule("", SLICES, "x = torch.ones(2, 3, requires_grad=True) * 2\nfor row in x:\n    row += 1")
def one_of_several_views_is_written(c: Call) -> Answer:
    """A piece from `unbind`, `split` or a loop over a tensor is changed in place."""
    maker = type(c.input.grad_fn).__name__
    if not (c.in_place and c.grad_enabled and maker.startswith(("Unbind", "Split"))):
        return None
    cause = (
        f"{c['input']} is one of several views made at once, by `unbind`, `split`, `chunk` or a "
        "`for` over a tensor. Autograd cannot follow a write into one."
    )
    return Advice(
        cause, "Index the whole tensor, as in `x[i] += 1`, or build new pieces and `stack` them."
    )


@observer
def note_what_autograd_saves(c: Call) -> Answer:
    """Keeps the record that `saved_tensor_is_written` reads."""
    saved = c.memory.setdefault("saved", WeakKeyDictionary())

    def afterwards() -> None:
        if c.op in ("backward", "grad"):
            saved.clear()
            c.memory.pop("spoilt", None)
        if c.in_place and saved and (user := saved.pop(c.input.untyped_storage(), None)):
            c.memory["spoilt"] = (
                f"line {c.site.line} changed {c['input']} in place, after {user} had saved it"
            )
        node = getattr(c.result, "grad_fn", None)
        for name in dir(node) if node else ():
            # The raw form, because unpacking a saved tensor can run the user's hooks.
            kept = getattr(node, name) if name.startswith("_raw_saved_") else ()
            for tensor in tensors_in(
                [each.data for each in (kept if isinstance(kept, tuple) else [kept])]
            ):
                saved[tensor.untyped_storage()] = f"`{c.name}` on line {c.site.line}"

    return afterwards


@rule(
    "backward grad",
    SLICES,
    "x = torch.ones(3, requires_grad=True)\ny = x.exp()\ny[0] = 0\ny.sum().backward()",
)
def saved_tensor_is_written(c: Call) -> Answer:
    """A tensor that the backward pass needs was changed in place."""
    roots = list(tensors_in(c.input))
    seeded = (
        all(root.numel() == 1 for root in roots)
        or c.gradient is not None
        or c.grad_outputs is not None
    )
    if "spoilt" not in c.memory or not seeded or not all(root.requires_grad for root in roots):
        return None
    cause = f"{c.memory['spoilt']} for the backward pass."
    return Advice(
        cause, "On that line, write into a `clone()`, or use the form that returns a new tensor."
    )
