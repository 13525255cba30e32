"""Compute the gradients that a function sends back to its float arguments."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from checks.runner.protocol import Arguments
from checks.runtime.tensors import map_tensors, tensors_in, view_with_layout_of, whole_storage

MAX_LOSS_WEIGHT = 7
#: This has no common factor with `MAX_LOSS_WEIGHT`, so all the weights occur before one repeats.
LOSS_WEIGHT_STEP = 5


def loss_weights(result: Tensor) -> Tensor:
    """Return the upstream gradient for a result: 1, 6, 4, 2, 7, 5, 3, and the same again.

    The weights are uneven, so that a gradient which goes back to the wrong element is noticed.
    """
    multiples = torch.arange(0, LOSS_WEIGHT_STEP * result.numel(), LOSS_WEIGHT_STEP)
    return (multiples % MAX_LOSS_WEIGHT + 1).reshape(result.shape)


def gradients_of(function: Callable[..., Any], arguments: Arguments) -> list[Tensor]:
    """Return the gradient of a weighted sum of `function`'s results, for each float argument."""
    leaves: list[Tensor] = []

    def track(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        leaf = tensor.detach().requires_grad_()
        leaves.append(leaf)
        # The function gets a copy, since autograd allows no in-place write to a leaf. The rule
        # "inputs unchanged" decides whether such a write is allowed. The copy keeps the layout.
        if tensor.is_contiguous() and not tensor.storage_offset():
            return leaf.clone()
        return view_with_layout_of(whole_storage(tensor).clone(), tensor).copy_(leaf)

    returned = function(*map_tensors(track, arguments))
    results = [tensor for tensor in tensors_in(returned) if tensor.requires_grad]
    if not results or not leaves:
        return [torch.zeros_like(leaf) for leaf in leaves]
    loss = reduce(torch.add, [(result * loss_weights(result)).sum() for result in results])
    gradients = torch.autograd.grad(loss, leaves, allow_unused=True)
    return [
        torch.zeros_like(leaf) if gradient is None else gradient.to_dense()
        for leaf, gradient in zip(leaves, gradients)
    ]
