"""How grading scales with the class, and how it compares with nbgrader on the same cores."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from checks.catalog import built_in
from checks.grading.processes import family
from checks.runner.source import source_of
from tests.bank import ANSWERS
from tests.grading.students import gradebook, solved_cells, worked, write
from tests.installed.nbgrading import hand_in, nbgrader, set_up

JOBS = 2
#: nbgrader takes over a minute of a core for each of these.
SHARED = 6


def ours(source: Path, out: Path, all_right: bool = True) -> tuple[float, int]:
    """Seconds, and the peak of the memory that the grader and its processes hold together."""
    program = Path(sys.executable).with_name("tensor-course")
    command = [str(each) for each in (program, "grade", source, "--out", out)]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([*command, "--jobs", str(JOBS)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_full_info() for each in family(process.pid)]
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
            time.sleep(0.5)
    seconds, rows = time.perf_counter() - start, gradebook(out).values()
    assert all((row["total"] == str(len(built_in().exercises))) == all_right for row in rows)
    return seconds, peak


def some_wrong(number: int) -> dict[str, str]:
    """For every third exercise, one of the wrong answers that call no helper."""
    found = {}
    for name in list(built_in().exercises)[number % 3 :: 3]:
        every = [each for each in ANSWERS if each.exercise == name and each.fault]
        wrong = [each.function for each in [a for a in every if a.kind] or every]
        function = wrong[number % len(wrong)]
        found[name] = "import math, statistics\nimport torch.nn.functional as F\n"
        found[name] += source_of(function).text.replace(function.__name__, name)
    return found


def theirs(root: Path, all_right: bool) -> tuple[float, Path]:
    """nbgrader marks one student at a time, so each core gets a course and a share of the class."""
    answers = {
        name: code
        for each in built_in().lessons
        for name, code in solved_cells(each.notebook).items()
    }
    courses = [root / f"course{job}" for job in range(JOBS)]
    for job, course in enumerate(courses):
        set_up(course, sorted(Path("solutions").glob("*.ipynb")))
        for number in range(job, SHARED, JOBS):
            hand_in(course, f"student{number}", answers | ({} if all_right else some_wrong(number)))
        shutil.copytree(course / "submitted", root / "submitted", dirs_exist_ok=True)
    start = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda course: nbgrader(course, "autograde", "course"), courses))
    return time.perf_counter() - start, root / "submitted"


def main() -> None:
    # With a process on each core, further threads would only slow nbgrader down.
    os.environ["OMP_NUM_THREADS"] = "1"
    complete = {f"{each.notebook}.ipynb": worked(each.notebook) for each in built_in().lessons}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for count in (10, 100):
            for number in range(count):
                write(root / f"class{count}/student{number}", complete)
            seconds, peak = ours(root / f"class{count}", root / f"marks{count}")
            print(
                f"{count} complete submissions: {seconds:.0f} s, {seconds / count:.2f} s each, "
                f"peak {peak / 1e6:.0f} MB",
                flush=True,
            )
        for all_right, target in ((True, 20), (False, 8)):
            slow, submitted = theirs(root / str(target), all_right)
            quick = ours(submitted, root / f"{target}/marks", all_right)[0]
            print(
                f"{SHARED} submissions, {'all right' if all_right else 'a third wrong'}, "
                f"on {JOBS} cores: nbgrader {slow:.0f} s, ours {quick:.1f} s, {slow / quick:.1f} "
                f"times as fast (target: {target})",
                flush=True,
            )


if __name__ == "__main__":
    main()
