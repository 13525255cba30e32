"""The checker against the bank of model-written answers.

`causes.json` is model-labelled: it lists the diagnoses that were read and found to name the fault.
"""

import json
from collections import Counter
from pathlib import Path

import pytest

from checks import verify
from checks.catalog import built_in
from tests.bank import ANSWERS

CAUSES = json.loads((Path(__file__).parents[1] / "bank" / "causes.json").read_text())
WRONG = [answer for answer in ANSWERS if answer.fault]


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer.function.__name__)
def test_answer(answer, request):
    for seed in range(request.config.getoption("--seeds")):
        verdict = verify(answer.exercise, answer.function, seed)
        assert verdict.status == ("failed" if answer.fault else "passed"), (seed, verdict.message)
        assert verdict.mistake == CAUSES.get(answer.function.__name__), (seed, verdict.message)


def test_nine_in_ten_wrong_answers_get_their_cause():
    assert sum(answer.function.__name__ in CAUSES for answer in WRONG) >= 0.9 * len(WRONG)


def test_every_exercise_has_enough_answers():
    counts = Counter((answer.exercise, bool(answer.fault)) for answer in ANSWERS)
    assert [
        name for name in built_in().exercises if counts[name, True] < 4 or counts[name, False] < 2
    ] == []
