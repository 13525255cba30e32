"""A progress bar in plain text, since benchmarks must work with only torch and NumPy installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from checks.timing.measure import ProgressCallback

BAR_WIDTH = 30


def format_progress_bar(fraction: float) -> str:
    """Return the text of a progress bar, for a `fraction` from 0 to 1."""
    filled = "#" * round(fraction * BAR_WIDTH)
    return f"Timing [{filled.ljust(BAR_WIDTH, '.')}] {fraction:4.0%}"


@contextmanager
def terminal_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a function that draws the bar if stderr is a terminal. Erase the bar afterwards."""

    def overwrite_line(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text}", end="", file=sys.stderr, flush=True)

    try:
        yield lambda fraction: overwrite_line(format_progress_bar(fraction))
    finally:
        overwrite_line(" " * len(format_progress_bar(1)) + "\r")
