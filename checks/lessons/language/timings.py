"""The benchmark of lesson 09, which reads a KV cache from pages and from one contiguous block."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

SEQUENCES = 8
#: The number of tokens in one page.
PAGE_SIZE = 16
FEATURES = 128


def two_caches(length: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """Return a pool of pages, a page table, and `length`.

    The pool holds the same tokens twice. Its first half has the pages in order. Its second half has
    them shuffled, and the table points into that half.
    """
    page_count = SEQUENCES * length // PAGE_SIZE
    pages = torch.rand(page_count, PAGE_SIZE, FEATURES, device=device)
    shuffle = torch.randperm(page_count, device=device)
    table = page_count + shuffle.argsort().view(SEQUENCES, -1)
    return torch.cat([pages, pages[shuffle]]), table, length


def contiguous(pool: Tensor, table: Tensor, length: int) -> Tensor:
    """Return a view of the first half of the pool, which needs no table."""
    return pool[: table.numel()].view(len(table), -1, pool.shape[2])[:, :length]


def page_by_page(pool: Tensor, table: Tensor, length: int) -> Tensor:
    """Copy whole pages, in the order that the table gives."""
    return pool.index_select(0, table.flatten()).view(len(table), -1, pool.shape[2])[:, :length]


def step_by_step(pool: Tensor, table: Tensor, length: int) -> Tensor:
    """Look up the page and the slot of each token separately."""
    page_size = pool.shape[1]
    tokens = torch.arange(length, device=pool.device)
    return pool[table[:, tokens // page_size], tokens % page_size]


PAGED_OR_CONTIGUOUS = BenchmarkSpec(
    candidates={
        "contiguous, a view": contiguous,
        "paged, whole pages": page_by_page,
        "paged, single tokens": step_by_step,
    },
    make_inputs=two_caches,
    sizes={"cpu": [64, 512, 4096], "cuda": [512, 4096, 32768]},
    # The table is read. Each page in it is read once, and written once.
    bytes_moved=lambda pool, table, length: table.nbytes + 2 * table.numel() * pool[0].nbytes,
)
