"""The results of a benchmark, as plain data that prints as a table."""

from dataclasses import dataclass
from itertools import groupby
from statistics import median, quantiles
from typing import Any

#: The name of the baseline that is timed along with the candidates.
BASELINE_COPY = "a plain copy"
#: A candidate that is faster by less than this fraction may be slower in the next run, even if
#: the samples vary little. So such a result counts as a tie.
TIE_MARGIN = 0.03
#: Each unit with its size, the largest first.
_TIME_UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_BYTE_UNITS = {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1}


@dataclass(frozen=True)
class Measurement:
    """The timing of one candidate at one size."""

    candidate: str
    #: The value that was given to `make_inputs`.
    size: Any
    #: The seconds that one call took, in each round.
    samples: tuple[float, ...]
    #: None if the device does not record its peak memory.
    peak_bytes: int | None
    #: How many bytes a call must read and write. This is 0 for a view.
    bytes_moved: int = 0

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def spread(self) -> tuple[float, float]:
        """The first and third quartiles of the samples."""
        low, _, high = quantiles(self.samples, method="inclusive")
        return low, high

    @property
    def bytes_per_second(self) -> float:
        return self.bytes_moved / self.median

    def costs(self) -> str:
        """Describe the peak memory and the bandwidth, as in "peak 4 kB, 2 GB/s"."""
        parts = []
        if self.peak_bytes is not None:
            parts.append(f"peak {format_bytes(self.peak_bytes)}")
        if self.bytes_moved:
            parts.append(f"{format_bytes(self.bytes_per_second)}/s")
        return ", ".join(parts)


@dataclass(frozen=True, repr=False)
class Timings:
    """The outcome of `benchmark`. It prints as a table, and shows in a notebook as a chart."""

    measurements: tuple[Measurement, ...]
    #: What the sizes count. This is the name of the first parameter of `make_inputs`.
    size_name: str
    device: str
    threads: int
    torch_version: str
    notes: tuple[str, ...] = ()
    #: For each size, the timing of a copy into existing memory, which moves as many bytes as the
    #: candidates must.
    copies: tuple[Measurement, ...] = ()

    @property
    def setting(self) -> str:
        """The device, the number of threads and the version of torch, on one line."""
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{self.device}, {threads}, torch {self.torch_version}"

    def ranking(self) -> list[Measurement]:
        """Return the measurements at the last size, the fastest first."""
        last = [each for each in self.measurements if each.size is self.measurements[-1].size]
        return sorted(last, key=lambda each: each.median)

    def conclusion(self) -> str:
        """Say in one sentence which candidate is fastest at the last size, or that it is a tie."""
        if not self.measurements:
            return "Nothing could be timed."
        best, *others = self.ranking()
        start = f"At {self.size_name} = {format_size(best.size)}"
        if not others:
            return f'{start}, "{best.candidate}" takes {format_duration(best.median)}.'
        if tied := [f'"{other.candidate}"' for other in others if _is_tie(best, other)]:
            names = ", ".join([f'"{best.candidate}"', *tied[:-1]])
            return f"{start}, it is too close to call between {names} and {tied[-1]}."
        ratio = others[0].median / best.median
        times = f"{ratio:.2f}" if ratio < 10 else f"{ratio:,.0f}"
        return f'{start}, "{best.candidate}" is fastest: the next takes {times} times as long.'

    def __repr__(self) -> str:
        rows: list[Measurement] = []
        # Sizes are compared by identity, since `==` on a tensor or an array gives no single answer.
        for _, at_one_size in groupby(self.measurements, lambda each: id(each.size)):
            rows += at_one_size
            rows += [copy for copy in self.copies if copy.size is rows[-1].size]
        name_width = max((len(str(row.candidate)) for row in rows), default=0)
        lines = [self._format_row(row, name_width) for row in rows]
        text = "\n".join([self.setting, *lines, self.conclusion(), *self.notes])
        # Windows cannot print a µ when it is set to Japanese, Chinese or Korean.
        return text.replace("µs", "us")

    def _format_row(self, row: Measurement, name_width: int) -> str:
        low, high = row.spread
        return (
            f"{self.size_name} = {format_size(row.size):<10} {row.candidate!s:<{name_width}} "
            f"{format_duration(row.median):>9}  "
            f"({format_duration(low)} to {format_duration(high)})  {row.costs()}"
        ).rstrip()


def _is_tie(best: Measurement, other: Measurement) -> bool:
    """Whether `other` is too close to `best` to be called slower.

    That is so if their spreads overlap, or if the spread of `other` starts within `TIE_MARGIN` of
    the median of `best`.
    """
    _, best_high = best.spread
    other_low, _ = other.spread
    return other_low <= max(best_high, best.median * (1 + TIE_MARGIN))


def format_size(size: object) -> str:
    """Format a benchmark's size. An int gets commas between its thousands."""
    return f"{size:,}" if isinstance(size, int) else str(size)


def format_duration(seconds: float) -> str:
    """Format a time with a suitable unit, as in "1.25 ms"."""
    return _format_with_unit(seconds, _TIME_UNITS)


def format_bytes(byte_count: float) -> str:
    """Format a number of bytes with a suitable unit, as in "4.1 kB"."""
    return _format_with_unit(byte_count, _BYTE_UNITS)


def _format_with_unit(value: float, units: dict[str, float]) -> str:
    fitting = [unit for unit, size in units.items() if value >= size]
    unit = fitting[0] if fitting else list(units)[-1]
    scaled = value / units[unit]
    # With three significant digits, a value near 1000 or above would be written as "1e+03".
    return f"{scaled:.3g} {unit}" if scaled < 999 else f"{scaled:.0f} {unit}"
