"""The timings of lesson 03: reading a detector's feature maps, and a language model's logits."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec


def feature_maps(batch: int, device: torch.device) -> tuple[Tensor, Tensor]:
    images = torch.rand(batch, 64, 128, 128, device=device)
    return images, torch.randint(128 * 128, (batch, 100), device=device)


def by_loop(images: Tensor, flat: Tensor) -> Tensor:
    result = images.new_empty(*images.shape[:2], flat.shape[1])
    for b, positions in enumerate(flat.tolist()):
        for n, position in enumerate(positions):
            row, col = divmod(position, images.shape[3])
            result[b, :, n] = images[b, :, row, col]
    return result


def by_brackets(images: Tensor, flat: Tensor) -> Tensor:
    batch, width = torch.arange(len(images), device=images.device)[:, None], images.shape[3]
    return images[batch, :, flat // width, flat % width].transpose(1, 2)


def by_gather(images: Tensor, flat: Tensor) -> Tensor:
    return images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1))


def by_take_along_dim(images: Tensor, flat: Tensor) -> Tensor:
    return images.flatten(2).take_along_dim(flat[:, None], 2)


def by_permuted_copy(images: Tensor, flat: Tensor) -> Tensor:
    pixels = images.permute(0, 2, 3, 1).contiguous().flatten(1, 2)
    return pixels.gather(1, flat[..., None].expand(-1, -1, images.shape[1])).transpose(1, 2)


FIVE_WAYS = BenchmarkSpec(
    {
        "loop": by_loop,
        "advanced indexing": by_brackets,
        "gather": by_gather,
        "take_along_dim": by_take_along_dim,
        "permute, copy, gather": by_permuted_copy,
    },
    feature_maps,
    {"cpu": [2, 8, 32], "cuda": [4, 16, 64]},
    bytes_moved=lambda images, flat: flat.nbytes + 2 * flat.numel() * images[0, :, 0, 0].nbytes,
)


def logits_and_ids(batch: int, device: torch.device) -> tuple[Tensor, Tensor]:
    logits = torch.rand(batch, 128, 16_000, device=device)
    return logits, torch.randint(16_000, (batch, 128), device=device)


def all_at_once(logits: Tensor, ids: Tensor) -> Tensor:
    return logits.log_softmax(-1).gather(-1, ids[..., None]).squeeze(-1)


def row_by_row(logits: Tensor, ids: Tensor) -> Tensor:
    return torch.stack([all_at_once(*row) for row in zip(logits, ids)])


LOG_PROBABILITIES = BenchmarkSpec(
    {"all at once": all_at_once, "row by row, stacked": row_by_row},
    logits_and_ids,
    {"cpu": [16], "cuda": [8, 32]},
)
