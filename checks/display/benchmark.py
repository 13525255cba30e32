"""`benchmark` times functions. In a notebook it shows a progress bar, and then a chart."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from checks.display.output import notebook_shell
from checks.timing.device import pick_device
from checks.timing.measure import ProgressCallback, measure
from checks.timing.progress_bar import format_progress_bar, terminal_progress_bar
from checks.timing.spec import LEARNER_CANDIDATE, BenchmarkSpec, Candidates, Sizes
from checks.timing.timings import Timings


def benchmark(
    candidates: Candidates,
    make_inputs: Callable[..., object],
    sizes: Sizes,
    agree: bool = True,
    bytes_moved: Callable[..., int] | None = None,
    *,
    yours: Callable[..., object] | None = None,
) -> Timings:
    """Time each named function on `make_inputs(size)`: on CUDA, else on MPS, else on the CPU.

    `make_inputs` returns the arguments as a tuple, and they are then moved to the device. It can
    also take a `device` parameter, and create the arguments on that device. The functions must give
    the same result, unless `agree` is False. `yours` is your own function, which is timed together
    with the candidates. If it fails or gives a different result, it is left out, and a note says
    so.
    """
    if yours is not None and isinstance(candidates, Mapping):
        candidates = {**candidates, LEARNER_CANDIDATE: yours}
    shell = notebook_shell()
    if shell is not None:
        from checks.display.chart import timings_formats

        # This makes IPython show the returned `Timings` as a chart.
        shell.display_formatter.mimebundle_formatter.for_type(Timings, timings_formats)
    spec = BenchmarkSpec(candidates, make_inputs, sizes, agree, bytes_moved)
    device = pick_device()
    progress_bar = terminal_progress_bar() if shell is None else _notebook_progress_bar()
    with progress_bar as progress:
        return measure(spec, device, progress)


@contextmanager
def _notebook_progress_bar() -> Iterator[ProgressCallback]:
    """Show a progress bar as an output of the cell, and clear it at the end."""
    from IPython.display import display

    handle = display({"text/plain": format_progress_bar(0)}, raw=True, display_id=True)
    try:
        yield lambda fraction_done: handle.update(
            {"text/plain": format_progress_bar(fraction_done)}, raw=True
        )
    finally:
        handle.update({"text/plain": ""}, raw=True)
