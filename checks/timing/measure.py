"""Time the candidates of a benchmark against each other, at each of its sizes."""

import inspect
import os
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import torch
from torch.utils.benchmark import Timer

from checks.runtime.gpu import (
    CPU,
    describe_gpu_failure,
    find_gpu_problem,
    is_gpu_failure,
    is_out_of_memory,
)
from checks.runtime.isolation import preserve_torch_state
from checks.runtime.tensors import map_tensors
from checks.timing.device import device_name, gpu_memory_limit, peak_bytes, synchronizing_clock
from checks.timing.dry_run import BoundCandidate, dry_run
from checks.timing.spec import BenchmarkSpec
from checks.timing.timings import BASELINE_COPY, Measurement, Timings

#: A callback that takes the fraction of the work that is done, from 0 to 1.
ProgressCallback = Callable[[float], None]

#: A quick call is repeated until one sample lasts this long, to make the clock's cost negligible.
SAMPLE_SECONDS = 0.01
MAX_CALLS_PER_SAMPLE = 5000
#: A call that is too quick for the clock to measure is taken to last this long.
MIN_CALL_SECONDS = 1e-9
#: At each size, a candidate is sampled until it has used this much time. Each candidate has its own
#: budget, so that one slow loop does not leave the fast candidates with too few samples.
SECONDS_PER_CANDIDATE = 0.5
#: Whatever its speed, the number of samples of a candidate is within these bounds.
MIN_SAMPLES = 3
MAX_SAMPLES = 13


def measure(
    spec: BenchmarkSpec, device: torch.device, progress: ProgressCallback = lambda _: None
) -> Timings:
    """Run a benchmark on `device`. If that GPU fails or is full, use the CPU, and add a note."""
    if isinstance(spec.sizes, Iterator):
        # The sizes may be needed twice, and an iterator gives them only once.
        spec = spec._replace(sizes=list(spec.sizes))
    gpu_problem = find_gpu_problem(device)
    if device != CPU and not gpu_problem:
        try:
            with gpu_memory_limit(device):
                return _measure_on(spec, device, progress, notes=[])
        except RuntimeError as error:
            if not is_gpu_failure(error):
                raise
            gpu_problem = describe_gpu_failure(error)
    return _measure_on(spec, CPU, progress, notes=[gpu_problem] if gpu_problem else [])


def _measure_on(
    spec: BenchmarkSpec, device: torch.device, progress: ProgressCallback, notes: list[str]
) -> Timings:
    _check_functions(spec)
    sizes = _sizes_for(spec, device)
    if _is_quick_mode():
        sizes = [_smallest(sizes)]
        notes.append("Quick mode: only the smallest size was run.")
    if not spec.agree:
        notes.append(
            "These methods are meant to give different results, so no results were compared."
        )

    def report_progress(sizes_done: int, fraction_of_size: float) -> None:
        progress((sizes_done + fraction_of_size) / len(sizes))

    parameters = _parameter_names(spec.make_inputs)
    size_name = parameters[0] if parameters else "size"
    measurements: list[Measurement] = []
    copies: list[Measurement] = []
    skipped = 0
    with preserve_torch_state():
        for sizes_done, size in enumerate(sizes):
            size_progress = partial(report_progress, sizes_done)
            try:
                of_candidates, of_copy = _measure_size(spec, size, device, notes, size_progress)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                skipped += 1
                notes.append(f"{size_name} = {size} ran out of memory, and was skipped.")
            else:
                measurements += of_candidates
                copies += of_copy
            size_progress(1)
    if skipped == len(sizes) and device != CPU:
        # `measure` catches this, and uses the CPU.
        raise torch.OutOfMemoryError
    return Timings(
        measurements=tuple(measurements),
        size_name=size_name,
        device=device_name(device),
        threads=torch.get_num_threads(),
        torch_version=str(torch.__version__),
        notes=tuple(dict.fromkeys(notes)),
        copies=tuple(copies),
    )


def _is_quick_mode() -> bool:
    """Whether the notebook is being run by a test or by nbgrader, so nobody needs real timings."""
    return os.environ.get("CHECKS_QUICK") == "1" or "NBGRADER_EXECUTION" in os.environ


def _smallest(sizes: list[object]) -> object:
    """Return the smallest size, or the first one if they are not all numbers."""
    numbers = [size for size in sizes if isinstance(size, int | float)]
    return min(numbers) if len(numbers) == len(sizes) else sizes[0]


