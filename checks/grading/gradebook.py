"""Each student's marks and notes, and the table of them that is written to grades.csv."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from checks.assignment import GRADEBOOK_COLUMNS
from checks.catalog import Course
from checks.grading.ledger import StudentRecord
from checks.grading.outcome import Outcome, OutcomeState
from checks.grading.sheets import CsvTable, escape_formula, format_points, parse_number

#: In these states the answer could not be judged, so the instructor may want to look at it.
UNJUDGED_STATES: tuple[OutcomeState, ...] = (
    "syntax error",
    "crashed",
    "timed out",
    "out of memory",
    "unreadable",
)
#: These states are clear from the mark alone, so the `notes` column does not list them.
STATES_WITHOUT_A_NOTE: tuple[OutcomeState, ...] = ("passed", "half marks", "wrong")
#: In these states the answer has a mark, and that is less than all the points.
LOWER_MARK_STATES = [
    state for state in get_args(OutcomeState) if state not in ("passed", "ungraded")
]
MAX_NOTES_LENGTH = 5000
#: Under `late`, this marks late work. The instructor types the other word to grant an extension.
LATE = "late"
EXTENSION = "no"


@dataclass(frozen=True)
class GradebookRow:
    """One student's results. The feedback pages and the class report also read these members."""

    student: StudentRecord
    course: Course
    #: The path of the student's feedback page, relative to the marks folder.
    page: str
    #: The outcome of each exercise. It is empty if the marks folder never held the student's code.
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    #: Problems with the student's files, which may need the instructor's decision.
    concerns: list[str] = field(default_factory=list)
    #: Notes that say which answer counted, where there were several.
    choice_notes: list[str] = field(default_factory=list)
    late: bool = False
    #: The exercises whose marks come from late files, and so lose the late penalty.
    penalised: frozenset[str] = frozenset()

    def share(self, name: str) -> float | None:
        """Return the checker's mark as a share of the exercise's points, after any late penalty."""
        share = self.outcomes[name].share if self.outcomes else self.student.shares.get(name, 0)
        if share and name in self.penalised:
            return share * (1 - self.course.late_penalty)
        return share

    def checker_points(self, name: str) -> float | None:
        """Return the points that the checker gives for an exercise, or None if it is ungraded."""
        share = self.share(name)
        return None if share is None else share * self.course.points_for(name)

    def points(self, name: str) -> float | None:
        """Return the points that count for an exercise: the override, or else the checker's."""
        return self.student.overrides.get(name, self.checker_points(name))

    @property
    def total(self) -> float | None:
        """The overridden total, or else the sum. It is None if an exercise is ungraded."""
        if "total" in self.student.overrides:
            return self.student.overrides["total"]
        all_points = [self.points(name) for name in self.course.exercises]
        known_points = [points for points in all_points if points is not None]
        return sum(known_points) if len(known_points) == len(all_points) else None

    @property
    def overridden(self) -> list[str]:
        """The headings of the overridden marks, in the order of the columns."""
        headings = [*self.course.exercises, "total"]
        return [heading for heading in headings if heading in self.student.overrides]

    @property
    def reason(self) -> str:
        """The instructor's explanation of the overrides."""
        return self.student.typed.get("reason", "")

    @property
    def has_marks(self) -> bool:
        """Whether there is work or an override. A row may also hold only a note."""
        return bool(self.outcomes or self.student.shares or self.overridden)

    @property
    def overrides_above_maximum(self) -> list[str]:
        maxima = {name: self.course.points_for(name) for name in self.course.exercises}
        maxima["total"] = self.course.total
        points = self.student.overrides
        # A sum of floats may be a little below the total that the instructor sees.
        return [name for name in self.overridden if points[name] > round(maxima[name], 4)]

    @property
    def held_overrides(self) -> list[str]:
        """The overrides that may be typing mistakes. They keep the student out of the upload."""
        if self.reason:
            return []
        checked = self.student.checked_overrides
        return [heading for heading in self.overrides_above_maximum if heading in checked]

    @property
    def late_deductions(self) -> dict[str, float]:
        """The points that the late penalty takes off each exercise. An override loses none."""
        deductions = {}
        for name in self.course.exercises:
            if name in self.penalised and name not in self.student.overrides:
                earned = (self.outcomes[name].share or 0) * self.course.points_for(name)
                deductions[name] = earned * self.course.late_penalty
        return deductions

    @property
    def late_note(self) -> str:
        """A sentence for the student on the late penalty or their extension, or else ""."""
        if self.student.typed.get("late") == EXTENSION:
            return "You have an extension, so none of your work counts as late."
        if not self.late_deductions:
            return ""
        percent = format_points(100 * self.course.late_penalty)
        deductions = ", ".join(
            f"{format_points(points)} off {name}" for name, points in self.late_deductions.items()
        )
        note = f"The late penalty takes {percent}% off each mark from a late file: {deductions}."
        if "total" in self.overridden:
            return f"{note} It does not change the total that your instructor set."
        return note

    def unresolved(self, *states: OutcomeState) -> list[str]:
        """Return the exercises that are in one of `states`, and that no override covers."""
        overridden = self.overridden
        if "total" in overridden:
            return []
        in_state = [name for name, outcome in self.outcomes.items() if outcome.state in states]
        return [name for name in in_state if name not in overridden]

    @property
    def doubtful_exercises(self) -> set[str]:
        """The exercises whose answers could not be judged, or needed a missing name or package.

        An exercise that has an override is left out.
        """
        lacking = {name for name, outcome in self.outcomes.items() if outcome.lacking}
        return set(self.unresolved(*UNJUDGED_STATES)) | (lacking - set(self.overridden))

    @property
    def unconfirmed_passes(self) -> list[str]:
        """The exercises that do not pass here, although a saved card says "passed"."""
        saved = self.student.passed_when_saved
        return [name for name in self.unresolved(*LOWER_MARK_STATES) if name in saved]

    @property
    def saved_card_note(self) -> str:
        """A sentence for the student on `unconfirmed_passes`, or else ""."""
        if not self.unconfirmed_passes:
            return ""
        names = ", ".join(f"`{name}`" for name in self.unconfirmed_passes)
        return (
            f'Your saved notebook says "passed" for {names}, but the '
            "grader got another result. It runs your cells again from the top, and uses other "
            "inputs. Your instructor can see this difference too."
        )

    @property
    def needs_review(self) -> bool:
        """Whether the class report should ask the instructor to look at this student's work."""
        found_no_answer = len(self.unresolved("missing")) == len(self.course.exercises)
        return bool(self.concerns or self.doubtful_exercises or found_no_answer)

    @property
    def notes(self) -> str:
        """The `notes` cell: remarks on the files, and states such as "timed out" or "missing"."""
        if not self.outcomes:
            return self.student.old_notes
        notes = [*self.concerns, *self.choice_notes]
        for state, names in self._exercises_by_state().items():
            if state not in STATES_WITHOUT_A_NOTE:
                notes.append(f"{state}: {', '.join(names)}")
        return " | ".join(notes)[:MAX_NOTES_LENGTH]

    def _exercises_by_state(self) -> dict[OutcomeState, list[str]]:
        """Group the exercises' names by state.

        If a lesson has several exercises, all in one state, an entry such as "all of lesson 03"
        replaces their names. This is not done for an instructor's assignment.
        """
        groups = defaultdict(list)
        for lesson in self.course.lessons:
            states = [self.outcomes[name].state for name in lesson.exercises]
            all_alike = len(states) > 1 and len(set(states)) == 1
            if all_alike and not self.course.file:
                groups[states[0]].append(f"all of lesson {lesson.number}")
            else:
                for name, state in zip(lesson.exercises, states):
                    groups[state].append(name)
        return groups


def gradebook_table(
    rows: Sequence[GradebookRow], course: Course, added_columns: Sequence[str]
) -> CsvTable:
    """Lay out grades.csv. `added_columns` are the headings of the instructor's own columns."""
    name_heading, *other_headings = GRADEBOOK_COLUMNS
    added_headings = [escape_formula(heading) for heading in added_columns]
    table = CsvTable([[name_heading, *course.exercises, *other_headings, *added_headings]])
    for row in rows:
        table.rows.append(_row_cells(row, course, added_columns))
    return table


def _row_cells(row: GradebookRow, course: Course, added_columns: Sequence[str]) -> list[str]:
    cells = [escape_formula(row.student.label)]
    cells += [format_points(row.points(name)) for name in course.exercises]
    cells.append(format_points(row.total))
    lateness = row.student.typed.get("late") or (LATE if row.late else "")
    texts = [row.notes, lateness, row.student.id, row.reason]
    cells += [escape_formula(text) for text in texts]
    for heading in added_columns:
        cell = row.student.typed.get(heading, "")
        # A negative number starts like a formula, but it must stay a number.
        is_number = parse_number(cell) is not None
        cells.append(cell if is_number else escape_formula(cell))
    return cells
