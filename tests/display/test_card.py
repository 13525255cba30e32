"""The card of a failed check: what is wrong, the evidence, and the likely cause."""

import re
from html import unescape

import pytest
import torch

from checks import check, compare
from checks.display.card import MAX_STEPS_OPEN, verdict_html, verdict_text
from checks.display.step_rows import step_rows, steps_text
from checks.judging.verdict import MessageParts, Step
from tests.judging.answers import define_answer, define_function, verdict_of

READS_THE_PADDING = """\
batch = torch.arange(len(hidden))
last = lengths.clamp(max=hidden.shape[1] - 1)
return hidden[batch, last]"""


def text_of(html):
    """Return the words that a browser shows, without the backticks of quoted code."""
    return plain(unescape(re.sub(r"<[^>]*>", "", html)))


def plain(text):
    return " ".join(text.replace("`", "").split())


def html_parts(verdict):
    """Return the card's HTML for what is wrong, for the evidence, and for the likely cause."""
    html = verdict_html(verdict, hints=()).partition("Reproduce this case")[0]
    rest, _, cause = html.partition('<div class="checks-cause"')
    problem, _, evidence = rest.partition('<div class="checks-evidence"')
    return problem, evidence, cause


def text_parts(verdict):
    text = verdict_text(verdict).partition("To reproduce")[0]
    rest, _, cause = text.partition("\nLikely cause:\n")
    problem, _, evidence = rest.partition("\nEvidence:\n")
    return problem, evidence, cause


def row_with(code, text):
    [row] = [line for line in text.splitlines() if re.match(rf" *\d+ +{re.escape(code)}", line)]
    return row


@pytest.fixture(scope="module")
def verdict():
    return verdict_of("last_token", READS_THE_PADDING)


@pytest.mark.parametrize("parts_of_card, words_of", [(html_parts, text_of), (text_parts, plain)])
def test_each_sentence_is_in_its_own_part_and_in_no_other(verdict, parts_of_card, words_of):
    message = verdict.parts
    assert message.evidence and message.causes
    shown_parts = [words_of(part) for part in parts_of_card(verdict)]
    for number, sentences in enumerate([[message.problem], message.evidence, message.causes]):
        for sentence in sentences:
            holders = [n for n, part in enumerate(shown_parts) if plain(sentence) in part]
            assert holders == [number], sentence


def test_the_message_is_the_three_parts_in_one_paragraph(verdict):
    parts = MessageParts("It raised", "KeyError: 1", ("A fact.",), ("A guess.",))
    assert parts.as_text() == "It raised KeyError: 1. A fact. Likely cause: A guess."
    assert verdict.message == verdict.parts.as_text()


def test_there_is_no_part_for_a_cause_that_is_not_known():
    verdict = verdict_of("last_column", "return torch.special.erfinv(x.sin()).cumsum(0).sum(1)")
    assert not verdict and verdict.parts.causes == ()
    assert "Likely cause" not in verdict_html(verdict, hints=()) + verdict_text(verdict)


def test_a_pass_has_no_evidence_and_no_cause():
    verdict = verdict_of("last_column", "return x[:, -1]")
    assert html_parts(verdict)[1:] == text_parts(verdict)[1:] == ("", "")


def test_a_suggested_culprit_is_a_cause_and_an_observed_one_is_evidence(verdict):
    loop = verdict_of("last_column", "return torch.stack([row[-1] for row in x])")
    for each, wanted in [(verdict, [False, False, True]), (loop, [False, True, False])]:
        assert ["checks-culprit" in part for part in html_parts(each)] == wanted
        assert ["^^^" in part for part in text_parts(each)] == wanted


def test_torchs_error_text_is_set_apart():
    verdict = verdict_of("last_column", "return x[:, 99]")
    error = verdict.parts.error
    assert error.startswith("IndexError: index 99") and "IndexError" not in verdict.parts.problem
    assert f"    {error}" in text_parts(verdict)[0].splitlines()
    [block] = re.findall(r'class="checks-error-text"><pre[^>]*>(.*?)</pre>', html_parts(verdict)[0])
    assert unescape(block) == error
    assert text_of(verdict_html(verdict, hints=())).count(plain(error)) == 1


def test_plain_text_has_each_line_with_its_shape_its_values_and_the_needed_value(verdict):
    evidence = text_parts(verdict)[1]
    [step] = [step for step in verdict.case.steps if step.needed is not None]
    row = row_with(step.code, evidence)
    assert row.split()[0] == "3" and f"{tuple(step.value.shape)}  {step.value.tolist()}" in row
    assert str(step.needed.tolist()) in row.partition("<-")[2]
    assert all(row_with(line, evidence) for line in READS_THE_PADDING.splitlines())
    assert evidence.count("<-") == 1


def test_html_has_the_steps_and_one_note(verdict):
    steps = html_parts(verdict)[1].partition('class="checks-steps"')[2]
    assert all(line in text_of(steps) for line in READS_THE_PADDING.splitlines())
    [needed] = [step.needed for step in verdict.case.steps if step.needed is not None]
    [note] = re.findall(r'class="checks-step-note"[^>]*>(.*?)</b>', steps)
    assert str(needed.tolist()) in note


