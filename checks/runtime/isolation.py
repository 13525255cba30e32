"""Keep the output, warnings and torch settings of a learner's code from affecting the session."""

import builtins
import io
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from typing import NoReturn

import numpy
import torch

from checks.runtime.torch_private import choose_device, chosen_device, print_options

MAX_CAPTURED_CHARACTERS = 1000
#: A seed is reduced modulo this, so that it fits torch's 64-bit integers.
SEED_MODULUS = 2**63
#: Whether a learner's answer is being run for a check. If it calls `show`, nothing is then drawn.
IS_RUNNING_AN_ANSWER = ContextVar("answering", default=False)


class CapturedOutput(io.StringIO):
    """A stream that keeps only the start of what is written to it."""

    is_truncated = False

    def write(self, text: str) -> int:
        room = MAX_CAPTURED_CHARACTERS - self.tell()
        if len(text) > room:
            self.is_truncated = True
        super().write(text[:room])
        return len(text)

    def take(self) -> str:
        """Return what has been written, and empty the stream."""
        text = self.getvalue().rstrip()
        if self.is_truncated:
            text += "\n… (cut short)"
        self.seek(0)
        self.truncate()
        self.is_truncated = False
        return text


def _no_input(prompt: object = "") -> NoReturn:
    raise RuntimeError("input() and breakpoint() cannot be answered here")


@contextmanager
def capture_output() -> Iterator[CapturedOutput]:
    """Capture stdout and stderr, ignore warnings, and make `input()` raise an error."""
    output = CapturedOutput()
    original_input = builtins.input
    builtins.input = _no_input
    try:
        with redirect_stdout(output), redirect_stderr(output), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield output
    finally:
        builtins.input = original_input


@contextmanager
def running_an_answer() -> Iterator[None]:
    """Record that the code inside the block is a learner's answer, which is run for a check."""
    token = IS_RUNNING_AN_ANSWER.set(True)
    try:
        yield
    finally:
        IS_RUNNING_AN_ANSWER.reset(token)


@contextmanager
def preserve_torch_state() -> Iterator[None]:
    """Restore torch's global settings and random number generators after the block."""
    default_dtype = torch.get_default_dtype()
    default_device = chosen_device()
    threads = torch.get_num_threads()
    grad_enabled = torch.is_grad_enabled()
    deterministic_mode = torch.get_deterministic_debug_mode()
    anomaly_enabled = torch.is_anomaly_enabled()
    anomaly_checks_nan = torch.is_anomaly_check_nan_enabled()
    matmul_precision = torch.backends.cuda.matmul.fp32_precision
    saved_print_options = dict(print_options())
    cpu_rng_state = torch.get_rng_state()
    cuda_rng_states = []
    with suppress(RuntimeError):  # On a GPU that has failed, even this raises an error.
        if torch.cuda.is_initialized():
            cuda_rng_states = torch.cuda.get_rng_state_all()
    try:
        yield
    finally:
        choose_device(default_device)
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        if torch.get_deterministic_debug_mode() != deterministic_mode:
            torch.set_deterministic_debug_mode(deterministic_mode)
        torch.backends.cuda.matmul.fp32_precision = matmul_precision
        torch.set_default_dtype(default_dtype)
        torch.set_grad_enabled(grad_enabled)
        torch.set_anomaly_enabled(anomaly_enabled, anomaly_checks_nan)
        print_options().update(saved_print_options)
        torch.set_rng_state(cpu_rng_state)
        with suppress(RuntimeError):
            torch.cuda.set_rng_state_all(cuda_rng_states)


@contextmanager
def _full_precision() -> Iterator[None]:
    """Turn off autocast, TF32 and the other ways of trading precision for speed, on all devices."""
    backends = (
        torch.backends.cuda.matmul,
        torch.backends.mkldnn.matmul,  # type: ignore[attr-defined]
        torch.backends.cudnn.conv,  # type: ignore[attr-defined]
    )
    saved_autocast = {name: torch.is_autocast_enabled(name) for name in ("cpu", "cuda", "mps")}
    saved_per_backend = [backend.fp32_precision for backend in backends]
    # torch has an older, global setting, and a newer one for each backend. If the two disagree,
    # reading the older one raises an error.
    saved_global = "highest"
    with suppress(RuntimeError):
        saved_global = torch.get_float32_matmul_precision()

    def configure(global_setting: str, per_backend: list[str], autocast: dict[str, bool]) -> None:
        with warnings.catch_warnings(action="ignore"):
            torch.set_float32_matmul_precision(global_setting)
        for backend, precision in zip(backends, per_backend):
            backend.fp32_precision = precision
        for device_type, enabled in autocast.items():
            torch.set_autocast_enabled(device_type, enabled)

    configure("highest", ["ieee" for _ in backends], dict.fromkeys(saved_autocast, False))
    try:
        yield
    finally:
        configure(saved_global, saved_per_backend, saved_autocast)


@contextmanager
def standard_torch_state(seed: int) -> Iterator[None]:
    """Run the block with torch's standard settings and this seed, whatever the notebook has set."""
    with (
        preserve_torch_state(),
        torch.inference_mode(False),
        torch.enable_grad(),
        _full_precision(),
    ):
        torch.set_default_dtype(torch.float32)
        choose_device(None)
        torch.default_generator.manual_seed(seed % SEED_MODULUS)
        yield


@contextmanager
def fixed_random_seeds(seed: int) -> Iterator[None]:
    """Like `standard_torch_state`, but also seed NumPy and `random` for the block."""
    python_state = random.getstate()
    numpy_state = numpy.random.get_state()
    try:
        random.seed(seed)
        numpy.random.seed(seed)
        with standard_torch_state(seed):
            yield
    finally:
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)
