"""The gradients that a function sends back to its float arguments."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from checks.runtime.tensors import laid_out_like, map_tensors, tensors_in, whole_storage


def weights_for(result: Tensor) -> Tensor:
    """Uneven, so that a gradient that goes back to the wrong element shows."""
    return (torch.arange(0, 5 * result.numel(), 5) % 7 + 1).reshape(result.shape)


def gradients_of(function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Tensor]:
    """The gradient, for each float argument, of a weighted sum of `function`'s results."""
    leaves: list[Tensor] = []

    def tracked(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        leaves.append(tensor.detach().requires_grad_())
        # A copy keeps an in-place write legal: that is another rule's business.
        if tensor.is_contiguous() and not tensor.storage_offset():
            return leaves[-1].clone()
        return laid_out_like(whole_storage(tensor).clone(), tensor).copy_(leaves[-1])

    returned = function(*map_tensors(tracked, arguments))
    results = [each for each in tensors_in(returned) if each.requires_grad]
    found: Any = [None] * len(leaves)
    if results and leaves:
        loss = sum((each * weights_for(each)).sum() for each in results)
        found = torch.autograd.grad(loss, leaves, allow_unused=True)  # type: ignore[arg-type]
    return [
        torch.zeros_like(leaf) if each is None else each.to_dense()
        for leaf, each in zip(leaves, found)
    ]
