"""Marks as a gradebook, as a page for each student, and as a report on the class."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from checks.catalog import Lesson, exercises
from checks.display.markup import render
from checks.grading.outcome import Outcome
from checks.judging.exercise import sentence

#: What a spreadsheet would take for the start of a formula.
FORMULA = ("=", "+", "-", "@", "\t", "\r")
#: Work that could not be judged, so that a person may want to look at it.
UNJUDGED = ("syntax error", "crashed", "timed out", "out of memory", "unreadable")
LACKING = re.compile("NameError|ImportError|ModuleNotFoundError|misspelling")


@dataclass(frozen=True)
class Row:
    student: str
    outcomes: Mapping[str, Outcome]
    #: About the files, and not about any one exercise.
    file_notes: Sequence[str]
    page: str

    @property
    def total(self) -> float:
        return sum(outcome.mark for outcome in self.outcomes.values())

    @property
    def needs_a_look(self) -> bool:
        states = {outcome.state for outcome in self.outcomes.values()}
        # The name may have existed in the student's own session, or the package on their machine.
        lacking = any(LACKING.search(outcome.message) for outcome in self.outcomes.values())
        return bool(self.file_notes or lacking or states & {*UNJUDGED} or states == {"missing"})

    def notes(self, lessons: Sequence[Lesson]) -> str:
        """Every 0 that is not simply a wrong answer, and what was odd about the files."""
        listed: dict[str, list[str]] = defaultdict(list)
        for lesson in lessons:
            states = {name: self.outcomes[name].state for name in lesson.exercises}
            whole = len(states) > 1 and len(set(states.values())) == 1
            for name, state in states.items():
                listed[state].append(f"all of lesson {lesson.number}" if whole else name)
        parts = [
            f"{state}: {', '.join(dict.fromkeys(names))}"
            for state, names in listed.items()
            if state not in ("passed", "half marks", "wrong")
        ]
        return " | ".join([*self.file_notes, *parts])


def gradebook(rows: Sequence[Row], lessons: Sequence[Lesson]) -> bytes:
    def text(value: str) -> str:
        return f"'{value}" if value.lstrip(" ").startswith(FORMULA) else value

    names, sheet = [name for lesson in lessons for name in lesson.exercises], io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["student", *names, "total", "notes"])
    for row in rows:
        marks = [f"{mark:g}" for mark in (*(row.outcomes[name].mark for name in names), row.total)]
        writer.writerow([text(row.student), *marks, text(row.notes(lessons))])
    # Without the byte order mark, Excel misreads accents.
    return sheet.getvalue().encode("utf-8-sig")


def labels(book: bytes) -> set[str]:
    """A gradebook's headings and students."""
    headings, *rows = csv.reader(io.StringIO(book.decode("utf-8-sig"), newline=""))
    return {*headings, *(row[0] for row in rows)}


def feedback_page(row: Row, lessons: Sequence[Lesson], record: dict[str, Any]) -> str:
    return render("feedback", row=row, lessons=lessons, record=record)


def class_report(rows: Sequence[Row], lessons: Sequence[Lesson], record: dict[str, Any]) -> str:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    made: Counter[tuple[str, str]] = Counter()
    said = {}
    for row in rows:
        for name, outcome in row.outcomes.items():
            tallies[name][outcome.state] += 1
            if outcome.mistake:
                made[name, outcome.mistake] += 1
                said[name, outcome.mistake] = outcome.message
    for name in tallies:
        said |= {(name, each.__name__): sentence(each) for each in exercises()[name].mistakes}
    mistakes = [(*key, students, said[key]) for key, students in made.most_common()]
    return render(
        "report", rows=rows, lessons=lessons, tallies=tallies, mistakes=mistakes, record=record
    )
