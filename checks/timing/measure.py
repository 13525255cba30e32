"""Time candidates against each other."""

import inspect
import os
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.utils.benchmark import Timer

from checks.runtime.gpu import CPU, is_gpu_fault, out_of_memory, trouble_line, trouble_with
from checks.runtime.isolation import torch_state_kept
from checks.runtime.tensors import map_tensors
from checks.timing.device import borrowed_memory, clock_for, device_name, peak_bytes
from checks.timing.dry_run import Runner, rehearse
from checks.timing.spec import BenchmarkSpec
from checks.timing.timings import COPY, Measurement, Timings

#: Told the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]

# Quick calls are repeated until a sample lasts this long, so that the clock's own cost vanishes.
SAMPLE_SECONDS = 0.01
# At each size, a runner takes turns until it has had this long, within these bounds. The time is
# its own, so that one slow loop does not leave the close contenders with too few samples.
RUNNER_SECONDS = 0.5
FEWEST_ROUNDS, MAX_ROUNDS = 3, 13


def measure(
    race: BenchmarkSpec, device: torch.device, progress: Progress = lambda _: None
) -> Timings:
    """Run `race` on `device`, or with a note on the CPU if that GPU fails or has no room."""
    # The sizes may be needed twice, and an iterator gives them once.
    race = race._replace(sizes=list(race.sizes)) if isinstance(race.sizes, Iterator) else race
    trouble = trouble_with(device)
    if device != CPU and not trouble:
        try:
            with borrowed_memory(device):
                return _measure(race, device, progress, [])
        except RuntimeError as error:
            if not is_gpu_fault(error):
                raise
            trouble = trouble_line(error)
    return _measure(race, CPU, progress, [trouble] if trouble else [])


def _measure(
    race: BenchmarkSpec, device: torch.device, progress: Progress, notes: list[str]
) -> Timings:
    sizes, skipped = _sizes(race, device), 0
    if _quick():
        sizes = [min(sizes) if all(isinstance(n, int | float) for n in sizes) else sizes[0]]
        notes.append("Quick mode: only the smallest size was run.")
    if not race.agree:
        notes.append(
            "These methods are meant to give different results, so no results were compared."
        )

    size_name = next(iter(_parameters(race)), "size")
    measurements: list[Measurement] = []
    copies: list[Measurement] = []
    with torch_state_kept():
        for done, size in enumerate(sizes):

            def advance(share: float, done: int = done) -> None:
                progress((done + share) / len(sizes))

            try:
                candidates, copy = _at_size(race, size, device, notes, advance)
            except (MemoryError, RuntimeError) as error:
                if not out_of_memory(error):
                    raise
                skipped += 1
                notes.append(f"{size_name} = {size} ran out of memory, and was skipped.")
            else:
                measurements += candidates
                copies += copy
            advance(1)
    if skipped == len(sizes) and device != CPU:
        raise torch.OutOfMemoryError
    return Timings(
        tuple(measurements),
        size_name,
        device_name(device),
        torch.get_num_threads(),
        str(torch.__version__),
        tuple(dict.fromkeys(notes)),
        tuple(copies),
    )


def _quick() -> bool:
    return os.environ.get("CHECKS_QUICK") == "1" or "NBGRADER_EXECUTION" in os.environ


def _parameters(race: BenchmarkSpec) -> list[str]:
    try:
        return list(inspect.signature(race.make_inputs).parameters)
    except ValueError:  # A built-in, such as `torch.rand`.
        return []


def _sizes(race: BenchmarkSpec, device: torch.device) -> list[Any]:
    candidates, sizes = race.candidates, race.sizes
    if not isinstance(candidates, Mapping) or not all(map(callable, candidates.values())):
        raise TypeError('`candidates` maps names to functions, such as {"loop": by_loop}.')
    if not callable(race.make_inputs):
        raise TypeError("`make_inputs` is a function from a size to the candidates' arguments.")
    if isinstance(sizes, Mapping):
        if device.type not in sizes and "cpu" not in sizes:
            raise ValueError(f'`sizes` has no list for "{device.type}", nor one for "cpu".')
        sizes = sizes[device.type if device.type in sizes else "cpu"]
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError("`sizes` is a list, such as [100, 1000].")
    sizes = list(sizes)
    if not candidates or not sizes:
        raise ValueError("A benchmark needs at least one candidate and one size.")
    return sizes


def _at_size(
    race: BenchmarkSpec, size: Any, device: torch.device, notes: list[str], progress: Progress
) -> tuple[list[Measurement], list[Measurement]]:
    """The candidates' measurements, and that of a plain copy if they move any bytes."""
    placed = "device" in _parameters(race)
    made = race.make_inputs(size, device=device) if placed else race.make_inputs(size)
    inputs = map_tensors(lambda t: t.to(device), made if isinstance(made, tuple) else (made,))
    runners = rehearse(race, inputs, size, device, notes)
    count = len(runners)
    if half := max((runner.bytes_moved for runner in runners), default=0) // 2:
        source = torch.ones(half, dtype=torch.uint8, device=device)
        runners.append(Runner(COPY, partial(source.clone().copy_, source), 2 * half))
    measured = _take_turns(runners, size, device, progress)
    return measured[:count], measured[count:]


@dataclass
class _Lane:
    """One runner's samples so far, and the time that they took."""

    timer: Timer
    repeats: int
    samples: list[float] = field(default_factory=list)
    spent: float = 0.0


def _take_turns(
    runners: list[Runner], size: Any, device: torch.device, progress: Progress
) -> list[Measurement]:
    """Taking turns spreads any drift in the machine's speed over all the runners alike.

    The order changes every round, because a runner inherits the caches from the one before it. In
    a fixed order, that can part two copies of one function by a third, with tight spreads.
    """
    clock, lanes = clock_for(device), []
    for runner in runners:
        # Timer would use one thread unless told otherwise. It warms up before every sample.
        threads, names = torch.get_num_threads(), {"call": runner.call}
        timer = Timer("call()", timer=clock, globals=names, num_threads=threads)
        start = clock()
        runner.call()
        repeats = max(1, min(int(SAMPLE_SECONDS / max(clock() - start, 1e-9)), 5000))
        lanes.append(_Lane(timer, repeats))

    allowance, order = 0 if _quick() else RUNNER_SECONDS, random.Random(0)
    for done in range(MAX_ROUNDS):
        progress(done / MAX_ROUNDS)
        racing = [lane for lane in lanes if done < FEWEST_ROUNDS or lane.spent < allowance]
        for lane in order.sample(racing, len(racing)):
            start = clock()
            lane.samples.append(lane.timer.timeit(lane.repeats).mean)
            lane.spent += clock() - start
    return [
        Measurement(
            each.name, size, tuple(lane.samples), peak_bytes(each.call, device), each.bytes_moved
        )
        for each, lane in zip(runners, lanes)
    ]
