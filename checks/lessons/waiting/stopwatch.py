"""Judge an answer to `time_call`, by what it does to a model GPU and by what it returns."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import mean, median, median_high, median_low

from checks.judging.exercise import SimulationFailure
from checks.judging.reproduction import wrap_in_function
from checks.runner.probes import RunStopwatch
from checks.runner.protocol import ObserveCalls
from checks.runtime.model_gpu import Launch, ModelGpu

#: The first kernel is slow, so an answer must warm up before it takes samples.
FIRST_KERNEL_SECONDS = 0.5
#: The durations of the later kernels. They are very uneven, so that a wrong summary of the samples,
#: such as their mean, does not equal their median.
KERNEL_MILLISECONDS = (9, 2, 3, 41, 5, 17, 1, 7, 29, 4, 13, 6, 23)
#: The `repeats` and the `backlog` of each `TimingTask` that is used for every seed.
FIXED_REPEATS_AND_BACKLOGS = (
    (3, 0.0),
    (1, 0.0),
    (5, 0.2),
    (4, 0.0),
    (2, 0.2),
    (1, 0.2),
    (7, 0.0),
    (9, 0.2),
    (12, 0.0),
)
#: A few more tasks depend on the seed.
RANDOM_TASK_COUNT = 3
RANDOM_TASK_BACKLOG = 0.1
MAX_RANDOM_REPEATS = 12
#: Two times count as equal within this relative difference.
TIME_TOLERANCE = 1e-4

#: What the learner is told, for each mistake.
DIAGNOSES = {
    "missing_return": "Check whether a `return` statement is missing.",
    "wrong_return_type": "Return only the median of the measured times.",
    "never_calls": "Your function never called `fn`. A call needs parentheses, as in `fn()`.",
    "other_clock": "Your function never called `clock`. The GPU is simulated, so no other clock "
    "can measure its time.",
    "never_waits": "Your function never called `synchronize`. Without that call, the clock "
    "measures only the time to launch the work.",
    "no_warm_up": "The first call of `fn` is slow, so do not measure it. After the warm-up, "
    "measure `repeats` more calls.",
    "stops_before_waiting": "Your result equals the time to launch the work. Check whether the "
    "work has finished when you stop the clock.",
    "starts_before_waiting": "Your first measurement seems to include earlier work. Check whether "
    "the queue is empty when you start the clock.",
    "times_the_whole_loop": "Your function called `clock` at most twice. To find a median, you "
    "need a separate measurement for each call of `fn`.",
    "mean_for_median": "Your result equals the mean of the times. One slow call changes the mean "
    "much more than it changes the median.",
    "fastest_for_median": "Your result equals the shortest time. The median is the middle time in "
    "sorted order.",
    "slowest_for_median": "Your result equals the longest time. The median is the middle time in "
    "sorted order.",
    "total_for_median": "Your result equals the sum of the times. The median is the middle time "
    "in sorted order.",
    "last_for_median": "Your result equals the time of the last call. Check whether you keep the "
    "time of every call.",
    "unsorted_middle": "Your result equals the time of the middle call. The median is the middle "
    "time in sorted order.",
    "milliseconds": "Your result is 1000 times the median. Check whether you converted seconds "
    "to milliseconds.",
    "backwards": "Your result is the median with a minus sign. Check the order of your "
    "subtraction.",
    "start_not_renewed": "Your result equals the median of the cumulative times. Check whether "
    "you read a new start time before each call of `fn`.",
}


@dataclass(frozen=True)
class TimingTask:
    """One call of `time_call`: how the model GPU behaves, and how many samples are asked for."""

    kernel_seconds: list[float]
    #: The seconds of work that are already in the queue at the start.
    backlog: float
    repeats: int


@dataclass(frozen=True)
class StopwatchRun:
    """What an answer did on one task. `gpu` is in the state in which the answer left it."""

    task: TimingTask
    gpu: ModelGpu
    #: A number, or None, or a phrase that stands for any other value.
    returned: float | str | None

    @property
    def timed_launches(self) -> list[Launch]:
        return self.gpu.launches[-self.task.repeats :]

    @property
    def samples(self) -> list[float]:
        """The times that a perfect stopwatch would measure for the last `repeats` calls."""
        overhead = self.gpu.launch_seconds
        return [launch.end - launch.start + overhead for launch in self.timed_launches]

    @property
    def returned_seconds(self) -> float | None:
        return self.returned if isinstance(self.returned, float) else None

    @property
    def warmed_up(self) -> bool:
        return len(self.gpu.launches) > self.task.repeats

    @property
    def is_right(self) -> bool:
        return self.warmed_up and self.returned_median_of(self.samples)

    def returned_any_of(self, *seconds: float) -> bool:
        returned = self.returned_seconds or 0
        return any(math.isclose(returned, each, rel_tol=TIME_TOLERANCE) for each in seconds)

    def returned_median_of(self, samples: list[float]) -> bool:
        """With an even number of samples, either middle one is accepted, and so is their mean."""
        return self.returned_any_of(median(samples), median_low(samples), median_high(samples))


def judge_time_call(observe: ObserveCalls, seed: int) -> SimulationFailure | None:
    """Run the answer on every task, and describe the first run that is wrong."""
    tasks = _timing_tasks(seed)
    calls = [(task.kernel_seconds, task.backlog, task.repeats) for task in tasks]
    runs = []
    for task, observation in zip(tasks, observe(calls, RunStopwatch())):
        # The `ModelGpu` that the answer used may be in another process. So the answer's calls are
        # replayed here on a new one.
        gpu = ModelGpu(task.kernel_seconds, task.backlog)
        gpu.replay(observation.result.gpu_calls)
        runs.append(StopwatchRun(task, gpu, observation.result.returned))
    for run in runs:
        if not run.is_right:
            return _describe_wrong_run(run, _common_mistake(runs))
    return None


def _timing_tasks(seed: int) -> list[TimingTask]:
    tasks = [
        TimingTask(_kernel_seconds(KERNEL_MILLISECONDS), backlog, repeats)
        for repeats, backlog in FIXED_REPEATS_AND_BACKLOGS
    ]
    rng = random.Random(seed)
    for _ in range(RANDOM_TASK_COUNT):
        shuffled = rng.sample(KERNEL_MILLISECONDS, len(KERNEL_MILLISECONDS))
        repeats = rng.randint(1, MAX_RANDOM_REPEATS)
        tasks.append(TimingTask(_kernel_seconds(shuffled), RANDOM_TASK_BACKLOG, repeats))
    return tasks


def _kernel_seconds(milliseconds: Sequence[int]) -> list[float]:
    return [FIRST_KERNEL_SECONDS, *(duration / 1000 for duration in milliseconds)]


def _describe_wrong_run(run: StopwatchRun, mistake: str | None) -> SimulationFailure:
    task = run.task
    numbers = {"repeats": task.repeats, "calls of fn": len(run.gpu.launches)}
    snippet = wrap_in_function(
        [
            "from checks.lessons.waiting.model import ModelGpu",
            f"gpu = ModelGpu({task.kernel_seconds}, backlog={task.backlog})",
            f"return time_call(gpu.launch, gpu.synchronize, gpu.clock, {task.repeats})",
        ]
    )
    cause = DIAGNOSES[mistake] if mistake else ""
    return SimulationFailure(mistake, _state_what_is_wrong(run), numbers, snippet, cause)


def _state_what_is_wrong(run: StopwatchRun) -> str:
    if run.returned_seconds is None:
        return f"Your function should return a number of seconds, but it returned {run.returned}."
    repeats = run.task.repeats
    if not run.warmed_up:
        return (
            f"With `repeats={repeats}`, the number of calls of `fn` should be at least "
            f"{repeats + 1}, including the warm-up. The number was {len(run.gpu.launches)}."
        )
    samples = ", ".join(f"{sample:.5g}" for sample in run.samples)
    return (
        f"Your function returned {run.returned_seconds:.5g}, but it should return "
        f"{median(run.samples):.5g}. The calls of `fn` after the warm-up took [{samples}] seconds."
    )


def _common_mistake(runs: list[StopwatchRun]) -> str | None:
    """Return the most basic mistake that fits every run, as a key of `DIAGNOSES`."""
    symptoms: dict[str, Callable[[StopwatchRun], bool]] = {
        "missing_return": lambda run: run.returned is None,
        "wrong_return_type": lambda run: run.returned_seconds is None,
        "never_calls": lambda run: not run.gpu.launches,
        "other_clock": lambda run: "clock" not in run.gpu.calls,
        "never_waits": lambda run: "synchronize" not in run.gpu.calls,
        "no_warm_up": lambda run: not run.warmed_up,
        "stops_before_waiting": lambda run: run.returned_any_of(run.gpu.launch_seconds),
        "times_the_whole_loop": lambda run: run.gpu.calls.count("clock") <= 2,
        "starts_before_waiting": _timed_earlier_work,
        "mean_for_median": lambda run: run.returned_any_of(mean(run.samples)),
        "fastest_for_median": lambda run: run.returned_any_of(min(run.samples)),
        "slowest_for_median": lambda run: run.returned_any_of(max(run.samples)),
        "total_for_median": lambda run: run.returned_any_of(sum(run.samples)),
        "last_for_median": lambda run: run.returned_any_of(run.samples[-1]),
        "unsorted_middle": _returned_unsorted_middle,
        "milliseconds": lambda run: run.returned_median_of([1000 * each for each in run.samples]),
        "backwards": lambda run: run.returned_median_of([-each for each in run.samples]),
        "start_not_renewed": lambda run: run.returned_median_of(list(accumulate(run.samples))),
    }
    for mistake, has_symptom in symptoms.items():
        if all(has_symptom(run) for run in runs):
            return mistake
    return None


def _timed_earlier_work(run: StopwatchRun) -> bool:
    """Whether the first sample includes time that its kernel spent in the queue."""
    if not run.timed_launches:
        return False
    first = run.timed_launches[0]
    queued_seconds = first.start - first.queued
    if not queued_seconds:
        return False
    return run.returned_median_of([run.samples[0] + queued_seconds, *run.samples[1:]])


def _returned_unsorted_middle(run: StopwatchRun) -> bool:
    middle = (run.task.repeats - 1) // 2
    return run.returned_any_of(*run.samples[middle : middle + 2])
