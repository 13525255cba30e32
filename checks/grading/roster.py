"""A roster is the gradebook that Canvas or Moodle exported. It says who is in the class."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from checks.grading.ledger import StudentRecord
from checks.grading.name_index import NameIndex, name_variants, name_words
from checks.grading.sheets import LOST_CHARACTER, CsvTable, find_column

#: Columns that also identify a student. A file's name may be the student's value in one of them.
LOGIN_HEADINGS = ("SIS User ID", "SIS Login ID", "Email address", "ID number", "Username")


@dataclass(frozen=True, eq=False)
class RosterEntry:
    """One student in a roster."""

    #: The index of their row in `Roster.table`, where the headings are row 0.
    row_index: int
    id: str
    name: str
    #: Their cells under `LOGIN_HEADINGS`.
    logins: tuple[str, ...] = ()
    #: The remaining fields come from Moodle only. This is the first part of the student's status.
    status: str = ""
    #: The part of the status that says how late the work is, such as "2 hours late".
    lateness: str = ""
    #: The name of the student's team. If its column is not certain, this has each possible cell.
    teams: tuple[str, ...] = ()
    #: The word before the id, such as "Participant". Anonymous work has it in place of a name.
    anonymous_name: str = ""


@dataclass(frozen=True)
class Roster:
    #: "canvas" or "moodle".
    system: str
    #: The table as the course system imports it, before the marks are filled in.
    table: CsvTable
    entries: list[RosterEntry]
    #: The index of the column that receives the marks.
    mark_column: int
    #: The text of the cell that gives the assignment's maximum mark, or "" if there is none.
    maximum_cell: str
    #: The text of each row below the headings that is no student's, and is not in `table`.
    other_rows: tuple[str, ...] = ()
    #: Whether Moodle's headings are not the English ones, so that columns are found by position.
    is_translated: bool = False

    @cached_property
    def by_id(self) -> dict[str, RosterEntry]:
        return {entry.id: entry for entry in self.entries}

    def name_index(self) -> NameIndex:
        """Return a new index of the students, whose keys are their ids."""
        index = NameIndex()
        for entry in self.entries:
            index.add(entry.id, entry.name, entry.id, entry.logins)
        return index

    def is_team(self, system: str, name: str, student_id: str) -> bool:
        """Return whether the name and the id in a download may be a team's, and not a student's."""
        if system != self.system or not self._teams:
            return False
        entry = self.by_id.get(student_id)
        if entry is None or not self.is_translated:
            return True
        # A translated worksheet may have no teams. The work is a student's if the name agrees.
        own_names = name_variants(entry.name) | name_variants(entry.anonymous_name)
        return not own_names & name_variants(name)

    def team_of(self, student: StudentRecord) -> list[RosterEntry]:
        """Return the members of the team whose work this is. One student's work has no team."""
        # Work that came by other means may be named after a team too.
        is_unclaimed = not (student.system or student.id or self._index.find(student.name))
        if not is_unclaimed and not self.is_team(student.system, student.name, student.id):
            return []
        if student.name in self._teams:
            return self._teams[student.name]
        # Moodle removes some punctuation from a folder's name.
        teams = self._team_index.find(student.name)
        return self._teams[teams.pop()] if len(teams) == 1 else []

    def stranger_with_id(self, student: StudentRecord) -> RosterEntry | None:
        """Return the entry that has a row's id, if the row's name contradicts it.

        A typed id may be mistyped. A Moodle folder may be a team's, in a worksheet that has lost
        its Group column.
        """
        typed_id = student.typed.get("id", "")
        if typed_id in self.by_id and self._index.fits_only_others(student.name, typed_id):
            return self.by_id[typed_id]
        entry = self.by_id.get(student.id) if student.system == self.system == "moodle" else None
        if entry is None or LOST_CHARACTER in entry.name or not entry.name:
            return None
        names = name_variants(entry.name) | name_variants(entry.anonymous_name)
        shares_a_word = set(name_words(entry.name)) & set(name_words(student.name))
        return None if shares_a_word or names & name_variants(student.name) else entry

    def candidates_for(self, student: StudentRecord) -> list[RosterEntry]:
        """Return the entries that fit one student. There is a match only if there is exactly one.

        Work that came through this course system is matched by id, and other work by its name.
        """
        if self.is_team(student.system, student.name, student.id) or self.stranger_with_id(student):
            return []
        if typed_id := student.typed.get("id"):
            ids = {typed_id} if typed_id in self.by_id else self._index.find(typed_id)
        elif student.system == self.system:
            ids = {student.id} if student.id in self.by_id else set()
        else:
            ids = self._index.find(student.name, may_be_id=not student.name_is_partial)
        return [self.by_id[each] for each in sorted(ids)]

    def entries_for(self, student: StudentRecord) -> list[RosterEntry]:
        """Return the entries that get a student's or a team's mark."""
        candidates = self.candidates_for(student)
        return candidates if len(candidates) == 1 else self.team_of(student)

    @cached_property
    def _index(self) -> NameIndex:
        return self.name_index()

    @cached_property
    def _teams(self) -> dict[str, list[RosterEntry]]:
        members = defaultdict(list)
        for entry in self.entries:
            for team in set(entry.teams):
                members[team].append(entry)
        return dict(members)

    @cached_property
    def _team_index(self) -> NameIndex:
        index = NameIndex()
        for team in self._teams:
            index.add(team, team)
        return index


def login_columns(headings: list[str]) -> list[int]:
    columns = [find_column(headings, heading) for heading in LOGIN_HEADINGS]
    return [column for column in columns if column is not None]


def row_text(cells: list[str]) -> str:
    """Join a row's cells, so that a message can quote it."""
    return ", ".join(cell.strip() for cell in cells if cell.strip())


def choose_column(headings: list[str], matches: list[int], offered: list[int], name: str) -> int:
    """Return the only column in `matches`, or raise a `ValueError` that asks for `--column`."""
    if len(matches) == 1:
        return matches[0]
    if name:
        problem = f"{len(matches)} columns" if matches else "no column"
        problem += f" called {name!r}"
    else:
        problem = "no column that is certain to be the one for the marks"
    listed = ", ".join(f'"{headings[column]}"' for column in matches or offered) or "none"
    raise ValueError(f"has {problem}. Name one with --column. It has: {listed}.")


def same_words(heading: str, name: str) -> bool:
    """Compare a heading with a name. Case and spacing do not matter."""
    return heading.casefold().split() == name.casefold().split()
