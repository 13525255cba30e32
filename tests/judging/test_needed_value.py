"""The value with which the rest of an answer gives the expected result."""

import pytest
import torch

from checks.runtime.tensors import tensors_in
from tests.judging.answers import define_answer, verdict_of

#: For each kind of value: an exercise, an answer with `{}` for one expression, and that expression.
WRONG_VALUES = {
    "index": (
        "last_token",
        "batch = torch.arange(len(hidden))\nvalue = {}\nreturn hidden[batch, value]",
        "lengths.clamp(max=hidden.shape[1] - 1)",
    ),
    "index that raises": ("last_column", "value = {}\nreturn x[:, value]", "x.shape[1] + 0"),
    "size": (
        "subsample",
        "value = {}\nreturn images[:, :, ::value, ::value]",
        "step + 1",
    ),
    "mask": (
        "gather_or_fill",
        "pixels = images.flatten(2)\nvalue = {}\n"
        "read = pixels.take_along_dim(flat.clamp(0, pixels.shape[2] - 1)[:, None], 2)\n"
        "return torch.where(value[:, None], read, fill)",
        "flat >= 0",
    ),
    "shape": (
        "gather_pixels",
        "value = {}\nreturn images.flatten(2).gather(2, value)",
        "flat[:, None]",
    ),
    "wrong approach": (
        "read_pages",
        "value = {}\nreturn pool.flatten(0, 1)[value]",
        "table[:, :1] * pool.shape[1] + torch.arange(length)",
    ),
}


def steps_with_a_value(verdict):
    return [step for step in verdict.case.steps if step.needed is not None]


@pytest.mark.parametrize("kind", WRONG_VALUES)
def test_one_step_has_a_value_and_the_answer_is_right_with_it(kind):
    name, body, expression = WRONG_VALUES[kind]
    verdict = verdict_of(name, body.format(expression))
    [step] = steps_with_a_value(verdict)
    assert step.variable == "value"
    assert any("`value`" in each and f"line {step.line}" in each for each in verdict.parts.evidence)

    substituted = define_answer(name, body.format("needed"), needed=step.needed)
    [result] = tensors_in(substituted(**verdict.case.arguments))
    torch.testing.assert_close(result, verdict.case.expected["expected"])


def test_the_message_gives_both_values():
    name, body, expression = WRONG_VALUES["index"]
    verdict = verdict_of(name, body.format(expression))
    [step] = steps_with_a_value(verdict)
    assert f"`{step.needed.tolist()}`" in verdict.message
    assert f"`{step.value.tolist()}`" in verdict.message


def test_the_message_gives_both_shapes_if_they_differ():
    name, body, expression = WRONG_VALUES["shape"]
    verdict = verdict_of(name, body.format(expression))
    [step] = steps_with_a_value(verdict)
    [sentence] = [each for each in verdict.parts.evidence if "`value`" in each]
    assert str(tuple(step.needed.shape)) in sentence and str(tuple(step.value.shape)) in sentence


def test_of_several_steps_that_have_a_value_only_the_earliest_shows_it():
    body = "a = lengths - 2\nb = a.clone()\nc = b + 0\nreturn hidden[torch.arange(len(c)), c]"
    verdict = verdict_of("last_token", body)
    [step] = steps_with_a_value(verdict)
    assert step.variable == "a"
    assert torch.equal(step.needed, verdict.case.arguments["lengths"] - 1)


def test_a_value_inside_a_helper_names_the_helper():
    helper = "def last_index(lengths):\n    last = lengths - 2\n    return last\n"
    body = "return hidden[torch.arange(len(hidden)), last_index(lengths)]"
    verdict = verdict_of("last_token", body, helper)
    [step] = steps_with_a_value(verdict)
    assert (step.helper, step.variable, step.line) == ("last_index", "last", 2)
    assert any("`last`" in each and "`last_index`" in each for each in verdict.parts.evidence)


def test_a_value_that_only_restates_the_expected_result_is_not_shown():
    body = "rows = flat // (width + 1)\nreturn rows, flat % width"
    verdict = verdict_of("unravel", body)
    assert verdict.broken == ("values",)
    assert "rows" not in [step.variable for step in steps_with_a_value(verdict)]


def test_a_bare_arange_is_not_blamed():
    body = "batch = torch.arange(len(hidden))\nreturn hidden.flip(0)[batch, lengths - 1]"
    verdict = verdict_of("last_token", body)
    assert verdict.broken == ("values",)
    assert "batch" not in [step.variable for step in steps_with_a_value(verdict)]


def test_a_mistake_in_float_arithmetic_has_no_value():
    body = "last = lengths - 1\nreturn hidden[torch.arange(len(hidden)), last] / 7"
    verdict = verdict_of("last_token", body)
    assert verdict.broken == ("values",) and steps_with_a_value(verdict) == []


def test_a_value_that_works_only_on_consecutive_numbers_is_not_shown():
    # In `[1, 2, 3]`, the element before the last, plus 1, equals the last.
    verdict = verdict_of("last_column", "return x[:, LAST] + 1", LAST=-1)
    assert verdict.broken == ("values",) and steps_with_a_value(verdict) == []


def test_the_value_is_a_valid_index_even_where_torch_would_wrap_it():
    body = "inverse = values[:, :, 0].argsort(1)\n"
    body += "return values.take_along_dim(inverse[:, :, None], 1)"
    verdict = verdict_of("restore_order", body)
    [step] = steps_with_a_value(verdict)
    assert torch.equal(step.needed, verdict.case.arguments["order"].argsort(1))
