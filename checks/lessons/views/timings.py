"""The benchmark of lesson 01, which takes every second row and column as a view or as a copy."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec


def square(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return a square matrix, and the even indices along one of its sides."""
    matrix = torch.rand(side, side, device=device)
    even = torch.arange(0, side, 2, device=device)
    return matrix, even


VIEW_OR_COPY = BenchmarkSpec(
    candidates={
        "slices (a view)": lambda x, even: x[::2, ::2],
        "slices, then clone": lambda x, even: x[::2, ::2].clone(),
        "index tensors": lambda x, even: x[even[:, None], even],
    },
    make_inputs=square,
    sizes={"cpu": [64, 256, 1024, 4096], "cuda": [256, 1024, 4096, 8192]},
    # Each chosen element is read once, and written once.
    bytes_moved=lambda x, even: 2 * x[::2, ::2].nbytes,
)
