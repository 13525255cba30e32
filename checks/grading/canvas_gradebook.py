"""Read the gradebook that Canvas exports."""

import re
from dataclasses import replace

from checks.grading.roster import (
    Roster,
    RosterEntry,
    choose_column,
    login_columns,
    row_text,
    same_words,
)
from checks.grading.sheets import CsvTable, find_column, heading_key

#: The columns that say who a student is, spelled and ordered as Canvas's importer needs them.
IDENTITY_HEADINGS = (
    "Student",
    "LastName",
    "FirstName",
    "ID",
    "SIS User ID",
    "SIS Login ID",
    "Integration ID",
    "Root Account",
    "Section",
)
#: The heading of an assignment is its title and its id, such as "Homework 2 (71)".
ASSIGNMENT_HEADING = re.compile(r"(?P<title>.*) \(\d+\)", re.S)
#: The first cell of the row that holds each assignment's maximum.
POINTS_POSSIBLE = "Points Possible"
#: The separators that the importer accepts.
IMPORT_SEPARATORS = (",", ";")


def read_canvas(table: CsvTable, column_name: str) -> Roster | None:
    """Return the roster, or None if the table is not Canvas's gradebook.

    Only the identity columns and the assignment's are kept. Canvas imports every column that it is
    given, so an old column would undo the marks that were entered after the export.
    """
    heading_row = table.heading_row(IDENTITY_HEADINGS)
    if heading_row is None:
        return None
    headings = [heading.strip() for heading in table.rows[heading_row]]
    found = {heading: find_column(headings, heading) for heading in IDENTITY_HEADINGS}
    identity = {heading: column for heading, column in found.items() if column is not None}
    if not ({"Student", "ID"} <= identity.keys() or {"LastName", "FirstName", "ID"} <= {*identity}):
        return None

    mark_column = _find_assignment(headings, column_name)
    kept_columns = [*identity.values(), mark_column]
    rows = [[*identity, headings[mark_column]]]
    id_column = rows[0].index("ID")
    logins = login_columns(rows[0])
    entries: list[RosterEntry] = []
    other_rows = []
    maximum_cell = ""
    for all_cells in table.rows[heading_row + 1 :]:
        cells = [all_cells[column] for column in kept_columns]
        student_id = cells[id_column] = cells[id_column].strip().removesuffix(".0")
        if heading_key(cells[0]) == heading_key(POINTS_POSSIBLE):
            cells[0] = cells[0].replace(cells[0].strip(), POINTS_POSSIBLE)
            maximum_cell = cells[-1]
        elif student_id:
            _require_whole_id(student_id)
            name = row_text(cells[:id_column])
            own_logins = tuple(cells[column].strip() for column in logins)
            entries.append(RosterEntry(len(rows), student_id, name, own_logins))
        elif entries or any(cell.strip() for cell in cells[:-1]):
            # The only other row that Canvas writes is "Manual Posting", above the students.
            other_rows.append(row_text(all_cells))
            continue
        rows.append(cells)

    separator = table.separator if table.separator in IMPORT_SEPARATORS else ","
    upload = replace(table, rows=rows, separator=separator)
    return Roster("canvas", upload, entries, len(identity), maximum_cell, tuple(other_rows))


def _find_assignment(headings: list[str], name: str) -> int:
    """Return the assignment that is called `name`, or the only one if `name` is empty."""
    offered = []
    matches = []
    for column, heading in enumerate(headings):
        if parts := ASSIGNMENT_HEADING.fullmatch(heading):
            offered.append(column)
            if not name or same_words(heading, name) or same_words(parts["title"], name):
                matches.append(column)
    return choose_column(headings, matches, offered, name)


def _require_whole_id(student_id: str) -> None:
    if not student_id.isdigit():
        raise ValueError(
            f"has {student_id!r} for an id, which is not a whole number. Excel rounds long "
            "numbers, so use the file as it was downloaded."
        )
