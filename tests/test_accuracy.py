"""The accuracy benchmark leaves out the answers that the checker was tuned to."""

import pytest

from benchmarks.accuracy import normal_form

ANSWER = "def first(x, ids):\n    rows = x[0]\n    picks = [i for i in ids]\n    return rows[picks]"


def test_the_names_of_the_function_and_its_locals_make_no_difference():
    renamed = "def other(x, ids):\n    a = x[0]\n    b = [n for n in ids]\n    return a[b]"
    assert normal_form(renamed) == normal_form(ANSWER)


@pytest.mark.parametrize(
    "old, new", [("rows[picks]", "picks[rows]"), ("x[0]", "ids[0]"), ("x[0]", "x[1]")]
)
def test_any_other_change_makes_a_different_answer(old, new):
    assert normal_form(ANSWER.replace(old, new)) != normal_form(ANSWER)
