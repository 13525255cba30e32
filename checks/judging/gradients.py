"""Compare an answer's gradients with those of the defining loop."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from checks.judging.attempt import Breach, attempt
from checks.judging.cases import ROUNDINGS, Case, widened
from checks.judging.exercise import Function
from checks.running.frames import error_text
from checks.running.tensors import (
    equal,
    laid_out_like,
    map_tensors,
    named_tensors,
    tensors_in,
    whole_storage,
)


def weights_for(result: Tensor) -> Tensor:
    """Uneven, so that a gradient that goes back to the wrong element shows."""
    return torch.arange(result.numel()).reshape(result.shape) * 5 % 7 + 1


def _gradients(function: Function, arguments: tuple[Any, ...]) -> list[Tensor]:
    """The gradient, for each float argument, of a weighted sum of `function`'s results."""
    leaves = []

    def tracked(tensor: Tensor) -> Tensor:
        flat = whole_storage(tensor).clone()
        if tensor.is_floating_point():
            leaves.append((flat.requires_grad_(), tensor))
        # The second clone keeps an in-place write legal: that is another rule's business.
        return laid_out_like(flat.clone(), tensor)

    for result in tensors_in(function(*map_tensors(tracked, arguments))):
        if result.requires_grad:
            (result * weights_for(result)).sum().backward(retain_graph=True)
    return [
        torch.zeros_like(tensor) if leaf.grad is None else laid_out_like(leaf.grad, tensor)
        for leaf, tensor in leaves
    ]


def gradient_breach(function: Function, case: Case) -> Breach | None:
    made = attempt(lambda *arguments: _gradients(function, arguments), case)
    if made.error is not None:
        message = f"When its inputs need gradients, your function fails: {error_text(made.error)}"
        return Breach("gradient", made, message, "breaks_autograd")
    right = _gradients(case.exercise.truth, map_tensors(widened, case.arguments))
    inputs = named_tensors(dict(zip(case.exercise.parameters, case.arguments)))
    names = [name for name, tensor in inputs.items() if tensor.is_floating_point()]
    for name, yours, expected in zip(names, made.returned, right):
        scale = 7 + float(expected.abs().sum())
        if case.exercise.compare != "exact" and case.magnitude < 1e4:
            # exp turns the rounding of a large input into a relative error of the gradient.
            scale += 7 * case.magnitude
        tolerance = ROUNDINGS * torch.finfo(yours.dtype).eps * scale
        if equal(yours, expected, tolerance):
            continue
        shown = {f"expected gradient of {name}": expected}, {"yours": yours}
        breach = Breach("gradient", made, "", None, *shown, tolerance)
        if yours.isnan().any():
            message = (
                f"The values are right, but the gradient of `{name}` has NaN in it. Something "
                "infinite or undefined was computed and only then masked away."
            )
            return replace(breach, message=message, mistake="nan_gradient")
        if not yours.any():
            message = (
                f"The values are right, but no gradient reaches `{name}`. `detach`, `.data`, "
                "`no_grad`, `torch.tensor(...)` and NumPy all cut a tensor off from autograd."
            )
            return replace(breach, message=message, mistake="lost_gradient")
        message = f"The values are right, but the gradient of `{name}` is not."
        return replace(breach, message=message, mistake="wrong_gradient")
    return None
