"""`Verdict.case.steps`: what the answer did on the failing case, and a wrong element's path."""

import re

import pytest
import torch

from checks import verify
from checks.catalog import built_in
from checks.grading.outcome import state_of
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner
from checks.runtime.isolation import standard_torch_state
from tests.judging.answers import define_answer, verdict_of

READS_THE_PADDING = """\
batch = torch.arange(len(hidden))
last = lengths.clamp(max=hidden.shape[1] - 1)
return hidden[batch, last]"""
TAKE = "def take(x, i):\n    return x.t()[i] * 1\n"


def lines_of(verdict):
    return [step for step in verdict.case.steps if step.is_line]


def marks_of(verdict):
    return [(step.mark, step.code) for step in verdict.case.steps if step.mark]


def test_each_line_has_its_number_its_code_and_its_value_on_the_failing_case():
    verdict = verdict_of("last_token", READS_THE_PADDING, before="# a line above\n")
    batch, last, returned = lines = lines_of(verdict)
    assert [step.code for step in lines] == READS_THE_PADDING.splitlines()
    assert [step.line for step in lines] == [3, 4, 5]
    assert [step.variable for step in lines] == ["batch", "last", ""]

    hidden, lengths = verdict.case.arguments.values()
    assert torch.equal(batch.value, torch.arange(len(hidden)))
    assert torch.equal(last.value, lengths.clamp(max=hidden.shape[1] - 1))
    assert torch.equal(returned.value, verdict.case.actual["yours"])
    assert marks_of(verdict) == []


def test_a_long_expression_opens_into_its_parts_in_the_order_that_they_ran():
    verdict = verdict_of("last_column", "return x.t()[0].clone()")
    steps = verdict.case.steps
    assert [(step.code, step.is_line, step.depth) for step in steps] == [
        ("x.t()", False, 1),
        ("x.t()[0]", False, 1),
        ("return x.t()[0].clone()", True, 0),
    ]
    assert torch.equal(steps[0].value, verdict.case.arguments["x"].t())


def test_a_statement_on_several_lines_is_one_step():
    verdict = verdict_of("last_column", "first = (\n    x\n    .t()\n)\nreturn first[0]")
    assert [(step.line, step.code) for step in lines_of(verdict)] == [
        (2, "first = x.t()"),
        (6, "return first[0]"),
    ]


def test_a_value_is_kept_as_it_was_before_a_later_line_changed_it():
    verdict = verdict_of("last_column", "y = x.clone()\ny[0] = 0\ny.add_(1)\nreturn y[:, -1]")
    cloned, assigned, added, _ = lines_of(verdict)
    x = verdict.case.arguments["x"]
    assert [step.variable for step in (cloned, assigned, added)] == ["y", "y", "y"]
    assert torch.equal(cloned.value, x)
    assert not assigned.value[0].any() and torch.equal(assigned.value[1:], x[1:])
    assert torch.equal(added.value, assigned.value + 1)


def test_a_branch_shows_its_condition_and_only_the_lines_that_ran():
    verdict = verdict_of("last_column", "if x.ndim == 3:\n    return x\nreturn x[:, 0]")
    condition, returned = lines_of(verdict)
    assert (condition.code, condition.value, returned.line) == ("if x.ndim == 3:", False, 4)


def test_a_line_in_a_loop_is_one_step_with_its_last_value():
    body = "rows = []\nfor b in range(len(x)):\n    first = x[b, 0]\n    rows.append(first)\n"
    verdict = verdict_of("last_column", body + "return torch.stack(rows)")
    x = verdict.case.arguments["x"]
    assert [step.line for step in lines_of(verdict)] == [2, 3, 4, 5, 6]
    [first] = [step for step in verdict.case.steps if step.variable == "first"]
    assert first.runs == len(x) > 1 and first.value == x[-1, 0]


def test_each_call_of_a_helper_is_followed():
    verdict = verdict_of("last_column", "a = take(x, 0)\nb = take(x, -1)\nreturn a + b", TAKE)
    lines = lines_of(verdict)
    assert [(step.line, step.helper, step.depth) for step in lines] == [
        (2, "take", 1),
        (4, "", 0),
        (2, "take", 1),
        (5, "", 0),
        (6, "", 0),
    ]
    x = verdict.case.arguments["x"]
    assert torch.equal(lines[0].value, x[:, 0]) and torch.equal(lines[2].value, x[:, -1])


def test_printing_is_no_step_and_is_shown_once():
    verdict = verdict_of("last_column", "print('seen', (x + 1).ndim)\nreturn x[:, 0]")
    assert [step.code for step in verdict.case.steps] == ["return x[:, 0]"]
    assert verdict.printed.split() == ["seen", "2"]


def test_a_large_value_is_described_by_its_shape():
    verdict = verdict_of("last_column", "large = torch.zeros(100, 90)\nreturn x[:, 0]")
    large = lines_of(verdict)[0].value
    assert isinstance(large, str) and "(100, 90)" in large


def test_the_part_that_raises_is_marked_and_later_lines_are_absent():
    body = "n = x.shape[1]\nlast = take(x, n).clone()\nreturn last"
    verdict = verdict_of("last_column", body, TAKE)
    [raising] = [step for step in verdict.case.steps if step.mark]
    assert (raising.mark, raising.code, raising.helper) == ("raises", "x.t()[i]", "take")
    # The two lines that were running have no value.
    assert [(step.line, step.value is None) for step in lines_of(verdict)] == [
        (4, False),
        (2, True),
        (5, True),
    ]
    assert any("`x.t()[i]`" in each and "`take`" in each for each in verdict.parts.evidence)


