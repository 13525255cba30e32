from functools import partial
from itertools import pairwise

import pytest
import torch

from checks import benchmark
from checks.display.chart import timings_png
from checks.runtime.model_gpu import ModelGpu
from checks.timing import device, measure
from checks.timing.dry_run import BoundCandidate, dry_run
from checks.timing.spec import BenchmarkSpec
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
    assert timings_png(timings).startswith(b"\x89PNG")


@pytest.mark.parametrize("other", [lambda x: x + 1, lambda x: x[None], lambda x: x.double()])
def test_candidates_that_disagree_are_not_timed(other):
    with pytest.raises(ValueError, match="'other' and 'view' give different results at size 5"):
        benchmark({"view": COPIES["view"], "other": other}, vector, [5])


def test_agreement_allows_rounding_and_writes_in_place():
    candidates = {"new": lambda x: (x + 0.1) * 3, "in place": lambda x: x.mul_(3).add_(0.3)}
    assert len(benchmark(candidates, vector, [100]).measurements) == 2


def test_different_jobs_can_be_timed_and_say_so():
    assert "no results were compared" in repr(
        benchmark({"a": torch.neg, "b": torch.abs}, vector, [5], agree=False)
    )


@pytest.mark.parametrize("name", ["CHECKS_QUICK", "NBGRADER_EXECUTION"])
def test_quick_mode_runs_the_smallest_size_and_says_so(name, monkeypatch):
    monkeypatch.setenv(name, "1")
    timings = benchmark(COPIES, vector, [100, 10])
    assert {each.size for each in timings.measurements} == {10}
    assert "smallest size" in repr(timings)


def test_candidates_time_in_turns_on_the_sessions_threads():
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


def simulated_benchmark(monkeypatch, costs, penalty_after=None):
    """Time candidates that only move a made-up clock. The one after `penalty_after` is slow."""
    now, turns = [0.0], [None, None]

    def call(name):
        if turns[-1] != name:
            turns.append(name)
        now[0] += costs[name] * (1.4 if turns[-2] == penalty_after else 1)

    monkeypatch.setattr(device, "perf_counter", lambda: now[0])
    monkeypatch.setattr(measure, "peak_bytes", lambda *_: 0)
    candidates = [BoundCandidate(name, partial(call, name), 0) for name in costs]
    measured = measure._time_in_turns(candidates, 1, torch.device("cpu"), lambda _: None)
    return Timings(tuple(measured), "size", "CPU", 1, "")


def test_twins_tie_whichever_is_listed_after_a_candidate_that_empties_the_cache(monkeypatch):
    costs = {"big": 0.004, "one": 0.001, "two": 0.001}
    assert "too close to call" in simulated_benchmark(monkeypatch, costs, "big").conclusion()


def test_a_slow_candidate_takes_no_samples_from_a_quick_one(monkeypatch):
    timings = simulated_benchmark(monkeypatch, {"loop": 5.0, "gather": 0.001})
    assert [len(each.samples) for each in timings.measurements] == [3, 13]


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_simulated_gpu_is_timed_by_its_work_and_not_by_its_launches(kind, monkeypatch):
    gpu = ModelGpu([50.0, 0.25], backlog=9.0, launch=0.0)
    monkeypatch.setattr(getattr(torch, kind), "synchronize", lambda *_: gpu.synchronize())
    monkeypatch.setattr(device, "perf_counter", gpu.clock)
    monkeypatch.setattr(measure, "peak_bytes", lambda *_: 0)
    candidate = BoundCandidate("kernel", gpu.launch, 0)
    [measured] = measure._time_in_turns([candidate], 1, torch.device(kind), lambda _: None)
    assert set(measured.samples) == {0.25}
    assert {before for before, call in pairwise(gpu.calls) if call == "clock"} == {"synchronize"}


