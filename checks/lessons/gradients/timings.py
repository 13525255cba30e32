"""The benchmarks of lesson 06, which time a gather's backward pass, and deterministic mode."""

import torch
from torch import Tensor

from checks.lessons.gathering.timings import by_gather, feature_maps
from checks.timing.spec import BenchmarkSpec

_SEQUENCE_TOKENS = 512
_EMBEDDING_FEATURES = 256
_EMBEDDING_ROWS = 8000


def forward_and_backward(images: Tensor, flat: Tensor) -> Tensor:
    """Gather pixels, and return the gradient of their sum with respect to `images`."""
    leaf = images.detach().requires_grad_()
    return torch.autograd.grad(by_gather(leaf, flat).sum(), leaf)[0]


THERE_AND_BACK = BenchmarkSpec(
    candidates={"forward": by_gather, "forward and backward": forward_and_backward},
    make_inputs=feature_maps,
    sizes={"cpu": [2, 8, 32], "cuda": [4, 16, 64]},
    agree=False,
    # The two candidates move very different numbers of bytes, so no plain copy would be a fair
    # baseline for both. A count of 0 leaves that baseline out.
    bytes_moved=lambda images, flat: 0,
)


def gradients_and_ids(batch: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """Return an embedding's upstream gradient, the ids that were looked up, and its row count."""
    # A sum of small whole numbers is exact, in whatever order the device adds them.
    grad = torch.randint(4, (batch, _SEQUENCE_TOKENS, _EMBEDDING_FEATURES), device=device).float()
    ids = torch.randint(_EMBEDDING_ROWS, (batch, _SEQUENCE_TOKENS), device=device)
    return grad, ids, _EMBEDDING_ROWS


def by_index_add(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Return the gradient of the embedding table."""
    rows = grad.flatten(0, 1)
    return rows.new_zeros(num_rows, rows.shape[1]).index_add_(0, ids.flatten(), rows)


def deterministically(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Run `by_index_add` with only deterministic algorithms allowed."""
    previous_mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        return by_index_add(grad, ids, num_rows)
    finally:
        torch.set_deterministic_debug_mode(previous_mode)


PRICE_OF_DETERMINISM = BenchmarkSpec(
    candidates={"index_add": by_index_add, "deterministic index_add": deterministically},
    make_inputs=gradients_and_ids,
    sizes={"cpu": [4, 16, 64], "cuda": [16, 64, 256]},
)
