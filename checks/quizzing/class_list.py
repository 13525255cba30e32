"""Read who gets a paper, from a list of names, a spreadsheet, or a course system's gradebook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from checks.grading import moodle_worksheet
from checks.grading.sheets import CsvTable, find_column, heading_key, read_table
from checks.quizzing.sampling import QuizTaker

# Headings, in lower case and without spaces or punctuation. In each tuple, earlier ones are
# preferred.
FULL_NAME_HEADINGS = ("fullname", "studentname", "name", "student", "names", "students")
LAST_NAME_HEADINGS = ("lastname", "surname", "familyname")
FIRST_NAME_HEADINGS = ("firstname", "givenname")
ID_HEADINGS = (
    "id",
    "studentid",
    "studentnumber",
    "identifier",
    "orgdefinedid",
    "idnumber",
    "username",
    "emailaddress",
    "email",
)
CLASS_LIST_HEADINGS = FULL_NAME_HEADINGS + LAST_NAME_HEADINGS + FIRST_NAME_HEADINGS + ID_HEADINGS
#: The rows of Canvas's gradebook with these names are not students.
NOT_STUDENTS = ("pointspossible", "studenttest", "teststudent")
#: A plain list has no quotes around a name such as Lee, Ann. Read as CSV, that name is split into
#: several columns.
PLAIN_NAME_COLUMNS = (0, 1, 2)
MAX_STUDENT_NAME_LENGTH = 120


@dataclass(frozen=True)
class _ClassListLayout:
    """Where the students are in a file."""

    student_rows: list[list[str]]
    name_columns: Sequence[int]
    id_column: int | None


def read_class(path: Path) -> list[QuizTaker]:
    """Return the students in a file, in its order. Raise `ValueError` if it is not a class list."""
    table = read_table(path, CLASS_LIST_HEADINGS)
    rows = [[" ".join(cell.split()) for cell in row] for row in table.rows]
    layout = _detect_layout(path, replace(table, rows=rows))

    students = []
    listed: set[tuple[str, str]] = set()
    for row in layout.student_rows:
        name_parts = [_cell_at(row, column) for column in layout.name_columns]
        name = ", ".join(part for part in name_parts if part)
        student_id = _cell_at(row, layout.id_column)
        if len(name) > MAX_STUDENT_NAME_LENGTH:
            raise ValueError(f'{path} has {name[:40]!r} for a name. Save it as "CSV UTF-8".')
        if not (name or student_id) or heading_key(name) in NOT_STUDENTS + FULL_NAME_HEADINGS:
            continue
        # Two rows with the same name are two students, unless they also have the same id.
        if student_id and (name, student_id) in listed:
            continue
        listed.add((name, student_id))
        students.append(QuizTaker(name or student_id, student_id))
    if not students:
        raise ValueError(f"{path} has no students in it.")
    return students


def _cell_at(row: list[str], column: int | None) -> str:
    return row[column] if column is not None and column < len(row) else ""


def _detect_layout(path: Path, table: CsvTable) -> _ClassListLayout:
    rows = table.rows
    heading_row = table.heading_row(CLASS_LIST_HEADINGS)
    if heading_row is not None and (name_columns := find_name_columns(rows[heading_row])):
        headings = rows[heading_row]
        student_rows = rows[heading_row + 1 :]
        if not any(headings[1:]) and all(map(_is_only_a_name, student_rows)):
            name_columns = PLAIN_NAME_COLUMNS
        return _ClassListLayout(student_rows, name_columns, find_column(headings, *ID_HEADINGS))

    # Moodle's headings may be in any language, and an anonymous worksheet has no names.
    if worksheet := moodle_worksheet.split_worksheet(table):
        headings, student_rows, other_rows = worksheet
        if len(other_rows) < len(student_rows):
            name_column = moodle_worksheet.name_column(headings, student_rows)
            return _ClassListLayout(student_rows, [name_column], id_column=0)

    rows = _without_title(rows)
    if not all(map(_is_only_a_name, rows)):
        raise ValueError(
            f'{path} has several columns, and none is headed "Name", or "First name" and '
            '"Last name". Add that heading, or give a file with one name on each line.'
        )
    return _ClassListLayout(rows, PLAIN_NAME_COLUMNS, id_column=None)


def _without_title(rows: list[list[str]]) -> list[list[str]]:
    """Remove a first line such as "Group 3" from a list in which no name has a digit."""
    has_digit = [re.search(r"\d", "".join(row)) is not None for row in rows]
    return rows[1:] if len(rows) > 1 and has_digit[0] and not any(has_digit[1:]) else rows


def find_name_columns(headings: list[str]) -> Sequence[int]:
    """Return the columns that make up a name, with the last name first. There may be none."""
    last = find_column(headings, *LAST_NAME_HEADINGS)
    first = find_column(headings, *FIRST_NAME_HEADINGS)
    if last is not None and first is not None:
        return [last, first]
    full = find_column(headings, *FULL_NAME_HEADINGS)
    return [column for column in (last, full, first) if column is not None]


def _is_only_a_name(row: list[str]) -> bool:
    """Return whether a row can be one name that its commas have split into cells."""
    if any(row[len(PLAIN_NAME_COLUMNS) :]):
        return False
    has_several_cells = any(row[1:])
    has_id_or_email = re.search(r"[\d@]", "".join(row)) is not None
    return not (has_several_cells and has_id_or_email)
