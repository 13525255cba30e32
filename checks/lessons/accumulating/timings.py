"""The benchmark of lesson 04, which sums a million values into more and more segments."""

from collections.abc import Callable

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

_VALUE_COUNT = 1_000_000


def a_million_values(segments: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """Return values, their segment ids, and `segments`.

    The values are one column, so that the exercise `segment_sum` can take the same arguments.
    """
    # A sum of small whole numbers is exact, in whatever order the device adds them.
    values = torch.randint(4, (_VALUE_COUNT, 1), device=device).float()
    ids = torch.randint(segments, (_VALUE_COUNT,), device=device)
    return values, ids, segments


def _for_one_column(sum_vector: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Adapt a function of a vector, so that it takes and returns a matrix with one column."""
    return lambda values, ids, size: sum_vector(values[:, 0], ids, size)[:, None]


_VECTOR_SUMS: dict[str, Callable[..., Tensor]] = {
    "index_add": lambda x, ids, size: x.new_zeros(size).index_add_(0, ids, x),
    "scatter_add": lambda x, ids, size: x.new_zeros(size).scatter_add_(0, ids, x),
    "index_put": lambda x, ids, size: x.new_zeros(size).index_put_((ids,), x, True),
    "bincount": lambda x, ids, size: ids.bincount(x, size).to(x.dtype),
}
FOUR_SUMS = BenchmarkSpec(
    candidates={name: _for_one_column(function) for name, function in _VECTOR_SUMS.items()},
    make_inputs=a_million_values,
    sizes=[4, 1_000, 1_000_000],
)
