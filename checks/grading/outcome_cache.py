"""Remember outcomes in a marks folder, so that code which has not changed is not run again."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from checks.grading.find_answers import StudentAnswers
from checks.grading.folder import delete_all_except
from checks.grading.folder_layout import OUTCOME_CACHE_DIR, digest, write_json
from checks.grading.marking import Grader
from checks.grading.outcome import TRANSIENT_STATES, Outcome


class OutcomeCache:
    """Marks answers with `grader`. `settings` is everything else that an outcome depends on."""

    def __init__(self, out: Path, grader: Grader, settings: list[object]) -> None:
        self._folder = out / OUTCOME_CACHE_DIR
        self._grader = grader
        self._settings = settings
        self._files_in_use: set[str] = set()

    def mark(self, student_label: str, answers: StudentAnswers) -> dict[str, Outcome]:
        """Run only the answers that have not been marked before with the same code and settings."""
        key = [student_label, asdict(answers), self._settings]
        path = self._folder / f"{digest(json.dumps(key).encode())}.json"
        self._files_in_use.add(path.name)
        cached = _read_outcomes(path)
        unmarked = [each for each in answers.candidates if each.exercise not in cached]
        outcomes = self._grader.mark(replace(answers, candidates=unmarked)) | cached

        cacheable = {
            name: asdict(outcome)
            for name, outcome in outcomes.items()
            if outcome.state not in TRANSIENT_STATES
        }
        if any(name not in cached for name in cacheable):
            write_json(path, cacheable)
        return outcomes

    def delete_unused(self) -> None:
        delete_all_except(self._folder, "*.json", self._files_in_use)


def _read_outcomes(path: Path) -> dict[str, Outcome]:
    """Read outcomes by exercise. A file that is missing or damaged gives none."""
    try:
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict):
            return {name: Outcome(**fields) for name, fields in stored.items()}
    except (OSError, ValueError, TypeError):
        pass
    return {}
