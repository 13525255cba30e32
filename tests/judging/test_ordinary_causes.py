"""The ordinary causes come first: a notebook variable, an unused parameter, and a helper."""

import pytest
import torch

from checks import compare, verify
from tests.judging.answers import define_function, verdict_of


@pytest.mark.parametrize(
    "body, variables",
    [
        ("return x[:, W - 1]", {"W": 3}),
        ("return data[:, -1]", {"data": torch.ones(2, 3)}),
        # In the next two, an edit that keeps the variable happens to give -1.
        ("return x[:, W - 1]", {"W": 2}),
        ("return x[:, shape[1] - 1]", {"shape": torch.Size([2, 3])}),
    ],
)
def test_a_size_or_a_tensor_from_the_notebook_is_the_first_cause(body, variables):
    [name] = variables
    verdict = verdict_of("last_column", body, **variables)
    assert (verdict.mistake, verdict.culprit.code) == ("notebook_variable", name)
    cause, *others = verdict.parts.causes
    assert f"`{name}`" in cause and "notebook variable" in cause
    assert all("never uses" in other for other in others)


def test_a_notebook_variable_is_found_inside_a_helper():
    verdict = verdict_of("last_column", "return pick(x)", "pick = lambda x: x[:, W - 1]\n", W=3)
    assert verdict.mistake == "notebook_variable"
    assert (verdict.culprit.code, verdict.culprit.line) == ("W", 1) and verdict.culprit.helper


def test_a_harmless_constant_is_not_blamed():
    assert verdict_of("last_column", "return x[:, LAST]", LAST=-1)
    verdict = verdict_of("last_column", "return x[:, LAST].flip(0)", LAST=-1)
    assert verdict.mistake != "notebook_variable" and "notebook" not in verdict.message
    assert "x[:, LAST]" in verdict.repair and "flip" not in verdict.repair


def test_a_constant_that_names_a_dimension_is_not_blamed_even_without_a_repair():
    verdict = verdict_of("last_token", "return hidden.mean(TIME)", TIME=1)
    assert verdict.repair is None and "notebook" not in verdict.message
    assert "`lengths`" in verdict.parts.causes[0]


def test_of_two_notebook_variables_only_the_harmful_one_is_named():
    verdict = verdict_of("last_column", "return x[:, W - 1] * ONE", ONE=1, W=3)
    [cause] = verdict.parts.causes
    assert verdict.culprit.code == "W" and "`W`" in cause and "ONE" not in cause


def test_a_local_variable_with_the_name_of_a_notebook_variable_is_not_blamed():
    verdict = verdict_of("last_column", "W = x.shape[1]\nreturn x[:, W].sin()", W=3)
    assert not verdict and "notebook" not in verdict.message


def test_a_table_that_the_users_own_loop_reads_is_not_blamed():
    cell = (
        "def loop(ids):\n    return torch.stack([table[i] for i in ids])\n"
        "def fast(ids):\n    return table[ids].sin().cos().tan()\n"
    )
    fast = define_function("fast", cell, table=torch.arange(10.0).view(5, 2))
    verdict = compare(fast, fast.__globals__["loop"], ids="N in 5")
    assert verdict.broken == ("values",) and "notebook" not in verdict.message


@pytest.mark.parametrize(
    "name, body, unused, used",
    [
        ("last_token", "return hidden[:, -1]", ["lengths"], "hidden"),
        ("crop_patches", "return images[:, :, :size, :size]", ["corners"], "size"),
        ("replace_cropped", "return target.clone()", ["patch", "box"], "target"),
    ],
)
def test_an_unused_parameter_is_the_first_cause(name, body, unused, used):
    verdict = verdict_of(name, body)
    cause = verdict.parts.causes[0]
    assert "never uses" in cause
    assert all(f"`{each}`" in cause for each in unused) and f"`{used}`" not in cause


def test_an_unused_parameter_is_not_blamed_if_the_answer_can_pass_without_it():
    body = (
        "sequence = torch.arange(len(lengths), device=lengths.device).repeat_interleave(lengths)\n"
        "starts = lengths.cumsum(0) - lengths\n"
        "return sequence, torch.arange(len(sequence), device=lengths.device) - starts[sequence]"
    )
    verdict = verdict_of("packed_positions", body)
    assert verdict.broken == ("allowed calls",) and "never uses" not in verdict.message


def test_an_extra_parameter_with_a_default_is_not_blamed():
    answer = define_function("f", "def f(x, verbose=False):\n    return x.sin().cos().sum(1)\n")
    verdict = verify("last_column", answer)
    assert verdict.broken == ("values",) and "verbose" not in verdict.message


def test_a_mistake_inside_a_helper_names_the_helper_and_the_repair_has_both_functions():
    helper = "def last_index(lengths):\n    return lengths - 2\n"
    body = "return hidden[torch.arange(len(hidden)), last_index(lengths)]"
    verdict = verdict_of("last_token", body, helper)
    assert (verdict.culprit.helper, verdict.culprit.line) == ("last_index", 2)
    assert any("`last_index`" in cause for cause in verdict.parts.causes)
    assert verify("last_token", define_function("last_token", verdict.repair))


def test_a_correct_helper_is_not_blamed_for_the_error_that_it_raises():
    helper = "def take(x, i):\n    return x[:, i]\n"
    verdict = verdict_of("last_column", "n = x.shape[1]\nreturn take(x, n)", helper)
    assert (verdict.culprit.helper, verdict.culprit.line) == ("", 4)
