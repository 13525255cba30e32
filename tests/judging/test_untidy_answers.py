"""Feedback on answers that have guards, debugging code, comments and `try` blocks."""

import pytest

from checks.display.card import verdict_text
from tests.judging.answers import answer_cell, verdict_of

RIGHT = "return x[:, -1]"


@pytest.mark.parametrize(
    ("guard", "raising_line"),
    [
        ("assert x.shape[0] == x.shape[1]", "assert x.shape[0] == x.shape[1]"),
        ("assert x.dim() == 3, f'{x.shape}'", "assert x.dim() == 3, f'{x.shape}'"),
        ("if x.ndim != 3:\n    raise ValueError('3-D')", "raise ValueError('3-D')"),
    ],
)
def test_a_guard_that_rejects_a_valid_input_is_removed_and_not_reversed(guard, raising_line):
    verdict = verdict_of("last_column", f"{guard}\n{RIGHT}")
    assert verdict.repair == answer_cell("last_column", RIGHT)
    assert [step.code for step in verdict.case.steps if step.mark == "raises"] == [raising_line]
    assert all(step.needed is None for step in verdict.case.steps)


def test_a_correct_guard_stays_and_the_bug_that_it_found_is_repaired():
    body = "out = x[-1, :]\nassert out.shape == x.shape[:1]\nreturn out"
    repair = verdict_of("last_column", body).repair
    assert repair == answer_cell("last_column", body.replace("-1, :", ":, -1"))


def test_a_removed_statement_that_shares_its_line_leaves_pass():
    verdict = verdict_of("last_column", f"assert x.ndim == 3; {RIGHT}")
    assert verdict.repair == answer_cell("last_column", f"pass; {RIGHT}")


@pytest.mark.parametrize("debugging", ["print(LEVEL)", "if LEVEL:\n    print(lengths)"])
def test_a_notebook_variable_in_debugging_code_is_not_blamed(debugging):
    verdict = verdict_of("last_token", f"{debugging}\nreturn hidden.mean(1)", LEVEL=1)
    assert verdict.status == "failed"
    assert "LEVEL" not in verdict.message


def test_a_debugging_line_that_raises_is_shown():
    verdict = verdict_of("last_column", f"print(x.item())\n{RIGHT}")
    assert [step.code for step in verdict.case.steps] == ["x.item()", "print(x.item())"]


def test_a_caught_error_is_marked_and_the_later_lines_are_not_inside_it():
    body = "try:\n    return x[:, colum] * 1\nexcept NameError:\n    y = x[0]\nreturn y"
    steps = verdict_of("last_column", body).case.steps
    assert [(step.code, step.mark, step.depth) for step in steps] == [
        ("colum", "caught", 1),
        ("return x[:, colum] * 1", None, 0),
        ("y = x[0]", None, 0),
        ("return y", None, 0),
    ]


def test_a_line_whose_helper_catches_an_error_is_listed_once():
    helper = (
        "def pick(x):\n    try:\n        return x[9]\n    except IndexError:\n        return x\n"
    )
    steps = verdict_of("last_column", "return pick(x)", before=helper).case.steps
    assert [step.code for step in steps] == ["return x[9]", "return x", "return pick(x)"]


def test_a_quotation_has_no_comments():
    verdict = verdict_of("last_column", "return x[  # rows\n    :,  # it's all\n    0,\n]")
    assert "`x[ :, 0, ]`" in verdict.message


def test_an_unpacked_pair_is_not_named_as_one_tensor():
    body = "top, where = x.max(1)\nreturn top"
    used = verdict_of("last_column", body).case.path.used
    assert used
    assert not any("top, where" in line for line in used)


def test_a_stray_comma_shows_as_a_tuple():
    verdict = verdict_of("last_column", "out = x[:, -1],\nreturn out")
    assert "a tuple of 1 item" in verdict_text(verdict)


def test_a_repair_that_leaves_a_rule_broken_does_not_promise_a_pass():
    verdict = verdict_of("last_column", "return torch.stack([row[0] for row in x])")
    assert 'must also follow the rule "no loops"' in verdict.message
    assert "will pass" not in verdict.message


def test_the_underline_allows_for_wide_characters():
    verdict = verdict_of("last_column", "列 = x[:, 0]\nreturn 列")
    assert "    列 = x[:, 0]\n              ^\n" in verdict_text(verdict)
