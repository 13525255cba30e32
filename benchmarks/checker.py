"""How long a check takes, over the lessons' own solutions, beside the first release's."""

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

FIRST_RELEASE = "4e1dd0f"
ROUNDS = 3
#: Each exercise is checked once in a new process, as in a notebook, so nothing is cached.
TIMING = """
import json, time, pathlib, checks
from benchmarks.answers import solutions
seconds = {}
for name, solution in solutions(pathlib.Path.cwd()).items():
    start = time.perf_counter()
    assert checks.verify(name, solution).passed
    seconds[name] = time.perf_counter() - start
print(json.dumps(seconds))
"""


def timed(root: Path) -> dict[str, float]:
    return json.loads(subprocess.check_output([sys.executable, "-c", TIMING], cwd=root))


def endless(x: torch.Tensor) -> None:
    while True:
        pass


def main() -> None:
    with tempfile.TemporaryDirectory() as before:
        packed = subprocess.check_output(["git", "archive", FIRST_RELEASE])
        with tarfile.open(fileobj=BytesIO(packed)) as archive:
            archive.extractall(before, filter="data")
        runs = [(timed(Path(before)), timed(Path.cwd())) for _ in range(ROUNDS)]
    old, new = ({n: median(run[side][n] for run in runs) for n in runs[0][0]} for side in (0, 1))
    first = next(iter(new))
    print(f"{device_name(torch.device('cpu'))}, torch {torch.__version__}")
    print(f"first check, with its imports: {new.pop(first) * 1000:.0f} ms (target: 1000)")
    was, now, worst = median(old.values()), median(new.values()), max(new, key=new.__getitem__)
    print(f"median of the others: {now * 1000:.0f} ms; in {FIRST_RELEASE}, {was * 1000:.0f} ms")
    print(f"that is {was / now:.1f} times as fast (target: 2)")
    print(f"worst: {new[worst] * 1000:.0f} ms, for {worst} (target: 400)")
    start = perf_counter()
    assert checks.verify("last_column", endless).mistake == "endless_loop"
    print(f"an endless loop is stopped after {perf_counter() - start:.1f} s (target: 5)")


if __name__ == "__main__":
    main()
