import pytest
import torch

from checks import benchmark
from checks.display.chart import chart
from checks.timing import device, measure
from checks.timing.timings import Measurement, Timings


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.delenv("CHECKS_QUICK", raising=False)
    monkeypatch.setenv("CHECKS_DEVICE", "cpu")
    monkeypatch.setattr(measure, "SAMPLE_SECONDS", 0)


def vector(length):
    return torch.arange(float(length))


COPIES = {"view": lambda x: x[:], "copy": lambda x: x.clone()}


def test_every_candidate_is_measured_at_every_size():
    timings = benchmark(COPIES, vector, [10, 1000])
    found = {(each.candidate, each.size): each.peak_bytes for each in timings.measurements}
    assert found == {("view", 10): 0, ("copy", 10): 40, ("view", 1000): 0, ("copy", 1000): 4000}
    assert all(len(each.samples) >= 3 for each in timings.measurements)
    for part in ("CPU", f"{torch.get_num_threads()} thread", torch.__version__, "length = 10"):
        assert part in repr(timings)
    assert chart(timings).startswith(b"\x89PNG")


@pytest.mark.parametrize("other", [lambda x: x + 1, lambda x: x[None], lambda x: x.double()])
def test_candidates_that_disagree_are_not_timed(other):
    with pytest.raises(ValueError, match="'other' and 'view' give different results at size 5"):
        benchmark({"view": COPIES["view"], "other": other}, vector, [5])


def test_agreement_allows_rounding_and_writes_in_place():
    candidates = {"new": lambda x: (x + 0.1) * 3, "in place": lambda x: x.mul_(3).add_(0.3)}
    assert len(benchmark(candidates, vector, [100]).measurements) == 2


def test_different_jobs_can_be_timed_and_say_so():
    assert "not compared" in repr(
        benchmark({"a": torch.neg, "b": torch.abs}, vector, [5], agree=False)
    )


@pytest.mark.parametrize("name", ["CHECKS_QUICK", "NBGRADER_EXECUTION"])
def test_quick_mode_runs_the_smallest_size_and_says_so(name, monkeypatch):
    monkeypatch.setenv(name, "1")
    timings = benchmark(COPIES, vector, [100, 10])
    assert {each.size for each in timings.measurements} == {10}
    assert "smallest size" in repr(timings)


def test_candidates_take_turns_on_the_sessions_threads():
    calls = []

    def logged(name):
        return lambda x: calls.append((name, torch.get_num_threads()))

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        benchmark({"a": logged("a"), "b": logged("b")}, vector, [1])
    finally:
        torch.set_num_threads(threads)
    assert {count for _, count in calls} == {2}
    assert sum(first != second for first, second in zip(calls, calls[1:])) > 6


def test_a_simulated_gpu_is_timed_by_its_work_and_not_by_its_launches(monkeypatch):
    queue = {"now": 0.0, "waiting": 0.0, "calls": 0}

    def launch():
        queue["calls"] += 1
        queue["waiting"] += 50.0 if queue["calls"] == 1 else 0.25

    def synchronize(_):
        queue["now"], queue["waiting"] = queue["now"] + queue["waiting"], 0.0

    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    monkeypatch.setattr(device, "perf_counter", lambda: queue["now"])
    monkeypatch.setattr(measure, "peak_bytes", lambda *_: 0)
    [measured] = measure._race({"kernel": launch}, 1, torch.device("cuda"))
    assert set(measured.samples) == {0.25}


def test_overlapping_spreads_are_too_close_to_call():
    def conclusion(second):
        runs = Measurement("a", 1, (1.0, 2.0, 3.0), 0), Measurement("b", 1, second, 0)
        return Timings(runs, "n", "CPU", 1, "2").conclusion()

    assert "too close to call" in conclusion((1.5, 2.5, 3.5))
    assert "a is fastest: the next takes 4.00 times" in conclusion((7.0, 8.0, 9.0))


def test_bad_arguments(monkeypatch):
    with pytest.raises(TypeError, match="maps names to functions"):
        benchmark([torch.neg], vector, [1])
    with pytest.raises(ValueError, match="at least one"):
        benchmark(COPIES, vector, [])
    monkeypatch.setenv("CHECKS_DEVICE", "cuda:99")
    with pytest.raises(ValueError, match="no such device"):
        benchmark(COPIES, vector, [1])


@pytest.mark.cuda
def test_cuda_is_used_when_present(monkeypatch):
    monkeypatch.delenv("CHECKS_DEVICE")
    seen = set()
    timings = benchmark({"copy": lambda x: seen.add(x.device.type) or x.clone()}, vector, [2**20])
    assert seen == {"cuda"} and timings.device.startswith("CUDA")
    assert timings.measurements[0].peak_bytes >= 4 * 2**20
