"""`tensor-course grade`: from a download to marks, feedback and a class report."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from checks.assignment import course_for
from checks.catalog import Course
from checks.files import scratch_folder, write_whole
from checks.grading import folder, reports
from checks.grading.class_run import ClassRun
from checks.grading.downloads import one_submission, submissions
from checks.grading.gradebook import Row
from checks.grading.ledger import (
    GRADEBOOK,
    REPORT,
)
from checks.grading.marking import marker_for
from checks.grading.roster import Roster, read_roster
from checks.grading.supervisor import Limits, WorkerOptions

#: The version of the layout of run.json.
FORMAT = 1


@dataclass(frozen=True)
class Request:
    """What is None here is as in the folder's last run, or else the default."""

    source: Path
    out: Path
    lessons: str | None = None
    assignment: Path | None = None
    seed: int | None = None
    seconds: float | None = None
    megabytes: int | None = None
    roster: Path | None = None
    column: str | None = None
    student: str | None = None
    jobs: int = 1
    confine: bool = True
    repairs: bool | None = None


@dataclass(frozen=True)
class Summary:
    rows: list[Row]
    seed: int
    notices: reports.Notices

    @property
    def first_fault(self) -> str:
        row = next(row for row in self.rows if row.total is None)
        said = (row.outcomes[name].message for name in row.open_with("ungraded"))
        return " ".join([*(f"{each}." for each in row.concerns[:1]), next(said, "")])

    def lines(self, out: Path) -> Iterator[str]:
        count = len(self.rows)
        yield f"Marked {count} student{'s' * (count != 1)} with seed {self.seed}."
        yield f"The marks are in {out / GRADEBOOK}, and the report in {out / REPORT}."
        if (out / folder.UPLOAD).exists():
            yield f"The files to upload are {out / folder.UPLOAD} and {out / folder.RETURNS}."
        yield from (*self.notices.said, *self.notices.problems)
        if odd := sum(row.needs_a_look or bool(row.open_with("borrowed")) for row in self.rows):
            yield f"The report lists {odd} whose work may need a look."


def grade(
    request: Request,
    warn: Callable[[str], None] = lambda gap: None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    # Whatever is wrong with the arguments is found before the folder is touched.
    earlier = folder.earlier_record(request.source, request.out)
    course = _course(request, earlier)
    roster = _roster(request, course, earlier)
    with scratch_folder() as scratch:
        if request.student:
            found = [one_submission(request.source, request.student)]
        else:
            found = submissions(request.source, scratch)
        with folder.locked(request.out):
            record = _record(request, course, folder.earlier_record(request.source, request.out))
            hidden = [request.source, request.out, Path(tempfile.gettempdir())]
            hidden += [each.parent for each in (course.file,) if each]
            terms = WorkerOptions(
                Limits(**record["limits"]),
                [p.resolve() for p in hidden] if request.confine else None,
            )
            with marker_for(course, record["seed"], terms) as marker:
                run = ClassRun(request.out, course, record, marker, request.jobs)
                for gap in run.notices.gaps:
                    warn(gap)
                if request.student:
                    run.take_one(found[0])
                else:
                    run.take_class(request.source, found)
                rows = run.mark(roster, progress)
                if not (earlier or request.lessons or course.file):
                    run.notices.problems += _unset_lessons(rows, course)
                if request.roster:
                    write_whole(request.out / folder.ROSTER, request.roster.read_bytes())
                return Summary(rows, record["seed"], run.notices)


def _course(request: Request, earlier: dict[str, Any]) -> Course:
    lessons, assignment = request.lessons, request.assignment
    if lessons is None and assignment is None and "assignment" in earlier:
        assignment = request.out / earlier["assignment"]
        if not assignment.exists():
            raise ValueError(f"{request.out} was marked for an assignment. Give --assignment.")
    elif lessons is None and assignment is None:
        lessons = ",".join(earlier.get("lessons", ())) or None
    course = course_for(assignment, lessons)
    if any(each.stored for each in course.exercises.values()):
        raise ValueError(f"{assignment} is a handout's copy, with no loops. Give your own.")
    return course


def _unset_lessons(rows: list[Row], course: Course) -> Iterator[str]:
    """A class may have had only some lessons, or a handout from when there were fewer."""
    found = {name for row in rows for name, each in row.outcomes.items() if each.state != "missing"}
    seen = [each.number for each in course.lessons if found & each.exercises.keys()]
    if seen and (absent := [each.number for each in course.lessons if each.number not in seen]):
        yield (
            f"The totals are out of {course.total:g}, and nobody handed in lesson "
            f"{', '.join(absent)}. To count only the others, run again with --lessons "
            f"{','.join(seen)}."
        )


def _roster(request: Request, course: Course, earlier: dict[str, Any]) -> Roster | None:
    path = request.roster or request.out / folder.ROSTER
    if request.roster or path.exists():
        return read_roster(path, course.title, request.column or earlier.get("column", ""))
    if request.column:
        raise ValueError("--column goes with --roster.")
    return None


def _record(request: Request, course: Course, earlier: dict[str, Any]) -> dict[str, Any]:
    limits = {"seconds": request.seconds, "megabytes": request.megabytes}
    # Learners see seed 0.
    seed = earlier.get("seed", 1 + secrets.randbelow(10**9))
    record = {
        "format": FORMAT,
        "seed": seed if request.seed is None else request.seed,
        "lessons": [lesson.number for lesson in course.lessons],
        "limits": asdict(Limits())
        | earlier.get("limits", {})
        | {n: v for n, v in limits.items() if v},
        "versions": folder.versions(course),
    }
    if course.file:
        record["assignment"] = str(course.file.resolve())
        with suppress(ValueError):  # Windows has no way from one drive to another.
            record["assignment"] = os.path.relpath(course.file.resolve(), request.out.resolve())
    repairs = earlier.get("repairs") if request.repairs is None else request.repairs
    chosen = {"column": request.column or earlier.get("column"), "repairs": repairs}
    return record | {name: value for name, value in chosen.items() if value}
