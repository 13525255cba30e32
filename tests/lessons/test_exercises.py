import pytest

from checks.catalog import built_in
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.observing.runner import LocalRunner

MISTAKES = [
    pytest.param(name, mistake, id=f"{name}-{mistake.__name__}")
    for name, exercise in built_in().exercises.items()
    for mistake in exercise.mistakes
]


@pytest.mark.parametrize("exercise", built_in().exercises.values(), ids=built_in().exercises)
def test_the_declaration_is_complete(exercise):
    assert 2 <= len(exercise.hints) <= 3 and "?" in exercise.hints[0]
    assert exercise.simulation or len({mistake.__name__ for mistake in exercise.mistakes}) >= 3
    assert all(mistake.__doc__ for mistake in exercise.mistakes)


@pytest.mark.parametrize("name, mistake", MISTAKES)
def test_each_declared_mistake_fails_and_is_told_from_the_others(name, mistake):
    suite = Suite(built_in().exercise(name), 0)
    assert judge(suite, LocalRunner(mistake, may_borrow=True)).mistake == mistake.__name__