def test_both_forms_show_the_path_of_a_wrong_element(verdict):
    path = verdict.case.path
    for evidence in (text_parts(verdict)[1], text_of(html_parts(verdict)[1])):
        places = [evidence.rindex(each) for each in (*path.used, *path.correct)]
        assert len(places) > 2 and places == sorted(places)


def test_a_long_answer_opens_only_the_line_that_has_a_note():
    body = "y = x.t().t()\n" * MAX_STEPS_OPEN + "return torch.stack([x[:, 99], x[0]]).sum(0)"
    steps = html_parts(verdict_of("last_column", body))[1].partition('class="checks-steps"')[2]
    lines = re.findall(r"<details( open)?[^>]*><summary(.*?)</summary>", steps, re.DOTALL)
    assert len(lines) == MAX_STEPS_OPEN + 1
    assert ["return" in summary for is_open, summary in lines if is_open] == [True]


def test_a_helper_and_a_repeated_line_are_labelled():
    helper = "def first(row):\n    return row[0]\n"
    verdict = verdict_of("last_column", "return torch.stack([first(row) for row in x])", helper)
    runs = len(verdict.case.arguments["x"])
    for evidence in (text_parts(verdict)[1], text_of(html_parts(verdict)[1])):
        assert "in your helper first" in evidence and f"{runs} runs" in evidence


def test_the_learners_code_and_values_are_escaped():
    body = """\
tag = '<img src=a>' + '<i>'
mask = (x[:, 0] <x[:, 0].clone()) > 0
return x[:, 99 + len('</span></details><script>')]"""
    verdict = verdict_of("last_column", body)
    html = verdict_html(verdict, hints=())
    assert not re.search(r"<img|<i>|<x\[|<script", html)
    steps = text_of(html.partition('class="checks-steps"')[2])
    assert [line for line in body.splitlines() if line not in steps] == []
    assert "'<img src=a><i>'" in steps


def test_the_learners_code_is_escaped_in_the_path():
    verdict = verdict_of("last_column", "return x.flip(len('<u>') - 2)[:, -1]")
    assert any("<u>" in each for each in verdict.case.path.used)
    assert "<u>" not in verdict_html(verdict, hints=())


@pytest.mark.parametrize(
    "value, text",
    [
        (torch.tensor([[1, 2]]), "(1, 2) [[1, 2]]"),
        (torch.zeros(0, 3), "(0, 3)"),
        (torch.zeros(9, 9), "(9, 9)"),
        ((torch.tensor([1]), torch.tensor([True])), "(1,) [1]; (1,) [True]"),
        ([torch.zeros(5, 5)] * 20, "(5, 5)"),
        ((2, 3), "(2, 3)"),
        (0, "0"),
    ],
)
def test_a_step_has_its_shape_and_only_small_values(value, text):
    row = plain(steps_text(step_rows([Step(7, "y = f(x)", value)], with_dtypes=False)))
    assert row.startswith("7 y = f(x) ") and text in row and len(row) < 60


def test_dtypes_are_shown_only_if_the_dtype_is_what_is_wrong():
    counts = "counts = (truth * num_classes + predicted).bincount(minlength=num_classes**2).float()"
    for returned, rule in [("counts.view(num_classes, -1)", "dtype"), ("counts", "shape")]:
        verdict = verdict_of("confusion_matrix", f"{counts}\nreturn {returned}")
        assert verdict.broken[0] == rule
        assert ("float32" in row_with("return", verdict_text(verdict))) == (rule == "dtype")


def test_a_deep_recursion_gives_a_short_card():
    helper = "def down(x, n):\n    return down(x, n - 1) if n else x[:, 0]\n"
    verdict = verdict_of("last_column", "return down(x, 100)", helper)
    assert "return down(x, 100)" in text_parts(verdict)[1]
    assert len(verdict_text(verdict).splitlines()) < 80


def test_check_shows_the_card_in_both_forms(shown):
    with pytest.raises(AssertionError):
        check("last_token", define_answer("last_token", READS_THE_PADDING))
    [bundle] = shown
    assert 'class="checks-steps"' in bundle["text/html"]
    assert "<-" in row_with("last = ", bundle["text/plain"])


def test_compare_shows_the_steps_of_the_users_own_function(shown):
    cell = """\
def fast(x, ids):
    rows = ids - 1
    return x[rows]

def loop(x, ids):
    return torch.stack([x[i] for i in ids])
"""
    fast = define_function("fast", cell)
    verdict = compare(fast, fast.__globals__["loop"], x="N D", ids="K in N")
    rows = verdict.case.steps[0]
    assert torch.equal(rows.needed, verdict.case.arguments["ids"])
    [bundle] = shown
    assert str(rows.needed.tolist()) in row_with("rows = ids - 1", bundle["text/plain"])
    assert 'class="checks-steps"' in bundle["text/html"] and "checks-cause" in bundle["text/html"]