def _parameter_names(function: Callable[..., object]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # A built-in, such as `torch.rand`, has no signature.
        return []


def _check_functions(spec: BenchmarkSpec) -> None:
    candidates = spec.candidates
    if not isinstance(candidates, Mapping) or not all(map(callable, candidates.values())):
        raise TypeError('`candidates` maps names to functions, such as {"loop": by_loop}.')
    if not callable(spec.make_inputs):
        raise TypeError("`make_inputs` is a function from a size to the candidates' arguments.")


def _sizes_for(spec: BenchmarkSpec, device: torch.device) -> list[object]:
    """Return the sizes to run on `device`. Raise an error if there would be nothing to time."""
    sizes = spec.sizes
    if isinstance(sizes, Mapping):
        device_type = device.type if device.type in sizes else "cpu"
        if device_type not in sizes:
            raise ValueError(f'`sizes` has no list for "{device.type}", nor one for "cpu".')
        sizes = sizes[device_type]
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError("`sizes` is a list, such as [100, 1000].")
    sizes = list(sizes)
    if not spec.candidates or not sizes:
        raise ValueError("A benchmark needs at least one candidate and one size.")
    return sizes


def _measure_size(
    spec: BenchmarkSpec,
    size: object,
    device: torch.device,
    notes: list[str],
    progress: ProgressCallback,
) -> tuple[list[Measurement], list[Measurement]]:
    """Return the candidates' measurements, and that of a plain copy if they move any bytes."""
    if "device" in _parameter_names(spec.make_inputs):
        created = spec.make_inputs(size, device=device)
    else:
        created = spec.make_inputs(size)
    arguments = created if isinstance(created, tuple) else (created,)
    inputs = map_tensors(lambda tensor: tensor.to(device), arguments)
    candidates = dry_run(spec, inputs, size, device, notes)
    baseline = _plain_copy(candidates, device)
    measured = _time_in_turns([*candidates, *baseline], size, device, progress)
    return measured[: len(candidates)], measured[len(candidates) :]


def _plain_copy(candidates: list[BoundCandidate], device: torch.device) -> list[BoundCandidate]:
    """Return a list with one baseline, which copies a tensor. It is empty if no bytes are moved.

    The baseline moves as many bytes as the candidate that moves the most.
    """
    # A copy reads each byte once, and writes it once.
    length = max((candidate.bytes_moved for candidate in candidates), default=0) // 2
    if not length:
        return []
    source = torch.ones(length, dtype=torch.uint8, device=device)
    destination = source.clone()
    return [
        BoundCandidate(BASELINE_COPY, partial(destination.copy_, source), bytes_moved=2 * length)
    ]


class _CandidateSampler:
    """Takes timing samples of one candidate, and adds up the time that they have used."""

    def __init__(self, candidate: BoundCandidate, clock: Callable[[], float]) -> None:
        self.candidate = candidate
        self.clock = clock
        self.samples: list[float] = []
        self.seconds_used = 0.0
        # Timer would use one thread unless told otherwise. It warms up before every sample.
        self.timer = Timer(
            "call()",
            timer=clock,
            globals={"call": candidate.call},
            num_threads=torch.get_num_threads(),
        )
        start = clock()
        candidate.call()
        call_seconds = max(clock() - start, MIN_CALL_SECONDS)
        calls = int(SAMPLE_SECONDS / call_seconds)
        self.calls_per_sample = max(1, min(calls, MAX_CALLS_PER_SAMPLE))

    def take_sample(self) -> None:
        start = self.clock()
        self.samples.append(self.timer.timeit(self.calls_per_sample).mean)
        self.seconds_used += self.clock() - start


def _time_in_turns(
    candidates: list[BoundCandidate], size: object, device: torch.device, progress: ProgressCallback
) -> list[Measurement]:
    """Time the candidates in rounds, so that a drift in the machine's speed affects all alike.

    The order changes in every round, because each candidate finds the caches as the previous one
    left them. In a fixed order, the times of two identical functions can differ by a third, even
    though the samples of each vary little.
    """
    clock = synchronizing_clock(device)
    samplers = [_CandidateSampler(candidate, clock) for candidate in candidates]
    budget = 0 if _is_quick_mode() else SECONDS_PER_CANDIDATE
    rng = random.Random(0)
    for rounds_done in range(MAX_SAMPLES):
        progress(rounds_done / MAX_SAMPLES)
        active = samplers
        if rounds_done >= MIN_SAMPLES:
            active = [sampler for sampler in samplers if sampler.seconds_used < budget]
        for sampler in rng.sample(active, len(active)):
            sampler.take_sample()
    return [
        Measurement(
            candidate=sampler.candidate.name,
            size=size,
            samples=tuple(sampler.samples),
            peak_bytes=peak_bytes(sampler.candidate.call, device),
            bytes_moved=sampler.candidate.bytes_moved,
        )
        for sampler in samplers
    ]
