"""Read a roster, which is the gradebook that Canvas or Moodle exported, and fill in its marks.

Only one column is changed. Every other cell stays as it was.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from checks.catalog import Course
from checks.grading.gradebook import GradebookRow
from checks.grading.ledger import StudentRecord
from checks.grading.names import name_variants
from checks.grading.reports import Notices
from checks.grading.sheets import CsvTable, format_points, parse_number

#: The heading of an assignment in Canvas is its title and its id, such as "Homework 2 (71)".
CANVAS_ASSIGNMENT_HEADING = re.compile(r"(?P<title>.*) \(\d+\)", re.S)
#: What Canvas puts in the cell of a student who is excused from an assignment.
CANVAS_EXCUSED = "EX"
#: The first cell of a student's row in Moodle, such as "Participant 5501" in any language.
MOODLE_PARTICIPANT = re.compile(r"\D+\d+")
#: Moodle's status for late work, such as "Submitted for grading - 2 hours late".
MOODLE_LATE_STATUS = re.compile(r" - .*\d.* late\b")
#: A Moodle worksheet has at least the participant, the name, the mark and the maximum.
MIN_MOODLE_COLUMNS = 4
#: Columns that also identify a student. A file's name may be the student's value in one of them.
OTHER_ID_HEADINGS = ("SIS User ID", "SIS Login ID", "Email address", "ID number", "Username")


@dataclass(frozen=True, eq=False)
class RosterEntry:
    """One student in a roster."""

    #: The index of their row in the table, where the headings are row 0.
    row_index: int
    id: str
    name: str
    #: Their cells under `OTHER_ID_HEADINGS`, in lower case.
    other_ids: frozenset[str]
    late: bool = False


@dataclass(frozen=True)
class Roster:
    #: "canvas" or "moodle".
    system: str
    table: CsvTable
    entries: list[RosterEntry]
    #: The index of the column that receives the marks.
    mark_column: int
    #: The text of the cell that gives the assignment's maximum mark, or "" if there is none.
    maximum_cell: str

    def entries_for(self, student: StudentRecord) -> list[RosterEntry]:
        """Return the entries that match a student.

        Work that came through this course system is matched by id, and other work by its name.
        """
        if student.system == self.system and student.id:
            return [entry for entry in self.entries if entry.id == student.id]
        name = student.name.casefold()
        named_by_id = [each for each in self.entries if name == each.id or name in each.other_ids]
        if named_by_id:
            return named_by_id
        variants = name_variants(name)
        return [entry for entry in self.entries if name_variants(entry.name) & variants]

    def is_late(self, student: StudentRecord) -> bool:
        entries = self.entries_for(student)
        return len(entries) == 1 and entries[0].late

    def fill_in(self, rows: Sequence[GradebookRow], course: Course, notices: Notices) -> CsvTable:
        """Return a copy of the table with each student's total, scaled to the roster's maximum.

        Sentences are added to `notices` on what was done, and on who could not be given a mark.
        """
        table = replace(self.table, rows=[list(cells) for cells in self.table.rows])
        maximum = parse_number(self.maximum_cell) or course.total
        notices.messages.append(self._describe_column(maximum, course))

        rows_by_entry = self._match_rows(rows, notices)
        for entry, matching_rows in rows_by_entry.items():
            cells = _pad_row(table.rows[entry.row_index], self.mark_column + 1)
            table.rows[entry.row_index] = cells
            total = matching_rows[0].total
            if len(matching_rows) > 1:
                labels = " and ".join(row.student.label for row in matching_rows)
                problem = f"{labels} are all {entry.name}, whose cell is left as it was."
                notices.problems.append(problem)
            elif cells[self.mark_column].strip().upper() == CANVAS_EXCUSED:
                notices.messages.append(f"{entry.name} is excused, and stays so.")
            elif total is None:
                problem = f"{entry.name} is ungraded, so their cell is left as it was."
                notices.problems.append(problem)
            else:
                cells[self.mark_column] = self._format_mark(total * maximum / course.total)

        without_work = [entry.name for entry in self.entries if entry not in rows_by_entry]
        if names := [name for name in without_work if not _is_test_student(name)]:
            problem = f"No work from: {'; '.join(names)}. Their cells are as they were."
            notices.problems.append(problem)
        return table

    def _describe_column(self, maximum: float, course: Course) -> str:
        if maximum == course.total:
            scale = f"out of {format_points(maximum)}"
        else:
            scale = (
                f"scaled from {format_points(course.total)} to the sheet's "
                f"{format_points(maximum)} points"
            )
        return f'The marks are under "{self.table.rows[0][self.mark_column]}", {scale}.'

    def _format_mark(self, points: float) -> str:
        """Round to two decimals, and use a decimal comma if the roster's maximum has one."""
        mark = format_points(round(points, 2))
        has_decimal_comma = re.search(r",\d{1,2}$", self.maximum_cell.strip())
        return mark.replace(".", ",") if has_decimal_comma else mark

    def _match_rows(
        self, rows: Sequence[GradebookRow], notices: Notices
    ) -> dict[RosterEntry, list[GradebookRow]]:
        """Group the rows by their entry. A row that matches none or several becomes a problem."""
        rows_by_entry = defaultdict(list)
        for row in rows:
            label = row.student.label
            entries = self.entries_for(row.student)
            if not entries:
                notices.problems.append(f"{label} handed in work, and is not on the roster.")
            elif len(entries) > 1:
                ids = " or ".join(entry.id for entry in entries)
                notices.problems.append(f"{label} may be student {ids}. Name the work by its id.")
            else:
                entry = entries[0]
                rows_by_entry[entry].append(row)
                if entry.id != row.student.id:
                    message = f"{label} came with no id, and is taken for {entry.name}."
                    notices.messages.append(message)
        return rows_by_entry


