"""Measure a learner's progress in each topic, and choose the next question."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from checks.practising.questions import STEP_COUNTS, Question, question, repeat_question
from checks.practising.record import RecordedAnswer
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import TOPICS, QuestionKind

#: How many right answers in a row raise the level, and how many wrong ones in a row lower it.
STREAK_TO_LEVEL_UP = 3
STREAK_TO_LEVEL_DOWN = 2
#: How many of the latest results are used to estimate how well a topic or a kind is known.
MAX_RECENT_RESULTS = 10
#: How many other questions are asked before a missed question may return.
QUESTIONS_BEFORE_REPEAT = 2
#: A missed question does not return once this many other questions have been asked.
MAX_REPEAT_AGE = 100
#: The probability of repeating a missed question, when one is due.
REPEAT_PROBABILITY = 0.5
#: A topic or a kind of question is picked with a weight that grows with the learner's error rate:
#: `BASE_WEIGHT + ERROR_WEIGHT * error_rate`.
BASE_WEIGHT = 0.5
ERROR_WEIGHT = 6


@dataclass(frozen=True)
class TopicProgress:
    """How a learner has done in one topic."""

    topic: str
    lesson: str
    #: The number of steps in the topic's next new question.
    level: int
    #: Whether each answer was right, oldest first.
    results: Sequence[bool]

    @property
    def recent(self) -> Sequence[bool]:
        return self.results[-MAX_RECENT_RESULTS:]


def topic_progress(answers: Sequence[RecordedAnswer], topic: str) -> TopicProgress:
    """Return the learner's level and results in `topic`."""
    topic_answers = [answer for answer in answers if answer.topic == topic]
    results = [answer.right for answer in topic_answers]
    return TopicProgress(topic, TOPICS[topic].lesson, _level_after(topic_answers), results)


def _level_after(answers: Sequence[RecordedAnswer]) -> int:
    """Return the level that a learner has reached after these answers in one topic.

    A right answer is ignored if its question had fewer steps than the level at that time.
    """
    level = min(STEP_COUNTS)
    right_streak = 0
    wrong_streak = 0
    for answer in answers:
        if not answer.right:
            wrong_streak += 1
            right_streak = 0
        elif answer.steps >= level:
            right_streak += 1
            wrong_streak = 0

        if right_streak == STREAK_TO_LEVEL_UP:
            level = min(level + 1, max(STEP_COUNTS))
            right_streak = 0
        elif wrong_streak == STREAK_TO_LEVEL_DOWN:
            level = max(level - 1, min(STEP_COUNTS))
            wrong_streak = 0
    return level


def next_question(answers: Sequence[RecordedAnswer], topics: Sequence[str], seed: int) -> Question:
    """Choose the next question on one of `topics`.

    If a missed question is due, it returns with new numbers half of the time. Otherwise the
    question is new, and the topics and kinds with the most wrong answers are the most likely.
    """
    rng = SeededRandom("next", seed)
    progress = {topic: topic_progress(answers, topic) for topic in topics}
    due = _due_for_repeat(answers, progress)
    if due and rng.chance(REPEAT_PROBABILITY):
        missed = rng.pick(due)
        return repeat_question(missed.topic, missed.kind, missed.steps, missed.plan, seed)
    topic = rng.weighted({name: _practice_weight(progress[name].results) for name in progress})
    kind = rng.weighted(_kind_weights(answers, topic))
    return question(topic, seed, kind=kind, steps=progress[topic].level)


def _due_for_repeat(
    answers: Sequence[RecordedAnswer], progress: Mapping[str, TopicProgress]
) -> list[RecordedAnswer]:
    """Return the wrong answers whose question may be asked again, in the topics of `progress`.

    A question is left out if it has been answered correctly since, if it has just been asked, or
    if it is above the learner's current level.
    """
    recent = [answer for answer in answers if answer.topic in progress][-MAX_REPEAT_AGE:]
    latest_by_question = {(answer.topic, answer.plan): answer for answer in recent}
    just_asked = {answer.plan for answer in recent[-QUESTIONS_BEFORE_REPEAT:]}
    due = []
    for answer in latest_by_question.values():
        within_level = answer.steps <= progress[answer.topic].level
        if not answer.right and answer.plan not in just_asked and within_level:
            due.append(answer)
    return due


def _kind_weights(answers: Sequence[RecordedAnswer], topic: str) -> dict[QuestionKind, float]:
    """Weigh each kind of question by how often the topic lists it, and by its results."""
    topic_answers = [answer for answer in answers if answer.topic == topic]
    weights = {}
    for kind, times_listed in Counter(TOPICS[topic].kinds).items():
        results = [answer.right for answer in topic_answers if answer.kind == kind]
        weights[kind] = times_listed * _practice_weight(results)
    return weights


def _practice_weight(results: Sequence[bool]) -> float:
    """Return a weight from 1 (always right) to 6 (always wrong). It is 3.5 with no results."""
    recent = results[-MAX_RECENT_RESULTS:]
    # Laplace smoothing: count one more wrong answer and one more right answer.
    wrong_count = recent.count(False) + 1
    total_count = len(recent) + 2
    return BASE_WEIGHT + ERROR_WEIGHT * wrong_count / total_count
