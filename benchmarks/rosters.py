"""Measure how the time to match a class grows with its roster. No answer is judged."""

import random
import string
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from checks.catalog import built_in
from checks.grading.downloads import find_submissions
from checks.grading.grade import GradingOptions, grade
from checks.grading.gradebook import GradebookRow, gradebook_table
from checks.grading.gradebook_edits import GradebookEditor, cells_by_student
from checks.grading.ledger import Ledger
from checks.grading.owners import assign_owners
from checks.grading.read_roster import read_roster
from checks.grading.reports import Notices
from checks.grading.sheets import CsvTable
from checks.grading.uploads import fill_in

CLASS_SIZES = (100, 300, 900, 3000)
#: Each time is the least of this many.
REPEATS = 3
NAME_LENGTH = 7
Task = Callable[[], object]


def made_up_names(count: int) -> list[tuple[str, str]]:
    """Return a family name and a given name for each student."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=NAME_LENGTH)) for _ in range(2 * count)]
    return list(zip(words[:count], words[count:]))


def write_class(folder: Path, count: int) -> None:
    """Write a Canvas gradebook, a download, and work that is named after the students."""
    rows = [["Student", "ID", "Section", "Homework (1)"]]
    for source in ("download", "named"):
        (folder / source).mkdir(parents=True)
    for number, (family, given) in enumerate(made_up_names(count), start=1):
        rows.append([f"{family}, {given}", str(number), "A", ""])
        (folder / f"download/{family}{given}_{number}_{number}_a.py").touch()
        (folder / f"named/{given} {family}.py").touch()
    (folder / "roster.csv").write_bytes(CsvTable(rows).to_bytes())


def recorded(folder: Path, *sources: str) -> Ledger:
    ledger = Ledger()
    for source in sources:
        work = assign_owners(find_submissions(folder / source, folder), ledger, None)
        ledger.record_source(source, {student: (each, source) for student, each in work.items()})
    return ledger


def marked_rows(ledger: Ledger) -> list[GradebookRow]:
    course = built_in().select_lessons("00")
    for student in ledger.students:
        student.shares = dict.fromkeys(course.exercises, 1)
    return [GradebookRow(student, course, "") for student in ledger.students]


def filling_the_roster(folder: Path, count: int) -> Task:
    write_class(folder, count)
    rows = marked_rows(recorded(folder, "named"))
    course = rows[0].course
    return lambda: fill_in(read_roster(folder / "roster.csv", "", ""), rows, course, Notices())


def joining_in_the_ledger(folder: Path, count: int) -> Task:
    write_class(folder, count)
    return lambda: recorded(folder, "named", "download", "named")


def reading_the_gradebook(folder: Path, count: int) -> Task:
    """Every name has been changed and every id removed, so each row is matched by its name."""
    write_class(folder, count)
    ledger = recorded(folder, "download")
    rows = marked_rows(ledger)
    table = gradebook_table(rows, rows[0].course, [])
    ledger.written = [cells_by_student(table)]
    edited = [[f"{given} {family}", "0.5"] for family, given in made_up_names(count)]
    (folder / "grades.csv").write_bytes(CsvTable([["student", "total"], *edited]).to_bytes())
    return lambda: GradebookEditor(ledger).apply_gradebook(folder / "grades.csv")


def whole_run(folder: Path, count: int) -> Task:
    write_class(folder, count)
    options = GradingOptions(folder / "named", folder / "out", "00", roster=folder / "roster.csv")
    return lambda: grade(options)


#: Each of these prepares a class, and returns the task to measure.
STAGES = {
    "filling in the roster, by name": filling_the_roster,
    "joining work in the ledger": joining_in_the_ledger,
    "reading grades.csv": reading_the_gradebook,
}


def cpu_seconds(task: Task) -> float:
    start = time.process_time()
    task()
    return time.process_time() - start


def main() -> None:
    print("CPU time, and the time for each student relative to the smallest class (linear is 1)")
    for title, stage in (STAGES | {"all of grade --roster": whole_run}).items():
        seconds = {}
        for count in CLASS_SIZES:
            with tempfile.TemporaryDirectory() as scratch:
                task = stage(Path(scratch), count)
                seconds[count] = min(cpu_seconds(task) for _ in range(REPEATS))
        per_student = seconds[CLASS_SIZES[0]] / CLASS_SIZES[0]
        results = [
            f"{count}: {1000 * each:.0f} ms ({each / count / per_student:.2f})"
            for count, each in seconds.items()
        ]
        print(f"{title}. {', '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
