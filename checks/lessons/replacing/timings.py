"""The timings of lesson 05: making a patch fit, and writing it in place or into a new tensor."""

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

SIDES = {"cpu": [128, 512, 1024], "cuda": [256, 768, 1536]}
#: Top, left, height and width. Both races take the exercises' arguments, so that those can join.
Box = tuple[int, int, int, int]


def _window(target: Tensor, box: Box) -> Tensor:
    top, left, height, width = box
    return target[..., top : top + height, left : left + width]


def a_patch_too_small(side: int, device: torch.device) -> tuple[Tensor, Tensor, Box]:
    target, patch = (torch.rand(4, 3, n, n, device=device) for n in (side, side - 2))
    return target, patch, (0, 0, side, side)


STRATEGIES = BenchmarkSpec(
    {
        "resize": lambda target, patch, box: target.copy_(
            F.interpolate(patch, box[2:], mode="bilinear")
        ),
        # Only a window that is smaller still can be cropped for.
        "crop": lambda target, patch, box: target[..., 2:-2, 2:-2].copy_(patch[..., 1:-1, 1:-1]),
        "pad": lambda target, patch, box: target.copy_(F.pad(patch, (1, 1, 1, 1))),
    },
    a_patch_too_small,
    SIDES,
    agree=False,
    bytes_moved=lambda target, patch, box: 2 * target.nbytes,
)


def target_and_patch(side: int, device: torch.device) -> tuple[Tensor, Tensor, Box]:
    target, patch = (torch.rand(4, 3, n, n, device=device) for n in (side, 64))
    return target, patch, (16, 16, 64, 64)


def in_place(target: Tensor, patch: Tensor, box: Box) -> Tensor:
    _window(target, box)[...] = patch
    return target


def by_slice_scatter(target: Tensor, patch: Tensor, box: Box) -> Tensor:
    top, left, height, width = box
    rows = target[:, :, top : top + height].slice_scatter(patch, 3, left, left + width)
    return target.slice_scatter(rows, 2, top, top + height)


IN_PLACE_OR_NEW = BenchmarkSpec(
    {
        "in place": in_place,
        "clone, then assign": lambda target, patch, box: in_place(target.clone(), patch, box),
        "slice_scatter": by_slice_scatter,
    },
    target_and_patch,
    SIDES,
    bytes_moved=lambda target, patch, box: 2 * patch.nbytes,
)
