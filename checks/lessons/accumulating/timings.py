"""The timing of lesson 04: a million values summed into more and more segments."""

from collections.abc import Callable

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec


def a_million_values(segments: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """One column of values, so that `segment_sum` can take the same arguments."""
    # Small whole numbers add up exactly, in whichever order a device takes them.
    values = torch.randint(4, (1_000_000, 1), device=device).float()
    return values, torch.randint(segments, (1_000_000,), device=device), segments


def _on_the_column(total: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda values, ids, size: total(values[:, 0], ids, size)[:, None]


_SUMS: dict[str, Callable[..., Tensor]] = {
    "index_add": lambda x, ids, size: x.new_zeros(size).index_add_(0, ids, x),
    "scatter_add": lambda x, ids, size: x.new_zeros(size).scatter_add_(0, ids, x),
    "index_put": lambda x, ids, size: x.new_zeros(size).index_put_((ids,), x, True),
    "bincount": lambda x, ids, size: ids.bincount(x, size).to(x.dtype),
}
FOUR_SUMS = BenchmarkSpec(
    {name: _on_the_column(total) for name, total in _SUMS.items()},
    a_million_values,
    [4, 1_000, 1_000_000],
)
