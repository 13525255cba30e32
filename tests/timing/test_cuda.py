"""What the lessons say of CUDA, tried on it. Without a GPU, these are reported as skipped."""

import pytest
import torch

from checks import benchmark
from checks.catalog import lessons
from checks.lessons.waiting.timings import WAITS
from checks.timing.device import clock_for

pytestmark = pytest.mark.cuda
RACES = {name: race for lesson in lessons() for name, race in lesson.races.items()}


def test_cuda_is_used_when_present():
    seen = set()
    timings = benchmark(
        {"copy": lambda x: seen.add(x.device.type) or x.clone()}, torch.ones, [2**20]
    )
    assert seen == {"cuda"} and timings.device.startswith("CUDA")
    assert timings.measurements[0].peak_bytes >= 4 * 2**20


@pytest.mark.parametrize("race", RACES.values(), ids=RACES)
def test_every_lessons_candidates_run_and_agree(race, monkeypatch):
    monkeypatch.setenv("CHECKS_QUICK", "1")
    assert len(benchmark(*race).measurements) == len(race.candidates)


def test_the_clock_is_read_only_when_the_queue_is_empty():
    x, finished = torch.rand(4096, 4096, device="cuda"), torch.cuda.Event()
    for _ in range(20):
        x @ x
    finished.record()
    clock_for(torch.device("cuda"))()
    assert finished.query()


def test_a_size_that_does_not_fit_is_skipped():
    timings = benchmark(
        {"copy": torch.clone}, lambda n, device: torch.ones(n, device=device), [9, 2**42]
    )
    assert len(timings.measurements) == 1 and "out of memory" in timings.notes[0]


def test_the_deterministic_switch_makes_a_gathers_gradient_repeat():
    table = torch.zeros(4, device="cuda", requires_grad=True)
    index, noise = torch.randint(4, (200_000,), device="cuda"), torch.randn(200_000, device="cuda")
    torch.use_deterministic_algorithms(True)
    try:
        runs = [torch.autograd.grad(table.gather(0, index), table, noise)[0] for _ in range(20)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert len(torch.stack(runs).unique(dim=0)) == 1


@pytest.mark.parametrize("name", WAITS.candidates)
def test_the_candidates_wait_as_their_names_say(name):
    inputs, waited = WAITS.make_inputs(8, torch.device("cuda")), False
    torch.cuda.set_sync_debug_mode("error")
    try:
        WAITS.candidates[name](*inputs)
    except RuntimeError as error:
        waited = "synchroniz" in str(error)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert waited == (name != "no waits")
