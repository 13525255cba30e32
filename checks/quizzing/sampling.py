"""Choose what a quiz asks, and draw different questions of those kinds for each reader."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from checks.practising.questions import ERROR, Question, question, written
from checks.practising.seeded_random import SeededRandom
from checks.practising.topics import TOPICS, Kind

LETTERS = "ABCD"
#: Longer questions are passed over, which evens out the work and lets four fit on a page.
MAX_LINES = 11
MAX_TRIES = 2000


@dataclass(frozen=True)
class Slot:
    """What every student's question of one number has in common."""

    number: int
    topic: str
    kind: Kind
    steps: int

    @property
    def options(self) -> int:
        """One step can seldom be misread in three ways."""
        return 3 if self.steps == 1 else 4

    @property
    def name(self) -> str:
        steps = f"{self.steps} step{'s' * (self.steps > 1)}"
        return f"Question {self.number:02}: {self.topic}, {self.kind}, {steps}"


@dataclass(frozen=True)
class Option:
    text: str
    #: The misreading that leads to it. The right option has none.
    explanation: str = ""

    @property
    def right(self) -> bool:
        return not self.explanation


@dataclass(frozen=True)
class Item:
    asked: Question
    options: Sequence[Option]

    @property
    def letter(self) -> str:
        return LETTERS[[each.right for each in self.options].index(True)]


@dataclass(frozen=True)
class Student:
    """A spare paper's student has no name."""

    name: str
    id: str = ""


@dataclass(frozen=True)
class Paper:
    student: Student
    items: Sequence[Item]

    @property
    def code(self) -> str:
        """Printed on the paper and in the key, so that a key from another run shows as one."""
        parts = [(item.asked.text, [each.text for each in item.options]) for item in self.items]
        # A spreadsheet would take some codes for numbers, but for the letter.
        return "P" + hashlib.sha256(repr(parts).encode()).hexdigest()[:5].upper()


def slots(topics: Sequence[str], count: int, steps: Sequence[int], seed: int) -> list[Slot]:
    """Topics take turns, kinds are spread as evenly as they allow, and short questions lead."""
    dice = SeededRandom("slots", seed)
    order, made = dice.shuffled(topics), list[Slot]()
    for at in range(count):
        topic = order[at % len(order)]
        # Whether memory is shared has two options. A question on a write asks the same with more.
        kinds = dice.shuffled(each for each in TOPICS[topic].kinds if each != "memory")
        used, own = [each.kind for each in made], [s.kind for s in made if s.topic == topic]
        *_, kind = min((own.count(k), used.count(k), n, k) for n, k in enumerate(kinds))
        made.append(Slot(at + 1, topic, kind, steps[(2 * at + 1) * len(steps) // (2 * count)]))
    return made


class Setter:
    """Never gives the same question twice."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._given: set[str] = set()

    def item(self, slot: Slot, *reader: object) -> Item:
        dice = SeededRandom(self.seed, slot.number, *reader)
        # Left to chance, "it raises" would be right so often that it paid to guess it.
        fails = slot.kind == "raises" and dice.chance(1 / 3)
        for _ in range(MAX_TRIES):
            asked = question(slot.topic, dice.between(0, 2**48), kind=slot.kind, steps=slot.steps)
            if isinstance(asked.answer, Exception) != fails:
                continue
            wrong, text = _wrong_options(asked, slot.options - 1), asked.text
            if wrong and text not in self._given and text.count("\n") < MAX_LINES:
                self._given.add(text)
                return Item(asked, dice.shuffled([Option(written(asked.answer)), *wrong]))
        raise ValueError(
            f"There are too few different questions for this many students ({slot.name}). "
            "Choose more topics, more steps or fewer questions."
        )

    def paper(self, plan: Sequence[Slot], student: Student) -> Paper:
        return Paper(student, [self.item(slot, student.id, student.name) for slot in plan])


def _wrong_options(asked: Question, count: int) -> list[Option]:
    """That many, or none. An error is on offer exactly where the prompt asks about one."""
    found = [Option(written(each.answer), each.explanation) for each in asked.misreadings]
    options = [each for each in found if each.text != ERROR]
    if asked.kind == "raises" and not isinstance(asked.answer, Exception):
        if len(options) == len(found):
            return []
        options = sorted(found, key=lambda each: each.text != ERROR)
    return options[:count] if len(options) >= count else []
