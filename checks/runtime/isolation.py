"""Keep somebody else's prints, warnings and settings from reaching the session."""

import builtins
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from typing import NoReturn

import torch

from checks.runtime.torch_private import choose_device, chosen_device, print_options

PRINT_LIMIT = 1000
#: Whether an answer is being run for a check. A picture that it asks for is then not drawn.
ANSWERING = ContextVar("answering", default=False)


class Printed(io.StringIO):
    """Keeps the start of what is written to it."""

    cut_short = False

    def write(self, text: str) -> int:
        room = PRINT_LIMIT - self.tell()
        self.cut_short |= len(text) > room
        super().write(text[:room])
        return len(text)

    def taken(self) -> str:
        """What was written since the last time."""
        text = self.getvalue().rstrip() + ("\n… (cut short)" if self.cut_short else "")
        self.seek(0)
        self.truncate()
        self.cut_short = False
        return text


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


@contextmanager
def answering() -> Iterator[None]:
    token = ANSWERING.set(True)
    try:
        yield
    finally:
        ANSWERING.reset(token)


@contextmanager
def torch_state_kept() -> Iterator[None]:
    """Put torch's global settings and random streams back afterwards."""
    dtype, device = torch.get_default_dtype(), chosen_device()
    threads, grad = torch.get_num_threads(), torch.is_grad_enabled()
    deterministic = torch.get_deterministic_debug_mode()
    anomalies = torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()
    precision = torch.backends.cuda.matmul.fp32_precision
    printing = dict(print_options())
    stream = torch.get_rng_state()
    cuda_streams = []
    with suppress(RuntimeError):  # A GPU that has failed refuses even this.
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
        print_options().update(printing)
        torch.set_rng_state(stream)
        with suppress(RuntimeError):
            torch.cuda.set_rng_state_all(cuda_streams)


@contextmanager
def full_precision() -> Iterator[None]:
    """Turn off autocast, TF32 and the other ways of trading digits for speed, on every device."""
    kinds = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    casts = {device: torch.is_autocast_enabled(device) for device in ("cpu", "cuda", "mps")}
    precisions, overall = [each.fp32_precision for each in kinds], "highest"
    # torch has an older and a newer switch, and refuses to read the older if they disagree.
    with suppress(RuntimeError):
        overall = torch.get_float32_matmul_precision()

    def switch(overall: str, precisions: list[str], casts: dict[str, bool]) -> None:
        with warnings.catch_warnings(action="ignore"):
            torch.set_float32_matmul_precision(overall)
        for kind, precision in zip(kinds, precisions):
            kind.fp32_precision = precision
        for device, enabled in casts.items():
            torch.set_autocast_enabled(device, enabled)

    switch("highest", ["ieee"] * len(kinds), dict.fromkeys(casts, False))
    try:
        yield
    finally:
        switch(overall, precisions, casts)


@contextmanager
def known_state(seed: int) -> Iterator[None]:
    """The same settings for every check, whatever the notebook has done to them."""
    with torch_state_kept(), torch.inference_mode(False), torch.enable_grad(), full_precision():
        torch.set_default_dtype(torch.float32)
        choose_device(None)
        torch.default_generator.manual_seed(seed % 2**63)
        yield
