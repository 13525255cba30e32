"""The device rule, on a simulated GPU and beside a real one that is in trouble."""

import time

import pytest
import torch

from checks import benchmark, verify
from checks.judging import attempt, devices
from checks.lessons.hardware import cuda_works, timing_device
from checks.runner import local
from checks.runtime import gpu
from checks.timing import device, measure
from tests.gpu.tables import ILLEGAL, LEGAL, cached_zeros


@pytest.mark.parametrize("name", LEGAL)
def test_code_that_cuda_accepts_passes(name):
    verdict = verify("last_column", LEGAL[name])
    assert verdict.passed, verdict.message


@pytest.mark.parametrize("name", ILLEGAL)
def test_code_that_cuda_rejects_breaks_the_device_rule(name):
    assert verify("last_column", ILLEGAL[name]).broken == ("device",)


TROUBLES = {
    "not supported": RuntimeError("CUDA error: no kernel image is available for execution"),
    "too little free memory": torch.OutOfMemoryError("CUDA out of memory. Tried to allocate"),
    "restart the kernel": RuntimeError("CUDA error: device-side assert triggered\nFor debugging"),
}


def raising(error):
    def call(*_, **__):
        raise error

    return call


@pytest.fixture
def one_gpu_listed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.mark.parametrize("words", TROUBLES)
def test_a_gpu_in_trouble_costs_one_line(words, one_gpu_listed, monkeypatch, capsys):
    for name in ("_lazy_init", "get_rng_state_all", "set_rng_state_all"):
        monkeypatch.setattr(torch.cuda, name, raising(TROUBLES[words]))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    real_ones = torch.ones

    def ones(*args, **kwargs):
        return torch.cuda._lazy_init() if "cuda" in str(kwargs) else real_ones(*args, **kwargs)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setenv("CHECKS_QUICK", "1")
    verdict = verify("last_column", lambda x: x[:, -1])
    timings = benchmark({"copy": torch.clone}, torch.zeros, [9])
    assert verdict.passed and timings.device.startswith("CPU") and timings.measurements
    assert not cuda_works() and timing_device().startswith("CPU")
    for text in (verdict.message, timings.notes[0], capsys.readouterr().out.strip()):
        assert words in text and "\n" not in text
    monkeypatch.setenv("CHECKS_DEVICE", "cpu")
    assert "GPU" not in verify("last_column", lambda x: x[:, -1]).message


@pytest.fixture
def on_the_gpu(one_gpu_listed, monkeypatch):
    """A GPU that starts without trouble. The list is empty until an answer is run on it."""
    gpu_calls = []
    faithful_copy = local.faithful_copy

    def copy_on_the_cpu(value, device=None):
        if device:
            gpu_calls.append(device)
        return faithful_copy(value)

    monkeypatch.setattr(devices, "find_gpu_problem", lambda _: "")
    monkeypatch.setattr(local, "faithful_copy", copy_on_the_cpu)
    return gpu_calls


@pytest.mark.parametrize("words", TROUBLES)
def test_a_gpu_that_fails_in_the_middle_of_an_answer(words, on_the_gpu):
    verdict = verify(
        "last_column", lambda x: raising(TROUBLES[words])() if on_the_gpu else x[:, -1]
    )
    assert verdict.passed and words in verdict.message


def test_a_slow_first_call_on_the_gpu_is_no_endless_loop(on_the_gpu, monkeypatch):
    def answer(x):
        while on_the_gpu:
            time.sleep(0.01)
        return x[:, -1]

    monkeypatch.setattr(attempt, "MAX_CALL_SECONDS", 60)
    monkeypatch.setattr(devices, "MAX_GPU_CALL_SECONDS", 0.2)
    verdict = verify("last_column", answer)
    assert verdict.passed and "took too long to start" in verdict.message


def test_a_tensor_cached_for_the_simulated_gpu_is_not_the_real_ones(one_gpu_listed):
    input_devices = set()

    def answer(x):
        input_devices.add(x.device)
        return x[:, -1] + cached_zeros(len(x), x.device)

    verify("last_column", answer)
    assert torch.device("cuda", 1) in input_devices and torch.device("cuda", 0) not in input_devices


@pytest.mark.parametrize("overall", ["high", "medium"])
def test_the_learners_precision_is_set_aside_and_put_back(overall):
    def state():
        matmul = torch.backends.cuda.matmul
        return matmul.allow_tf32, matmul.fp32_precision, torch.is_autocast_enabled("cuda")

    states = set()
    torch.set_float32_matmul_precision(overall)
    torch.set_autocast_enabled("cuda", True)
    try:
        assert verify("last_column", lambda x: states.add(state()) or x[:, -1]).passed
        assert (states, state()) == ({(False, "ieee", False)}, (True, "tf32", True))
        assert torch.get_float32_matmul_precision() == overall
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_autocast_enabled("cuda", False)


def test_a_benchmark_keeps_within_the_free_memory_and_gives_it_back(monkeypatch):
    calls = []
    for name, answer in {
        "mem_get_info": lambda _: (1000, 8000),
        "memory_reserved": lambda _: 100,
        "get_per_process_memory_fraction": lambda _: 1.0,
        "set_per_process_memory_fraction": lambda share, _: calls.append(share),
        "empty_cache": lambda: calls.append("emptied"),
    }.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    with pytest.raises(KeyError), device.gpu_memory_limit(torch.device("cuda", 0)):
        raise KeyError
    assert calls == ["emptied", 0.125, 1.0, "emptied"]


def test_a_benchmark_that_fits_at_no_size_goes_to_the_cpu(monkeypatch):
    def inputs(size, device):
        return torch.ones(size) if device == gpu.CPU else raising(torch.OutOfMemoryError())()

    monkeypatch.setattr(measure, "find_gpu_problem", lambda _: "")
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: None)
    timings = measure.measure(
        measure.BenchmarkSpec({"a": torch.neg}, inputs, iter([4])), torch.device("mps")
    )
    assert timings.device.startswith("CPU") and "too little free memory" in timings.notes[0]
