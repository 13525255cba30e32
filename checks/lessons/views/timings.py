"""The timing of lesson 01: every second row and column, as a view and as copies."""

import torch
from torch import Tensor

SIDES = [64, 256, 1024, 4096]


def square(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.rand(side, side, device=device), torch.arange(0, side, 2, device=device)


VIEW_OR_COPY = {
    "slices (a view)": lambda x, even: x[::2, ::2],
    "slices, then clone": lambda x, even: x[::2, ::2].clone(),
    "index tensors": lambda x, even: x[even[:, None], even],
}
