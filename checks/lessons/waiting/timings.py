"""The timings of lesson 07: hidden waits, and what the order of the indices costs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.timing.spec import BenchmarkSpec


def losses_and_mask(rows: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.rand(rows, 512, device=device), torch.rand(rows, 512, device=device) < 0.7


def row_by_row(x: Tensor, mask: Tensor) -> Tensor:
    return torch.stack([row[kept].mean() for row, kept in zip(x, mask)])


def by_selecting(x: Tensor, mask: Tensor) -> Tensor:
    rows = mask.nonzero()[:, 0]
    return x.new_zeros(len(x)).index_add_(0, rows, x[mask]) / rows.bincount()


WAITS = BenchmarkSpec(
    {
        "synchronizes for every row": row_by_row,
        "synchronizes a few times": by_selecting,
        "never synchronizes": lambda x, mask: x.where(mask, torch.nan).nanmean(1),
    },
    losses_and_mask,
    {"cpu": [8, 64, 512], "cuda": [8, 64, 512, 4096]},
)


def values_and_orders(length: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    shuffled = torch.randint(length, (length,), device=device)
    return torch.rand(length, device=device), shuffled.sort().values, shuffled


SORTED_OR_RANDOM = BenchmarkSpec(
    {
        "sorted indices": lambda x, ordered, shuffled: x.gather(0, ordered),
        "random indices": lambda x, ordered, shuffled: x.gather(0, shuffled),
    },
    values_and_orders,
    {"cpu": [10_000, 1_000_000, 16_000_000], "cuda": [10_000, 1_000_000, 24_000_000]},
    agree=False,
    bytes_moved=lambda x, ordered, shuffled: 2 * x.nbytes + ordered.nbytes,
)


def messages(edges: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    # Small whole numbers add up exactly, in whichever order a device takes them.
    values = torch.randint(4, (edges, 64), device=device, dtype=torch.float32)
    return values, torch.randint(edges // 10, (edges,), device=device), edges // 10


def by_sorting_first(values: Tensor, ids: Tensor, size: int) -> Tensor:
    counts = ids.bincount(minlength=size)
    return F.embedding_bag(ids.argsort(), values, counts.cumsum(0) - counts, mode="sum")


SCATTER_OR_SORT = BenchmarkSpec(
    {
        "index_add_": lambda values, ids, size: values.new_zeros(size, 64).index_add_(
            0, ids, values
        ),
        "sort, then embedding_bag": by_sorting_first,
    },
    messages,
    {"cpu": [5_000, 50_000, 500_000], "cuda": [20_000, 200_000, 2_000_000]},
)
