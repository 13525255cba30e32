"""Plan what a quiz asks, and draw different questions that fit the plan for each student."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

from checks.practising.questions import ERROR_ANSWER, Question, format_answer, question
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import TOPICS, QuestionKind, untaught_calls

CHOICE_LETTERS = "ABCD"
FORM_LETTERS = ascii_uppercase
#: A longer question is skipped, so that students get similar work.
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
    #: All the topics of the quiz. The question may use what the lessons of any of them teach.
    quiz_topics: tuple[str, ...] = ()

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
    #: The names in `MISCONCEPTIONS` of the misconceptions behind that misreading.
    misconceptions: Sequence[str] = ()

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
    #: No other paper of the quiz has this code. It is printed on the paper and in the key.
    code: str
    #: A letter that is shared by the papers with the same questions, or "" if all papers differ.
    form: str = ""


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
        plan.append(QuestionSpec(index + 1, topic, kind, step_counts[share], tuple(topics)))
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
        self._used_codes: set[str] = set()
        self._tried_seeds: set[tuple[int, int]] = set()

    def draw_item(self, spec: QuestionSpec, *recipient: str | int) -> QuizItem:
        """Draw a question that fits `spec`.

        `recipient` identifies a student or a version in the bank. It is part of the random seed, so
        each recipient has a random sequence of their own.
        """
        rng = SeededRandom(self._seed, spec.number, *recipient)
        should_raise = spec.kind == "raises" and rng.chance(ERROR_PROBABILITY)
        for _ in range(MAX_DRAWS_PER_ITEM):
            question_seed = self._untried_seed(spec, rng)
            drawn = question(spec.topic, question_seed, kind=spec.kind, steps=spec.steps)
            if isinstance(drawn.answer, Exception) != should_raise:
                continue
            wrong_choices = _wrong_choices(drawn, spec.choice_count - 1)
            if wrong_choices and _suits_a_quiz(drawn, spec) and drawn.text not in self._used_texts:
                self._used_texts.add(drawn.text)
                correct_choice = AnswerChoice(format_answer(drawn.answer))
                return QuizItem(drawn, rng.shuffled([correct_choice, *wrong_choices]))
        raise ValueError(
            f"There are too few different questions for this many students ({spec.title}). "
            "Choose more topics, more steps or fewer questions."
        )

    def draw_papers(
        self, plan: Sequence[QuestionSpec], students: Sequence[QuizTaker], forms: int = 0
    ) -> Iterator[Paper]:
        """Yield a paper for each student, in order.

        If `forms` is 0, all the papers differ. Otherwise that many sets of questions are shared
        evenly. A student who is added after the last named one changes no other paper.
        """
        if not 0 <= forms <= len(FORM_LETTERS):
            raise ValueError(f"A quiz can have at most {len(FORM_LETTERS)} forms.")
        letters = FORM_LETTERS[:forms]
        shared = {form: [self.draw_item(spec, "form", form) for spec in plan] for form in letters}

        def draw(student: QuizTaker, turn: int) -> Paper:
            if not forms:
                items = [self.draw_item(spec, student.id, student.name) for spec in plan]
                return Paper(student, items, self._unused_code(items))
            form = letters[turn % forms]
            code = self._unused_code(shared[form], student.id, student.name, turn)
            return Paper(student, shared[form], code, form)

        # The spare papers are drawn first, so that a latecomer cannot take their questions. They
        # take the forms from the last one backwards, so that the shares stay even.
        spares = [student for student in students if not student.name]
        spare_papers = iter([draw(spare, -turn) for turn, spare in enumerate(spares, start=1)])
        named_count = 0
        for student in students:
            if student.name:
                yield draw(student, named_count)
                named_count += 1
            else:
                yield next(spare_papers)

    def _untried_seed(self, spec: QuestionSpec, rng: SeededRandom) -> int:
        """Return the next seed that has not been tried for this question.

        All the spare papers have one random sequence. Without this, each would generate the
        questions of all the earlier ones again.
        """
        while True:
            seed = rng.between(0, MAX_QUESTION_SEED)
            if (spec.number, seed) not in self._tried_seeds:
                self._tried_seeds.add((spec.number, seed))
                return seed

    def _unused_code(self, items: Sequence[QuizItem], *owner: str | int) -> str:
        """Return a short hash of a paper's questions, so that a key from another run is noticed."""
        contents = [(item.question.text, [each.text for each in item.choices]) for item in items]
        digest = hashlib.sha256(repr([*contents, *owner]).encode())
        # Without the letter, a spreadsheet would read some codes as numbers.
        while (code := f"P{digest.hexdigest()[:PAPER_CODE_DIGITS].upper()}") in self._used_codes:
            digest.update(b"again")
        self._used_codes.add(code)
        return code


def _suits_a_quiz(drawn: Question, spec: QuestionSpec) -> bool:
    """Return whether a question is short, repeats no line, and uses only calls that are taught."""
    is_short = len(drawn.text.splitlines()) <= MAX_QUESTION_LINES
    # The same statement twice in a row looks like a misprint.
    repeats_a_line = any(line == following for line, following in pairwise(drawn.code.splitlines()))
    untaught = untaught_calls([spec.topic, *spec.quiz_topics])
    is_taught = not any(f".{call}(" in drawn.code for call in untaught)
    return is_short and is_taught and not repeats_a_line


def _wrong_choices(drawn: Question, count: int) -> list[AnswerChoice]:
    """Return `count` wrong choices from the question's misreadings, or [] if it has too few.

    "It raises an error" is offered as a choice only if the question asks whether the code raises
    an error. In such a question it is always offered.
    """
    choices = [
        AnswerChoice(format_answer(each.answer), each.explanation, each.beliefs)
        for each in drawn.misreadings
    ]
    errors = [choice for choice in choices if choice.text == ERROR_ANSWER]
    allowed = [choice for choice in choices if choice.text != ERROR_ANSWER]
    needs_error_choice = drawn.kind == "raises" and not isinstance(drawn.answer, Exception)
    if needs_error_choice:
        if not errors:
            return []
        allowed = errors + allowed
    return allowed[:count] if len(allowed) >= count else []