@pytest.mark.parametrize(
    "cuda, mps, chosen", [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_first_device_present_is_chosen(cuda, mps, chosen, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert device.pick_device().type == "cpu"
    monkeypatch.delenv("CHECKS_DEVICE")
    assert device.pick_device().type == chosen


def test_sizes_suit_the_device():
    spec = BenchmarkSpec(COPIES, vector, {"cpu": [1], "cuda": [2]})
    assert [measure._sizes_for(spec, torch.device(d)) for d in ("cpu", "cuda", "mps")] == [
        [1],
        [2],
        [1],
    ]


def test_the_rate_stands_beside_a_copy_of_as_many_bytes():
    timings = benchmark(COPIES, vector, [1000])
    view, copy = timings.measurements
    assert (view.bytes_moved, copy.bytes_moved, timings.copies[0].bytes_moved) == (0, 8000, 8000)
    assert copy.bytes_per_second == 8000 / copy.median and "a plain copy" in repr(timings)
    assert benchmark(COPIES, vector, [9], bytes_moved=len).measurements[1].bytes_moved == 9


def test_a_size_that_does_not_fit_is_skipped_with_a_note():
    def greedy(x):
        if len(x) > 10:
            raise torch.OutOfMemoryError
        return x.clone()

    timings = benchmark({"greedy": greedy}, torch.ones, [10, 2**60, 11, 5])
    assert [each.size for each in timings.measurements] == [10, 5] and len(timings.notes) == 2
    assert "11 ran out of memory" in timings.notes[1] and timings_png(timings)
    nothing = benchmark({"greedy": greedy}, vector, [11])
    assert "Nothing could be timed" in repr(nothing) and timings_png(nothing) is None


def stub(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    "yours, note",
    [(torch.clone, ""), (stub, "not started"), (torch.neg, "different"), (torch.inverse, "raised")],
)
def test_a_learners_function_is_timed_only_if_it_is_right(yours, note):
    timings = benchmark(COPIES, vector, [5], yours=yours)
    assert ("yours" in [each.candidate for each in timings.measurements]) == (not note)
    assert note in "".join(timings.notes)


def test_the_progress_bar_fills_and_is_cleared(shown):
    benchmark(COPIES, vector, [5, 6])
    *bars, last = [bundle["text/plain"] for bundle in shown]
    shares = [int(bar[-4:-1]) for bar in bars]
    assert shares == sorted(shares) and {0, 50, 100} < set(shares) and last == ""


def test_overlapping_spreads_are_too_close_to_call():
    def conclusion(second):
        runs = Measurement("a", 1, (1.0, 2.0, 3.0), 0), Measurement("b", 1, second, 0)
        return Timings(runs, "n", "CPU", 1, "2").conclusion()

    assert "too close to call" in conclusion((1.5, 2.5, 3.5))
    assert '"a" is fastest: the next takes 4.00 times' in conclusion((7.0, 8.0, 9.0))


def test_bad_arguments(monkeypatch):
    with pytest.raises(TypeError, match="maps names to functions"):
        benchmark([torch.neg], vector, [1])
    with pytest.raises(ValueError, match="at least one"):
        benchmark(COPIES, vector, [])
    monkeypatch.setenv("CHECKS_DEVICE", "cuda:99")
    with pytest.raises(ValueError, match="no such device"):
        benchmark(COPIES, vector, [1])


def test_an_operation_that_mps_lacks_costs_that_one_candidate():
    calls, notes = [], []

    def deterministic(x):
        calls.append(x)
        if len(calls) == 1:
            raise RuntimeError("index_add_mps does not have a deterministic implementation")
        return x.clone()

    spec = BenchmarkSpec({"plain": torch.clone, "deterministic": deterministic}, vector, [3])
    candidates = dry_run(spec, (vector(3),), 3, torch.device("mps"), notes)
    assert [each.name for each in candidates] == ["plain"]
    assert notes[0].startswith("'deterministic' does not run on MPS (RuntimeError: index_add_mps")
    with pytest.raises(ZeroDivisionError):
        dry_run(
            BenchmarkSpec({"bug": lambda x: 1 / 0}, vector, [3]),
            (vector(3),),
            3,
            torch.device("mps"),
            [],
        )


@pytest.mark.parametrize("page", ["cp932", "cp936", "cp949", "cp1252"])
def test_the_table_can_be_printed_on_windows(page):
    timings = Timings((Measurement("a", 1, (2e-6, 2e-6), 0),), "n", "CPU", 1, "2")
    assert b"2 us" in repr(timings).encode(page)