def test_only_the_first_empty_tensor_is_marked():
    verdict = verdict_of("last_column", "n = x.shape[1]\nlast = x[:, n:]\nreturn last.flatten()")
    assert marks_of(verdict) == [("empty", "last = x[:, n:]")]


def test_an_empty_result_is_not_said_to_hold_zeros():
    verdict = verdict_of("last_column", "return x[:, x.shape[1]:].flatten()")
    assert verdict.broken == ("shape",) and "zeros" not in verdict.message


@pytest.mark.parametrize(
    "body, code, word",
    [
        ("zero = x * 0\nbad = zero / zero\nreturn (bad + 1)[:, -1]", "bad = zero / zero", "NaN"),
        ("return (x * 1000).exp()[:, -1].log() / 1000", "(x * 1000).exp()", "inf"),
        ("out = x.clone()\nout[0] = (x * 0).log()[0]\nreturn out[:, -1]", "(x * 0).log()", "-inf"),
        # In the next two, the inf on the first line does not reach the result.
        ("unused = x / 0\nbad = (-1 - x * x).sqrt()\nreturn bad[:, -1]", "bad = ", "NaN"),
        (
            "big = x / 0\nkept = big.where(big.isfinite(), x)\nbad = (-1 - kept * kept).log()\n"
            "return bad[:, -1]",
            "bad = ",
            "NaN",
        ),
    ],
)
def test_the_first_nan_or_inf_that_reaches_the_result_is_marked(body, code, word):
    verdict = verdict_of("last_column", body)
    [(mark, marked)] = marks_of(verdict)
    assert mark == "not finite" and marked.startswith(code)
    assert any(f"`{marked}`" in each and f" {word}" in each for each in verdict.parts.evidence)


@pytest.mark.parametrize(
    "body", ["unused = x / 0\nreturn x[:, 0]", "return torch.cat([x[:, :1] / 0, x], 1)[:, 1]"]
)
def test_an_inf_is_not_marked_if_the_result_is_finite(body):
    verdict = verdict_of("last_column", body)
    values = [step.value for step in verdict.case.steps]
    assert any(value.isinf().any() for value in values) and marks_of(verdict) == []


def value_named(text, tensors):
    """Return the true value and the stated value of text such as `x[0, 1] = 2`."""
    name, index, stated = re.fullmatch(r"(\w+)\[(.*)\] = (.*)", text).groups()
    return tensors[name][tuple(map(int, index.split(",")))].item(), float(stated)


def test_the_path_of_a_wrong_element_is_beside_the_element_that_was_needed():
    case = verdict_of("last_token", READS_THE_PADDING).case
    b, d = case.differences["yours"].nonzero()[0].tolist()
    length = case.arguments["lengths"][b].item()
    assert case.path.element == f"result[{b}, {d}]"
    assert [text.partition(" = ")[0] for text in case.path.used] == [
        f"hidden[{b}, {length}, {d}]",
        f"lengths[{b}]",
        f"last[{b}]",
    ]
    [correct] = case.path.correct
    assert correct.startswith(f"hidden[{b}, {length - 1}, {d}] = ")

    tensors = case.arguments | {step.variable: step.value for step in case.steps}
    for text in (*case.path.used, correct):
        actual, stated = value_named(text, tensors)
        assert actual == stated, text


def test_a_wrong_shape_has_steps_and_no_path():
    verdict = verdict_of("last_column", "return x[:, -1:]")
    assert verdict.broken == ("shape",) and verdict.case.steps and verdict.case.path is None


def test_there_are_no_steps_if_the_result_is_right_or_the_source_is_unknown():
    assert verdict_of("last_column", "return x[:, -1].detach()").case.steps == ()
    verdict = verify("last_column", eval("lambda x: x[:, 0]"))
    assert verdict.broken == ("values",) and verdict.case.steps == ()


@pytest.mark.parametrize(
    "body",
    [
        "return x[:, -1]",
        "raise NotImplementedError",
        "return x[:, 0]",
        "return x[-1]",
        "return x[:, x.shape[1]]",
        "return x[:, -1].float()",
        "return x[:, -1].detach()",
        "last = x[:, -1].clone()\nx += 1\nreturn last",
        "return torch.stack([row[-1] for row in x])",
        "return x[:, -1] + torch.zeros(len(x), dtype=x.dtype)",
    ],
)
def test_evidence_changes_neither_the_status_nor_the_mark(body):
    def judged(brief):
        with standard_torch_state(0):
            suite = Suite(built_in().exercise("last_column"), 0)
            verdict = judge(suite, LocalRunner(define_answer("last_column", body)), brief=brief)
        return verdict.status, verdict.broken, verdict.kept, state_of(verdict)

    assert judged(brief=False) == judged(brief=True)


def test_an_answer_that_ends_in_another_way_when_it_is_followed_gets_no_steps(monkeypatch):
    def fail(*_):
        raise KeyError

    monkeypatch.setattr("checks.runner.steps.StepRecorder.on_value", fail)
    verdict = verdict_of("last_column", "return x[:, 0]")
    assert verdict.broken == ("values",) and verdict.case.steps == ()
    assert "KeyError" not in verdict.message
