"""Read the gradebook as the instructor saved it, and find the student of each row."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from checks.grading.ledger import StudentRecord
from checks.grading.name_index import NameIndex
from checks.grading.roster import row_text
from checks.grading.sheets import (
    LOST_CHARACTER,
    format_points,
    heading_key,
    parse_number,
    read_table,
    unescape_formula,
)

#: One row of the gradebook, by heading.
RowCells = dict[str, str]


@dataclass
class EditedSheet:
    path: Path
    headings: list[str] = field(default_factory=list)
    #: The headings that were made up for columns that had text, but no heading.
    made_up_headings: list[str] = field(default_factory=list)
    rows: dict[StudentRecord, RowCells] = field(default_factory=dict)
    #: The rows of students who are not in the class yet.
    new_rows: list[RowCells] = field(default_factory=list)
    #: Whether some row could not be matched. A student who has no row may then be that row's.
    has_unmatched_rows: bool = False
    #: For each thing that was typed and cannot count, a phrase that quotes it and says why.
    set_aside: list[str] = field(default_factory=list)


def read_edited_sheet(
    path: Path, known_headings: list[str], students: list[StudentRecord]
) -> EditedSheet:
    """Read a gradebook. If it has no row of headings, the result has no headings and no rows."""
    table = read_table(path, known_headings)
    sheet = EditedSheet(path)
    rows = [[unescape_formula(cell).strip() for cell in row] for row in table.rows]
    heading_row = table.heading_row(known_headings) or 0
    below = rows[heading_row + 1 :]
    columns = _name_columns(rows[heading_row], below, known_headings) if rows else {}
    if "student" not in columns:
        sheet.set_aside.append("the whole file, as it has no column headed `student`")
        return sheet

    sheet.headings = list(columns)
    sheet.made_up_headings = [name for name, n in columns.items() if not rows[heading_row][n]]
    for row in rows[:heading_row]:
        sheet.set_aside.append(f'"{row_text(row)}", above the headings')
    cells = [{heading: row[column] for heading, column in columns.items()} for row in below]
    _RowMatcher(sheet, students).match(cells)
    return sheet


def as_cp1252(text: str) -> str:
    """Return a text as it is after Excel has saved it as plain CSV on a Western system."""
    return text.encode("cp1252", "replace").decode("cp1252")


def _name_columns(cells: list[str], rows: list[list[str]], known: list[str]) -> dict[str, int]:
    """Give each column that is in use a heading of its own. A known one gets our spelling."""
    spellings = {heading_key(each): each for each in reversed(known) if heading_key(each)}
    spellings |= {as_cp1252(each): each for each in known if as_cp1252(each) != each}
    exact = set(cells).intersection(known)
    columns: dict[str, int] = {}
    for column, cell in enumerate(cells):
        if not cell and not any(row[column] for row in rows):
            continue
        heading = cell or f"column {column + 1}"
        spelling = spellings.get(cell) or spellings.get(heading_key(cell))
        if spelling and cell not in exact and spelling not in exact:
            heading = spelling
        while heading in columns:
            heading += " (another)"
        columns[heading] = column
    return columns


def _as_spreadsheets_save(text: str) -> str:
    """Return a number in one form, since a spreadsheet turns 007 into 7."""
    number = parse_number(text)
    return format_points(number) if number is not None and abs(number) < 1e9 else text


class _RowMatcher:
    """Gives each row of a sheet to the student whose label, id or name it has."""

    def __init__(self, sheet: EditedSheet, students: list[StudentRecord]) -> None:
        self._sheet = sheet
        self._by_label = {_as_spreadsheets_save(each.label): each for each in students}
        self._by_label |= {each.label.strip(): each for each in students}
        self._by_id: dict[str, list[StudentRecord]] = defaultdict(list)
        self._names = NameIndex()
        for student in students:
            self._names.add(student.label.strip(), student.name, student.id)
            if student.id:
                self._by_id[_as_spreadsheets_save(student.id)].append(student)

    def match(self, rows: list[RowCells]) -> None:
        # Rows that still have our label go first, so that no other row can take their student.
        for row in sorted(rows, key=lambda row: row["student"] not in self._by_label):
            if problem := self._place(row):
                self._sheet.set_aside.append(f'the row "{row_text(list(row.values()))}", {problem}')
                self._sheet.has_unmatched_rows |= bool(row["student"])

    def _place(self, row: RowCells) -> str:
        """Add a row to the sheet, or return the reason why it cannot be added."""
        name = row["student"]
        named = self._students_named(name)
        with_id = self._by_id.get(_as_spreadsheets_save(row.get("id", "")), [])
        fits = [student for student in with_id if student in named]
        if with_id and named and not fits:
            return f"whose id is that of {with_id[0].label}"
        fits = fits or with_id or list(named)
        if not with_id and row.get("id") and name not in self._by_label:
            # A namesake with another id is another student.
            fits = [student for student in fits if not student.id]

        if len(fits) > 1:
            return f"which may be {' or '.join(sorted(student.label for student in fits))}"
        if fits:
            is_repeated = self._sheet.rows.setdefault(fits[0], row) != row
            return f"as {fits[0].label} has a row already" if is_repeated else ""
        if not name:
            return "which has no student"
        if LOST_CHARACTER in name:
            return 'whose name has lost some letters (save the file as "CSV UTF-8")'
        self._sheet.new_rows.append(row)
        return ""

    def _students_named(self, name: str) -> set[StudentRecord]:
        if name in self._by_label:
            return {self._by_label[name]}
        if LOST_CHARACTER in name:
            return set()
        return {self._by_label[label] for label in self._names.find(name)}
