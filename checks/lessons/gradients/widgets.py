"""The widgets of lesson 06. Every gradient in them is computed by autograd."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from checks.display.scene import Grid, Scene, Square, mark_wrong, plain_grid, square_texts
from checks.display.traced_scene import scene_from_traces
from checks.display.widget import Explorer, dropdown, slider
from checks.runtime.formatting import format_number
from checks.runtime.frames import error_text
from checks.runtime.torch_private import version_of
from checks.tracing.trace import trace

#: The forward passes that `flow_back` offers. Each one gives a result with four elements.
READS = ["x[ids]", "x[1:]", "x[:1].expand(4)", "x.new_zeros(4).index_add(0, ids, x[:4])"]


def _execute(code: str, **tensors: Tensor) -> dict[str, Any]:
    """Run `code`, and return its variables."""
    namespace: dict[str, Any] = {"torch": torch, **tensors}
    exec(code, namespace)
    return namespace


def flow_back() -> Explorer:
    """Draw a forward pass, and below it the gradient that goes back along the same links."""
    x = torch.tensor([5.0, 6.0, 7.0, 8.0, 9.0])
    ids = torch.tensor([2, 0, 2, 3])
    full_grad = torch.tensor([1.0, 10.0, 100.0, 1000.0])

    def draw(code: str, count: int) -> Scene:
        inputs = {"x": x, "ids": ids} if "ids" in code else {"x": x}
        traced = trace(code, **inputs)
        title = f"result = {code}\nresult.backward(grad)"
        forward = scene_from_traces(title, {"result": traced}, axes={})

        grad = full_grad.clone()
        grad[count:] = 0
        leaf = x.clone().requires_grad_()
        _execute(f"({code}).backward(grad)", x=leaf, ids=ids, grad=grad)
        assert leaf.grad is not None

        x_indices = []
        for result_index in range(len(grad)):
            x_indices.append([x_index for _, (x_index,) in traced.sources(result_index)])
        return _add_backward_row(forward, x_indices, grad, leaf.grad, count)

    controls = {
        "code": dropdown("forward", READS),
        "count": slider("elements of grad in use", low=0, high=4, value=4),
    }
    return Explorer(draw, controls)


def _add_backward_row(
    forward: Scene, x_indices: Sequence[Sequence[int]], grad: Tensor, x_grad: Tensor, count: int
) -> Scene:
    """Add a row of two panels to `forward`: `x.grad` below `x`, and `grad` below the result.

    `x_indices[n]` lists the elements of `x` that `result[n]` uses. Only the first `count` elements
    of `grad` are in use.
    """
    x_panel = 0
    result_panel = len(forward.panels) - 1
    x_grad_panel = result_panel + 1
    grad_panel = result_panel + 2
    result_grid = forward.panels[result_panel]
    assert isinstance(result_grid, Grid)

    grad_squares = []
    for index, text in enumerate(square_texts(grad)):
        targets = " and ".join(f"`x.grad[{x_index}]`" for x_index in x_indices[index])
        if index < count:
            colour = result_grid.squares[index].colour
            caption = f"`grad[{index}]` is added to {targets}"
        else:
            colour = None
            caption = f"`grad[{index}]` is 0 for now. Move the slider right to add it to {targets}"
        links = [(result_panel, index)]
        for x_index in x_indices[index]:
            links += [(x_panel, x_index), (x_grad_panel, x_index)]
        grad_squares.append(Square(text, colour, caption=caption, links=links))

    x_grad_squares = []
    for x_index, text in enumerate(square_texts(x_grad)):
        grad_indices = [index for index in range(count) if x_index in x_indices[index]]
        if grad_indices:
            colour = grad_squares[grad_indices[0]].colour
            terms = " + ".join(f"grad[{index}]" for index in grad_indices)
            caption = f"`x.grad[{x_index}] = {terms} = {text}`"
        else:
            colour = None
            caption = f"`x.grad[{x_index}] = 0`, because no gradient has been added to it"
        links = [(x_panel, x_index)]
        for index in grad_indices:
            links += [(result_panel, index), (grad_panel, index)]
        x_grad_squares.append(Square(text, colour, caption=caption, links=links))

    panels = [
        *forward.panels,
        Grid("x.grad", tuple(x_grad.shape), x_grad_squares),
        Grid("grad", tuple(grad.shape), grad_squares),
    ]
    most_linked = max(range(len(x_grad)), key=lambda index: len(x_grad_squares[index].links))
    example = (x_grad_panel, most_linked)
    return replace(forward, panels=panels, second_row=x_grad_panel, example=example)


#: The operations and the in-place changes that `edit_then_backward` offers.
STEPS = ["y = h * h", "y = h.exp()", "y = h + 1", "y = h[ids]"]
EDITS = ["h[0] = 0", "y[0] = 0", "h[1:].zero_()", "ids[0] = 1", "h = h.clone(); h[0] = 0"]


def edit_then_backward() -> Explorer:
    """Run one operation and one in-place change, and show whether `backward` still works."""

    def draw(step: str, edit: str) -> Scene:
        x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
        namespace = _execute(f"h = x * 1\n{step}", x=x, ids=torch.tensor([0, 0, 2]))
        # Only the tensors that the code mentions are drawn.
        tensors = {name: namespace[name] for name in ("h", "ids", "y") if name in step + edit}
        old_h = namespace["h"]
        exec(edit, namespace)
        if namespace["h"] is not old_h:
            del tensors["h"]
            tensors = {"h, the clone": namespace["h"], "the old h": old_h, **tensors}
        grids = [
            replace(plain_grid(name, tensor), badges=[f"version {version_of(tensor)}"])
            for name, tensor in tensors.items()
        ]
        code = (
            f"h = x * 1  # x is [1, 2, 3], and needs a gradient\n{step}\n{edit}\ny.sum().backward()"
        )
        try:
            namespace["y"].sum().backward()
        except RuntimeError as error:
            note = "The operation saved this tensor for the backward pass, and it was then changed."
            # The rest of torch's message describes the tensor, starting with ": [".
            first_clause, _, _ = error_text(error).partition(": [")
            return Scene(code, grids, [note], error=first_clause)
        assert x.grad is not None
        note = "The change did not affect any tensor that the operation saved."
        return Scene(code, [*grids, plain_grid("x.grad", x.grad)], [note])

    return Explorer(draw, {"step": dropdown("operation", STEPS), "edit": dropdown("change", EDITS)})


#: The ways of masking a square root that `mask_before_or_after` offers.
MASKINGS = [
    "torch.where(mask, x.sqrt(), 0)",
    "x.sqrt() * mask",
    "x.sqrt().nan_to_num() * mask",
    "torch.where(mask, x, 1).sqrt() * mask",
]


def mask_before_or_after() -> Explorer:
    """Take a square root with `x[1]` masked out, and show the gradient of that element."""

    def draw(code: str, hidden: int) -> Scene:
        x = torch.tensor([4.0, hidden, 1.0], requires_grad=True)
        mask = torch.tensor([True, False, True])
        result = _execute(f"result = {code}", x=x, mask=mask)["result"]
        result.sum().backward()
        assert x.grad is not None
        grids = [
            _grid_marking_nonfinite("x", x),
            plain_grid("mask", mask),
            _grid_marking_nonfinite("result", result),
            _grid_marking_nonfinite("x.grad", x.grad),
        ]
        value = format_number(result[1].item())
        gradient = format_number(x.grad[1].item())
        note = f"Where the mask is False, the result is {value} and the gradient is {gradient}."
        return Scene(f"result = {code}\nresult.sum().backward()", grids, [note])

    controls = {
        "code": dropdown("code", MASKINGS),
        "hidden": slider("x[1]", low=-2, high=4, value=1),
    }
    return Explorer(draw, controls)


def _grid_marking_nonfinite(name: str, tensor: Tensor) -> Grid:
    return mark_wrong(plain_grid(name, tensor), ~tensor.isfinite())
