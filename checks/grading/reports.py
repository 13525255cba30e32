"""Render the marks as a feedback page for each student, and as a report on the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from checks.catalog import Course
from checks.display.markup import render
from checks.grading.folder_layout import FEEDBACK_DIR, RunRecord
from checks.grading.gradebook import GradebookRow
from checks.grading.ledger import MarkChange, StudentRecord
from checks.grading.sheets import format_points
from checks.judging.exercise import one_line_docstring

#: How many characters of a student's label go into the file name of their page.
MAX_PAGE_NAME_LENGTH = 60
#: Windows does not allow a file to have one of these names.
WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.I)


@dataclass
class Notices:
    """What a run has to tell the instructor, apart from what is in the gradebook's rows."""

    unenforced_limits: Sequence[str] = ()
    mark_changes: Sequence[MarkChange] = ()
    #: Sentences about problems that may need the instructor's decision.
    problems: list[str] = field(default_factory=list)
    #: Sentences that only say what was done.
    messages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ClassMistake:
    """One known mistake in one exercise, and the students who made it."""

    exercise: str
    name: str
    description: str
    rows: list[GradebookRow]

    @property
    def rows_by_culprit(self) -> list[tuple[str, list[GradebookRow]]]:
        """Each faulty expression with the students who wrote it. The most common comes first."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.outcomes[self.exercise].culprit].append(row)
        return sorted(groups.items(), key=lambda group: len(group[1]), reverse=True)


def feedback_page_paths(students: Sequence[StudentRecord]) -> list[str]:
    """Return a path for each student's page that is valid and unique on every file system."""
    paths = []
    # Some file systems ignore case.
    used_names: set[str] = set()
    for student in students:
        safe_label = re.sub(r"[^\w ()',-]", "_", student.label)
        stem = safe_label[:MAX_PAGE_NAME_LENGTH].strip() or "_"
        name = stem
        number = 1
        while name.casefold() in used_names or WINDOWS_DEVICE_NAME.fullmatch(name):
            number += 1
            name = f"{stem} ({number})"
        used_names.add(name.casefold())
        paths.append(f"{FEEDBACK_DIR}/{name}.html")
    return paths


def feedback_page(row: GradebookRow, record: RunRecord) -> str:
    """Render a student's feedback as HTML."""
    if row.student.old_page and not row.outcomes:
        # There is only the page from release 0.1, so the overrides are inserted below its title.
        overrides = render("overrides", row=row, format_points=format_points)
        return row.student.old_page.replace("</h1>", f"</h1>{overrides}", 1)
    return render("feedback", row=row, record=record, format_points=format_points)


def feedback_text(row: GradebookRow) -> str:
    """Render a student's feedback as plain text, for course systems that show no HTML."""
    if row.total is None:
        total = "Not fully marked yet"
    else:
        total = f"{format_points(row.total)} of {format_points(row.course.total)}"
    paragraphs = [f"Feedback for {row.student.label}: {total}.", *row.concerns, *row.choice_notes]
    if row.late_note:
        paragraphs.append(row.late_note)
    if row.overridden:
        overridden = ", ".join(row.overridden)
        paragraphs.append(f"Your instructor set the mark for {overridden}. {row.reason}")
    paragraphs += [_exercise_feedback_text(row, name) for name in row.course.exercises]
    return "\n\n".join(paragraphs)


def _exercise_feedback_text(row: GradebookRow, name: str) -> str:
    points = format_points(row.points(name)) or "no mark"
    heading = f"{name}: {points} of {format_points(row.course.points_for(name))}"
    outcome = row.outcomes.get(name)
    if outcome is None:
        return heading
    diagnosis = ""
    if outcome.state != "passed":
        diagnosis = outcome.text or outcome.message
    fix = f"This passes:\n{outcome.repair}" if outcome.repair else ""
    return f"{heading}\n{diagnosis}\n{fix}".strip()


def class_report(
    rows: Sequence[GradebookRow], course: Course, record: RunRecord, notices: Notices
) -> str:
    """Render the report for the instructor as HTML."""
    state_counts = {
        name: Counter(row.outcomes[name].state for row in rows if row.outcomes)
        for name in course.exercises
    }
    return render(
        "report",
        rows=rows,
        course=course,
        totals=[row.total for row in rows if row.total is not None],
        pages={row.student.label: row.page for row in rows},
        state_counts=state_counts,
        mistakes=_class_mistakes(rows, course),
        record=record,
        notices=notices,
        format_points=format_points,
    )


def _class_mistakes(rows: Sequence[GradebookRow], course: Course) -> list[ClassMistake]:
    """Return the known mistakes that the class made. The most common comes first."""
    rows_by_mistake: dict[tuple[str, str], list[GradebookRow]] = defaultdict(list)
    for row in rows:
        for exercise, outcome in row.outcomes.items():
            if outcome.mistake:
                rows_by_mistake[exercise, outcome.mistake].append(row)

    mistakes = []
    for (exercise, name), mistaken_rows in rows_by_mistake.items():
        declared = {
            each.__name__: one_line_docstring(each) for each in course.exercise(exercise).mistakes
        }
        # A mistake that the exercise does not declare is described by one student's message.
        description = declared.get(name, mistaken_rows[0].outcomes[exercise].message)
        mistakes.append(ClassMistake(exercise, name, description, mistaken_rows))
    return sorted(mistakes, key=lambda mistake: len(mistake.rows), reverse=True)
