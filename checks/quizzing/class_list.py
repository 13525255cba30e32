"""Read who gets a paper, from a list of names, a spreadsheet, or a course system's gradebook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from checks.grading.sheets import CsvTable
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
#: The rows of Canvas's gradebook with these names are not students.
NOT_STUDENTS = ("Points Possible", "Student, Test", "Test Student")
#: How many rows, such as a title, may stand above the headings.
MAX_ROWS_ABOVE_HEADINGS = 5
#: A plain list has no quotes around a name such as Lee, Ann. Read as CSV, that name is split into
#: several columns.
PLAIN_NAME_COLUMNS = (0, 1, 2)
MAX_CLASS_LIST_BYTES = 20_000_000
MAX_STUDENT_NAME_LENGTH = 120


@dataclass(frozen=True)
class _ClassListLayout:
    """Where the students are in a file."""

    student_rows: list[list[str]]
    name_columns: Sequence[int]
    id_column: int | None


def read_class(path: Path) -> list[QuizTaker]:
    """Return the students in a file, in its order. Raise `ValueError` if it is not a class list."""
    if path.stat().st_size > MAX_CLASS_LIST_BYTES:
        raise ValueError(
            f"{path} is over {MAX_CLASS_LIST_BYTES // 10**6} MB, which is too large for a roster."
        )
    rows = [[" ".join(cell.split()) for cell in row] for row in CsvTable.read(path).rows]
    layout = _detect_layout(path, [row for row in rows if any(row)])

    students = []
    listed: set[tuple[str, str]] = set()
    for row in layout.student_rows:
        name_parts = [_cell_at(row, column) for column in layout.name_columns]
        name = ", ".join(part for part in name_parts if part)
        student_id = _cell_at(row, layout.id_column)
        if len(name) > MAX_STUDENT_NAME_LENGTH or "\0" in name:
            raise ValueError(f'{path} has {name[:40]!r} for a name. Save it as "CSV UTF-8".')
        if not (name or student_id) or name in NOT_STUDENTS:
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


def _detect_layout(path: Path, rows: list[list[str]]) -> _ClassListLayout:
    for index, row in enumerate(rows[: MAX_ROWS_ABOVE_HEADINGS + 1]):
        headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
        if name_columns := _find_name_columns(headings):
            if len(headings) == 1:
                name_columns = PLAIN_NAME_COLUMNS
            id_column = _find_column(headings, ID_HEADINGS)
            return _ClassListLayout(rows[index + 1 :], name_columns, id_column)

    # Moodle's headings may be in any language, so its worksheet is recognised by the other rows.
    if len(rows) > 1 and not _is_moodle_row(rows[0]) and all(map(_is_moodle_row, rows[1:])):
        return _ClassListLayout(rows[1:], name_columns=[1], id_column=0)

    if not all(map(_is_only_a_name, rows)):
        raise ValueError(
            f'{path} has several columns, and none is headed "Name", or "First name" and '
            '"Last name". Add that heading, or give a file with one name on each line.'
        )
    return _ClassListLayout(rows, PLAIN_NAME_COLUMNS, id_column=None)


def _find_column(headings: list[str], known_headings: Sequence[str]) -> int | None:
    for heading in known_headings:
        if heading in headings:
            return headings.index(heading)
    return None


def _find_name_columns(headings: list[str]) -> Sequence[int]:
    """Return the columns that make up a name, with the last name first. There may be none."""
    last = _find_column(headings, LAST_NAME_HEADINGS)
    first = _find_column(headings, FIRST_NAME_HEADINGS)
    if last is not None and first is not None:
        return [last, first]
    full = _find_column(headings, FULL_NAME_HEADINGS)
    return [column for column in (last, full, first) if column is not None]


def _is_moodle_row(row: list[str]) -> bool:
    """Return whether a row has four cells or more, and starts like "Participant 5501"."""
    return len(row) >= 4 and re.fullmatch(r"\D+\d+", row[0]) is not None


def _is_only_a_name(row: list[str]) -> bool:
    """Return whether a row can be one name that its commas have split into cells."""
    if any(row[len(PLAIN_NAME_COLUMNS) :]):
        return False
    has_several_cells = any(row[1:])
    has_id_or_email = re.search(r"[\d@]", "".join(row)) is not None
    return not (has_several_cells and has_id_or_email)
