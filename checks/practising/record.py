"""A learner's answers so far: a line each, so that damage to the file costs only those lines."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from checks.practising.questions import STEPS
from checks.practising.topics import TOPICS, Kind

FILE = "practice-record.jsonl"
#: How many bytes are read, from the end. That is some 10,000 answers.
MAX_READ = 1_000_000


@dataclass(frozen=True)
class Answer:
    topic: str
    kind: Kind
    steps: int
    plan: str
    right: bool


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path
        #: Why the latest answer could not be saved, if it could not.
        self.fault = ""
        self._unsaved: list[Answer] = []
        self.answers = self._read()

    def add(self, answer: Answer) -> None:
        """Appending needs no lock, so several notebooks can share the file."""
        self._unsaved.append(answer)
        # The line break comes first, to end a line that was cut short.
        lines = "".join(f"\n{json.dumps(asdict(each))}" for each in self._unsaved)
        try:
            with self.path.open("ab") as file:
                file.write(lines.encode())
            self._unsaved, self.fault = [], ""
        except OSError as error:
            self.fault = error.strerror or str(error)
        self.answers = [*self._read(), *self._unsaved]

    def _read(self) -> list[Answer]:
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - MAX_READ))
            return [*filter(None, map(_answer, file.read(MAX_READ).splitlines()))]
        return []


def _answer(line: bytes) -> Answer | None:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        found = Answer(**json.loads(line))
        types = type(found.steps), type(found.plan), type(found.right)
        known = found.kind in TOPICS[found.topic].kinds and found.steps in STEPS
        if known and types == (int, str, bool) and found.plan.isascii():
            return found
    return None
