"""Draw the timings of a benchmark as a chart."""

from collections.abc import Callable, Sequence
from io import BytesIO
from itertools import cycle
from math import log
from typing import NamedTuple, ParamSpec, TypeVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from checks.display.markup import render
from checks.display.output import OutputMetadata, picture_formats
from checks.display.scene import PALETTE, WRONG_RGB, ImagePanel
from checks.timing.timings import (
    BASELINE_COPY,
    Measurement,
    Timings,
    format_bytes,
    format_duration,
    format_size,
)

DrawParams = ParamSpec("DrawParams")
DrawResult = TypeVar("DrawResult")

#: The palette with red in place of yellow, since a thin yellow line is hard to see on white.
CHART_COLOURS = [
    f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in (*PALETTE[:4], WRONG_RGB, PALETTE[5])
]
CHART_MARKERS = "os^Dv*"
#: A chart has no background. This grey is equally readable on a white page and on a dark one.
CHART_GREY = "#7c7c7c"
CHART_DPI = 90
CHART_FONT_SIZE = 10
CHART_TITLE_FONT_SIZE = 11
CHART_INCHES = (9.6, 3.9)
SWEEP_PANEL_INCHES = (7, 3)
#: Where the title and the footer start, as a fraction of the figure's width.
FIGURE_TEXT_LEFT = 0.01

#: If the longest time on the axis is more than this many times the shortest, the ticks are at 1,
#: 10, 100 and so on. Otherwise they are at 1, 2, 5, 10, 20, 50 and so on.
MAX_RATIO_FOR_FINE_TICKS = 50
#: A tick's time is multiplied by this before it is formatted. Otherwise a rounding error could make
#: 1 ms slightly smaller, and its label would be "1000 µs".
TICK_ROUNDING_FACTOR = 1.00001

# In the bar chart, each bar has a row of height 1, and x is a fraction of the chart's width.
BAR_HEIGHT = 0.3
BAR_MARKER_X = -0.03
BAR_LABEL_X = 0.01
BAR_LABEL_RISE = 0.22
SPACE_ABOVE_FIRST_BAR = 0.65
SPACE_BELOW_LAST_BAR = 0.4
MAX_TIME_AXIS_INTERVALS = 5


class SeriesStyle(NamedTuple):
    """How one candidate is drawn."""

    colour: str
    marker: str


COPY_STYLE = SeriesStyle(CHART_GREY, "x")


def with_grey_text(draw: Callable[DrawParams, DrawResult]) -> Callable[DrawParams, DrawResult]:
    """Decorate a drawing function, so that its text and its axes are readable in any theme."""
    grey_settings = matplotlib.rc_context(
        {
            "text.color": CHART_GREY,
            "axes.labelcolor": CHART_GREY,
            "axes.edgecolor": CHART_GREY,
            "xtick.color": CHART_GREY,
            "ytick.color": CHART_GREY,
        }
    )
    return grey_settings(draw)


@with_grey_text
def timings_png(timings: Timings) -> bytes | None:
    """Return a PNG of the timings, or None if nothing was measured.

    It has a bar chart of the time and the memory at the last size. If there are several sizes, a
    line chart of time against size is beside that.
    """
    if not timings.measurements:
        return None
    styles = _series_styles(timings)
    figure = Figure(figsize=CHART_INCHES, dpi=CHART_DPI, layout="constrained")
    if _has_several_sizes(timings):
        line_axes, bar_axes = figure.subplots(1, 2)
        _draw_time_against_size(line_axes, timings, styles)
    else:
        bar_axes = figure.subplots()
    _draw_bars(bar_axes, timings, styles)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=CHART_FONT_SIZE)

    footer = [f"{timings.setting}. Median times. Error bars cover the middle 50%.", *timings.notes]
    text_options = {"x": FIGURE_TEXT_LEFT, "ha": "left", "parse_math": False, "wrap": True}
    figure.suptitle(timings.conclusion(), fontsize=CHART_TITLE_FONT_SIZE, **text_options)
    figure.supxlabel("\n".join(footer), fontsize=CHART_FONT_SIZE, **text_options)
    return figure_png(figure)


@with_grey_text
def sweep_panel(timings: Timings) -> ImagePanel:
    """Return only the line chart of time against size, as a panel for a widget."""
    figure = Figure(figsize=SWEEP_PANEL_INCHES, dpi=CHART_DPI, layout="constrained")
    axes = figure.subplots()
    _draw_time_against_size(axes, timings, _series_styles(timings))
    axes.spines[["top", "right"]].set_visible(False)
    width, height = (inches * CHART_DPI for inches in SWEEP_PANEL_INCHES)
    alt = _line_chart_alt(timings)
    return ImagePanel("time against size", "", figure_png(figure), alt, height, width, zoom=1)


def timings_formats(timings: Timings) -> tuple[dict[str, str], OutputMetadata] | None:
    """Return the formats and the metadata of the timings' chart, or None if there is no chart."""
    png = timings_png(timings)
    return None if png is None else figure_formats(png, timings_alt(timings))


def figure_formats(png: bytes, alt: str) -> tuple[dict[str, str], OutputMetadata]:
    """Return the formats and the metadata of an output that is one image."""
    return picture_formats(render("figure", png=png, alt=alt), png, alt)


def timings_alt(timings: Timings) -> str:
    """Say what the chart of `timings_png` compares, and what the result was."""
    bars = "; ".join(_bar_label(run, timings) for run in _bar_runs(timings))
    sentences = [
        "A bar chart of the median time and the extra memory of each function.",
        timings.conclusion(),
        f"The bars are: {bars}.",
    ]
    if _has_several_sizes(timings):
        sentences.append(_line_chart_alt(timings))
    return " ".join([*sentences, f"Measured on {timings.setting}.", *timings.notes])


