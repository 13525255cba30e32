"""Keep somebody else's prints, warnings and settings from reaching the session."""

import builtins
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import NoReturn

import torch

PRINT_LIMIT = 1000


class Printed(io.StringIO):
    """Keeps the start of what is written to it."""

    cut_short = False

    def write(self, text: str) -> int:
        room = PRINT_LIMIT - self.tell()
        self.cut_short |= len(text) > room
        super().write(text[:room])
        return len(text)

    def text(self) -> str:
        return self.getvalue().rstrip() + ("\n… (cut short)" if self.cut_short else "")


def _no_input(prompt: object = "") -> NoReturn:
    raise RuntimeError("input() and breakpoint() cannot be answered here")


@contextmanager
def quietly() -> Iterator[Printed]:
    """Collect prints, drop warnings, and refuse to wait for the keyboard."""
    printed, ask = Printed(), builtins.input
    builtins.input = _no_input
    try:
        with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield printed
    finally:
        builtins.input = ask


def _chosen_device() -> torch.device | None:
    # `get_default_device` makes a tensor there, which fails if the device does not exist.
    context = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return None if context is None else context.device


def choose_device(device: torch.device | None) -> None:
    if _chosen_device() != device:
        torch.set_default_device(device)
        if device is None:
            # torch 2.9 leaves a None here, on which `get_default_device` then fails.
            vars(torch._GLOBAL_DEVICE_CONTEXT).pop("device_context", None)


@contextmanager
def torch_state_kept() -> Iterator[None]:
    """Put torch's global settings and random streams back afterwards."""
    dtype, device = torch.get_default_dtype(), _chosen_device()
    threads, grad = torch.get_num_threads(), torch.is_grad_enabled()
    deterministic = torch.get_deterministic_debug_mode()
    anomalies = torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()
    precision = torch.backends.cuda.matmul.fp32_precision
    printing = replace(torch._tensor_str.PRINT_OPTS)
    stream = torch.get_rng_state()
    cuda_streams = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    try:
        yield
    finally:
        choose_device(device)
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        if torch.get_deterministic_debug_mode() != deterministic:
            torch.set_deterministic_debug_mode(deterministic)
        torch.backends.cuda.matmul.fp32_precision = precision
        torch.set_default_dtype(dtype)
        torch.set_grad_enabled(grad)
        torch.set_anomaly_enabled(*anomalies)
        vars(torch._tensor_str.PRINT_OPTS).update(vars(printing))
        torch.set_rng_state(stream)
        torch.cuda.set_rng_state_all(cuda_streams)
