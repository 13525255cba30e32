"""Fill in the gradebook that Canvas or Moodle exported, and leave every other cell as it was."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from checks.catalog import Course
from checks.grading.downloads import spellings
from checks.grading.gradebook import Row
from checks.grading.ledger import Student
from checks.grading.sheets import Table, number_in, spelt

CANVAS_COLUMN = re.compile(r"(.*) \(\d+\)", re.S)
OTHER_IDS = ("SIS User ID", "SIS Login ID", "Email address", "ID number", "Username")


@dataclass(frozen=True, eq=False)
class Seat:
    """One student's row."""

    row: int
    id: str
    name: str
    other_ids: frozenset[str]
    late: bool = False


@dataclass
class Upload:
    data: bytes = b""
    #: What was done, and then what needs a decision.
    said: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Roster:
    system: str
    table: Table
    seats: list[Seat]
    column: int
    #: The cell that says what the assignment is out of.
    possible: str

    def seats_for(self, student: Student) -> list[Seat]:
        """By id. Only work that came with none is matched by its name."""
        if student.system == self.system and student.id:
            return [each for each in self.seats if each.id == student.id]
        name = student.name.casefold()
        return [each for each in self.seats if name in {each.id, *each.other_ids}] or [
            each for each in self.seats if spellings(each.name) & spellings(name)
        ]

    def is_late(self, student: Student) -> bool:
        return [each.late for each in self.seats_for(student)] == [True]

    def filled(self, rows: Sequence[Row], course: Course) -> Upload:
        upload, table = Upload(), replace(self.table, rows=[[*row] for row in self.table.rows])
        possible = number_in(self.possible) or course.total
        scaled = f"scaled from {spelt(course.total)} to the sheet's {spelt(possible)} points"
        how = scaled if possible != course.total else f"out of {spelt(possible)}"
        upload.said.append(f'The marks are under "{table.rows[0][self.column]}", {how}.')
        claims = self._claims(rows, upload)
        for seat, [row, *others] in claims.items():
            cells = table.rows[seat.row]
            cells += [""] * (self.column + 1 - len(cells))
            if others:
                both = " and ".join(each.student.label for each in (row, *others))
                upload.problems.append(f"{both} are all {seat.name}, whose cell is left as it was.")
            elif cells[self.column].strip().upper() == "EX":
                upload.said.append(f"{seat.name} is excused, and stays so.")
            elif row.total is None:
                upload.problems.append(f"{seat.name} is ungraded, so their cell is left as it was.")
            else:
                mark = spelt(round(row.total * possible / course.total, 2))
                comma = re.search(r",\d{1,2}$", self.possible.strip())
                cells[self.column] = mark.replace(".", ",") if comma else mark
        idle = [each for each in self.seats if each not in claims]
        if names := [s.name for s in idle if spellings(s.name) != spellings("Test Student")]:
            upload.problems.append(
                f"No work from: {'; '.join(names)}. Their cells are as they were."
            )
        upload.data = table.to_bytes()
        return upload

    def _claims(self, rows: Sequence[Row], upload: Upload) -> dict[Seat, list[Row]]:
        claims: dict[Seat, list[Row]] = defaultdict(list)
        for row in rows:
            label, seats = row.student.label, self.seats_for(row.student)
            if len(seats) == 1:
                claims[seats[0]].append(row)
                if seats[0].id != row.student.id:
                    upload.said.append(
                        f"{label} came with no id, and is taken for {seats[0].name}."
                    )
            elif seats:
                ids = " or ".join(each.id for each in seats)
                upload.problems.append(f"{label} may be student {ids}. Name the work by its id.")
            else:
                upload.problems.append(f"{label} handed in work, and is not on the roster.")
        return claims


def read_roster(path: Path, title: str, column: str) -> Roster:
    table = Table.read(path)
    headings, *rows = table.rows or [[]]
    cells = [[*row, *[""] * (len(headings) - len(row))] for row in rows]
    if headings[:2] == ["Student", "ID"] or headings[:3] == ["LastName", "FirstName", "ID"]:
        return _canvas(path, table, cells, column or title)
    firsts = [row[0] for row in cells if any(row)]
    if len(headings) > 3 and firsts and all(re.fullmatch(r"\D+\d+", each) for each in firsts):
        return _moodle(path, table, cells, column)
    raise ValueError(
        f"{path} is neither Canvas's gradebook, whose first line starts with Student and ID, nor "
        'Moodle\'s grading worksheet, whose rows start like "Participant 5501".'
    )


def _other_ids(headings: list[str], row: list[str]) -> frozenset[str]:
    return frozenset(cell.casefold() for name, cell in zip(headings, row) if name in OTHER_IDS)


def _column(path: Path, headings: list[str], choices: list[int], wanted: str) -> int:
    def tidy(text: str) -> str:
        return " ".join(text.casefold().split())

    names = {n: {headings[n], CANVAS_COLUMN.sub(r"\1", headings[n])} for n in choices}
    found = [n for n in choices if not wanted or tidy(wanted) in map(tidy, names[n])]
    if len(found) != 1:
        listed = ", ".join(f'"{headings[n]}"' for n in found or choices) or "none"
        what = (
            f"{len(found) or 'no'} columns called {wanted!r}" if wanted else "no one column to use"
        )
        raise ValueError(f"{path} has {what}. Name one with --column. It has: {listed}.")
    return found[0]


def _canvas(path: Path, table: Table, rows: list[list[str]], wanted: str) -> Roster:
    headings, at = table.rows[0], table.rows[0].index("ID")
    assignments = [n for n, each in enumerate(headings) if CANVAS_COLUMN.fullmatch(each)]
    column, seats = _column(path, headings, assignments, wanted), []
    for number, row in enumerate(rows, 1):
        if not row[at].strip():
            continue
        if not row[at].strip().isdigit():
            raise ValueError(
                f"{path} has {row[at]!r} for an id. Excel rounds long numbers like that: use the "
                "file as it was downloaded."
            )
        seats.append(Seat(number, row[at].strip(), ", ".join(row[:at]), _other_ids(headings, row)))
    possible = [row[column] for row in rows if row[0].strip() == "Points Possible"]
    return Roster("canvas", table, seats, column, "".join(possible[:1]))


def _moodle(path: Path, table: Table, rows: list[list[str]], wanted: str) -> Roster:
    """Its headings are translated, so the mark is found as the column before the maximum."""
    headings, filled = table.rows[0], [row for row in rows if any(row)]
    maxima = [
        n
        for n in range(2, len(headings))
        if len({row[n] for row in filled}) == 1 and number_in(filled[0][n])
    ]
    if wanted:
        column = _column(path, headings, list(range(1, len(headings) - 1)), wanted)
    elif maxima:
        column = maxima[-1] - 1
    else:
        raise ValueError(f"{path} has no maximum grade. Set the assignment to be graded in points.")
    seats = [
        Seat(
            number,
            re.sub(r"\D", "", row[0]),
            row[1],
            _other_ids(headings, row),
            any(re.search(r" - .*\d.* late\b", cell) for cell in row[2:column]),
        )
        for number, row in enumerate(rows, 1)
        if any(row)
    ]
    return Roster("moodle", table, seats, column, filled[0][column + 1] * (column + 1 in maxima))
