"""What a benchmark measured, as plain data."""

from dataclasses import dataclass
from itertools import groupby
from statistics import median, quantiles
from typing import Any

COPY = "a plain copy"
#: A lead smaller than this share can change sides in the next run, however tight the spreads.
TIE = 0.03


@dataclass(frozen=True)
class Measurement:
    """One candidate at one size."""

    candidate: str
    size: Any
    #: Seconds a call, once for each round.
    samples: tuple[float, ...]
    #: None where the device keeps no count.
    peak_bytes: int | None
    #: What the job must read and write. 0 for a view.
    bytes_moved: int = 0

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def spread(self) -> tuple[float, float]:
        """The first and third quartiles."""
        low, _, high = quantiles(self.samples, method="inclusive")
        return low, high

    @property
    def bytes_per_second(self) -> float:
        return self.bytes_moved / self.median

    def costs(self) -> str:
        """Its memory and its rate, in words."""
        peak = [] if self.peak_bytes is None else [f"peak {amount(self.peak_bytes)}"]
        rate = [f"{amount(self.bytes_per_second)}/s"] if self.bytes_moved else []
        return ", ".join(peak + rate)


@dataclass(frozen=True, repr=False)
class Timings:
    """The outcome of `benchmark`. It prints as a table, and shows in a notebook as a chart."""

    measurements: tuple[Measurement, ...]
    #: What the sizes count: the name of `make_inputs`' first parameter.
    size_name: str
    device: str
    threads: int
    torch_version: str
    notes: tuple[str, ...] = ()
    #: For each size, a copy into existing memory that moves as many bytes as the job must.
    copies: tuple[Measurement, ...] = ()

    @property
    def setting(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        return f"{self.device}, {threads}, torch {self.torch_version}"

    def ranking(self) -> list[Measurement]:
        """The candidates at the last size, the fastest first."""
        last = [each for each in self.measurements if each.size is self.measurements[-1].size]
        return sorted(last, key=lambda each: each.median)

    def conclusion(self) -> str:
        if not self.measurements:
            return "Nothing could be timed."
        best, *others = self.ranking()
        start = f"At {self.size_name} = {size_text(best.size)}"
        if not others:
            return f'{start}, "{best.candidate}" takes {duration(best.median)}.'
        reach = max(best.spread[1], best.median * (1 + TIE))
        close = [f'"{each.candidate}"' for each in others if each.spread[0] <= reach]
        if close:
            names = ", ".join([f'"{best.candidate}"', *close[:-1]])
            return f"{start}, it is too close to call between {names} and {close[-1]}."
        ratio = others[0].median / best.median
        times = f"{ratio:.2f}" if ratio < 10 else f"{ratio:,.0f}"
        return f'{start}, "{best.candidate}" is fastest: the next takes {times} times as long.'

    def __repr__(self) -> str:
        runs: list[Measurement] = []
        for _, group in groupby(self.measurements, lambda each: id(each.size)):
            runs += group
            runs += [copy for copy in self.copies if copy.size is runs[-1].size]
        width = max((len(str(each.candidate)) for each in runs), default=0)
        rows = [
            f"{self.size_name} = {size_text(each.size):<10} {each.candidate!s:<{width}} "
            f"{duration(each.median):>9}  ({' to '.join(map(duration, each.spread))})  "
            f"{each.costs()}".rstrip()
            for each in runs
        ]
        # Windows cannot print a µ in Japanese, Chinese or Korean.
        return "\n".join([self.setting, *rows, self.conclusion(), *self.notes]).replace("µs", "us")


def size_text(size: Any) -> str:
    return f"{size:,}" if isinstance(size, int) else str(size)


def _scaled(value: float, units: dict[str, float]) -> str:
    unit = next((unit for unit, size in units.items() if value >= size), [*units][-1])
    scaled = value / units[unit]
    return f"{scaled:.3g} {unit}" if scaled < 999 else f"{scaled:.0f} {unit}"


def duration(seconds: float) -> str:
    return _scaled(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9})


def amount(size: float) -> str:
    return _scaled(size, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})
