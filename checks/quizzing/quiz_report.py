"""Count how each question went and which misconceptions were chosen, and render the report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from checks.display.markup import render
from checks.grading.reports import Notices
from checks.grading.sheets import format_points
from checks.practising.misconceptions import MISCONCEPTIONS, explain_wrong_answer
from checks.quizzing.answer_strip import BLANK
from checks.quizzing.key import PrintedItem
from checks.quizzing.paper_marks import MarkedQuiz
from checks.quizzing.sampling import AnswerChoice, QuestionSpec


@dataclass(frozen=True)
class MisconceptionCount:
    """A misconception that at least one student chose."""

    name: str
    chosen: int
    #: How many questions on the marked papers had an option that it leads to.
    offered: int
    #: A question in which it was chosen, and the option that was chosen there.
    example: tuple[PrintedItem, AnswerChoice]

    @property
    def description(self) -> str:
        """What is assumed and what is true, with the example's code where that is possible."""
        _, choice = self.example
        if len(choice.misconceptions) == 1 or self.name not in MISCONCEPTIONS:
            return choice.explanation
        # The explanation of an option with two misconceptions may describe the other one.
        return explain_wrong_answer([(self.name, "one step")])


@dataclass(frozen=True)
class QuestionResults:
    number: int
    #: None if the quiz's folder does not say what was asked.
    spec: QuestionSpec | None
    right: int
    blank: int
    misconceptions: list[MisconceptionCount]


def quiz_report(quiz: MarkedQuiz, notices: Notices) -> str:
    """Render the report for the instructor as HTML."""
    return render(
        "quiz_report",
        quiz=quiz,
        notices=notices,
        questions=[_question_results(quiz, index) for index in range(quiz.key.question_count)],
        misconceptions=count_misconceptions(
            pair for paper in quiz.papers for pair in zip(paper.key.items, paper.answers)
        ),
        format_points=format_points,
    )


def _question_results(quiz: MarkedQuiz, index: int) -> QuestionResults:
    papers = quiz.papers
    answered = [(each.key.items[index], each.answers[index]) for each in papers if each.key.items]
    return QuestionResults(
        number=index + 1,
        spec=quiz.key.plan[index] if quiz.key.plan else None,
        right=sum(paper.is_right[index] for paper in papers),
        blank=sum(paper.answers[index] == BLANK for paper in papers),
        misconceptions=count_misconceptions(answered),
    )


def count_misconceptions(answered: Iterable[tuple[PrintedItem, str]]) -> list[MisconceptionCount]:
    """Count over questions and the letters given for them. The most often chosen comes first."""
    offered: Counter[str] = Counter()
    chosen: Counter[str] = Counter()
    examples: dict[str, tuple[PrintedItem, AnswerChoice]] = {}
    for item, letter in answered:
        offered.update({name for each in item.choices.values() for name in each.misconceptions})
        if choice := item.choices.get(letter):
            chosen.update(choice.misconceptions)
            for name in choice.misconceptions:
                if name not in examples or len(examples[name][1].misconceptions) > 1:
                    examples[name] = item, choice
    counts = [MisconceptionCount(n, chosen[n], offered[n], examples[n]) for n in chosen]
    return sorted(counts, key=lambda each: (-each.chosen, each.offered, each.name))
