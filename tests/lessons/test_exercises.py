"""Check the hints and mistakes that the lessons' exercises declare."""

import re

import pytest

from checks.catalog import built_in
from checks.handout.blanks import blank_notebooks
from checks.judging.exercise import one_line_docstring
from checks.judging.judge import judge
from checks.judging.message_filter import drop_irrelevant_sentences, split_sentences
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner

MISTAKES = [
    pytest.param(name, mistake, id=f"{name}-{mistake.__name__}")
    for name, exercise in built_in().exercises.items()
    for mistake in exercise.mistakes
]


@pytest.mark.parametrize("exercise", built_in().exercises.values(), ids=built_in().exercises)
def test_the_declaration_is_complete(exercise):
    assert 2 <= len(exercise.hints) <= 3 and "?" in exercise.hints[0]
    assert all(mistake.__doc__ for mistake in exercise.mistakes)


@pytest.mark.parametrize("name, mistake", MISTAKES)
def test_each_declared_mistake_fails_and_is_told_from_the_others(name, mistake):
    suite = Suite(built_in().exercise(name), 0)
    assert (
        judge(suite, LocalRunner(mistake, may_borrow=True), max_edits=0).mistake == mistake.__name__
    )


@pytest.mark.parametrize("lesson", built_in().lessons, ids=lambda lesson: lesson.notebook)
def test_hints_and_mistakes_use_only_the_sizes_that_the_exercises_text_names(lesson):
    cells = blank_notebooks()[lesson.notebook]["cells"]
    for name, exercise in lesson.exercises.items():
        answer_index = [cell["id"] for cell in cells].index(f"{name}-answer")
        above = [cell["source"] for cell in cells[:answer_index] if cell["cell_type"] == "markdown"]
        text = " ".join(above).rpartition("Exercise")[2] + " B C H W A"
        messages = " ".join([*exercise.hints, *(each.__doc__ for each in exercise.mistakes)])
        letter = r"(?<![.\w])[A-Z](?![\w.])"
        assert set(re.findall(letter, messages)) <= set(re.findall(letter, text)), name


@pytest.mark.parametrize("name, mistake", MISTAKES)
def test_a_mistakes_first_sentence_holds_whichever_calls_an_answer_makes(name, mistake):
    first = split_sentences(one_line_docstring(mistake))[0]
    assert drop_irrelevant_sentences(first, " ".join(built_in().exercise(name).parameters)) == first
