"""Find what the instructor has changed in grades.csv, and copy it into the ledger.

An edit is a cell that differs from the copy of the gradebook that the ledger keeps.
"""

from dataclasses import dataclass
from pathlib import Path

from checks.assignment import GRADEBOOK_COLUMNS
from checks.grading.ledger import GradebookCells, Ledger, StudentRecord
from checks.grading.sheets import CsvTable, format_points, parse_number, unescape_formula

#: A typed total that is this close to the sum of its row is not an override.
TOTAL_TOLERANCE = 1e-3


def cells_by_student(table: CsvTable) -> GradebookCells:
    """Index a gradebook's cells by student and heading. Rows with no student are left out."""
    if not table.rows:
        return {}
    headings = [unescape_formula(heading) for heading in table.rows[0]]
    gradebook = {}
    for row in table.rows[1:]:
        cells = {heading: unescape_formula(cell) for heading, cell in zip(headings, row)}
        if cells.get("student", "").strip():
            gradebook[cells["student"]] = cells
    return gradebook


@dataclass(frozen=True)
class _RowVersions:
    """One student's cells by heading, as they are in the file and as we wrote them."""

    current: dict[str, str]
    #: This row in each of `Ledger.written`. It is empty for a row that the instructor added.
    written: list[dict[str, str]]

    def is_edited(self, heading: str) -> bool:
        """Return whether a cell has changed. A number in another format is not a change."""
        cell = self.current.get(heading)
        old_cells = [row.get(heading, "") for row in self.written] or [""]
        if cell is None or cell in old_cells:
            return False
        number = parse_number(cell)
        return number is None or number not in [parse_number(old) for old in old_cells]


def apply_edits(path: Path, ledger: Ledger) -> bool:
    """Copy the instructor's edits into `ledger`. Return False if the file is not a gradebook."""
    table = CsvTable.read(path)
    gradebook = cells_by_student(table)
    if not gradebook:
        return False

    exercises = _written_headings(ledger) - {*GRADEBOOK_COLUMNS, *ledger.own_columns}
    headings = [unescape_formula(heading) for heading in table.rows[0] if heading]
    exercise_headings = [heading for heading in headings if heading in exercises]
    ledger.own_columns = [
        each for each in headings if each not in exercises.union(GRADEBOOK_COLUMNS)
    ]

    students = _students_by_cell_text(ledger)
    current: GradebookCells = {}
    for name, cells in gradebook.items():
        student = (
            students.get(name)
            or _find_renamed_student(cells, gradebook, ledger)
            or ledger.add_student(name)
        )
        current[student.label] = cells
        written = [copy[student.label] for copy in ledger.written if student.label in copy]
        row = _RowVersions(cells, written)
        _apply_overrides(path, student, row, exercise_headings)
        _apply_reason(student, row)
        for heading in ledger.own_columns:
            student.typed[heading] = cells.get(heading, "")

    _drop_deleted_students(ledger, current)
    ledger.written = [current]
    return True


def _written_headings(ledger: Ledger) -> set[str]:
    headings: set[str] = set()
    for gradebook in ledger.written:
        for cells in gradebook.values():
            headings.update(cells)
    return headings


def _students_by_cell_text(ledger: Ledger) -> dict[str, StudentRecord]:
    """Index the students by label. A numeric label is also listed as Excel would rewrite it."""
    by_label = {student.label: student for student in ledger.present_students}
    by_number = {}
    for label, student in by_label.items():
        # Excel turns the name 007 into 7.
        number = parse_number(label)
        if number is not None:
            by_number[format_points(number)] = student
    return by_number | by_label


def _find_renamed_student(
    cells: dict[str, str], gradebook: GradebookCells, ledger: Ledger
) -> StudentRecord | None:
    """Use a row's id to find its student, in case the instructor has corrected the name."""
    for student in ledger.present_students:
        if student.id and student.id == cells.get("id") and student.label not in gradebook:
            return student
    return None


def _apply_overrides(
    path: Path, student: StudentRecord, row: _RowVersions, exercises: list[str]
) -> None:
    """Set an override for each edited mark. An emptied cell removes its override."""
    row_sum = sum(parse_number(row.current.get(name, "")) or 0 for name in exercises)
    for heading in [*exercises, "total"]:
        if not row.is_edited(heading):
            continue
        cell = row.current[heading]
        points = parse_number(cell)
        if cell.strip() and points is None:
            raise ValueError(
                f"{path} has {cell!r} for {student.label} under {heading}. Put a number there, and "
                "any words under `reason`. An empty cell brings back the checker's mark."
            )
        if points is None or (heading == "total" and abs(points - row_sum) < TOTAL_TOLERANCE):
            student.overrides.pop(heading, None)
        else:
            student.overrides[heading] = points
            student.edited.append(heading)


def _apply_reason(student: StudentRecord, row: _RowVersions) -> None:
    if row.is_edited("reason"):
        student.typed["reason"] = row.current["reason"].strip()
    # Each run overwrites the `notes` column, so text that was typed there is moved to `reason`.
    if row.is_edited("notes"):
        written_notes = row.written[-1].get("notes", "") if row.written else ""
        added_text = row.current["notes"].replace(written_notes, "").strip(" |")
        reason = student.typed.get("reason", "")
        if added_text and added_text != reason:
            reason = f"{reason} | {added_text}" if reason else added_text
        student.typed["reason"] = reason


def _drop_deleted_students(ledger: Ledger, current: GradebookCells) -> None:
    """Drop from the class each student whose row the instructor has deleted."""
    for student in ledger.present_students:
        had_a_row = all(student.label in gradebook for gradebook in ledger.written)
        if had_a_row and student.label not in current:
            student.present = False
            student.sent = {}
