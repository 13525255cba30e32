"""The benchmarks of lesson 05.

One compares ways to make a patch fit a box. The other compares in-place and out-of-place
assignment. Both take the same arguments as the exercises, so that a learner's answer can be timed
with them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

#: The height and the width of the target images.
SIDES = {"cpu": [128, 512, 1024], "cuda": [256, 768, 1536]}
#: Top, left, height and width.
Box = tuple[int, int, int, int]

_BATCH_AND_CHANNELS = (4, 3)
_SMALL_PATCH_SIDE = 64
_SMALL_PATCH_CORNER = (16, 16)


def _random_images(side: int, device: torch.device) -> Tensor:
    return torch.rand(*_BATCH_AND_CHANNELS, side, side, device=device)


def a_patch_too_small(side: int, device: torch.device) -> tuple[Tensor, Tensor, Box]:
    """Return a target, a patch that is 2 pixels smaller, and a box that covers the target."""
    target = _random_images(side, device)
    patch = _random_images(side - 2, device)
    return target, patch, (0, 0, side, side)


STRATEGIES = BenchmarkSpec(
    candidates={
        "resize": lambda target, patch, box: target.copy_(
            F.interpolate(patch, box[2:], mode="bilinear")
        ),
        # Cropping needs a destination that is even smaller than the patch.
        "crop": lambda target, patch, box: target[..., 2:-2, 2:-2].copy_(patch[..., 1:-1, 1:-1]),
        "pad": lambda target, patch, box: target.copy_(F.pad(patch, (1, 1, 1, 1))),
    },
    make_inputs=a_patch_too_small,
    sizes=SIDES,
    agree=False,
    bytes_moved=lambda target, patch, box: 2 * target.nbytes,
)


def target_and_patch(side: int, device: torch.device) -> tuple[Tensor, Tensor, Box]:
    """Return a target, a small patch, and a box that has the size of the patch."""
    target = _random_images(side, device)
    patch = _random_images(_SMALL_PATCH_SIDE, device)
    return target, patch, (*_SMALL_PATCH_CORNER, _SMALL_PATCH_SIDE, _SMALL_PATCH_SIDE)


def in_place(target: Tensor, patch: Tensor, box: Box) -> Tensor:
    top, left, height, width = box
    destination = target[..., top : top + height, left : left + width]
    destination[...] = patch
    return target


def by_slice_scatter(target: Tensor, patch: Tensor, box: Box) -> Tensor:
    """Return a new tensor. `slice_scatter` handles one dimension, so it is called twice."""
    top, left, height, width = box
    rows = target[:, :, top : top + height].slice_scatter(patch, 3, left, left + width)
    return target.slice_scatter(rows, 2, top, top + height)


IN_PLACE_OR_NEW = BenchmarkSpec(
    candidates={
        "in place": in_place,
        "clone, then assign": lambda target, patch, box: in_place(target.clone(), patch, box),
        "slice_scatter": by_slice_scatter,
    },
    make_inputs=target_and_patch,
    sizes=SIDES,
    bytes_moved=lambda target, patch, box: 2 * patch.nbytes,
)
