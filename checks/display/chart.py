"""Timings as a chart."""

from collections.abc import Callable, Sequence
from io import BytesIO
from itertools import cycle
from math import log
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from checks.display.scene import PALETTE, WRONG, Photo
from checks.timing.timings import COPY, Measurement, Timings, amount, duration, size_text

Given = ParamSpec("Given")
Made = TypeVar("Made")

# Yellow is left out: a thin line of it is lost on white.
COLOURS = [f"#{r:02x}{g:02x}{b:02x}" for r, g, b in (PALETTE[0], *PALETTE[1:4], WRONG, PALETTE[5])]
MARKERS = "os^Dv*"
#: A chart has no background, and this ink stands out equally from a white page and a dark one.
GREY = "#7c7c7c"
INKED: tuple[Any, ...] = (
    "text.color",
    "axes.labelcolor",
    "axes.edgecolor",
    "xtick.color",
    "ytick.color",
)


def in_any_theme(draw: Callable[Given, Made]) -> Callable[Given, Made]:
    return matplotlib.rc_context(dict.fromkeys(INKED, GREY))(draw)


@in_any_theme
def chart(timings: Timings) -> bytes | None:
    """A PNG: time against size, if there are several, beside the last size's time and memory."""
    if not timings.measurements:
        return None
    styles = _styles(timings)
    swept = len(timings.measurements) > len(timings.ranking())
    figure = Figure(figsize=(9.6, 3.9), dpi=90, layout="constrained")
    *sweep, bars = figure.subplots(1, 1 + swept, squeeze=False)[0]
    for axes in sweep:
        _sweep(axes, timings, styles)
    _ranking(bars, timings, styles)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=10)
    figure.suptitle(
        timings.conclusion(), x=0.01, ha="left", fontsize=11, parse_math=False, wrap=True
    )
    footer = [f"{timings.setting}. Median times. Error bars cover the middle 50%.", *timings.notes]
    figure.supxlabel("\n".join(footer), x=0.01, ha="left", fontsize=10, parse_math=False, wrap=True)
    return figure_png(figure)


@in_any_theme
def sweep_panel(timings: Timings) -> Photo:
    """The chart of time against size alone, for a widget."""
    figure = Figure(figsize=(7, 3), dpi=90, layout="constrained")
    axes = figure.subplots()
    _sweep(axes, timings, _styles(timings))
    axes.spines[["top", "right"]].set_visible(False)
    return Photo("time against size", "", figure_png(figure), 270, 630, 1)


def _styles(timings: Timings) -> dict[str, tuple[str, str]]:
    names = dict.fromkeys(each.candidate for each in timings.measurements)
    return dict(zip(names, cycle(zip(COLOURS, MARKERS))))


def figure_png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", transparent=True, metadata={"Software": None})
    return buffer.getvalue()


def _errors(runs: list[Measurement]) -> list[list[float]]:
    below = [max(run.median - run.spread[0], 0) for run in runs]
    return [below, [max(run.spread[1] - run.median, 0) for run in runs]]


def _sweep(axes: Axes, timings: Timings, styles: dict[str, tuple[str, str]]) -> None:
    sizes = {size_text(each.size): each.size for each in timings.measurements}
    numeric = all(isinstance(size, int | float) and size > 0 for size in sizes.values())
    places = {text: log(size) if numeric else n for n, (text, size) in enumerate(sizes.items())}

    def points(runs: Sequence[Measurement]) -> tuple[list[float], list[float]]:
        return [places[size_text(run.size)] for run in runs], [run.median for run in runs]

    for name, (colour, marker) in styles.items():
        runs = [each for each in timings.measurements if each.candidate == name]
        axes.errorbar(*points(runs), _errors(runs), color=colour, marker=marker, capsize=3)
    axes.plot(*points(timings.copies), "x--", color=GREY, linewidth=1)
    axes.set_xticks(list(places.values()), list(places))
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 50 * low else (1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds * 1.00001)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(timings.size_name, fontsize=10)
    axes.set_title("Time per call (log scale)", loc="left", fontsize=10)
    axes.grid(axis="y", color=GREY, alpha=0.25)


def _ranking(axes: Axes, timings: Timings, styles: dict[str, tuple[str, str]]) -> None:
    runs = timings.ranking()
    runs += [copy for copy in timings.copies if copy.size is runs[0].size]
    for place, run in enumerate(runs):
        colour, marker = styles.get(run.candidate, (GREY, "x"))
        axes.barh(place, run.median, 0.3, xerr=_errors([run]), color=colour, ecolor=GREY)
        # The marker makes this panel the legend of the other.
        edge = axes.get_yaxis_transform()
        axes.plot(-0.03, place, marker, color=colour, transform=edge, clip_on=False)
        name = f"{COPY} of {amount(run.bytes_moved / 2)}" if marker == "x" else run.candidate
        label = f"{name}:  {duration(run.median)}, {run.costs()}".rstrip(", ")
        axes.text(0.01, place - 0.22, label, fontsize=10, transform=edge, parse_math=False)
    axes.set_ylim(len(runs) - 0.6, -0.65)
    axes.set_yticks([])
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: duration(at) if at else "0"))
    title = f"Time and extra memory at {timings.size_name} = {size_text(runs[0].size)}"
    axes.set_title(title, loc="left", fontsize=10)
