"""The culprit, the repair, and diagnosis with nothing declared."""

import linecache
import re
from pathlib import Path

import pytest
import torch

from checks import check, hint, verify
from checks.catalog import built_in
from checks.display import check as feedback
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.repair import costs
from checks.repair.code import AnalyzedCode
from checks.repair.edits import ranked_edits
from checks.runner.local import LocalRunner
from tests.judging.answers import define_answer, without_mistakes

COUNTS_DUPLICATES_ONCE = """\
total = torch.zeros_like(features).index_add(0, receivers, features[senders])
deg = features.new_zeros(len(features))
deg[receivers] += 1
return total / deg.clamp(min=1)[:, None]"""
LACKS_ACCUMULATE = """\
counts = truth.new_zeros(num_classes, num_classes)
return counts.index_put_((truth, predicted), torch.ones_like(truth))"""
MASK_LACKS_A_DIMENSION = """\
pixels = images.flatten(2)
outside = (flat < 0) | (flat >= pixels.shape[2])
read = pixels.take_along_dim(flat.clamp(0, pixels.shape[2] - 1)[:, None], 2)
return read.masked_fill(outside, fill)"""
MASK_IS_ONE_SHORT = """\
batch = torch.nn.utils.rnn.pad_sequence(sequences, True, pad_value)
mask = torch.zeros_like(batch, dtype=torch.bool)
for n, s in enumerate(sequences):
    mask[n, : len(s) - 1] = True
return batch, mask"""
INTERLEAVES_IN_FLOAT32 = """\
out = torch.empty(2 * len(a), a.shape[1])
out[0::2] = {}
out[1::2] = {}
return out"""


@pytest.mark.parametrize(
    "name, body, culprit, words, absent",
    [
        ("last_column", "return x[:, 3]", "3", "another number", "-1"),
        ("subsample", "return images[:, :, ::step, :step]", ":step", "colon", "::step, ::step"),
        (
            "neighbour_mean",
            COUNTS_DUPLICATES_ONCE,
            "deg[receivers] += 1",
            "duplicate indices",
            "Divide",
        ),
        (
            "confusion_matrix",
            LACKS_ACCUMULATE,
            LACKS_ACCUMULATE.partition("return ")[2],
            "`accumulate`",
            "+=",
        ),
        ("gather_or_fill", MASK_LACKS_A_DIMENSION, "outside", "dimension of size 1", "None"),
        ("pad_and_stack", MASK_IS_ONE_SHORT, "len(s) - 1", "by 1", "raised"),
        (
            "interleave",
            INTERLEAVES_IN_FLOAT32.format("b", "a"),
            "b",
            "swap `a` and `b`",
            "will pass",
        ),
        (
            "interleave",
            INTERLEAVES_IN_FLOAT32.format("a", "b"),
            "torch.empty(2 * len(a), a.shape[1])",
            "dtype",
            "two",
        ),
        ("unravel", "return flat // width, flat // width", "flat // width", "`//`", "at  it"),
    ],
)
def test_the_culprit_is_named_and_the_repair_passes(name, body, culprit, words, absent):
    answer = define_answer(name, body, before="# a line above\n")
    verdict = verify(name, answer)
    assert verdict.culprit.code == culprit and words in verdict.message, verdict.message
    assert absent not in verdict.message
    assert culprit in linecache.getline(answer.__code__.co_filename, verdict.culprit.line)
    names = {"torch": torch}
    exec(verdict.repair, names)
    assert all(verify(name, names[name], seed) for seed in (0, 7))
    assert verdict == verify(name, answer)


def test_edits_come_cheapest_first_and_all_differ():
    code = AnalyzedCode("def f(x):\n    return x.sum(0) - 1", notes=[])
    edits, texts = zip(*ranked_edits(code, "values", raised=False))
    assert (edits[0].mistake, edits[0].cost) == ("wrong_dim", costs.WRONG_DIM)
    assert [edit.cost for edit in edits] == sorted(edit.cost for edit in edits)
    assert len({code.text, *texts}) == len(texts) + 1


def test_every_named_cost_is_used():
    sources = [path.read_text("utf-8") for path in Path(costs.__file__).parent.glob("*.py")]
    used = set(re.findall(r"\bcosts\.([A-Z_]+)", "\n".join(sources)))
    assert used == {name for name in vars(costs) if name.isupper()}


