"""`tensor-course grade`: turn a download into marks, feedback and a class report."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten

from checks.assignment import course_for
from checks.catalog import Course
from checks.files import scratch_folder, write_atomically
from checks.grading import folder
from checks.grading.class_run import ClassRun, StudentsDoneCallback
from checks.grading.downloads import Submission, find_submissions, single_submission
from checks.grading.folder_layout import (
    GRADEBOOK_FILE,
    REPORT_FILE,
    ROSTER_FILE,
    RUN_RECORD_FORMAT,
    RunRecord,
    StoredLimits,
)
from checks.grading.gradebook import GradebookRow
from checks.grading.marking import random_grading_seed, seeded_grader
from checks.grading.read_roster import read_roster
from checks.grading.reports import Notices
from checks.grading.roster import Roster
from checks.grading.supervisor import Limits, WorkerOptions
from checks.grading.uploads import upload_instructions

#: How many characters of the names of ignored files are printed.
MAX_IGNORED_LENGTH = 1000


@dataclass(frozen=True)
class GradingOptions:
    """The options of `grade`. None means the value from the last run, or else the default."""

    #: The folder or zip of submissions.
    source: Path
    #: The marks folder.
    out: Path
    #: The numbers of the lessons that count, such as "03,04".
    lessons: str | None = None
    assignment: Path | None = None
    seed: int | None = None
    #: The limits on time and memory.
    seconds: float | None = None
    megabytes: int | None = None
    #: The gradebook from Canvas or Moodle, and the heading of its column for the marks.
    roster: Path | None = None
    column: str | None = None
    #: If this is given, all of `source` is that student's work, and replaces their other work.
    student: str | None = None
    #: How many students are marked at the same time.
    jobs: int = 1
    #: Whether to keep the students' code away from files, the network and other processes.
    confine: bool = True
    #: Whether the feedback shows the fix for a wrong answer.
    repairs: bool | None = None


@dataclass(frozen=True)
class GradingSummary:
    """The results of a run, for the command to print."""

    rows: list[GradebookRow]
    seed: int
    notices: Notices
    #: How to upload the results. It is empty if there is no roster.
    instructions: list[str]

    @property
    def first_ungraded_reason(self) -> str:
        """The reason why the first ungraded student is ungraded. There must be such a student."""
        row = next(row for row in self.rows if row.total is None)
        ungraded = row.unresolved("ungraded")
        message = row.outcomes[ungraded[0]].message if ungraded else ""
        return f"{row.concerns[0]}. {message}" if row.concerns else message

    def lines(self, out: Path) -> Iterator[str]:
        """Yield the lines to print after a run into the marks folder `out`."""
        count = len(self.rows)
        students = "student" if count == 1 else "students"
        yield f"Marked {count} {students} with seed {self.seed}."
        yield f"The marks are in {out / GRADEBOOK_FILE}, and the report in {out / REPORT_FILE}."
        yield from self.notices.messages
        yield from self.notices.problems
        to_review = [row for row in self.rows if row.needs_review or row.unresolved("borrowed")]
        if to_review:
            yield f"The report lists work that may need a look ({len(to_review)} of {count})."
        if unconfirmed := [row for row in self.rows if row.unconfirmed_passes]:
            yield (
                'The report lists saved notebooks that say "passed" where the mark is lower '
                f"({len(unconfirmed)} of {count})."
            )
        if self.notices.copying:
            yield "The report lists likely copying. That changes no mark."
        yield from self.instructions


def grade(
    options: GradingOptions,
    warn: Callable[[str], None] = lambda limit: None,
    progress: StudentsDoneCallback = lambda done, total: None,
) -> GradingSummary:
    """Mark the submissions, and write the results into the marks folder.

    Before any answer runs, `warn` is called with each limit that this machine cannot enforce.
    """
    # Every error in the options is found before the marks folder is touched.
    last_record = folder.read_last_record(options.source, options.out)
    course = _choose_course(options, last_record)
    roster = _load_roster(options, course, last_record)
    ignored: list[str] = []
    with scratch_folder() as scratch:
        if options.student:
            submissions = [single_submission(options.source, options.student)]
        else:
            submissions = find_submissions(options.source, scratch, ignored.append)
        with folder.locked(options.out):
            summary = _grade_in_locked_folder(options, course, roster, submissions, warn, progress)

    if ignored:
        names = shorten("; ".join(ignored), MAX_IGNORED_LENGTH)
        summary.notices.messages.append(f"Not read, as they are not code or zips: {names}")
    lessons_were_chosen = last_record or options.lessons or course.file
    if not lessons_were_chosen:
        _note_absent_lessons(summary, course)
    return summary


def _grade_in_locked_folder(
    options: GradingOptions,
    course: Course,
    roster: Roster | None,
    submissions: list[Submission],
    warn: Callable[[str], None],
    progress: StudentsDoneCallback,
) -> GradingSummary:
    # The record is read again, since another run may have finished before we got the lock.
    record = _new_record(options, course, folder.read_last_record(options.source, options.out))
    with seeded_grader(course, record["seed"], _worker_options(options, course, record)) as grader:
        run = ClassRun(options.out, course, roster, record, grader, options.jobs)
        for limit in run.notices.unenforced_limits:
            warn(limit)
        if options.student:
            run.add_regrade(submissions[0])
        else:
            run.add_class(options.source, submissions)
        rows = run.mark_class(progress)
    instructions = []
    if roster:
        is_new_roster = _save_roster(options)
        instructions = upload_instructions(roster, options.out, is_reused=not is_new_roster)
    return GradingSummary(rows, record["seed"], run.notices, instructions)


def _save_roster(options: GradingOptions) -> bool:
    """Keep the given roster for later runs. Return whether it differs from the last one."""
    if not options.roster:
        return False
    saved = options.out / ROSTER_FILE
    data = options.roster.read_bytes()
    is_new = not saved.exists() or saved.read_bytes() != data
    write_atomically(saved, data)
    return is_new


def _choose_course(options: GradingOptions, last_record: RunRecord) -> Course:
    """Return the exercises that count. By default, they are those of the last run."""
    lessons = options.lessons
    assignment = options.assignment
    if lessons is None and assignment is None:
        if "assignment" in last_record:
            assignment = options.out / last_record["assignment"]
            if not assignment.exists():
                raise ValueError(f"{options.out} was marked for an assignment. Give --assignment.")
        else:
            lessons = ",".join(last_record.get("lessons", ())) or None
    course = course_for(assignment, lessons)
    if any(exercise.stored for exercise in course.exercises.values()):
        raise ValueError(f"{assignment} is a handout's copy, with no loops. Give your own.")
    return course


def _load_roster(options: GradingOptions, course: Course, last_record: RunRecord) -> Roster | None:
    """Read the roster that was given, or else the one that an earlier run saved, if any."""
    path = options.roster or options.out / ROSTER_FILE
    if options.roster or path.exists():
        return read_roster(path, course.title, options.column or last_record.get("column", ""))
    if options.column:
        raise ValueError("--column goes with --roster.")
    return None


def _new_record(options: GradingOptions, course: Course, last_record: RunRecord) -> RunRecord:
    """Combine the options with the last run's settings and the defaults."""
    seed = options.seed
    if seed is None:
        seed = last_record["seed"] if "seed" in last_record else random_grading_seed()
    record: RunRecord = {
        "format": RUN_RECORD_FORMAT,
        "seed": seed,
        "lessons": [lesson.number for lesson in course.lessons],
        "limits": _choose_limits(options, last_record),
        "versions": folder.current_versions(course),
    }
    if course.file:
        record["assignment"] = _relative_if_possible(course.file.resolve(), options.out.resolve())
    if column := options.column or last_record.get("column"):
        record["column"] = column
    repairs = last_record.get("repairs") if options.repairs is None else options.repairs
    if repairs:
        record["repairs"] = repairs
    return record


