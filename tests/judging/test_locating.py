"""If the values are right and another rule is broken, the verdict says where that happened."""

import pytest

from tests.judging.answers import verdict_of

MEAN = "return kept.sum(1) / mask.sum(1).clamp(min=1)"
#: An exercise, an answer, the rule that it breaks, and the line and the code that break it.
BROKEN_RULES = {
    "for": (
        "last_column",
        "rows = []\nfor row in x:\n    rows.append(row[-1])\nreturn torch.stack(rows)",
        "no loops",
        3,
        "for row in x:",
    ),
    "comprehension": (
        "last_column",
        "y = x.clone()\nreturn torch.stack([row[-1] for row in y])",
        "no loops",
        3,
        "[row[-1] for row in y]",
    ),
    "the loop that grows, of two": (
        "last_column",
        "for _ in range(2):\n    x = x * 1\nreturn torch.stack([row[-1] for row in x])",
        "no loops",
        4,
        "[row[-1] for row in x]",
    ),
    "banned call": (
        "unravel",
        "shape = (2**62 // width, width)\nreturn torch.unravel_index(flat, shape)",
        "allowed calls",
        3,
        "torch.unravel_index(flat, shape)",
    ),
    "copy": (
        "channel",
        "view = images[:]\npicked = view[:, [c]]\nreturn picked[:, 0]",
        "view",
        3,
        "view[:, [c]]",
    ),
    "changed input": (
        "last_token",
        "batch = torch.arange(len(hidden))\nlengths -= 1\nreturn hidden[batch, lengths]",
        "inputs unchanged",
        3,
        "lengths -= 1",
    ),
    "input changed through a view": (
        "last_column",
        "last = x[:, -1].clone()\nrow = x[0]\nrow.add_(1)\nreturn last",
        "inputs unchanged",
        4,
        "row.add_(1)",
    ),
    "two devices": (
        "last_column",
        "zeros = torch.zeros(len(x), dtype=x.dtype)\nlast = x[:, -1] + zeros\nreturn last",
        "device",
        3,
        "x[:, -1] + zeros",
    ),
    "result on the CPU": (
        "last_column",
        "last = x[:, -1]\nout = torch.zeros(len(x), dtype=x.dtype)\nreturn out.copy_(last)",
        "device",
        3,
        "torch.zeros(len(x), dtype=x.dtype)",
    ),
    "synchronization": (
        "masked_mean",
        f"kept = x.masked_fill(~mask, 0)\ncount = mask.sum().item()\n{MEAN}",
        "allowed calls",
        3,
        "mask.sum().item()",
    ),
}


def sentences_about(verdict, line, code):
    return [each for each in verdict.parts.evidence if f"line {line}" in each and code in each]


@pytest.mark.parametrize("kind", BROKEN_RULES)
def test_the_evidence_has_the_line_and_the_code(kind):
    name, body, rule, line, code = BROKEN_RULES[kind]
    verdict = verdict_of(name, body)
    assert verdict.broken[0] == rule and "values" in verdict.kept
    assert sentences_about(verdict, line, f"`{code}`"), verdict.message


@pytest.mark.parametrize("kind", ["for", "comprehension", "banned call"])
def test_without_a_repair_the_culprit_is_the_code_that_was_observed(kind):
    name, body, _, line, code = BROKEN_RULES[kind]
    verdict = verdict_of(name, body)
    assert verdict.repair is None and verdict.parts.culprit_was_observed
    assert verdict.culprit.line == line and verdict.culprit.code.startswith(code)


def test_a_repair_may_blame_an_earlier_line_and_that_is_only_a_suggestion():
    name, body, *_ = BROKEN_RULES["two devices"]
    verdict = verdict_of(name, body)
    assert verdict.culprit.line == 2 and not verdict.parts.culprit_was_observed


def test_a_loop_that_only_prints_is_not_the_one_that_is_shown():
    body = "for row in x:\n    print(row)\nreturn torch.stack([row[-1] for row in x])"
    assert verdict_of("last_column", body).culprit.line == 4


def test_a_rule_that_is_broken_inside_a_helper_names_the_helper():
    helper = "def shifted(lengths):\n    lengths -= 1\n    return lengths\n"
    body = "return hidden[torch.arange(len(hidden)), shifted(lengths)]"
    verdict = verdict_of("last_token", body, helper)
    [sentence] = sentences_about(verdict, 2, "`lengths -= 1`")
    assert "`shifted`" in sentence
