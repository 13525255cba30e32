"""The two exercises of lesson 07, which have rules of their own."""

import statistics

import pytest

from checks import verify
from checks.catalog import built_in
from checks.judging import attempt
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.lessons.waiting.stopwatch import DIAGNOSES
from checks.runner.local import LocalRunner
from checks.runtime.isolation import standard_torch_state
from tests.gpu.tables import NOT_WAITING, RAISING, UNCONFIRMED, WAITING, names_for_lines


def mean_after(line):
    def answer(x, mask):
        exec(line, names_for_lines(x, mask))
        return (x * mask).sum(1) / mask.sum(1).clamp(min=1)

    return answer


@pytest.fixture(scope="module")
def verdict_after():
    """Judge with no search for a repair, which would edit the same source for every line."""
    suite = Suite(built_in().exercise("masked_mean"), 0)

    def verdict(line):
        with standard_torch_state(0):
            return judge(suite, LocalRunner(mean_after(line)), use_gpu=True, max_edits=0)

    return verdict


def test_a_wait_is_still_named_after_the_search_for_a_repair():
    verdict = verify("masked_mean", mean_after("y.sum().item()"))
    assert (verdict.mistake, verdict.broken[0]) == ("host_waits", "allowed calls")


@pytest.mark.parametrize("line", WAITING)
def test_a_call_that_waits_is_named(line, verdict_after):
    verdict = verdict_after(line)
    assert (verdict.mistake, verdict.broken[0]) == ("host_waits", "allowed calls")


@pytest.mark.parametrize("line", NOT_WAITING)
def test_a_call_that_does_not_wait_passes(line, verdict_after):
    verdict = verdict_after(line)
    assert verdict.passed, verdict.message


@pytest.mark.parametrize("line", UNCONFIRMED)
def test_the_simulation_accepts_a_call_that_is_not_known_to_wait(line, verdict_after, monkeypatch):
    monkeypatch.setenv("CHECKS_DEVICE", "cpu")
    verdict = verdict_after(line)
    assert verdict.passed, verdict.message


@pytest.mark.parametrize("line", RAISING)
def test_a_call_that_cuda_rejects_breaks_only_the_device_rule(line, verdict_after):
    assert verdict_after(line).broken == ("device",)


def stopwatch(summary):
    def time_call(fn, synchronize, clock, repeats):
        samples = []
        for _ in range(repeats + 3):
            synchronize()
            start = clock()
            fn()
            synchronize()
            samples.append(clock() - start)
        return summary(samples[3:])

    return time_call


@pytest.mark.parametrize(
    "summary, mistake",
    [
        (statistics.median_high, None),
        (lambda samples: None, "missing_return"),
        (list, "wrong_return_type"),
        (max, "slowest_for_median"),
        (sum, "total_for_median"),
        (lambda samples: samples[-1], "last_for_median"),
        (lambda samples: 1000 * statistics.median(samples), "milliseconds"),
        (lambda samples: -statistics.median(samples), "backwards"),
    ],
)
def test_a_stopwatch_is_judged_by_its_own_samples(summary, mistake):
    verdict = verify("time_call", stopwatch(summary))
    assert (verdict.passed, verdict.mistake) == (mistake is None, mistake)
    if mistake:
        assert DIAGNOSES[mistake] in verdict.message
        exec(verdict.case.snippet, {"time_call": stopwatch(summary)})


def test_an_endless_stopwatch_is_stopped(monkeypatch):
    def time_call(fn, synchronize, clock, repeats):
        while clock() < 1:
            pass

    monkeypatch.setattr(attempt, "MAX_CALL_SECONDS", 0.2)
    assert verify("time_call", time_call).mistake == "endless_loop"