def _choose_limits(options: GradingOptions, last_record: RunRecord) -> StoredLimits:
    defaults = Limits()
    limits: StoredLimits = {"seconds": defaults.seconds, "megabytes": defaults.megabytes}
    if "limits" in last_record:
        limits.update(last_record["limits"])
    if options.seconds:
        limits["seconds"] = options.seconds
    if options.megabytes:
        limits["megabytes"] = options.megabytes
    return limits


def _relative_if_possible(path: Path, start: Path) -> str:
    try:
        return os.path.relpath(path, start)
    except ValueError:  # Windows has no relative path from one drive to another.
        return str(path)


def _worker_options(options: GradingOptions, course: Course, record: RunRecord) -> WorkerOptions:
    limits = Limits(**record["limits"])
    if not options.confine:
        return WorkerOptions(limits, None)
    hidden_folders = [options.source, options.out, Path(tempfile.gettempdir())]
    if course.file:
        hidden_folders.append(course.file.parent)
    return WorkerOptions(limits, [path.resolve() for path in hidden_folders])


def _note_absent_lessons(summary: GradingSummary, course: Course) -> None:
    """Add a notice if the totals include lessons that nobody submitted.

    A class may have been given only some lessons, or a handout from a release that had fewer.
    """
    submitted_exercises: set[str] = set()
    for row in summary.rows:
        for name, outcome in row.outcomes.items():
            if outcome.state != "missing":
                submitted_exercises.add(name)
    lessons = course.lessons
    submitted = [each.number for each in lessons if submitted_exercises & each.exercises.keys()]
    absent = [each.number for each in lessons if each.number not in submitted]
    if submitted and absent:
        summary.notices.problems.append(
            f"The totals are out of {course.total:g}, and nobody handed in lesson "
            f"{', '.join(absent)}. To count only the others, run again with --lessons "
            f"{','.join(submitted)}."
        )
