"""grades.csv: a row for each student, and the edits that an instructor makes to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from checks.assignment import COLUMNS
from checks.catalog import Course
from checks.grading.ledger import Ledger, Sheet, Student
from checks.grading.outcome import Outcome
from checks.grading.sheets import Table, number_in, spelt

#: What a spreadsheet would take for the start of a formula.
FORMULA = ("=", "+", "-", "@", "\t", "\r")
#: Work that could not be judged, so that a person may want to look at it.
UNJUDGED = ("syntax error", "crashed", "timed out", "out of memory", "unreadable")


@dataclass(frozen=True)
class Row:
    student: Student
    course: Course
    #: Empty for a student whose work this folder has never seen.
    outcomes: Mapping[str, Outcome]
    #: On the files: what may need a decision, and which of several answers counted.
    concerns: Sequence[str]
    choices: Sequence[str]
    late: bool
    page: str

    def earned(self, name: str) -> float | None:
        """The checker's points."""
        share = self.outcomes[name].mark if self.outcomes else self.student.shares.get(name, 0)
        return None if share is None else share * self.course.worth(name)

    def points(self, name: str) -> float | None:
        return self.student.overrides.get(name, self.earned(name))

    @property
    def ungraded(self) -> list[str]:
        return [name for name in self.course.exercises if self.points(name) is None]

    @property
    def total(self) -> float | None:
        added = None if self.ungraded else sum(self.points(n) or 0 for n in self.course.exercises)
        return self.student.overrides.get("total", added)

    @property
    def overridden(self) -> list[str]:
        return [n for n in (*self.course.exercises, "total") if n in self.student.overrides]

    @property
    def reason(self) -> str:
        return self.student.typed.get("reason", "")

    def open_with(self, *states: str) -> list[str]:
        """The exercises in those states that no override has settled."""
        settled = self.course.exercises if "total" in self.overridden else self.overridden
        return [n for n, each in self.outcomes.items() if each.state in states and n not in settled]

    @property
    def doubtful(self) -> list[str]:
        lacking = (name for name, each in self.outcomes.items() if each.lacking)
        return [*{*self.open_with(*UNJUDGED)}.union(n for n in lacking if n not in self.overridden)]

    @property
    def needs_a_look(self) -> bool:
        nothing = len(self.open_with("missing")) == len(self.course.exercises)
        return bool(self.concerns or self.doubtful or nothing)

    @property
    def notes(self) -> str:
        """Every 0 that is not simply a wrong answer, and what was odd about the files."""
        if not self.outcomes:
            return self.student.old_notes
        listed: dict[str, list[str]] = defaultdict(list)
        for lesson in self.course.lessons:
            states = {name: self.outcomes[name].state for name in lesson.exercises}
            whole = len(states) > 1 and len(set(states.values())) == 1 and not self.course.file
            for name, state in states.items():
                listed[state].append(f"all of lesson {lesson.number}" if whole else name)
        parts = [
            f"{state}: {', '.join(dict.fromkeys(names))}"
            for state, names in listed.items()
            if state not in ("passed", "half marks", "wrong")
        ]
        return " | ".join([*self.concerns, *self.choices, *parts])[:5000]


def as_text(value: str) -> str:
    return f"'{value}" if value.lstrip(" ").startswith(FORMULA) else value


def _typed(cell: str) -> str:
    """Excel may keep or drop the quote that `as_text` puts first."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def gradebook(rows: Sequence[Row], course: Course, own_columns: Sequence[str]) -> Table:
    table = Table([["student", *course.exercises, *COLUMNS[1:], *map(as_text, own_columns)]])
    for row in rows:
        marks = [*map(row.points, course.exercises), row.total]
        texts = [row.notes, "late" * row.late, row.student.id, row.reason]
        own = (row.student.typed.get(name, "") for name in own_columns)
        cells = [each if number_in(each) is not None else as_text(each) for each in own]
        table.rows.append(
            [as_text(row.student.label), *map(spelt, marks), *map(as_text, texts), *cells]
        )
    return table


def sheet_of(table: Table) -> Sheet:
    headings, *rows = table.rows or [[]]
    headings = [_typed(each) for each in headings]
    cells = (dict(zip(headings, map(_typed, row))) for row in rows)
    return {each["student"]: each for each in cells if each.get("student", "").strip()}


def take_edits(path: Path, ledger: Ledger) -> bool:
    """Move what the instructor has changed into `ledger`. False if it is no gradebook at all."""
    table = Table.read(path)
    if not (sheet := sheet_of(table)):
        return False
    ours = {heading for each in ledger.written for row in each.values() for heading in row}
    exercises = ours - {*COLUMNS, *ledger.own_columns}
    headings = [each for each in map(_typed, table.rows[0]) if each]
    ledger.own_columns = [each for each in headings if each not in {*exercises, *COLUMNS}]
    students, seen = {each.label: each for each in ledger.present}, Sheet()
    # Excel turns the name 007 into 7.
    students = {spelt(number_in(name)): each for name, each in students.items()} | students
    for name, cells in sheet.items():
        # A name that was corrected in the sheet is still that student's, by the id beside it.
        same = (
            s for s in ledger.present if s.id and s.id == cells.get("id") and s.label not in sheet
        )
        student = students.get(name) or next(same, None) or ledger.add(name)
        seen[student.label] = cells
        before = [each[student.label] for each in ledger.written if student.label in each]
        _take_row(path, student, cells, before, [each for each in headings if each in exercises])
        student.typed |= {each: cells.get(each, "") for each in ledger.own_columns}
    for student in ledger.present:
        if student.label not in seen and all(student.label in each for each in ledger.written):
            student.present, student.sent = False, {}
    ledger.written = [seen]
    return True


def _take_row(
    path: Path,
    student: Student,
    cells: dict[str, str],
    before: list[dict[str, str]],
    marks: list[str],
) -> None:
    def edited(heading: str) -> bool:
        now, old = cells.get(heading), [each.get(heading, "") for each in before] or [""]
        values = [*map(number_in, old)] if number_in(now or "") is not None else []
        return now is not None and now not in old and number_in(now) not in values

    added = sum(number_in(cells.get(each, "")) or 0 for each in marks)
    for heading in filter(edited, [*marks, "total"]):
        points = number_in(cell := cells[heading])
        if cell.strip() and points is None:
            raise ValueError(
                f"{path} has {cell!r} for {student.label} under {heading}. Put a number there, and "
                "any words under `reason`. An empty cell brings back the checker's mark."
            )
        if points is None or (heading == "total" and abs(points - added) < 1e-3):
            student.overrides.pop(heading, None)
        else:
            student.overrides[heading] = points
            student.edited.append(heading)
    if edited("reason"):
        student.typed["reason"] = cells["reason"].strip()
    # The notes are written afresh by each run, so what was typed there moves to `reason`.
    if edited("notes"):
        ours = before[-1].get("notes", "") if before else ""
        words = [student.typed.get("reason", ""), cells["notes"].replace(ours, "").strip(" |")]
        student.typed["reason"] = " | ".join(dict.fromkeys(filter(None, words)))
