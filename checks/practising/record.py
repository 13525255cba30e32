"""Save and load a learner's practice answers.

The file has one line of JSON for each answer, so damage to it loses only the damaged lines.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from checks.practising.questions import STEP_COUNTS
from checks.practising.topics import TOPICS, QuestionKind

RECORD_FILE = "practice-record.jsonl"
#: How many bytes are read, from the end of the file. That is about 10,000 answers.
MAX_RECORD_BYTES = 1_000_000


@dataclass(frozen=True)
class RecordedAnswer:
    """Which question was asked, and whether the learner was right. The fields are the JSON keys."""

    topic: str
    kind: QuestionKind
    steps: int
    plan: str
    right: bool


class PracticeRecord:
    """A learner's answers so far, oldest first, which are kept in the file at `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: Why the latest answer could not be saved, or "" if it was saved.
        self.save_error = ""
        self._unsaved: list[RecordedAnswer] = []
        self.answers = self._read()

    def add(self, answer: RecordedAnswer) -> None:
        """Save `answer` and any that could not be saved before, and read the file again.

        Appending needs no lock, so several notebooks can share the file.
        """
        self._unsaved.append(answer)
        # The line break comes first, in case the file ends in an incomplete line.
        lines = "".join(f"\n{json.dumps(asdict(each))}" for each in self._unsaved)
        try:
            with self.path.open("ab") as file:
                file.write(lines.encode())
        except OSError as error:
            self.save_error = error.strerror or str(error)
        else:
            self._unsaved = []
            self.save_error = ""
        self.answers = self._read() + self._unsaved

    def _read(self) -> list[RecordedAnswer]:
        try:
            with self.path.open("rb") as file:
                file.seek(max(0, self.path.stat().st_size - MAX_RECORD_BYTES))
                lines = file.read(MAX_RECORD_BYTES).splitlines()
        except OSError:
            return []
        answers = map(_parse_answer, lines)
        return [answer for answer in answers if answer is not None]


def _parse_answer(line: bytes) -> RecordedAnswer | None:
    """Return the answer on one line of the file, or None if the line is damaged."""
    try:
        answer = RecordedAnswer(**json.loads(line))
        kinds = TOPICS[answer.topic].kinds
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    is_valid = (
        answer.kind in kinds
        # `isinstance` would accept a bool.
        and type(answer.steps) is int
        and answer.steps in STEP_COUNTS
        and isinstance(answer.plan, str)
        and answer.plan.isascii()
        and isinstance(answer.right, bool)
    )
    return answer if is_valid else None
