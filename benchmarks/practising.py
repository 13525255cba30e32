"""Measure how long it takes to make a practice question."""

from statistics import median, quantiles
from time import perf_counter

from checks import question
from checks.display.markup import render
from checks.display.practice import answer_scene
from checks.display.practice_reply import PracticeReply
from checks.practising.topics import TOPICS

QUESTIONS_PER_TOPIC = 100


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


def main() -> None:
    seeds = range(QUESTIONS_PER_TOPIC)
    unused_seed = QUESTIONS_PER_TOPIC
    first = question_milliseconds("views", unused_seed)
    print(f"the first question, with its imports: {first:.0f} ms")
    times = [question_milliseconds(topic, seed) for topic in TOPICS for seed in seeds]
    print(
        f"a question with its picture: median {median(times):.0f} ms, 99 in 100 within "
        f"{quantiles(times, n=100)[-1]:.0f} ms, at worst {max(times):.0f} ms (target: 100)"
    )


if __name__ == "__main__":
    main()
