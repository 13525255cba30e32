"""The timing of lesson 09: reading a cache from pages, and from one block."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

SEQUENCES, PAGE_SIZE, FEATURES = 8, 16, 128


def two_caches(length: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """The pool holds the same steps twice: in order, and then in the pages that the table names."""
    count = SEQUENCES * length // PAGE_SIZE
    pages = torch.rand(count, PAGE_SIZE, FEATURES, device=device)
    shuffle = torch.randperm(count, device=device)
    table = count + shuffle.argsort().view(SEQUENCES, -1)
    return torch.cat([pages, pages[shuffle]]), table, length


def contiguous(pool: Tensor, table: Tensor, length: int) -> Tensor:
    return pool[: table.numel()].view(len(table), -1, pool.shape[2])[:, :length]


def page_by_page(pool: Tensor, table: Tensor, length: int) -> Tensor:
    return pool.index_select(0, table.flatten()).view(len(table), -1, pool.shape[2])[:, :length]


def step_by_step(pool: Tensor, table: Tensor, length: int) -> Tensor:
    steps = torch.arange(length, device=pool.device)
    return pool[table[:, steps // pool.shape[1]], steps % pool.shape[1]]


PAGED_OR_CONTIGUOUS = BenchmarkSpec(
    {
        "contiguous, a view": contiguous,
        "paged, whole pages": page_by_page,
        "paged, single tokens": step_by_step,
    },
    two_caches,
    {"cpu": [64, 512, 4096], "cuda": [512, 4096, 32768]},
    bytes_moved=lambda pool, table, length: table.nbytes + 2 * table.numel() * pool[0].nbytes,
)
