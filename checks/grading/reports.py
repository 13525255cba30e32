"""Render the marks as a feedback page for each student, and as a report on the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from checks.catalog import Course
from checks.display.markup import render
from checks.grading.copying import LikelyCopying
from checks.grading.folder_layout import FEEDBACK_DIR, RunRecord
from checks.grading.gradebook import GradebookRow
from checks.grading.ledger import MarkChange, StudentRecord
from checks.grading.outcome import Outcome
from checks.grading.sheets import format_points
from checks.judging.exercise import one_line_docstring
from checks.judging.verdict import CAUSE_LABEL

#: How many characters of a student's label go into the file name of their page.
MAX_PAGE_NAME_LENGTH = 60
#: Windows does not allow a file to have one of these names.
WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.I)


@dataclass
class Notices:
    """What a run has to tell the instructor, apart from what is in the gradebook's rows."""

    unenforced_limits: Sequence[str] = ()
    mark_changes: Sequence[MarkChange] = ()
    copying: Sequence[LikelyCopying] = ()
    #: Sentences about problems that may need the instructor's decision.
    problems: list[str] = field(default_factory=list)
    #: Sentences that only say what was done.
    messages: list[str] = field(default_factory=list)


class MistakeVariant(NamedTuple):
    """What the students in one group have in common. Either part may be ""."""

    culprit: str
    explanation: str


@dataclass(frozen=True)
class ClassMistake:
    """One known mistake in one exercise, and the students who made it."""

    exercise: str
    name: str
    #: A sentence that is true of all the rows, or "" if they have different explanations.
    description: str
    rows: list[GradebookRow]

    @property
    def rows_by_variant(self) -> list[tuple[MistakeVariant, list[GradebookRow]]]:
        """Group the students by their faulty code and its explanation, the largest group first."""
        groups = defaultdict(list)
        for row in self.rows:
            outcome = row.outcomes[self.exercise]
            explanation = "" if self.description else _explanation(outcome)
            groups[MistakeVariant(outcome.culprit, explanation)].append(row)
        return sorted(groups.items(), key=lambda group: len(group[1]), reverse=True)


def _explanation(outcome: Outcome) -> str:
    """Return the likely cause in an outcome's message, or the whole message if it has none."""
    return outcome.message.rpartition(f"{CAUSE_LABEL} ")[2]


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
    if row.saved_card_note:
        paragraphs.append(row.saved_card_note)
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
        copying=notices.copying,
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
        explanations = {_explanation(row.outcomes[exercise]) for row in mistaken_rows}
        shared_explanation = explanations.pop() if len(explanations) == 1 else ""
        description = declared.get(name, shared_explanation)
        mistakes.append(ClassMistake(exercise, name, description, mistaken_rows))
    return sorted(mistakes, key=lambda mistake: len(mistake.rows), reverse=True)
