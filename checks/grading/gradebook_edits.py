"""Find what the instructor has changed in the gradebook, and copy it into the ledger.

An edit is a cell that differs from the copy of the gradebook that the ledger keeps. An edit that
cannot count is added to the sheet's `set_aside`, so that the caller keeps the file and says so.
"""

from dataclasses import dataclass
from pathlib import Path

from checks.assignment import GRADEBOOK_COLUMNS
from checks.grading.edited_sheet import EditedSheet, RowCells, as_cp1252, read_edited_sheet
from checks.grading.gradebook import EXTENSION, LATE
from checks.grading.ledger import GradebookCells, Ledger, StudentRecord
from checks.grading.roster import row_text
from checks.grading.sheets import CsvTable, parse_number, unescape_formula

#: A typed total that is this close to the sum of its row is not an override.
TOTAL_TOLERANCE = 1e-3
#: What each word under `late` means.
LATE_DECISIONS = {EXTENSION: EXTENSION, LATE: LATE, "yes": LATE}
#: These cells mean the same in any letter case.
CASELESS_HEADINGS = ("student", "notes", "late", "id")


def cells_by_student(table: CsvTable) -> GradebookCells:
    """Index the cells of a gradebook that we wrote, by student and heading."""
    headings, *rows = [[unescape_formula(cell) for cell in row] for row in table.rows]
    return {row[0]: dict(zip(headings, row)) for row in rows}


@dataclass(frozen=True)
class _RowVersions:
    """One student's cells by heading, as they are in the file and as they were before."""

    current: RowCells
    #: The newest version is last. There is none for a row that the instructor added.
    earlier: list[RowCells]

    def is_edited(self, heading: str) -> bool:
        """Return whether a cell has changed, by more than saving the file can change it."""
        if heading not in self.current:
            return False
        cell = " ".join(self.current[heading].split())
        old_cells = [" ".join(row.get(heading, "").split()) for row in self.earlier] or [""]
        old_cells += [as_cp1252(old) for old in old_cells]
        if heading in CASELESS_HEADINGS:
            cell, old_cells = cell.casefold(), [old.casefold() for old in old_cells]
        number = parse_number(cell)
        is_same_number = number is not None and number in map(parse_number, old_cells)
        return cell not in old_cells and not is_same_number


