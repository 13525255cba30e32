"""Time the four solutions that learners are most likely to reuse against other ways to do it."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.answers import solutions
from checks import benchmark
from checks.catalog import built_in
from checks.lessons.gathering import timings as gathering
from checks.lessons.waiting import timings as waiting
from checks.timing.spec import BenchmarkSpec
from checks.timing.timings import format_bytes


def by_flat_take(images: Tensor, flat: Tensor) -> Tensor:
    planes = torch.arange(images.shape[0] * images.shape[1], device=images.device)
    return images.take(planes.view(*images.shape[:2], 1) * images[0, 0].numel() + flat[:, None])


def by_index_select(images: Tensor, flat: Tensor) -> Tensor:
    pairs = zip(images.flatten(2), flat)
    return torch.stack([image.index_select(1, index) for image, index in pairs])


def zero_sums(values: Tensor, num_segments: int) -> Tensor:
    return values.new_zeros(num_segments, values.shape[1])


def by_index_add(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return zero_sums(values, num_segments).index_add(0, ids, values)


def by_index_add_in_place(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return zero_sums(values, num_segments).index_add_(0, ids, values)


def by_scatter_add(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return zero_sums(values, num_segments).scatter_add_(0, ids[:, None].expand_as(values), values)


def by_index_put(values: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return zero_sums(values, num_segments).index_put_((ids,), values, accumulate=True)


def by_logsumexp(logits: Tensor, ids: Tensor) -> Tensor:
    return logits.gather(-1, ids[..., None]).squeeze(-1) - logits.logsumexp(-1)


def by_cross_entropy(logits: Tensor, ids: Tensor) -> Tensor:
    losses = F.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none")
    return -losses.view_as(ids)


def in_chunks(steps: int) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a `token_logprobs` that works on this many time steps at once."""

    def chunked(logits: Tensor, ids: Tensor) -> Tensor:
        pieces = zip(logits.flatten(0, 1).split(steps), ids.flatten().split(steps))
        return torch.cat([gathering.all_at_once(*piece) for piece in pieces]).view_as(ids)

    return chunked


def hidden_states(steps: int, device: torch.device) -> tuple[Tensor, int, int, Tensor, int]:
    """Return arguments for `splice` that replace one time step with 256 new ones."""
    x = torch.rand(8, steps, 1024, device=device)
    insert = torch.rand(8, 256, 1024, device=device)
    start = 100
    time_dim = 1
    return x, start, start + 1, insert, time_dim


def by_filling(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    end = start + insert.shape[1]
    result = x.new_empty(len(x), end + x.shape[1] - stop, x.shape[2])
    result[:, :start] = x[:, :start]
    result[:, start:end] = insert
    result[:, end:] = x[:, stop:]
    return result


def by_selecting(x: Tensor, start: int, stop: int, insert: Tensor, dim: int) -> Tensor:
    steps = torch.arange(x.shape[dim] + insert.shape[dim], device=x.device)
    order = torch.cat([steps[:start], steps[x.shape[dim] :], steps[stop : x.shape[dim]]])
    return torch.cat([x, insert], dim).index_select(dim, order)


#: The alternatives to each solution, by exercise. Each benchmark has a candidate called "loop".
ALTERNATIVES = {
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
            "index_add": by_index_add,
            "index_add_": by_index_add_in_place,
            "scatter_add_": by_scatter_add,
            "index_put_": by_index_put,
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
    solution_of = solutions(Path.cwd())
    for name, spec in ALTERNATIVES.items():
        candidates = {"solution": solution_of[name], **spec.candidates}
        timings = benchmark(*spec._replace(candidates=candidates))
        measurements = {each.candidate: each for each in timings.measurements}
        solution = measurements["solution"]
        loop = measurements["loop"]
        fastest = timings.ranking()[0]
        plain_copy = timings.copies[0]
        print(
            f"\n{name}\n{timings}\n"
            f"The solution takes {solution.median / fastest.median:.2f} times the fastest "
            f"(target: 1.2) and {solution.median / plain_copy.median:.1f} times the copy, "
            f"with a peak of {format_bytes(solution.peak_bytes or 0)}. "
            f"The loop takes {loop.median / solution.median:.1f} times the solution."
        )


if __name__ == "__main__":
    main()
