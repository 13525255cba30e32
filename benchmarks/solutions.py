"""Race the four solutions that learners are likeliest to reuse against other formulations."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.answers import solutions
from checks import benchmark
from checks.catalog import built_in
from checks.lessons.gathering import timings as gathering
from checks.lessons.waiting import timings as waiting
from checks.timing.spec import BenchmarkSpec
from checks.timing.timings import amount


def by_flat_take(images: Tensor, flat: Tensor) -> Tensor:
    planes = torch.arange(images.shape[0] * images.shape[1], device=images.device)
    return images.take(planes.view(*images.shape[:2], 1) * images[0, 0].numel() + flat[:, None])


def by_index_select(images: Tensor, flat: Tensor) -> Tensor:
    return torch.stack([one.index_select(1, at) for one, at in zip(images.flatten(2), flat)])


def zeros(values: Tensor, size: int) -> Tensor:
    return values.new_zeros(size, values.shape[1])


def by_logsumexp(logits: Tensor, ids: Tensor) -> Tensor:
    return logits.gather(-1, ids[..., None]).squeeze(-1) - logits.logsumexp(-1)


def by_cross_entropy(logits: Tensor, ids: Tensor) -> Tensor:
    losses = F.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none")
    return -losses.view_as(ids)


def in_chunks(steps: int) -> Callable[[Tensor, Tensor], Tensor]:
    def chunked(logits: Tensor, ids: Tensor) -> Tensor:
        pieces = zip(logits.flatten(0, 1).split(steps), ids.flatten().split(steps))
        return torch.cat([gathering.all_at_once(*piece) for piece in pieces]).view_as(ids)

    return chunked


def hidden_states(steps: int, device: torch.device) -> tuple[Any, ...]:
    x, insert = (torch.rand(8, length, 1024, device=device) for length in (steps, 256))
    return x, 100, 101, insert, 1


def by_filling(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    end = start + insert.shape[1]
    result = x.new_empty(len(x), end + x.shape[1] - stop, x.shape[2])
    result[:, :start], result[:, start:end], result[:, end:] = x[:, :start], insert, x[:, stop:]
    return result


def by_selecting(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    steps = torch.arange(x.shape[dim] + insert.shape[dim], device=x.device)
    order = torch.cat([steps[:start], steps[x.shape[dim] :], steps[stop : x.shape[dim]]])
    return torch.cat([x, insert], dim).index_select(dim, order)


RACES = {
    "gather_pixels": gathering.FIVE_WAYS._replace(
        candidates={
            **gathering.FIVE_WAYS.candidates,
            "take": by_flat_take,
            "index_select": by_index_select,
        },
        sizes=[32],
    ),
    "segment_sum": BenchmarkSpec(
        {
            "index_add": lambda v, ids, n: zeros(v, n).index_add(0, ids, v),
            "index_add_": lambda v, ids, n: zeros(v, n).index_add_(0, ids, v),
            "scatter_add_": lambda v, ids, n: zeros(v, n).scatter_add_(
                0, ids[:, None].expand_as(v), v
            ),
            "index_put_": lambda v, ids, n: zeros(v, n).index_put_((ids,), v, accumulate=True),
            "embedding_bag": waiting.by_sorting_first,
            "loop": built_in().exercises["segment_sum"].truth,
        },
        waiting.messages,
        [500_000],
    ),
    "token_logprobs": gathering.LOG_PROBABILITIES._replace(
        candidates={
            **gathering.LOG_PROBABILITIES.candidates,
            "logsumexp": by_logsumexp,
            "cross_entropy": by_cross_entropy,
            "32 steps at a time": in_chunks(32),
            "loop": in_chunks(1),
        },
    ),
    "splice": BenchmarkSpec(
        {
            "fill an empty tensor": by_filling,
            "index_select": by_selecting,
            "loop": built_in().exercises["splice"].truth,
        },
        hidden_states,
        [2048],
    ),
}


def main() -> None:
    solved = solutions(Path.cwd())
    for name, race in RACES.items():
        timings = benchmark(
            *race._replace(candidates={"solution": solved[name], **race.candidates})
        )
        runs = {run.candidate: run for run in timings.measurements}
        ours, best = runs["solution"], timings.ranking()[0]
        print(
            f"\n{name}\n{timings}\nThe solution takes {ours.median / best.median:.2f} times the "
            f"fastest (target: 1.2) and {ours.median / timings.copies[0].median:.1f} times the "
            f"copy, with a peak of {amount(ours.peak_bytes or 0)}. The loop takes "
            f"{runs['loop'].median / ours.median:.1f} times the solution."
        )


if __name__ == "__main__":
    main()
