"""The checker against the bank of model-written answers.

`causes.json` records what each wrong answer is told: the mistake's name, and any culprit.
After an intended change, write it again with `python -m tests.judging.test_bank`, and read the
difference. Add exercise names to that command to run only their answers, and to see the messages.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from checks.catalog import built_in
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner
from checks.runtime.isolation import standard_torch_state
from tests.bank import ANSWERS

FILE = Path(__file__).parents[1] / "bank" / "causes.json"
CAUSES = json.loads(FILE.read_text())
SUITES = {}


def verdict_on(answer, seed=0, **options):
    with standard_torch_state(seed):
        if (key := (answer.exercise, seed)) not in SUITES:
            SUITES[key] = Suite(built_in().exercise(answer.exercise), seed)
        return judge(SUITES[key], LocalRunner(answer.function), **options)


def told(verdict):
    return [verdict.mistake, verdict.culprit and verdict.culprit.code]


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer.function.__name__)
def test_answer(answer, request):
    verdict = verdict_on(answer)
    assert verdict.status == ("failed" if answer.fault else "passed"), verdict.message
    # Which edit comes first can depend on an error that another torch does not raise.
    if answer.fault and request.config.pinned_torch:
        assert told(verdict) == CAUSES[answer.function.__name__], verdict.message
    for seed in range(1, request.config.getoption("--seeds")):
        assert verdict_on(answer, seed, brief=True).status == verdict.status, seed


def test_the_record_has_exactly_the_wrong_answers():
    wrong = {answer.function.__name__ for answer in ANSWERS if answer.fault}
    assert set(CAUSES) == wrong, "Run `python -m tests.judging.test_bank`."


def test_every_exercise_has_enough_answers():
    counts = Counter((answer.exercise, bool(answer.fault)) for answer in ANSWERS)
    names = built_in().exercises
    assert [name for name in names if counts[name, True] < 4 or counts[name, False] < 2] == []


def record(exercises):
    causes = {}
    for answer in (answer for answer in ANSWERS if answer.fault):
        name = answer.function.__name__
        if exercises and answer.exercise not in exercises and name in CAUSES:
            causes[name] = CAUSES[name]
            continue
        verdict = verdict_on(answer)
        causes[name] = told(verdict)
        if exercises:
            print(f"{name} ({answer.fault}): {verdict.status}\n    {verdict.message}")
    lines = (f" {json.dumps(name)}: {json.dumps(causes[name])}" for name in sorted(causes))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(sys.argv[1:])
