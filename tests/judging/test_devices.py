"""The device rule, on a simulated GPU and beside a real one that is in trouble."""

import time
import warnings
from contextlib import suppress
from functools import wraps
from types import SimpleNamespace

import pytest
import torch

from checks import benchmark, verify
from checks.catalog import built_in
from checks.judging import attempt, devices
from checks.judging.suite import Suite
from checks.lessons.hardware import cuda_works, timing_device
from checks.runner import local, probes
from checks.runner.local import LocalRunner
from checks.runner.protocol import CallOptions
from checks.runner.real_synchronization import DETECTOR_ERROR_TEXT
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


def violation_of(find, name, function):
    suite = Suite(built_in().exercise(name), 0)
    return find(attempt.Answer(LocalRunner(function)), suite.key_cases)


def test_a_device_error_states_a_fact_and_keeps_the_advice_apart():
    found = violation_of(
        devices.device_violation, "last_column", ILLEGAL["a 0-D CPU tensor in clamp"]
    )
    assert found.message.endswith(
        "the `clamp` operation would raise an error, because it would get a 0-D CPU tensor "
        "together with a CUDA tensor."
    )
    assert found.advice.startswith("Arithmetic can use a 0-D CPU tensor as a number")
    assert "clamp(min=torch.tensor" in found.attempt.failure.line


def test_a_synchronization_states_a_fact_and_keeps_the_advice_apart():
    def answer(x, mask):
        kept = x.masked_fill(~mask, x.new_zeros(()))
        return kept.sum(1) / mask.sum(1).clamp(min=1)

    found = violation_of(devices.synchronization_violation, "masked_mean", answer)
    assert found.message.endswith(
        "the `masked_fill` operation would synchronize, because one argument is a GPU tensor that "
        "PyTorch converts to a Python number."
    )
    assert found.advice == "A Python number as the fill value does not synchronize."
    assert "kept = x.masked_fill" in found.attempt.failure.line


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


@pytest.fixture
def detector(on_the_gpu, monkeypatch):
    """A mock of torch's detector, which sees `Tensor.histc`, printing, and our own copies."""
    state = SimpleNamespace(mode="warn", modes=[])

    def set_mode(mode):
        warnings.warn("Synchronization debug mode is a prototype feature", stacklevel=1)
        state.mode = mode
        state.modes.append(mode)

    def synchronize():
        if state.mode == "error":
            raise RuntimeError(DETECTOR_ERROR_TEXT)

    def synchronizing(function):
        @wraps(function)
        def call(*args, **kwargs):
            synchronize()
            return function(*args, **kwargs)

        return call

    def histc(x):
        if torch.overrides.has_torch_function_unary(x):
            return torch.overrides.handle_torch_function(histc, (x,), x)
        return synchronize()

    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: state.mode)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", set_mode)
    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    monkeypatch.setattr(torch.Tensor, "histc", histc)
    monkeypatch.setattr(torch._tensor_str, "_str", synchronizing(torch._tensor_str._str))
    monkeypatch.setattr(local, "faithful_copy", synchronizing(local.faithful_copy))
    monkeypatch.setattr(probes, "_move_to_cpu", synchronizing(lambda result: result))
    return state


def masked_mean(x, mask):
    return (x * mask).sum(1) / mask.sum(1).clamp(min=1)


def test_torchs_detector_finds_what_the_simulation_misses(detector):
    def answer(x, mask):
        with suppress(Exception):
            x.histc()
        return masked_mean(x, mask)

    verdict = verify("masked_mean", answer)
    assert (verdict.mistake, verdict.broken) == ("host_waits", ("allowed calls",))
    assert "PyTorch reported that the `histc` operation synchronizes" in verdict.message
    assert detector.mode == "warn"


def test_torchs_detector_finds_a_call_without_tensors(detector):
    def answer(x):
        torch.cuda.synchronize()

    [observation] = LocalRunner(answer).observe(
        [(torch.ones(2),)], probes.FindSynchronization(), CallOptions(device="cuda")
    )
    assert observation.failed_with("waited")
    assert detector.mode == "warn"


def show_values(x):
    print(x)


def prints_in_a_helper(x, mask):
    show_values(x)
    return masked_mean(x, mask)


def prints_what_synchronizes(x, mask):
    print(x.histc())
    return masked_mean(x, mask)


@pytest.mark.parametrize("answer", [masked_mean, prints_in_a_helper, prints_what_synchronizes])
def test_torchs_detector_ignores_printing_and_our_own_copies(answer, detector, recwarn):
    verdict = verify("masked_mean", answer)
    assert verdict.passed, verdict.message
    assert "error" in detector.modes and detector.mode == "warn"
    assert not recwarn.list and "prototype" not in verdict.printed


def test_a_detector_that_the_learner_turned_on_ignores_our_own_copies(detector, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    cases = Suite(built_in().exercise("masked_mean"), 0).key_cases
    detector.mode = "error"
    report = devices.check_on_real_gpu(attempt.Answer(LocalRunner(masked_mean)), cases)
    assert (report.violation, report.trouble, detector.mode) == (None, "", "error")


def test_torchs_detector_is_not_used_where_an_answer_may_synchronize(detector):
    assert verify("last_column", lambda x: x.histc() or x[:, -1]).passed
    assert detector.modes == []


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