def test_numpy_is_blamed_and_detach_is_not_advised():
    body = "return torch.as_tensor(__import__('numpy').stack([s.cpu().numpy() for s in samples]))"
    message = verify("make_batch", define_answer("make_batch", body)).message
    assert "NumPy" in message and "gradient" in message and "Use tensor.detach" not in message


def test_a_half_precision_sum_that_only_the_cpu_gets_right_fails():
    body = "return values.new_zeros(num_segments, 1).index_add(0, ids, values[:, None])[:, 0]"
    assert not verify("segment_sum_half", define_answer("segment_sum_half", body))


def test_the_search_leaves_the_learners_variables_and_output_alone(capsys):
    def calls_made(edits):
        log, table = [], torch.zeros(1)
        helper = "def note():\n    log.append(1)\n"
        body = "note()\ntable.add_(1)\nprint('hello')\nreturn x[:, 3]"
        answer = define_answer("last_column", body, helper, log=log, table=table)
        verdict = judge(
            Suite(built_in().exercise("last_column"), 0), LocalRunner(answer), max_edits=edits
        )
        return len(log), table.item(), bool(verdict.repair)

    (*without, _), (*searched, repaired) = calls_made(0), calls_made(1000)
    assert repaired and searched == without and capsys.readouterr().out == ""


def test_one_of_two_lambdas_on_a_line_is_repaired():
    right, wrong = lambda x: x[:, -1], lambda x: x[:, 0]
    assert verify("last_column", wrong).repair == "lambda x: x[:, -1]"
    assert verify("last_column", right)


@pytest.mark.parametrize(
    "name, code, mistake, words",
    [
        (
            "gather_pixels",
            "lambda i, f: i[:1].expand_as(i).flatten(2).take_along_dim(f[:, None], 2)",
            "first_row_only",
            "`images[0]`",
        ),
        (
            "confusion_matrix",
            "lambda t, p, k: (p * k + t).bincount(minlength=k * k).view(k, k)",
            "transposed",
            "rows and columns swapped",
        ),
        ("last_token", "lambda h, n: h[:, -1]", "wrong_position", "wrong index in dimension 1"),
        ("pick_images", "lambda x, ids: x[ids.sort().values]", "order_lost", "`ids` sorted"),
        (
            "segment_sum",
            "lambda v, i, s: v.new_zeros(s, v.shape[1]).index_put((i,), v)",
            "repeats_lost",
            "should combine",
        ),
        (
            "segment_mean",
            "lambda v, i, s: v.new_zeros(s, v.shape[1]).index_add(0, i, v)",
            "wrong_scale",
            "should be multiplied by",
        ),
    ],
)
def test_diagnosis_needs_no_declaration_and_no_source(name, code, mistake, words):
    verdict = verify(without_mistakes(name), eval(code))
    assert (verdict.mistake, verdict.culprit) == (mistake, None) and words in verdict.message


@pytest.mark.parametrize(
    "name",
    [
        "record_steps",
        "find_needed_value",
        "steps_to_show",
        "trace_wrong_elements",
        "diagnose",
        "find_repair",
        "notebook_variable_cause",
    ],
)
def test_an_error_while_explaining_does_not_lose_the_verdict(name, monkeypatch):
    monkeypatch.setattr(f"checks.judging.feedback.{name}", lambda *_: 1 / 0)
    answer = define_answer("last_column", "return x[:, 0]")
    with pytest.raises(ZeroDivisionError):
        verify("last_column", answer)
    monkeypatch.setattr("checks.judging.feedback.IGNORE_INTERNAL_ERRORS", True)
    verdict = verify("last_column", answer)
    assert verdict.broken == ("values",) and verdict.message.startswith("Wrong values")


def test_the_card_underlines_the_culprit_and_only_the_last_hint_has_the_repair(shown):
    feedback._hints_given.clear()
    with pytest.raises(AssertionError):
        check("channel", define_answer("channel", "return images[c]  # <b>"))
    card = shown[0]["text/html"]
    assert (
        'border-radius:2px">images[c]</u>  # &lt;b&gt;' in card
        and "^^^^^^^^^" in shown[0]["text/plain"]
    )
    for _ in range(3):
        hint("channel")
    assert ["images[:, c]" in each["text/html"] for each in shown] == [False, False, False, True]
