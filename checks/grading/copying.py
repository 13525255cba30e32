"""Find strong evidence of copying, for the instructor to look at. It never changes a mark.

Answers have two or three lines, so equal code alone is no evidence: students must share clues too.
They are compared through an index of the clues, so the time is linear in the size of the class.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import median_low
from typing import Literal

from checks.catalog import Course
from checks.grading.copying_clues import (
    SEVERAL,
    Clue,
    CodeExcerpt,
    StudentClues,
    read_clues,
)
from checks.grading.outcome import Outcome
from checks.grading.rarity import Vocabulary
from checks.grading.submitted_code import SubmittedCode

#: A clue is common if more students have it than this, or than a third of a small class.
MAX_STUDENTS_PER_CLUE = 8
#: A strong clue of this many words counts, however many other clues the students have.
MIN_SENTENCE_WORDS = 5


@dataclass(frozen=True)
class CopyingEvidence:
    """The clues that are shared in one exercise, and the code of each student who has them."""

    #: It is "" for the code outside the answers.
    exercise: str
    clues: tuple[Clue, ...]
    excerpts: Mapping[str, CodeExcerpt]


@dataclass(frozen=True)
class LikelyCopying:
    """One entry of the list: the labels of some students, and the evidence about them."""

    source: Literal["each other", "solutions"]
    students: tuple[str, ...]
    #: The strongest comes first.
    evidence: tuple[CopyingEvidence, ...]
    #: Those who have a file in which all the answers have the same code as in another's file.
    with_same_file: tuple[str, ...] = ()


#: Each student's clues, by label.
_ClassClues = Mapping[str, StudentClues]
#: The labels of the students who have each clue.
_ClueIndex = Mapping[Clue, list[str]]
#: The labels of some students, and the clues that they share.
_ClueMatch = tuple[set[str], set[Clue]]


def likely_copying(
    work: Iterable[tuple[str, SubmittedCode]],
    course: Course,
    outcomes: Mapping[str, Mapping[str, Outcome]] | None = None,
) -> list[LikelyCopying]:
    """List the likely copying in a class. `work` and `outcomes` go by the students' labels.

    Without `outcomes`, shared mistakes are not found.
    """
    vocabulary = Vocabulary(course)
    outcomes = outcomes or {}
    students = {
        label: read_clues(code, outcomes.get(label, {}), course, vocabulary) for label, code in work
    }
    holders = defaultdict(list)
    for label, student in students.items():
        for clue in student.clues:
            holders[clue].append(label)
    same_files = list(_same_file(students, holders))
    with_same_file = {label for labels, _ in same_files for label in labels}
    entries = [
        LikelyCopying(
            "each other",
            tuple(sorted(labels)),
            _evidence(labels, clues, students),
            tuple(sorted(labels & with_same_file)),
        )
        for labels, clues in _join(same_files + _same_clues(students, holders))
    ]
    entries += _solutions_entries(students)
    return sorted(entries, key=lambda entry: (entry.source, entry.students))


def _same_file(students: _ClassClues, holders: _ClueIndex) -> Iterator[_ClueMatch]:
    """Yield those who have a file with the same answers, and with a clue that few others have."""
    groups = defaultdict(set)
    for label, student in students.items():
        for answers, clues in student.by_answers.items():
            for clue in clues:
                groups[answers, clue].add(label)
    for (_, clue), labels in groups.items():
        is_much_of_class = len(holders[clue]) > max(SEVERAL, len(students) / 2)
        other_holders = len(holders[clue]) - len(labels)
        if len(labels) > 1 and other_holders < SEVERAL and not is_much_of_class:
            yield labels, {clue}


def _same_clues(students: _ClassClues, holders: _ClueIndex) -> list[_ClueMatch]:
    """Return the pairs who share rare clues in several exercises, and more than chance explains."""
    max_holders = max(SEVERAL, min(len(students) // 3, MAX_STUDENTS_PER_CLUE))
    pairs = []
    chance_counts = []
    for label, student in students.items():
        shared = defaultdict(set)
        for clue in student.clues:
            if len(holders[clue]) <= max_holders:
                for other in holders[clue]:
                    shared[other].add(clue)
        shared.pop(label, None)
        # A student may have copied with two others. The third closest shows what chance gives.
        counts = sorted(map(_count_exercises, shared.values()), reverse=True)
        chance_counts.append(counts[2] if len(counts) > 2 else 0)
        for other, clues in shared.items():
            if label < other and _count_exercises(clues) >= SEVERAL:
                pairs.append(({label, other}, _clues_that_count(clues, student, students[other])))
    needed = SEVERAL + 2 * median_low(chance_counts or [0])
    return [(labels, clues) for labels, clues in pairs if _count_exercises(clues) >= needed]


def _count_exercises(clues: set[Clue]) -> int:
    return len({clue.exercise for clue in clues})


def _clues_that_count(shared: set[Clue], first: StudentClues, second: StudentClues) -> set[Clue]:
    """Return the shared clues that the students' habits do not explain."""
    shared_kinds, first_kinds, second_kinds = (
        Counter(clue.kind for clue in clues) for clues in (shared, first.clues, second.clues)
    )
    counted = set()
    for clue in shared:
        # Of many short clues a few match by chance, as when both write in the same language.
        available = min(first_kinds[clue.kind], second_kinds[clue.kind])
        is_sentence = clue.is_strong and len(clue.text.split()) >= MIN_SENTENCE_WORDS
        if is_sentence or shared_kinds[clue.kind] >= available / 2:
            counted.add(clue)
    # A name that both use again and again is only one coincidence.
    if len({clue.text for clue in counted}) < SEVERAL:
        return {clue for clue in counted if clue.is_strong}
    return counted


