"""The benchmarks of lesson 07, which time hidden synchronizations and the order of indices."""

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

_LOSSES_PER_ROW = 512
#: The probability that an element of the mask is True.
_KEPT_FRACTION = 0.7

_MESSAGE_FEATURES = 64
_EDGES_PER_NODE = 10


def losses_and_mask(rows: int, device: torch.device) -> tuple[Tensor, Tensor]:
    losses = torch.rand(rows, _LOSSES_PER_ROW, device=device)
    mask = torch.rand(rows, _LOSSES_PER_ROW, device=device) < _KEPT_FRACTION
    return losses, mask


def row_by_row(x: Tensor, mask: Tensor) -> Tensor:
    """Return the masked mean of each row. Each use of a boolean mask synchronizes."""
    return torch.stack([row[kept].mean() for row, kept in zip(x, mask)])


def by_selecting(x: Tensor, mask: Tensor) -> Tensor:
    """Return the same means, by selecting all the kept elements at once."""
    rows = mask.nonzero()[:, 0]
    return x.new_zeros(len(x)).index_add_(0, rows, x[mask]) / rows.bincount()


WAITS = BenchmarkSpec(
    candidates={
        "synchronizes for every row": row_by_row,
        "synchronizes a few times": by_selecting,
        "never synchronizes": lambda x, mask: x.where(mask, torch.nan).nanmean(1),
    },
    make_inputs=losses_and_mask,
    sizes={"cpu": [8, 64, 512], "cuda": [8, 64, 512, 4096]},
)


def values_and_orders(length: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return a vector, and the same random indices into it twice: sorted, and not sorted."""
    shuffled = torch.randint(length, (length,), device=device)
    values = torch.rand(length, device=device)
    return values, shuffled.sort().values, shuffled


SORTED_OR_RANDOM = BenchmarkSpec(
    candidates={
        "sorted indices": lambda x, ordered, shuffled: x.gather(0, ordered),
        "random indices": lambda x, ordered, shuffled: x.gather(0, shuffled),
    },
    make_inputs=values_and_orders,
    sizes={"cpu": [10_000, 1_000_000, 16_000_000], "cuda": [10_000, 1_000_000, 24_000_000]},
    agree=False,
    bytes_moved=lambda x, ordered, shuffled: 2 * x.nbytes + ordered.nbytes,
)


def messages(edges: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """Return a message for each edge of a graph, each edge's target, and the number of nodes."""
    # A sum of small whole numbers is exact, in whatever order the device adds them.
    values = torch.randint(4, (edges, _MESSAGE_FEATURES), device=device, dtype=torch.float32)
    nodes = edges // _EDGES_PER_NODE
    targets = torch.randint(nodes, (edges,), device=device)
    return values, targets, nodes


def by_sorting_first(values: Tensor, ids: Tensor, size: int) -> Tensor:
    """Sum the rows that have the same id, by sorting the ids and calling `embedding_bag`.

    After the sort, equal ids are next to each other. `embedding_bag` sums each such group of rows.
    """
    counts = ids.bincount(minlength=size)
    return F.embedding_bag(ids.argsort(), values, counts.cumsum(0) - counts, mode="sum")


SCATTER_OR_SORT = BenchmarkSpec(
    candidates={
        "index_add_": lambda values, ids, size: values.new_zeros(
            size, _MESSAGE_FEATURES
        ).index_add_(0, ids, values),
        "sort, then embedding_bag": by_sorting_first,
    },
    make_inputs=messages,
    sizes={"cpu": [5_000, 50_000, 500_000], "cuda": [20_000, 200_000, 2_000_000]},
)
