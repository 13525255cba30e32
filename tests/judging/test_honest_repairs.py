"""An edit that passes is offered only if it fixes the mistake, and a message claims no more."""

import re

import pytest

from checks import verify
from checks.catalog import built_in
from checks.judging import repair_search
from checks.judging.answer_code import AnswerCode
from checks.judging.exercise import one_line_docstring
from checks.judging.message_filter import drop_irrelevant_sentences, split_sentences
from checks.judging.repair_checks import moves_a_call, undoes_a_mistake
from checks.repair.code import Edit
from checks.runner.protocol import AnswerSource, FunctionSource
from tests.judging.answers import define_function, verdict_of

SHIFTED = """\
def f(x, n):
    starts = x.roll(1)
    other = x * 2
    position = other - starts
    return position
"""


def edit_of(source, old, new, cost=1.0):
    """Return the edit that replaces the last `old` in `source`, and the edited source."""
    start = source.rindex(old)
    span = (start, start + len(old))
    edit = Edit(cost=cost, mistake="made_up", message="", culprit=span, replacements=((span, new),))
    return edit, source[:start] + new + source[span[1] :]


def offer_only(monkeypatch, *changes):
    """Make the search try only these changes, each an `old` and a `new`, in this order."""

    def ranked_edits(code, *_):
        return [edit_of(code.text, old, new) for old, new in changes if old in code.text]

    monkeypatch.setattr(repair_search, "ranked_edits", ranked_edits)


def passes(name, source):
    return verify(name, define_function(name, source)).passed


def test_an_edit_that_passes_with_a_lost_write_is_no_repair(monkeypatch):
    body = "rows = torch.arange(len(x), device=x.device)\nout = x[:, -1].clone()\n"
    body += "out[rows] = x[:, 0]\nreturn out"
    lost_write = ("out[rows] =", "out[rows][rows] =")
    offer_only(monkeypatch, lost_write)
    assert verdict_of("last_column", body.replace(*lost_write))
    assert verdict_of("last_column", body).repair is None

    offer_only(monkeypatch, lost_write, ("x[:, 0]", "x[:, -1]"))
    assert "out[rows] = x[:, -1]" in verdict_of("last_column", body).repair


def test_an_edit_that_undoes_the_mistake_further_down_is_no_repair(monkeypatch):
    body = "last = lengths - 2\nindex = last.clone()\n"
    body += "return hidden[torch.arange(len(hidden)), index]"
    undoing = ("last.clone()", "last.clone() + 1")
    offer_only(monkeypatch, undoing)
    assert verdict_of("last_token", body.replace(*undoing))
    assert verdict_of("last_token", body).repair is None


def test_of_several_edits_that_pass_the_one_at_the_needed_value_is_chosen():
    body = "last = lengths + 0\nindex = last.clone()\n"
    verdict = verdict_of("last_token", body + "return hidden[torch.arange(len(hidden)), index]")
    [step] = [step for step in verdict.case.steps if step.needed is not None]
    assert verdict.culprit.line == step.line == 2 and passes("last_token", verdict.repair)


@pytest.mark.parametrize(
    "old, new, undoes",
    [
        ("position", "position % n", True),
        ("other - starts", "(other - starts) % n", True),
        ("other - starts", "other + starts", False),
        ("x.roll(1)", "x.roll(1) % n", False),
        ("x * 2", "x * 2 + 1", False),
    ],
)
def test_undoing_is_adding_an_operation_to_what_comes_from_the_wrong_value(old, new, undoes):
    code = AnswerCode(AnswerSource((FunctionSource(SHIFTED, 1, "f"),)))
    [wrong] = [site for site in code.sites if site.text == "x.roll(1)"]
    edit, _ = edit_of(SHIFTED, old, new)
    assert undoes_a_mistake(edit, wrong) == undoes


