"""The benchmarks of lesson 03, which index a detector's feature maps and a model's logits."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

_MAP_CHANNELS = 64
_MAP_SIDE = 128
_POINTS_PER_IMAGE = 100

_TOKENS_PER_SEQUENCE = 128
_VOCABULARY_SIZE = 16_000


def feature_maps(batch: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return feature maps of shape `(B, C, H, W)`, and flat pixel indices of shape `(B, N)`."""
    images = torch.rand(batch, _MAP_CHANNELS, _MAP_SIDE, _MAP_SIDE, device=device)
    flat = torch.randint(_MAP_SIDE * _MAP_SIDE, (batch, _POINTS_PER_IMAGE), device=device)
    return images, flat


def by_loop(images: Tensor, flat: Tensor) -> Tensor:
    result = images.new_empty(*images.shape[:2], flat.shape[1])
    for sample, flat_indices in enumerate(flat.tolist()):
        for point, flat_index in enumerate(flat_indices):
            row, col = divmod(flat_index, images.shape[3])
            result[sample, :, point] = images[sample, :, row, col]
    return result


def by_brackets(images: Tensor, flat: Tensor) -> Tensor:
    """Use advanced indexing."""
    batch = torch.arange(len(images), device=images.device)[:, None]
    width = images.shape[3]
    return images[batch, :, flat // width, flat % width].transpose(1, 2)


def by_gather(images: Tensor, flat: Tensor) -> Tensor:
    return images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1))


def by_take_along_dim(images: Tensor, flat: Tensor) -> Tensor:
    return images.flatten(2).take_along_dim(flat[:, None], 2)


def by_permuted_copy(images: Tensor, flat: Tensor) -> Tensor:
    """Copy the images so that the channels are last, and then gather whole pixels."""
    pixels = images.permute(0, 2, 3, 1).contiguous().flatten(1, 2)
    return pixels.gather(1, flat[..., None].expand(-1, -1, images.shape[1])).transpose(1, 2)


FIVE_WAYS = BenchmarkSpec(
    candidates={
        "loop": by_loop,
        "advanced indexing": by_brackets,
        "gather": by_gather,
        "take_along_dim": by_take_along_dim,
        "permute, copy, gather": by_permuted_copy,
    },
    make_inputs=feature_maps,
    sizes={"cpu": [2, 8, 32], "cuda": [4, 16, 64]},
    # The indices are read. Each chosen pixel is read once, and written once.
    bytes_moved=lambda images, flat: flat.nbytes + 2 * flat.numel() * images[0, :, 0, 0].nbytes,
)


def logits_and_ids(batch: int, device: torch.device) -> tuple[Tensor, Tensor]:
    logits = torch.rand(batch, _TOKENS_PER_SEQUENCE, _VOCABULARY_SIZE, device=device)
    ids = torch.randint(_VOCABULARY_SIZE, (batch, _TOKENS_PER_SEQUENCE), device=device)
    return logits, ids


def all_at_once(logits: Tensor, ids: Tensor) -> Tensor:
    """Return the log-probability of each id, with one `log_softmax` over all the logits."""
    return logits.log_softmax(-1).gather(-1, ids[..., None]).squeeze(-1)


def row_by_row(logits: Tensor, ids: Tensor) -> Tensor:
    """Return the same values, with one `log_softmax` for each sequence."""
    return torch.stack([all_at_once(*row) for row in zip(logits, ids)])


LOG_PROBABILITIES = BenchmarkSpec(
    candidates={"all at once": all_at_once, "row by row, stacked": row_by_row},
    make_inputs=logits_and_ids,
    sizes={"cpu": [16], "cuda": [8, 32]},
)
