"""Where a learner stands, and what to ask them next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from checks.practising.questions import STEPS, Question, one_like, question
from checks.practising.record import Answer
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import TOPICS

#: How many right answers in a row add a step, and how many wrong ones take one away.
UP, DOWN = 3, 2
#: How many of the latest answers say how well something is known.
RECENT = 10
#: How many other questions come before a missed one returns, and after how many it is let go.
PAUSE, FORGOTTEN = 2, 100


@dataclass(frozen=True)
class Standing:
    topic: str
    lesson: str
    #: The number of steps in its next new question.
    level: int
    results: Sequence[bool]

    @property
    def recent(self) -> Sequence[bool]:
        return self.results[-RECENT:]


def standing(answers: Sequence[Answer], topic: str) -> Standing:
    own = [each for each in answers if each.topic == topic]
    level, run = STEPS[0], 0
    for each in own:
        if not each.right:
            run = min(run, 0) - 1
        elif each.steps >= level:
            run = max(run, 0) + 1
        if run in (UP, -DOWN):
            level, run = max(STEPS[0], min(STEPS[-1], level + (1 if run > 0 else -1))), 0
    return Standing(topic, TOPICS[topic].lesson, level, [each.right for each in own])


def _need(results: Sequence[bool]) -> float:
    """From about 1 for what is always right, through 3.5 for the untried, to about 6."""
    recent = results[-RECENT:]
    return 0.5 + 6 * (recent.count(False) + 1) / (len(recent) + 2)


def _due(answers: Sequence[Answer], levels: dict[str, int]) -> list[Answer]:
    """Missed questions that have not been put right since."""
    answers = [each for each in answers if each.topic in levels][-FORGOTTEN:]
    latest = {(each.topic, each.plan): each for each in answers}
    resting = {each.plan for each in answers[-PAUSE:]}
    missed = (each for each in latest.values() if not each.right and each.plan not in resting)
    return [each for each in missed if each.steps <= levels[each.topic]]


def next_question(answers: Sequence[Answer], topics: Sequence[str], seed: int) -> Question:
    """A missed question with new numbers, half of the time. Otherwise a new one, most likely of
    the topic and the kind that go worst."""
    dice, standings = SeededRandom("next", seed), {each: standing(answers, each) for each in topics}
    due = _due(answers, {topic: each.level for topic, each in standings.items()})
    if due and dice.chance():
        missed = dice.pick(due)
        return one_like(missed.topic, missed.kind, missed.steps, missed.plan, seed)
    topic = dice.weighted({topic: _need(each.results) for topic, each in standings.items()})
    own = [each for each in answers if each.topic == topic]
    kinds = {
        kind: share * _need([each.right for each in own if each.kind == kind])
        for kind, share in Counter(TOPICS[topic].kinds).items()
    }
    return question(topic, seed, kind=dice.weighted(kinds), steps=standings[topic].level)
