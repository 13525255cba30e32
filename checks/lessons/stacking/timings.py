"""The benchmark of lesson 02, which builds a batch from samples that arrive one by one."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

_FRAME_SHAPE = (3, 64, 64)


def frames(samples: int, device: torch.device) -> Tensor:
    return torch.rand(samples, *_FRAME_SHAPE, device=device)


def collect_then_stack(frames: Tensor) -> Tensor:
    return torch.stack([frame * 2 for frame in frames])


def preallocate_and_fill(frames: Tensor) -> Tensor:
    batch = torch.empty_like(frames)
    for index, frame in enumerate(frames):
        batch[index] = frame * 2
    return batch


def cat_in_a_loop(frames: Tensor) -> Tensor:
    batch = frames[:0]
    for frame in frames:
        batch = torch.cat([batch, (frame * 2)[None]])
    return batch


THREE_WAYS = BenchmarkSpec(
    candidates={
        "collect, then stack": collect_then_stack,
        "preallocate and fill": preallocate_and_fill,
        "cat in a loop": cat_in_a_loop,
    },
    make_inputs=frames,
    sizes={"cpu": [8, 32, 128, 256], "cuda": [32, 128, 256, 1024]},
)
