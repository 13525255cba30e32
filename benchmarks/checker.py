"""Time a check of each of the lessons' own solutions, and compare with the first release."""

import json
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path
from statistics import median
from time import perf_counter

import torch

import checks
from checks.timing.device import device_name

#: The commit of the first release.
FIRST_RELEASE = "4e1dd0f"
#: Each version is timed this many times, and the two take turns.
RUNS_PER_VERSION = 3
#: Each exercise is checked once in a new process, as in a notebook, so nothing is cached.
TIMING_SCRIPT = """
import json, time, pathlib, checks
from benchmarks.answers import solutions
seconds = {}
for name, solution in solutions(pathlib.Path.cwd()).items():
    start = time.perf_counter()
    assert checks.verify(name, solution).passed
    seconds[name] = time.perf_counter() - start
print(json.dumps(seconds))
"""
#: The script above imports much of `checks` to find the solutions, so imports are timed here.
FIRST_CHECK_SCRIPT = """
import time, torch
start = time.perf_counter()
import checks
assert checks.verify("last_column", lambda x: x[:, -1]).passed
print(time.perf_counter() - start)
"""


def time_checks(root: Path) -> dict[str, float]:
    """Return the seconds that each exercise's check takes, with the checkout at `root`."""
    return json.loads(subprocess.check_output([sys.executable, "-c", TIMING_SCRIPT], cwd=root))


def median_per_exercise(runs: list[dict[str, float]]) -> dict[str, float]:
    return {name: median(run[name] for run in runs) for name in runs[0]}


def time_both_versions() -> tuple[dict[str, float], dict[str, float]]:
    """Return the seconds for each exercise in the first release, and in the current checkout."""
    old_runs = []
    new_runs = []
    with tempfile.TemporaryDirectory() as old_checkout:
        tar_bytes = subprocess.check_output(["git", "archive", FIRST_RELEASE])
        with tarfile.open(fileobj=BytesIO(tar_bytes)) as archive:
            archive.extractall(old_checkout, filter="data")
        for _ in range(RUNS_PER_VERSION):
            old_runs.append(time_checks(Path(old_checkout)))
            new_runs.append(time_checks(Path.cwd()))
    old = median_per_exercise(old_runs)
    new = median_per_exercise(new_runs)
    # Later releases have more exercises, which are left out of the comparison.
    return old, {name: new[name] for name in old}


def endless(x: torch.Tensor) -> None:
    while True:
        pass


def main() -> None:
    old, new = time_both_versions()
    # The first check in a process also pays for imports, so neither median includes it.
    first_exercise = list(new)[0]
    del old[first_exercise], new[first_exercise]
    first_check = float(subprocess.check_output([sys.executable, "-c", FIRST_CHECK_SCRIPT]))
    print(f"{device_name(torch.device('cpu'))}, torch {torch.__version__}")
    print(f"first check, with its imports: {first_check * 1000:.0f} ms (target: 1000)")
    old_median = median(old.values())
    new_median = median(new.values())
    print(
        f"median of the others: {new_median * 1000:.0f} ms; "
        f"in {FIRST_RELEASE}, {old_median * 1000:.0f} ms"
    )
    print(f"that is {old_median / new_median:.1f} times as fast (target: 2)")
    slowest = max(new, key=lambda name: new[name])
    print(f"worst: {new[slowest] * 1000:.0f} ms, for {slowest} (target: 400)")
    start = perf_counter()
    assert checks.verify("last_column", endless).mistake == "endless_loop"
    print(f"an endless loop is stopped after {perf_counter() - start:.1f} s (target: 5)")


if __name__ == "__main__":
    main()
