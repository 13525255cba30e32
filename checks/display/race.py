"""`benchmark`: timings that show as a chart in a notebook."""

from collections.abc import Callable, Iterable
from typing import Any

from checks.display.output import notebook
from checks.timing.measure import Candidates, measure
from checks.timing.timings import Timings


def benchmark(
    candidates: Candidates,
    make_inputs: Callable[..., Any],
    sizes: Iterable[Any],
    *,
    agree: bool = True,
) -> Timings:
    """Time each named function on `make_inputs(size)`, on CUDA if there is one, else on the CPU.

    `make_inputs` returns the arguments as a tuple. They are moved to the device, or it can take a
    `device` parameter and make them there. The results must agree, unless `agree` is False.
    """
    if shell := notebook():
        from checks.display.chart import chart

        shell.display_formatter.formatters["image/png"].for_type(Timings, chart)
    return measure(candidates, make_inputs, sizes, agree)
