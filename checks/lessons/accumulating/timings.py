"""The timing of lesson 04: a million values summed into more and more segments."""

import torch
from torch import Tensor

from checks.timing.race import Race


def a_million_values(segments: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    # Small whole numbers add up exactly, in whichever order a device takes them.
    values = torch.randint(4, (1_000_000,), device=device).float()
    return values, torch.randint(segments, (1_000_000,), device=device), segments


FOUR_SUMS = Race(
    {
        "index_add": lambda values, ids, size: values.new_zeros(size).index_add_(0, ids, values),
        "scatter_add": lambda values, ids, size: values.new_zeros(size).scatter_add_(
            0, ids, values
        ),
        "index_put": lambda values, ids, size: values.new_zeros(size).index_put_(
            (ids,), values, True
        ),
        "bincount": lambda values, ids, size: ids.bincount(values, size).to(values.dtype),
    },
    a_million_values,
    [4, 1_000, 1_000_000],
)