def read_roster(path: Path, title: str, column_name: str) -> Roster:
    """Read Canvas's gradebook or Moodle's grading worksheet.

    The marks will go under `column_name`. If that is empty, they go under the assignment's `title`
    in Canvas, and in the grade column in Moodle.
    """
    table = CsvTable.read(path)
    headings = table.rows[0] if table.rows else []
    rows = [_pad_row(cells, len(headings)) for cells in table.rows[1:]]
    if headings[:2] == ["Student", "ID"] or headings[:3] == ["LastName", "FirstName", "ID"]:
        return _read_canvas(path, table, rows, column_name or title)
    first_cells = [cells[0] for cells in rows if any(cells)]
    all_are_participants = all(MOODLE_PARTICIPANT.fullmatch(cell) for cell in first_cells)
    if len(headings) >= MIN_MOODLE_COLUMNS and first_cells and all_are_participants:
        return _read_moodle(path, table, rows, column_name)
    raise ValueError(
        f"{path} is neither Canvas's gradebook, whose first line starts with Student and ID, nor "
        'Moodle\'s grading worksheet, whose rows start like "Participant 5501".'
    )


def _is_test_student(name: str) -> bool:
    """Return whether this is the made-up student that Canvas adds to a gradebook."""
    return name_variants(name) == name_variants("Test Student")


def _pad_row(cells: list[str], length: int) -> list[str]:
    return cells + [""] * (length - len(cells))


def _other_ids(headings: list[str], cells: list[str]) -> frozenset[str]:
    return frozenset(
        cell.casefold() for heading, cell in zip(headings, cells) if heading in OTHER_ID_HEADINGS
    )


def _find_column(path: Path, headings: list[str], columns: Sequence[int], name: str) -> int:
    """Return the one of `columns` that is called `name`, or the only one if `name` is empty."""
    matches = [column for column in columns if not name or _is_called(headings[column], name)]
    if len(matches) == 1:
        return matches[0]
    if name:
        problem = f"{len(matches) or 'no'} columns called {name!r}"
    else:
        problem = "no one column to use"
    listed = ", ".join(f'"{headings[column]}"' for column in matches or columns) or "none"
    raise ValueError(f"{path} has {problem}. Name one with --column. It has: {listed}.")


def _is_called(heading: str, name: str) -> bool:
    """Compare a heading with a name. Case, spacing and Canvas's assignment id do not matter."""
    title = CANVAS_ASSIGNMENT_HEADING.sub(r"\g<title>", heading)
    words = name.casefold().split()
    return words in (heading.casefold().split(), title.casefold().split())


def _read_canvas(path: Path, table: CsvTable, rows: list[list[str]], column_name: str) -> Roster:
    headings = table.rows[0]
    id_column = headings.index("ID")
    assignment_columns = [
        column
        for column, heading in enumerate(headings)
        if CANVAS_ASSIGNMENT_HEADING.fullmatch(heading)
    ]
    mark_column = _find_column(path, headings, assignment_columns, column_name)

    entries = []
    for row_index, cells in enumerate(rows, start=1):
        student_id = cells[id_column].strip()
        if not student_id:
            continue
        if not student_id.isdigit():
            raise ValueError(
                f"{path} has {cells[id_column]!r} for an id. Excel rounds long numbers like that: "
                "use the file as it was downloaded."
            )
        name = ", ".join(cells[:id_column])
        entries.append(RosterEntry(row_index, student_id, name, _other_ids(headings, cells)))

    maxima = [cells[mark_column] for cells in rows if cells[0].strip() == "Points Possible"]
    return Roster("canvas", table, entries, mark_column, maxima[0] if maxima else "")


def _read_moodle(path: Path, table: CsvTable, rows: list[list[str]], column_name: str) -> Roster:
    """Read a worksheet, whose first two columns are the participant and the name.

    The headings may be in any language. So the column for the maximum mark is recognised by having
    the same number in every row. By default, the marks go in the column before it.
    """
    headings = table.rows[0]
    student_rows = [cells for cells in rows if any(cells)]
    constant_columns = [
        column for column in range(2, len(headings)) if _is_constant_number(student_rows, column)
    ]
    if column_name:
        mark_column = _find_column(path, headings, range(1, len(headings) - 1), column_name)
    elif constant_columns:
        mark_column = constant_columns[-1] - 1
    else:
        raise ValueError(f"{path} has no maximum grade. Set the assignment to be graded in points.")

    entries = []
    for row_index, cells in enumerate(rows, start=1):
        if any(cells):
            student_id = re.sub(r"\D", "", cells[0])
            other_ids = _other_ids(headings, cells)
            late = any(MOODLE_LATE_STATUS.search(cell) for cell in cells[2:mark_column])
            entries.append(RosterEntry(row_index, student_id, cells[1], other_ids, late))

    maximum_column = mark_column + 1
    maximum_cell = student_rows[0][maximum_column] if maximum_column in constant_columns else ""
    return Roster("moodle", table, entries, mark_column, maximum_cell)


def _is_constant_number(rows: list[list[str]], column: int) -> bool:
    """Return whether every row has the same number in a column, and it is not 0."""
    first = rows[0][column]
    return all(cells[column] == first for cells in rows) and bool(parse_number(first))
