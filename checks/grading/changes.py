"""Find what has changed since a marks folder's last run, for the top of the class report."""

from collections.abc import Collection, Sequence

from checks.grading.gradebook import GradebookRow
from checks.grading.ledger import Ledger, MarkChange, StudentRecord
from checks.grading.reports import Notices
from checks.grading.sheets import format_points


def record_changes(
    ledger: Ledger, rows: Sequence[GradebookRow], dropped: list[StudentRecord], notices: Notices
) -> bool:
    """Store the new marks in the ledger, and describe the differences in `notices`.

    Return whether a mark, the class or the points changed, so that the old gradebook is worth
    keeping.
    """
    points_changed = _store_points(ledger, rows)
    if points_changed:
        notices.problems.append("The exercises or their points are not those of the last run.")

    changes = []
    for row in rows:
        if row.outcomes:
            changes += _changed_marks(row)
            _store_marks(row)
    if changes:
        ledger.changes = changes
        notices.messages.append(f"Marks that changed: {len(changes)}.")
    notices.mark_changes = ledger.changes

    changed_labels = {change.student_label for change in changes}
    changed_rows = [row for row in rows if points_changed or row.student.label in changed_labels]
    _report_absent_students(rows, dropped, notices)
    _report_overrides(rows, changed_rows, notices)
    for row in rows:
        row.student.edited = []
    return bool(changes or dropped or points_changed)


def _store_points(ledger: Ledger, rows: Sequence[GradebookRow]) -> bool:
    """Store what each exercise is worth. Return whether an earlier run had other values."""
    old_points = ledger.points
    if not old_points:
        # A folder from release 0.1 stores no points, and each of its exercises is worth 1.
        old_points = {name: 1 for student in ledger.students for name in student.shares}
    ledger.points = {}
    if rows:
        course = rows[0].course
        ledger.points = {name: course.points_for(name) for name in course.exercises}
    return bool(old_points) and old_points != ledger.points


def _changed_marks(row: GradebookRow) -> list[MarkChange]:
    student = row.student
    is_new_work = student.marked not in ("", student.work)
    changes = []
    for name, outcome in row.outcomes.items():
        if name in student.shares and student.shares[name] != outcome.share:
            old_share = student.shares[name]
            old_points = None if old_share is None else old_share * row.course.points_for(name)
            new_points = row.checker_points(name)
            changes.append(MarkChange(student.label, name, old_points, new_points, is_new_work))
    return changes


def _store_marks(row: GradebookRow) -> None:
    student = row.student
    student.shares = {name: outcome.share for name, outcome in row.outcomes.items()}
    student.marked = student.work
    student.old_page = ""
    student.old_notes = ""


def _report_absent_students(
    rows: Sequence[GradebookRow], dropped: list[StudentRecord], notices: Notices
) -> None:
    _report(notices, "No longer among the submissions", [student.label for student in dropped])
    _report(
        notices,
        "Not among these submissions, so their marks stand until their row is deleted",
        [row.student.label for row in rows if row.student.old_page],
    )


def _report_overrides(
    rows: Sequence[GradebookRow], changed_rows: Sequence[GradebookRow], notices: Notices
) -> None:
    new = []
    too_high = []
    for row in rows:
        new += _describe_overrides(row, row.student.edited)
        too_high += _describe_overrides(row, _overrides_above_maximum(row))
    outdated = []
    for row in changed_rows:
        outdated += _describe_overrides(row, row.overridden)
    _report(notices, "New overrides", new)
    _report(
        notices,
        "Overrides that stand, though the checker's marks or the points have changed",
        outdated,
    )
    _report(notices, "Overrides of more than the points", too_high)


def _report(notices: Notices, title: str, entries: list[str]) -> None:
    if entries:
        notices.problems.append(f"{title}: {'; '.join(entries)}.")


def _describe_overrides(row: GradebookRow, headings: Collection[str]) -> list[str]:
    """Describe each of a student's overrides that is in `headings`, in the order of the columns."""
    descriptions = []
    for heading in row.overridden:
        if heading not in headings:
            continue
        points = format_points(row.student.overrides[heading])
        description = f"{row.student.label} has {points} for {heading}"
        if heading != "total":
            checker_points = format_points(row.checker_points(heading)) or "none"
            description += f", where the checker gives {checker_points}"
        descriptions.append(description)
    return descriptions


def _overrides_above_maximum(row: GradebookRow) -> list[str]:
    headings = []
    for heading, points in row.student.overrides.items():
        maximum = row.course.total if heading == "total" else row.course.points_for(heading)
        if points > maximum:
            headings.append(heading)
    return headings
