"""The benchmark of lesson 08, which runs a mixture of experts in two ways.

One runs every expert on every token. The other sends each token only to its chosen experts.
"""

import torch
from torch import Tensor

from checks.timing.spec import BenchmarkSpec

_TOKEN_COUNT = 2048
_TOKEN_FEATURES = 256
_EXPERTS_PER_TOKEN = 2


def layer(experts: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor, int]:
    """Return the tokens, the router's scores, each expert's weights, and `k`."""
    tokens = torch.rand(_TOKEN_COUNT, _TOKEN_FEATURES, device=device)
    # `argsort` makes a token's scores all different, so that every method chooses the same experts.
    scores = torch.rand(_TOKEN_COUNT, experts, device=device).argsort(1) / 4
    weights = torch.rand(experts, _TOKEN_FEATURES, _TOKEN_FEATURES, device=device)
    return tokens, scores, weights, _EXPERTS_PER_TOKEN


def every_expert(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """Run every expert on every token. An expert that was not chosen has a gate of 0."""
    kth_score = scores.topk(k).values[:, -1:]
    gates = scores.where(scores >= kth_score, -torch.inf).softmax(1)
    return (gates.T[..., None] * (tokens @ weights)).sum(0)


def by_sorting(tokens: Tensor, scores: Tensor, weights: Tensor, k: int) -> Tensor:
    """Sort the tokens by their chosen experts, and run each expert only on its own group."""
    top_scores, chosen = scores.topk(k)
    order = chosen.flatten().argsort()
    group_sizes = chosen.flatten().bincount(minlength=len(weights)).tolist()
    groups = tokens[order // k].split(group_sizes)
    outputs = torch.cat([group @ expert for group, expert in zip(groups, weights)])
    gates = top_scores.softmax(1)[..., None]
    return (gates * outputs[order.argsort()].unflatten(0, (-1, k))).sum(1)


DENSE_OR_DISPATCHED = BenchmarkSpec(
    candidates={"every expert on every token": every_expert, "tokens sorted by expert": by_sorting},
    make_inputs=layer,
    sizes={"cpu": [2, 8, 32], "cuda": [2, 8, 32, 128]},
)
