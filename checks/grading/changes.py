"""What differs from a folder's last run, for the top of the report."""

from collections.abc import Iterator, Sequence
from typing import Any

from checks.grading.gradebook import Row
from checks.grading.ledger import Ledger, Student
from checks.grading.reports import Notices
from checks.grading.sheets import spelt


def note_changes(
    ledger: Ledger, rows: Sequence[Row], gone: list[Student], notices: Notices
) -> bool:
    """Bring the ledger's marks up to date. Give whether the old gradebook is worth keeping."""
    before = ledger.points or {name: 1 for each in ledger.students for name in each.shares}
    changes = [each for row in rows if row.outcomes for each in _changed_marks(row)]
    notices.changes = ledger.changes = changes or ledger.changes
    points = {name: row.course.worth(name) for row in rows[:1] for name in row.course.exercises}
    ledger.points, reweighed = points, bool(before) and before != points
    changed = {each[0] for each in changes}
    lists = {
        "No longer among the submissions": [each.label for each in gone],
        "Not among these submissions, so their marks stand until their row is deleted": [
            row.student.label for row in rows if row.student.old_page
        ],
        "New overrides": [each for row in rows for each in _overrides(row, row.student.edited)],
        "Overrides that stand, though the checker's marks or the points have changed": [
            each
            for row in rows
            if reweighed or row.student.label in changed
            for each in _overrides(row, row.overridden)
        ],
        "Overrides of more than the points": [
            each for row in rows for each in _overrides(row, [*_too_high(row)])
        ],
    }
    notices.problems += ["The exercises or their points are not those of the last run."] * reweighed
    notices.problems += [f"{what}: {'; '.join(names)}." for what, names in lists.items() if names]
    notices.said += [f"Marks that changed: {len(changes)}."] * bool(changes)
    for row in rows:
        row.student.edited = []
    return bool(changes or gone or reweighed)


def _changed_marks(row: Row) -> Iterator[list[Any]]:
    student, shares = row.student, {name: each.mark for name, each in row.outcomes.items()}
    new_work = student.marked not in ("", student.work)
    for name, share in shares.items():
        if (old := student.shares.get(name, share)) != share:
            points = None if old is None else old * row.course.worth(name)
            yield [student.label, name, points, row.earned(name), new_work]
    student.shares, student.marked = shares, student.work
    student.old_page = student.old_notes = ""


def _overrides(row: Row, names: Sequence[str]) -> Iterator[str]:
    for name in (each for each in row.overridden if each in names):
        checker = (
            ""
            if name == "total"
            else f", where the checker gives {spelt(row.earned(name)) or 'none'}"
        )
        yield f"{row.student.label} has {spelt(row.student.overrides[name])} for {name}{checker}"


def _too_high(row: Row) -> Iterator[str]:
    for name, points in row.student.overrides.items():
        if points > (row.course.total if name == "total" else row.course.worth(name)):
            yield name
