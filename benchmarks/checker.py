"""How long a passing check takes, over every lesson's own solutions."""

from pathlib import Path
from statistics import median
from time import perf_counter

import torch

import checks
from benchmarks.answers import solutions
from checks.running.isolation import quietly
from checks.timing.device import device_name


def main() -> None:
    seconds = {}
    for name, solution in solutions(Path.cwd()).items():
        start = perf_counter()
        with quietly():
            checks.check(name, solution)
        seconds[name] = perf_counter() - start
    first = seconds.pop(next(iter(seconds)))
    worst = max(seconds, key=seconds.__getitem__)
    others = median(seconds.values())
    print(f"{device_name(torch.device('cpu'))}, torch {torch.__version__}")
    print(f"first check, with its imports: {first * 1000:.0f} ms (target: 1000)")
    print(f"median of the other {len(seconds)}: {others * 1000:.0f} ms (target: 100)")
    print(f"worst: {seconds[worst] * 1000:.0f} ms, for {worst} (target: 400)")


if __name__ == "__main__":
    main()
