"""A diagnosis states only what was observed on the cases, and keeps any guess for its advice."""

import pytest
import torch

from checks.catalog import built_in
from checks.judging.attempt import Answer
from checks.judging.misread_arguments import diagnose_misread_arguments
from checks.judging.patterns import diagnose_patterns
from checks.judging.similarity import is_wrong
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner


def diagnoses(diagnose, exercise, function):
    attempts = Answer(LocalRunner(function)).run_all(Suite(built_in().exercise(exercise), 0).cases)
    return list(diagnose(attempts, [attempt for attempt in attempts if is_wrong(attempt)]))


def writes_and_restores(x, i, j):
    saved = x[i].clone()
    x[i] = x[j]
    x[i] = saved
    return x


@pytest.mark.parametrize(
    "exercise, function, text",
    [
        (
            "swap_rows_",
            writes_and_restores,
            "In every case, `x` has the same values after the call as before the call.",
        ),
        (
            "last_column",
            lambda x: x.new_zeros(len(x)),
            "In every case, your result contains only zeros.",
        ),
        (
            "unravel",
            lambda flat, width: (flat // width, flat % width + 1),
            "In every failing case, your `cols` is the expected result plus 1.",
        ),
        (
            "subsample",
            lambda images, step: images[..., :-1:step, :-1:step],
            "In every failing case, your result is too short along dimension 2 or 3. Only the end "
            "is missing.",
        ),
    ],
)
def test_a_pattern_says_what_was_observed(exercise, function, text):
    assert diagnoses(diagnose_patterns, exercise, function)[0].text == text


def test_a_mask_that_is_all_true_is_not_called_one_too_high():
    def keeps_everything(probs, p):
        return torch.ones_like(probs, dtype=torch.bool)

    assert diagnoses(diagnose_patterns, "top_p_mask", keeps_everything) == []


def test_a_misread_argument_claims_only_the_cases_that_it_explains():
    def one_too_far(hidden, lengths):
        return hidden[torch.arange(len(hidden)), lengths]

    def first_length_only(hidden, lengths):
        return hidden[:, lengths[0] - 1]

    # `one_too_far` raises an error on a full sequence, so some of its failures have no result.
    [some] = diagnoses(diagnose_misread_arguments, "last_token", one_too_far)
    assert "failing cases" in some.text and "`lengths + 1` in place of `lengths`" in some.text
    [every] = diagnoses(diagnose_misread_arguments, "last_token", first_length_only)
    assert every.text.startswith("In every failing case")
    assert every.advice == "Your code may use only the first item of `lengths`."
