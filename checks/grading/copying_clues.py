"""Collect one student's clues: what another student is unlikely to write too, except by copying."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from checks.catalog import Course
from checks.grading.outcome import Outcome
from checks.grading.rarity import UNEXPECTED_WORD_RARITY, Vocabulary
from checks.grading.submitted_code import SubmittedCode
from checks.grading.worked_answers import taken_from_solutions
from checks.grading.written_code import CodeBlock, written_blocks

#: A comment or a name is a clue from the first rarity on, and a strong clue from the second.
MIN_RARITY = 5
STRONG_RARITY = 10
#: Many would write a wrong answer that has fewer tokens than this, with its `def` line.
MIN_MISTAKE_TOKENS = 20
#: How many exercises, answers or clues count as several.
SEVERAL = 3


class Clue(NamedTuple):
    """A rare comment, a rare name, or the code of a wrong answer."""

    kind: Literal["comment", "name", "mistake"]
    #: It is "" outside the answers.
    exercise: str
    text: str
    rarity: int = 0

    @property
    def is_strong(self) -> bool:
        return self.rarity >= STRONG_RARITY


@dataclass(frozen=True)
class CodeExcerpt:
    """A block of a student's code, with the label of its file."""

    file: str
    code: str


@dataclass
class StudentClues:
    """All that is kept of a student's code for the comparison."""

    #: Each clue, and where it is.
    clues: dict[Clue, CodeExcerpt] = field(default_factory=dict)
    #: For the answers of each file, the clues that are enough if another file has those answers.
    by_answers: dict[frozenset[str], set[Clue]] = field(default_factory=dict)
    #: The answers that come from `solutions/`, by exercise.
    solutions: dict[str, CodeExcerpt] = field(default_factory=dict)


def read_clues(
    code: SubmittedCode, outcomes: Mapping[str, Outcome], course: Course, vocabulary: Vocabulary
) -> StudentClues:
    files = [(file, list(written_blocks(file.cells, course.exercises))) for file in code.files]
    from_solutions = set(taken_from_solutions(block for _, blocks in files for block in blocks))
    student = StudentClues()
    for file, blocks in files:
        answers = set()
        clues = set()
        for block in blocks:
            excerpt = CodeExcerpt(file.label, block.text)
            if block in from_solutions:
                student.solutions[block.exercise] = excerpt
                continue
            if block.exercise and not block.is_stub:
                answers.add(block.tokens)
            for clue in _clues_in(block, outcomes.get(block.exercise), course, vocabulary):
                student.clues[clue] = excerpt
                clues.add(clue)
        if answers:
            # One or two short answers are often the same by chance, so they need a stronger clue.
            needed = UNEXPECTED_WORD_RARITY if len(answers) >= SEVERAL else STRONG_RARITY
            enough = student.by_answers.setdefault(frozenset(answers), set())
            enough.update(clue for clue in clues if clue.rarity >= needed)
    return student


def _clues_in(
    block: CodeBlock, outcome: Outcome | None, course: Course, vocabulary: Vocabulary
) -> Iterator[Clue]:
    for comment in block.comments:
        if (rarity := vocabulary.comment_rarity(comment)) >= MIN_RARITY:
            yield Clue("comment", block.exercise, " ".join(comment.split()), rarity)
    for name in block.names:
        if (rarity := vocabulary.name_rarity(name)) >= MIN_RARITY:
            yield Clue("name", block.exercise, name, rarity)
    if outcome and _is_unusual_mistake(block, outcome, course):
        yield Clue("mistake", block.exercise, block.tokens)


def _is_unusual_mistake(block: CodeBlock, outcome: Outcome, course: Course) -> bool:
    """Return whether an answer is wrong, and not in a way that its exercise expects."""
    declared = [mistake.__name__ for mistake in course.exercise(block.exercise).mistakes]
    return (
        outcome.state in ("wrong", "raised an error", "syntax error")
        and outcome.mistake not in declared
        and len(block.tokens.split()) >= MIN_MISTAKE_TOKENS
        and not block.is_stub
    )
