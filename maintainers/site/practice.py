"""The page of multiple-choice practice, whose questions come from the generator of the quizzes."""

from checks.practising.questions import STEP_COUNTS
from checks.practising.topics import TOPICS
from checks.quizzing.exports import format_choice
from checks.quizzing.sampling import QuestionSampler, plan_quiz
from maintainers.site.markup import render

QUESTIONS_PER_TOPIC = 9
SEED = 0


def practice_page() -> str:
    sampler = QuestionSampler(SEED)
    questions = {
        name: [
            sampler.draw_item(spec, "site")
            for spec in plan_quiz([name], QUESTIONS_PER_TOPIC, STEP_COUNTS, SEED)
        ]
        for name in TOPICS
    }
    return render("practice.md", questions=questions, topics=TOPICS, format_choice=format_choice)
