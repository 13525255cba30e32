"""The timing of lesson 08: a mixture of experts, with and without dispatch."""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec


def layer(experts: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor, int]:
    tokens, scores = torch.rand(2048, 256, device=device), torch.rand(2048, experts, device=device)
    # Distinct scores, so that every method chooses the same experts.
    return tokens, scores.argsort(1) / 4, torch.rand(experts, 256, 256, device=device), 2


def every_expert(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    gates = scores.where(scores >= scores.topk(k).values[:, -1:], -torch.inf).softmax(1)
    return (gates.T[..., None] * (tokens @ weights)).sum(0)


def by_sorting(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    best, chosen = scores.topk(k)
    order = chosen.flatten().argsort()
    groups = tokens[order // k].split(chosen.flatten().bincount(minlength=len(weights)).tolist())
    outputs = torch.cat([group @ expert for group, expert in zip(groups, weights)])
    return (best.softmax(1)[..., None] * outputs[order.argsort()].unflatten(0, (-1, k))).sum(1)


DENSE_OR_DISPATCHED = BenchmarkSpec(
    {"every expert on every token": every_expert, "tokens sorted by expert": by_sorting},
    layer,
    {"cpu": [2, 8, 32], "cuda": [2, 8, 32, 128]},
)
