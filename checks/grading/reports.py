"""Marks as a page for each student, and as a report on the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from checks.catalog import Course
from checks.display.markup import render
from checks.grading.gradebook import Row
from checks.grading.ledger import FEEDBACK, Student
from checks.grading.sheets import spelt
from checks.judging.exercise import sentence


@dataclass
class Notices:
    """What the report opens with, beyond what the rows themselves hold."""

    gaps: Sequence[str] = ()
    changes: Sequence[Sequence[Any]] = ()
    problems: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)


def page_names(students: Sequence[Student]) -> list[str]:
    """File names that every system accepts, and that differ by more than case."""
    names: dict[str, str] = {}
    for student in students:
        stem = name = re.sub(r"[^\w ()',-]", "_", student.label)[:60].strip() or "_"
        number = 1
        while name.casefold() in names or re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name, re.I):
            number += 1
            name = f"{stem} ({number})"
        names[name.casefold()] = f"{FEEDBACK}/{name}.html"
    return list(names.values())


def feedback_page(row: Row, record: dict[str, Any]) -> str:
    if row.student.old_page and not row.outcomes:
        notice = render("overrides", row=row, spelt=spelt)
        return row.student.old_page.replace("</h1>", f"</h1>{notice}", 1)
    return render("feedback", row=row, record=record, spelt=spelt)


def feedback_text(row: Row) -> str:
    """The same as the page, for systems that show no HTML."""
    course = row.course
    total = (
        "Not fully marked yet"
        if row.total is None
        else f"{spelt(row.total)} of {spelt(course.total)}"
    )
    parts = [f"Feedback for {row.student.label}: {total}.", *row.concerns, *row.choices]
    if row.overridden:
        parts.append(f"Your instructor set the mark for {', '.join(row.overridden)}. {row.reason}")
    for name in course.exercises:
        mark = f"{name}: {spelt(row.points(name)) or 'no mark'} of {spelt(course.worth(name))}"
        outcome = row.outcomes.get(name)
        said = (outcome.text or outcome.message) if outcome and outcome.state != "passed" else ""
        mended = f"This passes:\n{outcome.repair}" if outcome and outcome.repair else ""
        parts.append(f"{mark}\n{said}\n{mended}".strip())
    return "\n\n".join(parts)


def _mistakes(rows: Sequence[Row], course: Course) -> Iterator[tuple[str, str, str, list[Row]]]:
    """The exercise, the mistake, what was said of it, and who made it. The commonest come first."""
    made: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        for name, outcome in row.outcomes.items():
            if outcome.mistake:
                made[name, outcome.mistake].append(row)
    for (name, mistake), who in sorted(made.items(), key=lambda pair: -len(pair[1])):
        declared = {each.__name__: sentence(each) for each in course.exercise(name).mistakes}
        yield name, mistake, declared.get(mistake, who[0].outcomes[name].message), who


def _by_culprit(name: str, rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.outcomes[name].culprit].append(row)
    return sorted(groups.items(), key=lambda pair: -len(pair[1]))


def class_report(rows: Sequence[Row], course: Course, record: Any, notices: Notices) -> str:
    tallies = {
        name: Counter(row.outcomes[name].state for row in rows if row.outcomes)
        for name in course.exercises
    }
    return render(
        "report",
        rows=rows,
        course=course,
        totals=[row.total for row in rows if row.total is not None],
        pages={row.student.label: row.page for row in rows},
        tallies=tallies,
        mistakes=list(_mistakes(rows, course)),
        by_culprit=_by_culprit,
        record=record,
        notices=notices,
        spelt=spelt,
    )
