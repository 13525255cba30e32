"""Measure `tensor-course quiz` for a class, from the start of Python to the last PDF.

With `--largest`, also measure the largest quiz that the command accepts. That takes minutes.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from pypdf import PdfReader

from benchmarks.rosters import made_up_names

CLASS_SIZE = 300
TARGET_SECONDS = 60
#: With 40 questions and 2 versions in the banks, this class reaches the limit of 20,000 questions.
LARGEST_CLASS_SIZE = 498
COMMAND = [sys.executable, "-c", "from checks.cli import main; main()", "quiz", "--seed=0"]


def measure_quiz(class_size: int, *options: str) -> str:
    """Make a quiz. The memory is the most that any run has needed so far."""
    with tempfile.TemporaryDirectory() as folder:
        roster, out = Path(folder, "roster.txt"), Path(folder, "quiz")
        roster.write_text("\n".join(map(" ".join, made_up_names(class_size))))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        start = perf_counter()
        command = [*COMMAND, "--roster", str(roster), "--out", str(out), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = perf_counter() - start
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        pages = [len(PdfReader(out / name).pages) for name in ("papers.pdf", "answers.pdf")]
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    # macOS counts bytes, and Linux counts kilobytes.
    megabytes = after.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"{' '.join([f'{class_size} papers', *options])}: {seconds:.1f} s, {cpu_seconds:.1f} s of "
        f"CPU, {megabytes:.0f} MB, {pages[0]} pages of papers and {pages[1]} of answers"
    )


def main() -> None:
    print(f"{measure_quiz(CLASS_SIZE)} (target: {TARGET_SECONDS} s)", flush=True)
    if "--largest" in sys.argv:
        print(measure_quiz(LARGEST_CLASS_SIZE, "--questions=40", "--versions=2", "--large"))


if __name__ == "__main__":
    main()
