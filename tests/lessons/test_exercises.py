import pytest

from checks import verify
from checks.catalog import exercises

MISTAKES = [
    pytest.param(name, mistake, id=f"{name}-{mistake.__name__}")
    for name, exercise in exercises().items()
    for mistake in exercise.mistakes
]


@pytest.mark.parametrize("exercise", exercises().values(), ids=exercises())
def test_the_declaration_is_complete(exercise):
    assert 2 <= len(exercise.hints) <= 3 and "?" in exercise.hints[0]
    assert exercise.simulation or len({mistake.__name__ for mistake in exercise.mistakes}) >= 3
    assert all(mistake.__doc__ for mistake in exercise.mistakes)


@pytest.mark.parametrize("name, mistake", MISTAKES)
def test_each_declared_mistake_fails_and_is_told_from_the_others(name, mistake):
    assert verify(name, mistake).mistake == mistake.__name__
