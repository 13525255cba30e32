"""Check the hints and mistakes that the lessons' exercises declare."""

import re
from functools import cache

import pytest
import torch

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


@cache
def suite_of(name):
    return Suite(built_in().exercise(name), 0)


@pytest.mark.parametrize("name, mistake", MISTAKES)
def test_each_declared_mistake_fails_and_is_told_from_the_others(name, mistake):
    verdict = judge(suite_of(name), LocalRunner(mistake, may_borrow=True), max_edits=0)
    assert verdict.mistake == mistake.__name__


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


def starts_by_roll(lengths, total):
    sequence = torch.repeat_interleave(lengths, output_size=total)
    return sequence, torch.arange(total) - lengths.cumsum(0).roll(1)[sequence]


def sequence_by_bucketize(lengths, total):
    ends = lengths.cumsum(0)
    sequence = torch.bucketize(torch.arange(total), ends)
    return sequence, torch.arange(total) - (ends - lengths)[sequence]


def beams_by_assignment(cache, parents):
    rows = (parents + parents.shape[1] * torch.arange(len(parents))[:, None]).flatten()
    new = cache.clone()
    new[rows] = cache
    return new


def labels_by_roll(logits, labels):
    targets = labels.roll(-1, 1)
    chosen = logits.log_softmax(2).gather(2, targets.clamp(min=0)[..., None])[..., 0]
    return chosen.masked_fill(targets == -100, 0).sum(1)


@pytest.mark.parametrize(
    "name, answer, mistake, said, not_said",
    [
        ("packed_positions", starts_by_roll, "starts_at_the_last_end", "uses `total` as", "-1"),
        ("packed_positions", sequence_by_bucketize, "keeps_the_end", "`right`", "searchsorted"),
        ("reorder_beams", beams_by_assignment, "writes_to_the_parent", "should read", "duplicate"),
        ("sequence_logprob", labels_by_roll, "scores_the_last_step", "is scored too", "-100"),
    ],
)
def test_a_declared_mistake_says_only_what_is_true_of_the_answer(
    name, answer, mistake, said, not_said
):
    verdict = judge(suite_of(name), LocalRunner(answer), max_edits=0)
    assert verdict.mistake == mistake
    assert said in verdict.message and not_said not in verdict.message