@pytest.mark.parametrize(
    "versions, moves",
    [
        (("a.flip(0) + b", "a + b", "a + b.flip(0)"), True),
        (("a.flip(0) + b", "a.flip(0) + b.flip(0)", "a + b.flip(0)"), True),
        (("a[rows] + b", "a + b", "a + b[rows]"), True),
        (("a.flip(0) + b", "a + b", "a + b.t()"), False),
        (("a.flip(0) + b", "a.flip(1) + b", "a.flip(1) - b"), False),
    ],
)
def test_a_call_that_one_edit_removes_and_the_other_adds_is_moved(versions, moves):
    assert moves_a_call(*versions) == moves


@pytest.mark.parametrize(
    "added, is_repair", [("out[:, -1].flip(0).flip(0)", False), ("out[:, -1]", True)]
)
def test_a_pair_of_edits_that_moves_a_call_is_no_repair(added, is_repair, monkeypatch):
    body = "out = x.flip(0)\nreturn out[:, 0]"
    offer_only(monkeypatch, ("x.flip(0)", "x"), ("out[:, 0]", added))
    assert verdict_of("last_column", f"out = x\nreturn {added}")
    assert (verdict_of("last_column", body).repair is not None) == is_repair


@pytest.mark.parametrize(
    "name, body",
    [
        (
            "interleave",
            "out = torch.empty(2 * len(a), a.shape[1])\nout[0::2] = b\nout[1::2] = a\nreturn out",
        ),
        ("last_column", "out = x.flip(0)\nreturn out[:, 0]"),
    ],
)
def test_two_edits_state_no_count_of_mistakes_and_reject_no_call(name, body):
    verdict = verdict_of(name, body)
    assert passes(name, verdict.repair)
    causes = " ".join(verdict.parts.causes)
    assert f"`{verdict.culprit.code}`" in causes
    assert not re.search(r"\b(one|two|both|faults?|mistakes?|belong|does not use)\b", causes)


@pytest.mark.parametrize(
    "sentence, with_it, without_it",
    [
        ("`roll` wraps around.", "x.roll(1)", "x.flip(0)"),
        ("`scatter_` overwrites.", "x.scatter(0, i, v)", "x.scatter_add(0, i, v)"),
        ("An index of `-1` reads the last element.", "x[-1]", "x[1]"),
        ("The index `1` is the second.", "x[1]", "x[10]"),
        ("`x[i] += 1` counts a duplicate once.", "n[i] += 1", "n[i] = n[i] + 1"),
        ("`/` gives a float.", "a / b", "a // b"),
        ("`and` needs one value.", "a and b", "a & b"),
    ],
)
def test_a_sentence_is_kept_only_if_the_answer_has_what_it_quotes(sentence, with_it, without_it):
    text = f"The result is shifted. {sentence} Check `lengths` and its `size`."
    assert drop_irrelevant_sentences(text, with_it) == text
    assert drop_irrelevant_sentences(text, without_it) == text.replace(f" {sentence}", "")


def test_a_sentence_does_not_end_inside_code_or_a_number():
    sentences = ["`torch.roll` gives 0.5 here.", "Is `x.T` a view?", "`x` is not."]
    assert split_sentences(" ".join(sentences)) == sentences


def test_a_call_inside_a_helper_keeps_the_sentence_about_it():
    body = """\
targets = shifted(labels)
picked = logits.log_softmax(2).gather(2, targets.clamp(min=0)[:, :, None])[:, :, 0]
return picked.masked_fill(targets == -100, 0).sum(1)"""
    helper = "def shifted(labels):\n    return labels.roll(-1, 1)\n"
    assert "`roll`" in " ".join(verdict_of("sequence_logprob", body, helper).parts.causes)


def test_every_declared_mistake_says_something_whatever_the_answer_calls():
    silent = [
        f"{name}: {mistake.__name__}"
        for name, exercise in built_in().exercises.items()
        for mistake in exercise.mistakes
        if not drop_irrelevant_sentences(one_line_docstring(mistake), exercise.signature)
    ]
    assert silent == []