class GradebookEditor:
    """Applies the edits of grades.csv, and then those of grades.xlsx, to a ledger."""

    def __init__(self, ledger: Ledger) -> None:
        #: Sentences on edits that count, but perhaps not as the instructor expects.
        self.messages: list[str] = []
        self._ledger = ledger
        self._written = list(ledger.written)
        written_headings: dict[str, str] = {}
        for gradebook in ledger.written:
            written_headings |= next(iter(gradebook.values()), {})
        others = {*GRADEBOOK_COLUMNS, *ledger.own_columns}
        self._exercises = [heading for heading in written_headings if heading not in others]
        #: The text of each edit that has been applied, by student and heading.
        self._applied: dict[tuple[StudentRecord, str], str] = {}

    def apply_gradebook(self, path: Path) -> EditedSheet:
        """Apply the edits in grades.csv. Deleting a row or a column there removes it."""
        sheet = self._read(path)
        if not sheet.headings:
            return sheet
        for heading in set(self._ledger.own_columns).difference(sheet.headings):
            for student in self._ledger.students:
                student.typed.pop(heading, None)
        self._ledger.own_columns = self._own_columns(sheet)
        self._apply(sheet, self._written)
        if sheet.rows and not sheet.has_unmatched_rows:
            self._drop_deleted_students(sheet)
        current = {student.label: cells for student, cells in sheet.rows.items()}
        # A student whose row could not be matched has not been deleted.
        self._ledger.written = [(self._written[-1] if self._written else {}) | current]
        return sheet

    def apply_workbook(self, path: Path, predates_last_run: bool) -> EditedSheet:
        """Apply the edits that were made in grades.xlsx since it was last read."""
        sheet = self._read(path)
        students = self._ledger.students
        last_read = {each.label: each.workbook_row for each in students if each.workbook_row}
        # The row of a student who has since been dropped is not a new row.
        dropped = {student.label for student in students if not student.present}
        sheet.new_rows = [row for row in sheet.new_rows if row["student"] not in dropped]
        if predates_last_run and not last_read:
            # An edit cannot be told from a mark that the checker gave in some earlier run.
            sheet.set_aside.append("the whole file, as it is older than the last run's marks")
        else:
            known = {*self._ledger.own_columns, *next(iter(last_read.values()), {})}
            self._ledger.own_columns += [h for h in self._own_columns(sheet) if h not in known]
            self._apply(sheet, [last_read, *self._written])
        for student, cells in sheet.rows.items():
            student.workbook_row = cells
        return sheet

    def _read(self, path: Path) -> EditedSheet:
        known = [*GRADEBOOK_COLUMNS, *self._exercises, *self._ledger.own_columns]
        sheet = read_edited_sheet(path, known, self._ledger.present_students)
        for heading in sheet.made_up_headings:
            if heading not in known:
                self.messages.append(f'Text under no heading is kept under "{heading}".')
        return sheet

    def _own_columns(self, sheet: EditedSheet) -> list[str]:
        ours = {*GRADEBOOK_COLUMNS, *self._exercises}
        return [heading for heading in sheet.headings if heading not in ours]

    def _apply(self, sheet: EditedSheet, earlier: list[GradebookCells]) -> None:
        self._add_new_students(sheet)
        for student, cells in sheet.rows.items():
            versions = [each[student.label] for each in earlier if student.label in each]
            row = _RowVersions(cells, versions)
            # `notes` goes last, since its text is added to the `reason`.
            for heading in sorted(cells, key=lambda each: each == "notes"):
                if row.is_edited(heading) and (why := self._edit(sheet, student, row, heading)):
                    typed = f'"{cells[heading]}"' if cells[heading] else "the empty cell"
                    sheet.set_aside.append(f"{typed} under {heading} for {student.label}, {why}")

    def _add_new_students(self, sheet: EditedSheet) -> None:
        """Add a student for each new row that has something to remember, and a name of its own."""
        added: dict[str, StudentRecord] = {}
        for cells in sheet.new_rows:
            name = cells["student"]
            has_content = any(cell for heading, cell in cells.items() if heading != "student")
            if name in added or not has_content:
                why = "whose name is used twice" if has_content else "which has only a name"
                sheet.set_aside.append(f'the row "{row_text(list(cells.values()))}", {why}')
                sheet.has_unmatched_rows = True
            else:
                added[name] = self._ledger.add_student(name)
                sheet.rows[added[name]] = cells
        if added:
            self.messages.append(f"New rows in {sheet.path.name}: {'; '.join(added)}.")

    def _edit(
        self, sheet: EditedSheet, student: StudentRecord, row: _RowVersions, heading: str
    ) -> str:
        """Apply one edit, or return the reason why it cannot count."""
        cell = row.current[heading]
        if self._applied.setdefault((student, heading), cell) != cell:
            return "as grades.csv has another edit there"
        if heading in ("total", *self._exercises):
            self._set_override(sheet.path, student, row, heading)
        elif heading == "student":
            return "" if cell == student.label else "as names come from the submitted files"
        elif heading == "id":
            return _set_id(student, cell)
        elif heading == "late":
            return _set_lateness(student, cell)
        elif heading == "notes":
            self._move_note_to_reason(student, row)
        else:
            student.typed[heading] = cell
        return ""

    def _set_override(
        self, path: Path, student: StudentRecord, row: _RowVersions, heading: str
    ) -> None:
        """Set an override. An emptied cell removes it."""
        cell = row.current[heading]
        points = parse_number(cell)
        if cell and points is None:
            raise ValueError(
                f"{path} has {cell!r} for {student.label} under {heading}. Put a number there, and "
                "any words under `reason`. An empty cell brings back the checker's mark."
            )
        if points is None or (heading == "total" and self._is_sum_of_row(points, row.current)):
            student.overrides.pop(heading, None)
            return
        student.overrides[heading] = points
        student.edited.append(heading)
        if heading not in student.checked_overrides:
            student.checked_overrides.append(heading)

    def _is_sum_of_row(self, total: float, cells: RowCells) -> bool:
        numbers = [parse_number(cells.get(name, "")) for name in self._exercises]
        marks = [number for number in numbers if number is not None]
        return bool(marks) and abs(total - sum(marks)) < TOTAL_TOLERANCE

    def _move_note_to_reason(self, student: StudentRecord, row: _RowVersions) -> None:
        """Each run overwrites the `notes` column, so text that was typed there is moved."""
        text = row.current["notes"]
        for version in reversed(row.earlier):
            written = version.get("notes", "")
            text = text.replace(written, "").replace(as_cp1252(written), "").strip(" |")
        reason = student.typed.get("reason", "")
        if text and text not in reason:
            student.typed["reason"] = f"{reason} | {text}" if reason else text
            self.messages.append(
                f'"{text}" has moved from `notes` to `reason` for {student.label}. Students see '
                "the reason for an override, so put a private note in a column of your own."
            )

    def _drop_deleted_students(self, sheet: EditedSheet) -> None:
        """Drop from the class each student whose row the instructor has deleted."""
        for student in self._ledger.present_students:
            had_a_row = all(student.label in gradebook for gradebook in self._written)
            if had_a_row and student not in sheet.rows:
                student.present = False
                student.sent = {}


def _set_id(student: StudentRecord, cell: str) -> str:
    """Give an id to a student who came with none, or return the reason why it cannot be set."""
    has_system_id = student.id and not student.typed.get("id")
    if has_system_id or student.system == "moodle":
        return "as the course system says who this is"
    student.id = student.typed["id"] = cell
    return ""


def _set_lateness(student: StudentRecord, cell: str) -> str:
    """Record a decision on lateness, or return the reason why the cell is not one."""
    if cell.casefold() in LATE_DECISIONS:
        student.typed["late"] = LATE_DECISIONS[cell.casefold()]
    elif not cell and "late" in student.typed:
        del student.typed["late"]
    else:
        return f"as only `{EXTENSION}` (an extension) and `{LATE}` count there"
    return ""
