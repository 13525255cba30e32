"""A progress bar in plain text, since timings must work with only torch and NumPy installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from checks.timing.measure import Progress

WIDTH = 30


def bar(share: float) -> str:
    return f"Timing [{'#' * round(share * WIDTH):.<{WIDTH}}] {share:4.0%}"


@contextmanager
def on_terminal() -> Iterator[Progress]:
    """Draw the bar on stderr if a person is watching it, and rub it out afterwards."""

    def write(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text}", end="", file=sys.stderr, flush=True)

    try:
        yield lambda share: write(bar(share))
    finally:
        write(" " * len(bar(1)) + "\r")
