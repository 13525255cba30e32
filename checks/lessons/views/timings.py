"""The timing of lesson 01: every second row and column, as a view and as copies."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec


def square(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.rand(side, side, device=device), torch.arange(0, side, 2, device=device)


VIEW_OR_COPY = BenchmarkSpec(
    {
        "slices (a view)": lambda x, even: x[::2, ::2],
        "slices, then clone": lambda x, even: x[::2, ::2].clone(),
        "index tensors": lambda x, even: x[even[:, None], even],
    },
    square,
    {"cpu": [64, 256, 1024, 4096], "cuda": [256, 1024, 4096, 8192]},
    bytes_moved=lambda x, even: 2 * x[::2, ::2].nbytes,
)
