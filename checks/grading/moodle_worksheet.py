"""Read Moodle's grading worksheet.

Its headings are in the teacher's language, but its columns always have this order. Those in
brackets may be absent.

    identifier, [full name, [email and other ids]], status, [group], [marker], grade, maximum grade,
    [workflow state], grade can be changed, the times of changes, [feedback comments]
"""

import re
from collections import Counter
from dataclasses import replace

from checks.grading.roster import (
    LOGIN_HEADINGS,
    Roster,
    RosterEntry,
    choose_column,
    login_columns,
    row_text,
    same_words,
)
from checks.grading.sheets import CsvTable, find_column, heading_key, parse_number

#: Spelled as Moodle's importer needs them.
ENGLISH_HEADINGS = (
    "Identifier",
    "Full name",
    *LOGIN_HEADINGS,
    "Status",
    "Group",
    "Grade",
    "Maximum grade",
    "Grade can be changed",
    "Last modified (submission)",
    "Last modified (grade)",
    "Feedback comments",
)
#: The first cell of a student's row, such as "Participant 5501" in any language.
PARTICIPANT = re.compile(r"\s*(?P<word>\D+?)\s*(?P<id>\d+)\s*")
#: A worksheet has at least the identifier, the status, the grade and the maximum.
MIN_COLUMNS = 4
#: This stands between the parts of a status, as in "Submitted for grading - 2 hours late".
STATUS_SEPARATOR = re.compile(r"\s+[-–](?=\s|$)")
#: Only three parts of a status have a number: how late the work is, how overdue it is, and the date
#: of an extension. The last two have a colon or a year.
NOT_LATENESS = re.compile(r"[:：]|\d{4}")


def split_worksheet(table: CsvTable) -> tuple[list[str], list[list[str]], list[list[str]]] | None:
    """Return the headings, the students' rows, and the other rows below the headings.

    Return None if the table is not a worksheet.
    """
    if not table.rows or len(table.rows[0]) < MIN_COLUMNS:
        return None
    heading_row = table.heading_row(["Identifier"])
    if heading_row is not None and (moved := find_column(table.rows[heading_row], "Identifier")):
        table = replace(table, rows=[[r[moved], *r[:moved], *r[moved + 1 :]] for r in table.rows])
    words = [_participant_word(row) for row in table.rows]
    counts = Counter(word for word in words if word)
    if not counts:
        return None
    # A title such as "Homework 2" looks like a participant too, so on a tie the later word wins.
    word = max(reversed(counts), key=lambda each: counts[each])
    first = words.index(word)
    if first == 0:
        return None
    rows = list(zip(words, table.rows))[first:]
    students = [row for each, row in rows if each == word]
    others = [row for each, row in rows if each != word]
    headings = table.rows[first - 1 if heading_row is None else heading_row]
    return [heading.strip() for heading in headings], students, others


def name_column(headings: list[str], rows: list[list[str]]) -> int:
    """Return the column of the names. An anonymous worksheet has only the identifiers."""
    named = find_column(headings, "Full name")
    if named is not None:
        return named
    return 0 if _status_column(headings, rows) == 1 else 1


def read_moodle(table: CsvTable, column_name: str) -> Roster | None:
    """Return the roster, or None if the table is not Moodle's worksheet."""
    parts = split_worksheet(table)
    if parts is None:
        return None
    headings, rows, other_rows = parts
    is_translated = find_column(headings, "Grade") is None
    if not is_translated:
        spellings = {heading_key(heading): heading for heading in ENGLISH_HEADINGS}
        headings = [spellings.get(heading_key(heading), heading) for heading in headings]

    grade = _grade_column(headings, rows, column_name)
    maximum = find_column(headings, "Maximum grade") or grade + 1
    has_maximum = maximum < len(headings) and _is_constant_number(rows, maximum)
    if not has_maximum and not column_name:
        raise ValueError(
            "has no maximum grade that is the same in every row. Set the assignment to be graded "
            "in points, and download the worksheet again."
        )

    name = name_column(headings, rows)
    status = _status_column(headings, rows)
    teams = _team_columns(headings, status, grade, is_translated)
    logins = login_columns(headings)
    entries = []
    for row_index, row in enumerate(rows, start=1):
        cells = [cell.strip() for cell in row]
        word, student_id = PARTICIPANT.findall(cells[0])[0]
        state, *remarks = STATUS_SEPARATOR.split(cells[status] if status else "")
        entry = RosterEntry(
            row_index,
            student_id,
            cells[name],
            logins=tuple(cells[column] for column in logins),
            status=state,
            lateness=_lateness(remarks, is_translated),
            teams=tuple(cells[column] for column in teams),
            anonymous_name=word,
        )
        entries.append(entry)

    # The importer expects commas, unless it is told otherwise.
    upload = replace(table, rows=[headings, *rows], separator=",")
    maximum_cell = rows[0][maximum] if has_maximum else ""
    others = tuple(map(row_text, other_rows))
    return Roster("moodle", upload, entries, grade, maximum_cell, others, is_translated)


def _participant_word(row: list[str]) -> str:
    """Return the word before the id in a row that may be a student's, or else ""."""
    match = PARTICIPANT.fullmatch(row[0])
    return match["word"].casefold() if match and any(row[1:]) else ""


def _grade_column(headings: list[str], rows: list[list[str]], column_name: str) -> int:
    offered = list(range(1, len(headings)))
    name = column_name or ("Grade" if "Grade" in headings else "")
    if name:
        matches = [column for column in offered if same_words(headings[column], name)]
    else:
        matches = [column for column in offered[1:-2] if _looks_like_grades(rows, column)]
    return choose_column(headings, matches, offered, name)


def _looks_like_grades(rows: list[list[str]], column: int) -> bool:
    """Return whether a column has only numbers, and is followed by a maximum and then by words."""
    grades = [row[column] for row in rows if row[column].strip()]
    words = [row[column + 2].strip() for row in rows]
    return (
        all(parse_number(grade) is not None for grade in grades)
        and _is_constant_number(rows, column + 1)
        and all(word and parse_number(word) is None for word in words)
    )


def _is_constant_number(rows: list[list[str]], column: int) -> bool:
    """Return whether every row has the same number in a column, and it is not 0."""
    numbers = {parse_number(row[column]) for row in rows}
    return len(numbers) == 1 and all(numbers)


def _status_column(headings: list[str], rows: list[list[str]]) -> int | None:
    """Find the status by its heading, or else by the dashes that Moodle puts between its parts."""
    if headed := find_column(headings, "Status"):
        return headed
    for column in range(1, len(headings)):
        if all(STATUS_SEPARATOR.search(row[column]) for row in rows):
            return column
    return None


def _team_columns(
    headings: list[str], status: int | None, grade: int, is_translated: bool
) -> list[int]:
    """Return the columns that may hold the teams' names."""
    if not is_translated:
        return [headings.index("Group")] if "Group" in headings else []
    if status:
        return [status + 1] if status + 1 < grade else []
    return list(range(max(2, grade - 2), grade))


def _lateness(remarks: list[str], is_translated: bool) -> str:
    """Return the part of a status that says how late the work is, or "" if it was on time."""
    remark = remarks[0].strip() if remarks else ""
    if not re.search(r"\d", remark) or NOT_LATENESS.search(remark):
        return ""
    return remark if is_translated or remark.casefold().endswith(" late") else ""
