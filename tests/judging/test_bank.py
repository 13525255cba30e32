"""The checker against the bank of model-written answers.

`causes.json` records what each wrong answer is told: the mistake's name, and any culprit.
After a change that is meant, write it again with `python -m tests.judging.test_bank`, and read
the difference.
"""

import json
from collections import Counter
from pathlib import Path

import pytest

from checks.catalog import built_in
from checks.judging.judge import judge
from checks.judging.repair_search import MAX_EDITS
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner
from checks.runtime.isolation import known_state
from tests.bank import ANSWERS

FILE = Path(__file__).parents[1] / "bank" / "causes.json"
CAUSES = json.loads(FILE.read_text())
SUITES = {}


def verdict_on(answer, seed=0, **options):
    with known_state(seed):
        if (key := (answer.exercise, seed)) not in SUITES:
            SUITES[key] = Suite(built_in().exercise(answer.exercise), seed)
        return judge(SUITES[key], LocalRunner(answer.function), **options)


def told(verdict):
    return [verdict.mistake, verdict.culprit and verdict.culprit.code]


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer.function.__name__)
def test_answer(answer, request):
    recorded = CAUSES.get(answer.function.__name__, [None, None])
    # A search that finds nothing is the slow kind, so it is not made again.
    verdict = verdict_on(answer, edits=MAX_EDITS if recorded[1] else 0)
    assert verdict.status == ("failed" if answer.fault else "passed"), verdict.message
    # Which edit comes first can turn on an error that another torch does not raise.
    if request.config.pinned_torch:
        assert told(verdict) == recorded, verdict.message
    for seed in range(1, request.config.getoption("--seeds")):
        assert verdict_on(answer, seed, brief=True).status == verdict.status, seed


def test_every_exercise_has_enough_answers():
    counts = Counter((answer.exercise, bool(answer.fault)) for answer in ANSWERS)
    names = built_in().exercises
    assert [name for name in names if counts[name, True] < 4 or counts[name, False] < 2] == []


if __name__ == "__main__":
    found = {a.function.__name__: told(verdict_on(a)) for a in ANSWERS if a.fault}
    lines = (f" {json.dumps(name)}: {json.dumps(found[name])}" for name in sorted(found))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
