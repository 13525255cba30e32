"""Measure how long it takes to make a practice question, and the quiz papers for a class."""

import tempfile
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

from checks import question
from checks.display.markup import render
from checks.display.practice import answer_scene
from checks.display.practice_reply import PracticeReply
from checks.practising.topics import TOPICS
from checks.quizzing.quiz import QuizOptions, write_quiz

QUESTIONS_PER_TOPIC = 100
QUIZ_CLASS_SIZE = 300


def question_milliseconds(topic: str, seed: int) -> float:
    """Return the time that it takes to make a question, and the HTML of its answer and picture."""
    start = perf_counter()
    asked = question(topic, seed)
    scene = answer_scene(asked)
    render(
        "practice",
        part="reply",
        asked=asked,
        guess=None,
        reply=PracticeReply(False),
        outcome="",
        scene=scene,
    )
    return 1000 * (perf_counter() - start)


def report_questions() -> None:
    seeds = range(QUESTIONS_PER_TOPIC)
    unused_seed = QUESTIONS_PER_TOPIC
    first = question_milliseconds("views", unused_seed)
    print(f"the first question, with its imports: {first:.0f} ms")
    times = [question_milliseconds(topic, seed) for topic in TOPICS for seed in seeds]
    print(
        f"a question with its picture: median {median(times):.0f} ms, 99 in 100 within "
        f"{quantiles(times, n=100)[-1]:.0f} ms, at worst {max(times):.0f} ms (target: 100)"
    )


def report_quiz() -> None:
    with tempfile.TemporaryDirectory() as folder:
        roster = Path(folder, "roster.txt")
        roster.write_text("".join(f"Student {number}\n" for number in range(QUIZ_CLASS_SIZE)))
        # The topics, steps, questions and versions are the defaults of `tensor-course quiz`.
        order = QuizOptions(
            Path(folder, "quiz"), "Quiz", "all", "1,2,3", 8, 30, roster, spare=0, seed=0
        )
        start = perf_counter()
        papers = write_quiz(order)
        print(f"{len(papers)} papers and both banks: {perf_counter() - start:.1f} s (target: 60)")


def main() -> None:
    report_questions()
    report_quiz()


if __name__ == "__main__":
    main()
