"""Plan what a quiz asks, and draw different questions that fit the plan for each student."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from checks.practising.questions import ERROR_ANSWER, Question, format_answer, question
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import TOPICS, QuestionKind

CHOICE_LETTERS = "ABCD"
#: A longer question is skipped, so that students get similar work and four questions fit on a page.
MAX_QUESTION_LINES = 11
#: How many questions are drawn in the search for one that is suitable and new.
MAX_DRAWS_PER_ITEM = 2000
MAX_QUESTION_SEED = 2**48
#: Some questions ask whether their code raises an error. This is the share of them in which it
#: does. The generator's own share is so high that "it raises" would be a good guess.
ERROR_PROBABILITY = 1 / 3
#: How many hexadecimal digits a paper's code has.
PAPER_CODE_DIGITS = 5


@dataclass(frozen=True)
class QuestionSpec:
    """What all the versions of one question, such as question 3, have in common."""

    number: int
    topic: str
    kind: QuestionKind
    #: How many operations its code has.
    steps: int

    @property
    def choice_count(self) -> int:
        # A single operation can seldom be misread in three different ways.
        return 3 if self.steps == 1 else 4

    @property
    def title(self) -> str:
        unit = "steps" if self.steps > 1 else "step"
        return f"Question {self.number:02}: {self.topic}, {self.kind}, {self.steps} {unit}"


@dataclass(frozen=True)
class AnswerChoice:
    text: str
    #: The misreading that leads to this choice. It is empty for the correct choice.
    explanation: str = ""

    @property
    def is_correct(self) -> bool:
        return not self.explanation


@dataclass(frozen=True)
class QuizItem:
    """A multiple-choice question, with its choices in the order in which they are shown."""

    question: Question
    choices: Sequence[AnswerChoice]

    @property
    def correct_letter(self) -> str:
        index = [choice.is_correct for choice in self.choices].index(True)
        return CHOICE_LETTERS[index]


@dataclass(frozen=True)
class QuizTaker:
    """The student who gets a paper. For a spare paper, the name is empty."""

    name: str
    id: str = ""


@dataclass(frozen=True)
class Paper:
    """One student's printed quiz."""

    student: QuizTaker
    items: Sequence[QuizItem]

    @property
    def code(self) -> str:
        """A short hash of the questions.

        It is printed on the paper and in the key, so that a key from another run is noticed.
        """
        contents = [
            (item.question.text, [choice.text for choice in item.choices]) for item in self.items
        ]
        digits = hashlib.sha256(repr(contents).encode()).hexdigest()[:PAPER_CODE_DIGITS]
        # Without the letter, a spreadsheet would read some codes as numbers.
        return f"P{digits.upper()}"


def plan_quiz(
    topics: Sequence[str], question_count: int, step_counts: Sequence[int], seed: int
) -> list[QuestionSpec]:
    """Choose the topic, the kind and the number of steps of each question.

    The topics take turns, and the kinds are spread as evenly as the topics allow. Each of
    `step_counts` gets an equal share of the questions, in the given order.
    """
    rng = SeededRandom("slots", seed)
    topic_order = rng.shuffled(topics)
    plan: list[QuestionSpec] = []
    for index in range(question_count):
        topic = topic_order[index % len(topic_order)]
        # "Is memory shared?" has only two choices. A question on assignment tests the same idea.
        kinds = rng.shuffled(kind for kind in TOPICS[topic].kinds if kind != "memory")
        kind = _least_used_kind(kinds, topic, plan)
        # This is floor((index + 0.5) / question_count * len(step_counts)), in exact arithmetic.
        share = (2 * index + 1) * len(step_counts) // (2 * question_count)
        plan.append(QuestionSpec(index + 1, topic, kind, step_counts[share]))
    return plan


def _least_used_kind(
    kinds: Sequence[QuestionKind], topic: str, plan: list[QuestionSpec]
) -> QuestionKind:
    """Return the kind used least in `topic`. In a tie, take the one used least in all of `plan`."""
    uses_in_topic = Counter(spec.kind for spec in plan if spec.topic == topic)
    uses_in_plan = Counter(spec.kind for spec in plan)
    return min(kinds, key=lambda kind: (uses_in_topic[kind], uses_in_plan[kind]))


class QuestionSampler:
    """Draws multiple-choice questions, and never returns the same question twice."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._used_texts: set[str] = set()

    def draw_item(self, spec: QuestionSpec, *recipient: str | int) -> QuizItem:
        """Draw a question that fits `spec`.

        `recipient` identifies a student or a version in the bank. It is part of the random seed, so
        each recipient has a random sequence of their own.
        """
        rng = SeededRandom(self._seed, spec.number, *recipient)
        should_raise = spec.kind == "raises" and rng.chance(ERROR_PROBABILITY)
        for _ in range(MAX_DRAWS_PER_ITEM):
            question_seed = rng.between(0, MAX_QUESTION_SEED)
            drawn = question(spec.topic, question_seed, kind=spec.kind, steps=spec.steps)
            if isinstance(drawn.answer, Exception) != should_raise:
                continue
            wrong_choices = _wrong_choices(drawn, spec.choice_count - 1)
            text = drawn.text
            line_count = text.count("\n") + 1
            if wrong_choices and text not in self._used_texts and line_count <= MAX_QUESTION_LINES:
                self._used_texts.add(text)
                correct_choice = AnswerChoice(format_answer(drawn.answer))
                return QuizItem(drawn, rng.shuffled([correct_choice, *wrong_choices]))
        raise ValueError(
            f"There are too few different questions for this many students ({spec.title}). "
            "Choose more topics, more steps or fewer questions."
        )

    def draw_paper(self, plan: Sequence[QuestionSpec], student: QuizTaker) -> Paper:
        return Paper(student, [self.draw_item(spec, student.id, student.name) for spec in plan])


def _wrong_choices(drawn: Question, count: int) -> list[AnswerChoice]:
    """Return `count` wrong choices from the question's misreadings, or [] if it has too few.

    "It raises an error" is offered as a choice only if the question asks whether the code raises
    an error. In such a question it is always offered.
    """
    choices = [
        AnswerChoice(format_answer(each.answer), each.explanation) for each in drawn.misreadings
    ]
    errors = [choice for choice in choices if choice.text == ERROR_ANSWER]
    allowed = [choice for choice in choices if choice.text != ERROR_ANSWER]
    needs_error_choice = drawn.kind == "raises" and not isinstance(drawn.answer, Exception)
    if needs_error_choice:
        if not errors:
            return []
        allowed = errors + allowed
    return allowed[:count] if len(allowed) >= count else []
