"""The timings of lesson 06: a gather against its backward, and the price of determinism."""

import torch
from torch import Tensor

from checks.lessons.gathering.timings import by_gather, feature_maps
from checks.timing.spec import BenchmarkSpec


def forward_and_backward(images: Tensor, flat: Tensor) -> Tensor:
    tracked = images.detach().requires_grad_()
    return torch.autograd.grad(by_gather(tracked, flat).sum(), tracked)[0]


THERE_AND_BACK = BenchmarkSpec(
    {"forward": by_gather, "forward and backward": forward_and_backward},
    feature_maps,
    {"cpu": [2, 8, 32], "cuda": [4, 16, 64]},
    agree=False,
    # The two move very different amounts, so no one copy could stand beside both.
    bytes_moved=lambda images, flat: 0,
)


def gradients_and_ids(batch: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    # Small whole numbers add up exactly, in whichever order a device takes them.
    grad = torch.randint(4, (batch, 512, 256), device=device).float()
    return grad, torch.randint(8000, (batch, 512), device=device), 8000


def by_index_add(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    rows = grad.flatten(0, 1)
    return rows.new_zeros(num_rows, rows.shape[1]).index_add_(0, ids.flatten(), rows)


def deterministically(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        return by_index_add(grad, ids, num_rows)
    finally:
        torch.set_deterministic_debug_mode(before)


PRICE_OF_DETERMINISM = BenchmarkSpec(
    {"index_add": by_index_add, "deterministic index_add": deterministically},
    gradients_and_ids,
    {"cpu": [4, 16, 64], "cuda": [16, 64, 256]},
)
