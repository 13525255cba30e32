"""The widgets of lesson 06. Every gradient in them comes from autograd."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from checks.display.scene import Cell, Grid, Scene, cell_texts, plain_grid
from checks.display.traced_scene import scene_of
from checks.display.widget import Explorer, choice, slider
from checks.runtime.formatting import number
from checks.runtime.frames import error_text
from checks.runtime.torch_private import version_of
from checks.tracing.trace import trace

READS = ["x[ids]", "x[1:]", "x[:1].expand(4)", "x.new_zeros(4).index_add(0, ids, x[:4])"]


def _run(code: str, **tensors: Tensor) -> dict[str, Any]:
    names: dict[str, Any] = {"torch": torch, **tensors}
    exec(code, names)
    return names


def flow_back() -> Explorer:
    """A forward picture, and under it the gradient going back along the same links."""
    x, ids = torch.tensor([5.0, 6.0, 7.0, 8.0, 9.0]), torch.tensor([2, 0, 2, 3])

    def draw(code: str, count: int) -> Scene:
        given = {"x": x, "ids": ids} if "ids" in code else {"x": x}
        traced = trace(code, **given)
        forward = scene_of(f"result = {code}\nresult.backward(grad)", {"result": traced}, {})
        grad = torch.tensor([1.0, 10.0, 100.0, 1000.0]) * (torch.arange(4) < count)
        leaf = x.clone().requires_grad_()
        _run(f"({code}).backward(grad)", x=leaf, ids=ids, grad=grad)
        assert leaf.grad is not None

        # Panels: x, perhaps ids, result; then x.grad and grad, each under its own tensor.
        result, back = len(given), len(given) + 1
        results = forward.panels[result]
        assert isinstance(results, Grid)
        links = [(k, at) for k in range(count) for _, (at,) in traced.sources(k)]
        sent, received = [], []
        for k, text in enumerate(cell_texts(grad)):
            goes = [at for _, (at,) in traced.sources(k)]
            where = " and ".join(f"`x.grad[{at}]`" for at in goes)
            if k < count:
                caption = f"`grad[{k}]` is added to {where}"
            else:
                caption = f"`grad[{k}]` is 0 for now. Move the slider right to add it to {where}"
            lit = [(result, k), *((panel, at) for at in goes for panel in (0, back))]
            colour = results.cells[k].colour if k < count else None
            sent.append(Cell(text, colour, caption=caption, links=lit))
        for at, text in enumerate(cell_texts(leaf.grad)):
            comes = [k for k, each in links if each == at]
            terms = " + ".join(f"grad[{k}]" for k in comes)
            caption = f"`x.grad[{at}] = {terms} = {text}`"
            if not comes:
                caption = f"`x.grad[{at}] = 0`, because no gradient has been added to it"
            lit = [(0, at), *((panel, k) for k in comes for panel in (result, back + 1))]
            colour = sent[comes[0]].colour if comes else None
            received.append(Cell(text, colour, caption=caption, links=lit))
        grids = [Grid("x.grad", (5,), received), Grid("grad", (4,), sent)]
        fullest = max(range(5), key=lambda at: len(received[at].links))
        return replace(
            forward, panels=[*forward.panels, *grids], second_row=back, example=(back, fullest)
        )

    return Explorer(
        draw,
        {"code": choice("forward", READS), "count": slider("elements of grad in use", 0, 4, 4)},
    )


STEPS = ["y = h * h", "y = h.exp()", "y = h + 1", "y = h[ids]"]
EDITS = ["h[0] = 0", "y[0] = 0", "h[1:].zero_()", "ids[0] = 1", "h = h.clone(); h[0] = 0"]


def edit_then_backward() -> Explorer:
    """One step, one edit in place, and what `backward` makes of them."""

    def draw(step: str, edit: str) -> Scene:
        x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
        names = _run(f"h = x * 1\n{step}", x=x, ids=torch.tensor([0, 0, 2]))
        watched = {name: names[name] for name in ("h", "ids", "y") if name in step + edit}
        exec(edit, names)
        if names["h"] is not watched.get("h", names["h"]):
            watched = {"h, the clone": names["h"], "the old h": watched.pop("h"), **watched}
        grids = [
            replace(plain_grid(name, tensor), badges=[f"version {version_of(tensor)}"])
            for name, tensor in watched.items()
        ]
        code = (
            f"h = x * 1  # x is [1, 2, 3], and needs a gradient\n{step}\n{edit}\ny.sum().backward()"
        )
        try:
            names["y"].sum().backward()
        except RuntimeError as error:
            note = "The operation saved this tensor for the backward pass, and it was then changed."
            return Scene(code, grids, [note], error_text(error).partition(": [")[0])
        assert x.grad is not None
        note = "The change did not affect any tensor that the operation saved."
        return Scene(code, [*grids, plain_grid("x.grad", x.grad)], [note])

    return Explorer(draw, {"step": choice("operation", STEPS), "edit": choice("change", EDITS)})


MASKINGS = [
    "torch.where(mask, x.sqrt(), 0)",
    "x.sqrt() * mask",
    "x.sqrt().nan_to_num() * mask",
    "torch.where(mask, x, 1).sqrt() * mask",
]


def mask_before_or_after() -> Explorer:
    """A square root with one entry masked out, and that entry's gradient."""

    def marked(name: str, tensor: Tensor) -> Grid:
        pairs = zip(cell_texts(tensor), tensor.isfinite().tolist())
        return Grid(name, (3,), [Cell(text, mark="" if ok else "wrong") for text, ok in pairs])

    def draw(code: str, hidden: int) -> Scene:
        x = torch.tensor([4.0, hidden, 1.0], requires_grad=True)
        mask = torch.tensor([True, False, True])
        result = _run(f"result = {code}", x=x, mask=mask)["result"]
        result.sum().backward()
        assert x.grad is not None
        grids = [marked("x", x), plain_grid("mask", mask)]
        grids += [marked("result", result), marked("x.grad", x.grad)]
        value, slope = (number(each[1].item()) for each in (result, x.grad))
        note = f"Where the mask is False, the result is {value} and the gradient is {slope}."
        return Scene(f"result = {code}\nresult.sum().backward()", grids, [note])

    return Explorer(draw, {"code": choice("code", MASKINGS), "hidden": slider("x[1]", -2, 4, 1)})
