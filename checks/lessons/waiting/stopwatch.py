"""Judge `time_call` by what it does to a model GPU."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from statistics import mean, median, median_high, median_low
from typing import Any

from checks.judging.exercise import Fault, Function
from checks.judging.reproduction import in_a_function
from checks.runner.protocol import Observation, Probe
from checks.runtime.model_gpu import ModelGpu

COLD = 0.5
#: The sizes of the runs, and the seconds of work that each finds in the queue.
RUNS = ((3, 0.0), (1, 0.0), (5, 0.2), (4, 0.0), (2, 0.2), (1, 0.2), (7, 0.0), (9, 0.2), (12, 0.0))
#: Milliseconds, uneven enough that no other summary of a few of them is their median.
USUAL = (9, 2, 3, 41, 5, 17, 1, 7, 29, 4, 13, 6, 23)

DIAGNOSES = {
    "missing_return": "Your function returned None. Is a `return` missing?",
    "wrong_return_type": "Your function should return one number: the median, in seconds.",
    "never_calls": "`fn` was never called. Without its parentheses, `fn` only names the function.",
    "other_clock": "`clock` was never called. The device is a model, and only that clock knows "
    "its time.",
    "never_waits": "`synchronize` was never called, so you timed how long it takes to queue the "
    "work, and not to do it.",
    "no_warm_up": "`fn` was called no more than `repeats` times. Either its slow first call is "
    "among your samples, or there are too few of them.",
    "stops_before_waiting": "The clock was read while the work was still in the queue, so you "
    "timed the launch. Synchronise after `fn()` and before the second reading.",
    "starts_before_waiting": "A sample started while earlier work was still in the queue, and was "
    "charged for it. Synchronise before the first reading too.",
    "times_the_whole_loop": "The calls were timed all together, which gives a total or a mean. A "
    "median needs one sample for each call.",
    "mean_for_median": "That is the mean. One slow call drags a mean up, and not a median.",
    "fastest_for_median": "That is the fastest sample, and the median is asked for.",
    "slowest_for_median": "That is the slowest sample, and the median is asked for.",
    "total_for_median": "That is the sum of the samples, and the median is asked for.",
    "last_for_median": "That is the last sample alone. Keep them all, and take the median.",
    "unsorted_middle": "That is the sample from the middle of the run. Sort them first.",
    "milliseconds": "That is in milliseconds, and seconds are asked for.",
    "backwards": "Your time is negative. Subtract the first reading from the second.",
    "start_not_renewed": "Your samples are running totals. Read the clock afresh before each call.",
}


@dataclass(frozen=True)
class Run:
    gpu: ModelGpu
    backlog: float
    repeats: int
    returned: Any

    @property
    def samples(self) -> list[float]:
        """What a perfect stopwatch would say of the last `repeats` calls."""
        timed = self.gpu.launches[-self.repeats :]
        return [each.end - each.start + self.gpu.launch_seconds for each in timed]

    @property
    def value(self) -> float | None:
        return self.returned if isinstance(self.returned, float) else None

    def gave(self, *seconds: float) -> bool:
        return any(math.isclose(self.value or 0, each, rel_tol=1e-4) for each in seconds)

    def gave_the_median(self, samples: list[float]) -> bool:
        return self.gave(median(samples), median_low(samples), median_high(samples))

    @property
    def right(self) -> bool:
        return len(self.gpu.launches) > self.repeats and self.gave_the_median(self.samples)


def judge_time_call(observe: Callable[..., list[Observation]], seed: int) -> Fault | None:
    chance, runs = random.Random(seed), []
    plans: list[tuple[tuple[int, ...], int, float]] = [(USUAL, *run) for run in RUNS]
    plans += [(tuple(chance.sample(USUAL, len(USUAL))), chance.randint(1, 12), 0.1) for _ in "abc"]
    calls = [([COLD, *(n / 1000 for n in usual)], late, count) for usual, count, late in plans]
    for (seconds, backlog, repeats), seen in zip(calls, observe(calls, Probe("stopwatch"))):
        gpu = ModelGpu(seconds, backlog)
        gpu.replay(seen.called)
        runs.append(Run(gpu, backlog, repeats, seen.returned))
    wrong = next((run for run in runs if not run.right), None)
    if wrong is None:
        return None
    mistake = next(_mistakes(runs), None)
    numbers = {"repeats": wrong.repeats, "calls of fn": len(wrong.gpu.launches)}
    found = ""
    if wrong.value is not None and len(wrong.gpu.launches) > wrong.repeats:
        samples = ", ".join(f"{each:.5g}" for each in wrong.samples)
        found = f"You returned {wrong.value:.5g}, and the timed calls took {samples} seconds."
    snippet = in_a_function(
        [
            "from checks.lessons.waiting.model import ModelGpu",
            f"gpu = ModelGpu({wrong.gpu.seconds}, backlog={wrong.backlog})",
            f"return time_call(gpu.launch, gpu.synchronize, gpu.clock, {wrong.repeats})",
        ]
    )
    return Fault(mistake, f"{DIAGNOSES.get(mistake or '', '')} {found}".strip(), numbers, snippet)


def _mistakes(runs: list[Run]) -> Iterator[str]:
    """The mistakes that fit every run, the most basic first."""
    tests: dict[str, Function] = {
        "missing_return": lambda run: run.returned is None,
        "wrong_return_type": lambda run: run.value is None,
        "never_calls": lambda run: not run.gpu.launches,
        "other_clock": lambda run: "clock" not in run.gpu.calls,
        "never_waits": lambda run: "synchronize" not in run.gpu.calls,
        "no_warm_up": lambda run: len(run.gpu.launches) <= run.repeats,
        "stops_before_waiting": lambda run: run.gave(run.gpu.launch_seconds),
        "times_the_whole_loop": lambda run: run.gpu.calls.count("clock") <= 2,
        "starts_before_waiting": _starts_early,
        "mean_for_median": lambda run: run.gave(mean(run.samples)),
        "fastest_for_median": lambda run: run.gave(min(run.samples)),
        "slowest_for_median": lambda run: run.gave(max(run.samples)),
        "total_for_median": lambda run: run.gave(sum(run.samples)),
        "last_for_median": lambda run: run.gave(run.samples[-1]),
        "unsorted_middle": lambda run: run.gave(*run.samples[(run.repeats - 1) // 2 :][:2]),
        "milliseconds": lambda run: run.gave_the_median([1000 * each for each in run.samples]),
        "backwards": lambda run: run.gave_the_median([-each for each in run.samples]),
        "start_not_renewed": lambda run: run.gave_the_median([*accumulate(run.samples)]),
    }
    return (name for name, fits in tests.items() if all(map(fits, runs)))


def _starts_early(run: Run) -> bool:
    """Whether the first timed call was queued behind other work."""
    first = run.gpu.launches[-run.repeats :][:1]
    waited = [each.start - each.queued for each in first]
    return any(waited) and run.gave_the_median([run.samples[0] + waited[0], *run.samples[1:]])
