"""Measure how grading scales with the class, and compare it with nbgrader on the same cores."""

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
from checks.grading.processes import process_tree
from checks.runner.source import source_of
from tests.bank import ANSWERS
from tests.grading.students import gradebook, solved_cells, worked, write
from tests.installed.nbgrading import hand_in, nbgrader, set_up

#: Each grader marks this many students at once.
GRADING_JOBS = 2
CLASS_SIZES = (10, 100)
#: The class that both graders mark is small, because nbgrader takes over a minute for each student.
NBGRADER_CLASS_SIZE = 6
MEMORY_POLL_SECONDS = 0.5
#: Any of the wrong answers may need these.
WRONG_ANSWER_IMPORTS = "import math, statistics\nimport torch.nn.functional as F\n"


def run_our_grader(
    submissions: Path, out: Path, all_right: bool = True, watch_memory: bool = True
) -> tuple[float, int]:
    """Return the seconds that `grade` takes, and the peak bytes of all its processes together.

    Watching the memory takes processor time, so it is turned off for the comparison with nbgrader.
    """
    program = Path(sys.executable).with_name("tensor-course")
    command = [str(program), "grade", str(submissions), "--out", str(out)]
    command += ["--jobs", str(GRADING_JOBS)]
    start = time.perf_counter()
    peak_bytes = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, memory_in_use(process.pid))
            time.sleep(MEMORY_POLL_SECONDS)
    seconds = time.perf_counter() - start
    full_marks = str(len(built_in().exercises))
    for row in gradebook(out).values():
        assert (row["total"] == full_marks) == all_right
    return seconds, peak_bytes


def memory_in_use(pid: int) -> int:
    """Return the bytes that a process and its descendants hold."""
    usages = [process.memory_full_info() for process in process_tree(pid)]
    # PSS counts shared memory only once in the sum, but only Linux reports it.
    return sum(getattr(usage, "pss", usage.rss) for usage in usages)


def wrong_answers(student: int) -> dict[str, str]:
    """Return the code of a wrong answer to every third exercise. Students get different ones."""
    code = {}
    for name in list(built_in().exercises)[student % 3 :: 3]:
        wrong = [answer for answer in ANSWERS if answer.exercise == name and answer.fault]
        # Prefer the answers that are labelled with a kind, because they call no helper function.
        choices = [answer for answer in wrong if answer.kind] or wrong
        function = choices[student % len(choices)].function
        definition = source_of(function).text.replace(function.__name__, name)
        code[name] = WRONG_ANSWER_IMPORTS + definition
    return code


def run_nbgrader(root: Path, all_right: bool) -> tuple[float, Path]:
    """Return the seconds that nbgrader takes to mark a class, and the folder of its submissions.

    nbgrader marks one student at a time, so each core gets a course with a part of the class.
    """
    right_answers: dict[str, str] = {}
    for lesson in built_in().lessons:
        right_answers |= solved_cells(lesson.notebook)
    courses = [root / f"course{job}" for job in range(GRADING_JOBS)]
    for job, course in enumerate(courses):
        set_up(course, sorted(Path("solutions").glob("*.ipynb")))
        for student in range(job, NBGRADER_CLASS_SIZE, GRADING_JOBS):
            answers = right_answers if all_right else right_answers | wrong_answers(student)
            hand_in(course, f"student{student}", answers)
        shutil.copytree(course / "submitted", root / "submitted", dirs_exist_ok=True)
    start = time.perf_counter()
    with ThreadPoolExecutor(GRADING_JOBS) as pool:
        list(pool.map(lambda course: nbgrader(course, "autograde", "course"), courses))
    return time.perf_counter() - start, root / "submitted"


def report_scaling(root: Path) -> None:
    """Print the time and memory that it takes to mark a class of each size."""
    files = {f"{lesson.notebook}.ipynb": worked(lesson.notebook) for lesson in built_in().lessons}
    for count in CLASS_SIZES:
        for student in range(count):
            write(root / f"class{count}/student{student}", files)
        seconds, peak_bytes = run_our_grader(root / f"class{count}", root / f"marks{count}")
        print(
            f"{count} complete submissions: {seconds:.0f} s, {seconds / count:.2f} s each, "
            f"peak {peak_bytes / 1e6:.0f} MB",
            flush=True,
        )


def compare_with_nbgrader(root: Path, all_right: bool, target_speedup: int) -> None:
    their_seconds, submissions = run_nbgrader(root, all_right)
    our_seconds, _ = run_our_grader(submissions, root / "marks", all_right, watch_memory=False)
    print(
        f"{NBGRADER_CLASS_SIZE} submissions, {'all right' if all_right else 'a third wrong'}, "
        f"on {GRADING_JOBS} cores: nbgrader {their_seconds:.0f} s, ours {our_seconds:.1f} s, "
        f"{their_seconds / our_seconds:.1f} times as fast (target: {target_speedup})",
        flush=True,
    )


def main() -> None:
    # With a process on each core, further threads would only slow nbgrader down.
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        report_scaling(root)
        compare_with_nbgrader(root / "right", all_right=True, target_speedup=20)
        compare_with_nbgrader(root / "wrong", all_right=False, target_speedup=8)


if __name__ == "__main__":
    main()
