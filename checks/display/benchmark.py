"""`benchmark`: timings that show a progress bar, and then a chart, in a notebook."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from checks.display.output import notebook
from checks.timing.device import pick_device
from checks.timing.measure import Progress, measure
from checks.timing.progress_bar import bar, on_terminal
from checks.timing.spec import YOURS, BenchmarkSpec, Candidates, Sizes
from checks.timing.timings import Timings


def benchmark(
    candidates: Candidates,
    make_inputs: Callable[..., Any],
    sizes: Sizes,
    agree: bool = True,
    bytes_moved: Callable[..., int] | None = None,
    *,
    yours: Callable[..., Any] | None = None,
) -> Timings:
    """Time each named function on `make_inputs(size)`: on CUDA, else on MPS, else on the CPU.

    `make_inputs` returns the arguments as a tuple. They are moved to the device, or it can take a
    `device` parameter and make them there. The results must agree, unless `agree` is False.
    `yours` joins the race, and is left out with a note if it fails or disagrees.
    """
    if yours is not None and isinstance(candidates, Mapping):
        candidates = {**candidates, YOURS: yours}
    if shell := notebook():
        from checks.display.chart import chart

        shell.display_formatter.formatters["image/png"].for_type(Timings, chart)
    race, device = BenchmarkSpec(candidates, make_inputs, sizes, agree, bytes_moved), pick_device()
    with _in_notebook() if shell else on_terminal() as progress:
        return measure(race, device, progress)


@contextmanager
def _in_notebook() -> Iterator[Progress]:
    from IPython.display import display

    handle = display({"text/plain": bar(0)}, raw=True, display_id=True)
    try:
        yield lambda share: handle.update({"text/plain": bar(share)}, raw=True)
    finally:
        handle.update({"text/plain": ""}, raw=True)