def _line_chart_alt(timings: Timings) -> str:
    """Give the first and the last point of each line."""
    lines: dict[str, list[str]] = {}
    for run in (*timings.measurements, *timings.copies):
        point = f"{format_duration(run.median)} at {format_size(run.size)}"
        lines.setdefault(run.candidate, []).append(point)
    ends = [
        f"{candidate} goes from {points[0]} to {points[-1]}"
        if len(points) > 1
        else f"{candidate} takes {points[0]}"
        for candidate, points in lines.items()
    ]
    return f"A line chart of time against {timings.size_name}: {'; '.join(ends)}."


def _has_several_sizes(timings: Timings) -> bool:
    return len(timings.measurements) > len(timings.ranking())


def figure_png(figure: Figure) -> bytes:
    """Return a transparent PNG that does not record the version of matplotlib."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", transparent=True, metadata={"Software": None})
    return buffer.getvalue()


def _series_styles(timings: Timings) -> dict[str, SeriesStyle]:
    candidates = dict.fromkeys(run.candidate for run in timings.measurements)
    styles = map(SeriesStyle, CHART_COLOURS, CHART_MARKERS)
    return dict(zip(candidates, cycle(styles)))


def _error_bars(runs: Sequence[Measurement]) -> list[list[float]]:
    """Return the distances from each median down to the first quartile, and up to the third."""
    below = []
    above = []
    for run in runs:
        first_quartile, third_quartile = run.spread
        below.append(max(run.median - first_quartile, 0))
        above.append(max(third_quartile - run.median, 0))
    return [below, above]


def _size_coordinates(timings: Timings) -> dict[str, float]:
    """Return the x coordinate for each size's label: a log scale if possible, else equal steps."""
    sizes = {format_size(run.size): run.size for run in timings.measurements}
    if all(isinstance(size, int | float) and size > 0 for size in sizes.values()):
        return {label: log(size) for label, size in sizes.items()}
    return {label: order for order, label in enumerate(sizes)}


def _draw_time_against_size(axes: Axes, timings: Timings, styles: dict[str, SeriesStyle]) -> None:
    coordinates = _size_coordinates(timings)

    def points(runs: Sequence[Measurement]) -> tuple[list[float], list[float]]:
        return [coordinates[format_size(run.size)] for run in runs], [run.median for run in runs]

    for candidate, (colour, marker) in styles.items():
        runs = [run for run in timings.measurements if run.candidate == candidate]
        axes.errorbar(*points(runs), _error_bars(runs), color=colour, marker=marker, capsize=3)
    dashed = f"{COPY_STYLE.marker}--"
    axes.plot(*points(timings.copies), dashed, color=COPY_STYLE.colour, linewidth=1)

    axes.set_xticks(list(coordinates.values()), labels=list(coordinates))
    axes.set_yscale("log")
    shortest, longest = axes.get_ylim()
    tick_multiples = (1,) if longest > MAX_RATIO_FOR_FINE_TICKS * shortest else (1, 2, 5)
    axes.yaxis.set_major_locator(LogLocator(subs=tick_multiples))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda seconds, _: format_duration(seconds * TICK_ROUNDING_FACTOR))
    )
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(timings.size_name, fontsize=CHART_FONT_SIZE)
    axes.set_title("Time per call (log scale)", loc="left", fontsize=CHART_FONT_SIZE)
    axes.grid(axis="y", color=CHART_GREY, alpha=0.25)


def _bar_runs(timings: Timings) -> list[Measurement]:
    """Return each candidate's measurement at the last size, from the fastest to the slowest.

    After them comes the baseline, a plain copy of memory, if one was measured.
    """
    ranking = timings.ranking()
    return ranking + [copy for copy in timings.copies if copy.size is ranking[0].size]


def _bar_label(run: Measurement, timings: Timings) -> str:
    name = run.candidate
    if any(run is copy for copy in timings.copies):
        # A copy both reads and writes each byte.
        name = f"{BASELINE_COPY} of {format_bytes(run.bytes_moved / 2)}"
    return f"{name}: {format_duration(run.median)}, {run.costs()}".rstrip(", ")


def _draw_bars(axes: Axes, timings: Timings, styles: dict[str, SeriesStyle]) -> None:
    runs = _bar_runs(timings)
    for row, run in enumerate(runs):
        colour, marker = styles.get(run.candidate, COPY_STYLE)
        errors = _error_bars([run])
        axes.barh(row, run.median, BAR_HEIGHT, xerr=errors, color=colour, ecolor=CHART_GREY)
        # With these markers, the bar chart is also the legend of the line chart.
        transform = axes.get_yaxis_transform()
        axes.plot(BAR_MARKER_X, row, marker, color=colour, transform=transform, clip_on=False)
        axes.text(
            BAR_LABEL_X,
            row - BAR_LABEL_RISE,
            _bar_label(run, timings),
            fontsize=CHART_FONT_SIZE,
            transform=transform,
            parse_math=False,
        )
    last_row = len(runs) - 1
    axes.set_ylim(bottom=last_row + SPACE_BELOW_LAST_BAR, top=-SPACE_ABOVE_FIRST_BAR)
    axes.set_yticks([])
    axes.locator_params(axis="x", nbins=MAX_TIME_AXIS_INTERVALS)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda seconds, _: format_duration(seconds) if seconds else "0")
    )
    title = f"Time and extra memory at {timings.size_name} = {format_size(runs[0].size)}"
    axes.set_title(title, loc="left", fontsize=CHART_FONT_SIZE)
