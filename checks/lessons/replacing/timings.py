"""The timings of lesson 05: making a patch fit, and writing it in place or into a new tensor."""

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.timing.race import Race

SIDES = {"cpu": [128, 512, 1024], "cuda": [256, 1024, 2048]}
BOX = (..., slice(16, 80), slice(16, 80))


def window_and_patches(side: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """A window, a patch that is 32 too large for it, and one that is 32 too small."""
    window, large, small = (
        torch.rand(4, 3, n, n, device=device) for n in (side, side + 32, side - 32)
    )
    return window, large, small


STRATEGIES = Race(
    {
        "resize": lambda window, large, small: window.copy_(
            F.interpolate(large, window.shape[2:], mode="bilinear")
        ),
        "crop": lambda window, large, small: window.copy_(large[..., 16:-16, 16:-16]),
        "pad": lambda window, large, small: window.copy_(F.pad(small, (16, 16, 16, 16))),
    },
    window_and_patches,
    SIDES,
    agree=False,
    bytes_moved=lambda window, large, small: 2 * window.nbytes,
)


def target_and_patch(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.rand(4, 3, side, side, device=device), torch.rand(4, 3, 64, 64, device=device)


def in_place(target: Tensor, patch: Tensor) -> Tensor:
    target[BOX] = patch
    return target


def by_slice_scatter(target: Tensor, patch: Tensor) -> Tensor:
    rows = target[:, :, 16:80].slice_scatter(patch, 3, 16, 80)
    return target.slice_scatter(rows, 2, 16, 80)


IN_PLACE_OR_NEW = Race(
    {
        "in place": in_place,
        "clone, then assign": lambda target, patch: in_place(target.clone(), patch),
        "slice_scatter": by_slice_scatter,
    },
    target_and_patch,
    SIDES,
    bytes_moved=lambda target, patch: 2 * patch.nbytes,
)
