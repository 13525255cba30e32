"""Find what has changed since a marks folder's last run, for the top of the class report."""

from collections.abc import Collection, Mapping, Sequence

from checks.grading.downloads import Submission
from checks.grading.folder_layout import GRADEBOOK_FILE
from checks.grading.gradebook import EXTENSION, GradebookRow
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
    penalised = [row.student.label for row in rows if row.late_deductions]
    if penalised:
        notices.messages.append(
            f"The late penalty lowers the marks of: {'; '.join(penalised)}. To grant an extension, "
            f"type `{EXTENSION}` under `late` in {GRADEBOOK_FILE}."
        )
    for row in rows:
        row.student.edited = []
    return bool(changes or dropped or points_changed)


def report_owners(
    work: Mapping[StudentRecord, Submission],
    ledger: Ledger,
    earlier_students: set[StudentRecord],
    has_roster: bool,
    notices: Notices,
) -> None:
    """Say who was given the work that came with no id, and list the work that fits nobody."""
    for student, submission in work.items():
        for name in sorted(submission.plain_names - {student.name}):
            notices.messages.append(f'The work named "{name}" goes to {student.label}.')
    if has_roster:
        # The work that is not on the roster is listed when the roster is filled in.
        return
    students = ledger.present_students
    unidentified = [each for each in students if each.sent and not (each.system or each.id)]
    if not any(student.system for student in students):
        # In a class with no ids, only a name that the earlier runs did not have is surprising.
        newcomers = [each for each in unidentified if each not in earlier_students]
        unidentified = newcomers if earlier_students else []
    _report(
        notices,
        "Work whose name does not fit exactly one student, and so has a row of its own. To give it "
        "to a student, name it with only their id or their name",
        [student.label for student in unidentified],
    )


def report_removed_work(
    ledger: Ledger, source_digest: str, work: Collection[StudentRecord], notices: Notices
) -> None:
    """Name the students who keep their row, but whose files have gone from this source."""
    labels = []
    for student in ledger.present_students:
        has_other_work = any(not key.startswith(source_digest) for key in student.sent)
        if source_digest in student.sent and student not in work and has_other_work:
            labels.append(student.label)
    _report(
        notices,
        "Work that was in this folder or zip last time has gone, so it no longer counts. Put it "
        "back to restore the marks of",
        labels,
    )


def report_unreadable_times(work: Mapping[StudentRecord, Submission], notices: Notices) -> None:
    _report(
        notices,
        "The time of this work could not be read, so it counts as on time. If it was late, type "
        "`late` under `late`",
        [
            student.label
            for student, submission in work.items()
            if any(item.system == "brightspace" and not item.time for item in submission.items)
        ],
    )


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
    for name in row.outcomes:
        if name in student.shares and student.shares[name] != row.share(name):
            old_share = student.shares[name]
            old_points = None if old_share is None else old_share * row.course.points_for(name)
            new_points = row.checker_points(name)
            changes.append(MarkChange(student.label, name, old_points, new_points, is_new_work))
    return changes


def _store_marks(row: GradebookRow) -> None:
    student = row.student
    student.shares = {name: row.share(name) for name in row.outcomes}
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
    held = []
    for row in rows:
        new += _describe_overrides(row, row.student.edited)
        held += _describe_overrides(row, row.held_overrides)
        too_high += _describe_overrides(row, {*row.overrides_above_maximum} - {*row.held_overrides})
    outdated = []
    for row in changed_rows:
        outdated += _describe_overrides(row, row.overridden)
    _report(notices, "New overrides", new)
    _report(
        notices,
        "These overrides still count, but the checker's marks or the points have changed",
        outdated,
    )
    _report(notices, "Overrides of more than the points", too_high)
    _report(
        notices,
        "Overrides of more than the points, which are held back from the upload until you correct "
        "them or give a `reason`",
        held,
    )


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