def _join(matches: list[_ClueMatch]) -> list[_ClueMatch]:
    """Join the matches that have a student in common."""
    if not matches:
        return []
    # networkx is slow to import, and most classes do not need it.
    from networkx.utils import UnionFind

    groups = UnionFind()
    for labels, _ in matches:
        groups.union(*labels)
    joined: dict[str, _ClueMatch] = {}
    for labels, clues in matches:
        all_labels, all_clues = joined.setdefault(groups[min(labels)], (set(), set()))
        all_labels.update(labels)
        all_clues.update(clues)
    return list(joined.values())


def _evidence(
    labels: set[str], clues: set[Clue], students: _ClassClues
) -> tuple[CopyingEvidence, ...]:
    clues_by_exercise = defaultdict(list)
    for clue in _strongest_first(clues):
        clues_by_exercise[clue.exercise].append(clue)
    excerpts: dict[str, dict[str, CodeExcerpt]] = defaultdict(dict)
    for label in sorted(labels):
        own = students[label].clues
        for clue in _strongest_first(clues.intersection(own)):
            excerpts[clue.exercise].setdefault(label, own[clue])
    return tuple(
        CopyingEvidence(exercise, tuple(exercise_clues), excerpts[exercise])
        for exercise, exercise_clues in clues_by_exercise.items()
    )


def _strongest_first(clues: set[Clue]) -> list[Clue]:
    return sorted(clues, key=lambda clue: (-clue.rarity, clue))


def _solutions_entries(students: _ClassClues) -> Iterator[LikelyCopying]:
    """Yield one entry for all the students who took the same exercises from `solutions/`."""
    groups = defaultdict(list)
    for label in sorted(students):
        if students[label].solutions:
            groups[tuple(sorted(students[label].solutions))].append(label)
    for exercises, labels in groups.items():
        evidence = []
        for exercise in exercises:
            excerpts = {label: students[label].solutions[exercise] for label in labels}
            evidence.append(CopyingEvidence(exercise, (), excerpts))
        yield LikelyCopying("solutions", tuple(labels), tuple(evidence))
