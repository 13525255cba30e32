"""Time candidates against each other."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.benchmark import Timer

from checks.running.isolation import torch_state_kept
from checks.running.tensors import faithful_copy, map_tensors, tensors_in
from checks.timing.device import clock_for, device_name, peak_bytes, pick_device
from checks.timing.timings import Measurement, Timings

Candidates = Mapping[str, Callable[..., Any]]

# Quick calls are repeated until a sample lasts this long, so that the clock's own cost vanishes.
SAMPLE_SECONDS = 0.01
# Rounds go on while a size has time left, within these bounds.
SIZE_SECONDS = 2.0
FEWEST_ROUNDS, MOST_ROUNDS = 3, 9


def measure(
    candidates: Candidates, make_inputs: Callable[..., Any], sizes: Iterable[Any], agree: bool
) -> Timings:
    if not isinstance(candidates, Mapping) or not all(map(callable, candidates.values())):
        raise TypeError('`candidates` maps names to functions, such as {"loop": by_loop}.')
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError("`sizes` is a list, such as [100, 1000].")
    sizes, notes = list(sizes), []
    if not candidates or not sizes:
        raise ValueError("A benchmark needs at least one candidate and one size.")
    if os.environ.get("CHECKS_QUICK") == "1" or "NBGRADER_EXECUTION" in os.environ:
        sizes = [_smallest(sizes)]
        notes.append("Quick mode: only the smallest size was run.")
    if not agree:
        notes.append("These candidates do different jobs, so their results were not compared.")

    device, parameters = pick_device(), inspect.signature(make_inputs).parameters
    measurements: list[Measurement] = []
    with torch_state_kept():
        for size in sizes:
            made = make_inputs(size, device=device) if "device" in parameters else make_inputs(size)
            inputs = made if isinstance(made, tuple) else (made,)
            inputs = map_tensors(lambda tensor: tensor.to(device), inputs)
            measurements += _race(_rehearse(candidates, inputs, size, agree), size, device)
    return Timings(
        tuple(measurements),
        next(iter(parameters), "size"),
        device_name(device),
        torch.get_num_threads(),
        str(torch.__version__),
        tuple(notes),
    )


def _smallest(sizes: list[Any]) -> Any:
    return min(sizes) if all(isinstance(size, int | float) for size in sizes) else sizes[0]


def _rehearse(
    candidates: Candidates, inputs: tuple[Any, ...], size: Any, agree: bool
) -> dict[str, Callable[[], Any]]:
    """Run each candidate once, confirm that they agree, and give each its inputs for timing."""
    calls: dict[str, Callable[[], Any]] = {}
    first = None
    for name, candidate in candidates.items():
        own = faithful_copy(inputs)
        versions = [tensor._version for tensor in tensors_in(own)]
        result = candidate(*own)
        if not calls:
            first = result
        elif agree and not _agree(first, result):
            raise ValueError(
                f"{name!r} and {next(iter(calls))!r} give different results at size {size}, so "
                "comparing their times would mean nothing."
            )
        writes = versions != [tensor._version for tensor in tensors_in(own)]
        calls[name] = partial(candidate, *(own if writes else inputs))
    return calls


def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_agree, first, second))
    if not isinstance(first, Tensor) and not isinstance(second, Tensor):
        if not (isinstance(first, float) and isinstance(second, float)):
            return bool(first == second)
        first, second = torch.tensor(first), torch.tensor(second)
    if not (isinstance(first, Tensor) and isinstance(second, Tensor)):
        return False
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    first, second = first.detach(), second.detach().to(first.device)
    if torch.equal(first, second) or not first.is_floating_point():
        return torch.equal(first, second)
    # Sums taken in different orders differ by a rounding at the scale of their largest values.
    slack = max(1e-4, 4 * torch.finfo(first.dtype).eps)
    scale = float(first.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(first, second, slack, slack * scale, equal_nan=True)


def _race(
    calls: dict[str, Callable[[], Any]], size: Any, device: torch.device
) -> list[Measurement]:
    clock = clock_for(device)
    timers, repeats = {}, {}
    for name, call in calls.items():
        # Timer would use one thread unless told otherwise. It warms up before every sample.
        threads = torch.get_num_threads()
        timers[name] = Timer("call()", timer=clock, globals={"call": call}, num_threads=threads)
        start = clock()
        call()
        repeats[name] = max(1, min(int(SAMPLE_SECONDS / max(clock() - start, 1e-9)), 5000))

    # Taking turns spreads any drift in the machine's speed over all the candidates alike.
    samples: dict[str, list[float]] = {name: [] for name in calls}
    deadline = clock() + SIZE_SECONDS
    for done in range(MOST_ROUNDS):
        if done >= FEWEST_ROUNDS and clock() > deadline:
            break
        for name, timer in timers.items():
            samples[name].append(timer.timeit(repeats[name]).mean)
    return [
        Measurement(name, size, tuple(samples[name]), peak_bytes(call, device))
        for name, call in calls.items()
    ]
