"""Wrong answers from the lessons, for which an edit that passes is easily taken for the cause.

Related tests are in `test_side_effects.py` (a helper that saves a file), `test_exposure.py` (a
large input), `test_waiting.py`, `test_devices.py`, and `tests/handout/test_weak_inputs.py`.
"""

import pytest
import torch

from tests.judging.answers import verdict_of

TOKENS = "ends = lengths.cumsum(0)\ntoken = torch.arange(total, device=lengths.device)\n"
READ_INVERSE = "return values.take_along_dim(inverse[:, :, None], 1)"
SCORE_TARGETS = """
picked = logprobs.gather(2, targets.clamp(min=0)[:, :, None])[:, :, 0]
return picked.masked_fill(targets == -100, 0).sum(1)"""
READ_INSIDE = """\
ok = (flat >= 0) & (flat < images.shape[2] * images.shape[3])
v = gather_pixels(images, flat * ok)
ok = ok[:, None]
"""


def causes_of(verdict):
    return " ".join(verdict.parts.causes)


def step_with_a_value(verdict):
    [step] = [step for step in verdict.case.steps if step.needed is not None]
    return step


def test_sizes_from_the_notebook_are_named_and_expand_is_not_blamed():
    body = "index = flat[:, None, :].expand(B, C, N)\nreturn images.flatten(2).gather(2, index)"
    verdict = verdict_of("gather_pixels", body, B=2, C=3, N=4)
    [cause] = verdict.parts.causes
    assert verdict.mistake == "notebook_variable" and "`B`, `C` and `N`" in cause
    assert "expand" not in cause and verdict.culprit.code == "B"
    assert len(set(verdict.case.arguments["images"].shape)) > 1


def test_a_write_in_place_of_a_read_is_named_and_the_repair_loses_no_write():
    body = """\
B, K = parents.shape
rows = (parents + torch.arange(B, device=cache.device)[:, None] * K).flatten()
new = cache.clone()
new[rows] = cache
return new"""
    verdict = verdict_of("reorder_beams", body)
    assert (verdict.mistake, verdict.culprit.line) == ("writes_to_the_parent", 5)
    assert "should read" in causes_of(verdict)
    assert "duplicate" not in verdict.message and "repeat" not in verdict.message
    assert "cache[rows]" in verdict.repair and "new[rows]" not in verdict.repair


def test_rolled_ends_need_0_as_the_first_start_and_no_remainder_hides_that():
    body = """\
sequence = torch.bucketize(token, ends, right=True)
starts = lengths.cumsum(0).roll(1)
position = token - starts[sequence]
return sequence, position"""
    verdict = verdict_of("packed_positions", TOKENS + body)
    starts = step_with_a_value(verdict)
    assert starts.variable == "starts" and verdict.culprit.line == starts.line
    assert starts.value[0] == verdict.case.arguments["total"] and starts.needed[0] == 0
    assert torch.equal(starts.needed[1:], starts.value[1:])
    assert "`total`" in causes_of(verdict) and "-1" not in causes_of(verdict)
    assert "%" not in (verdict.repair or "")


def test_bucketize_is_repaired_with_its_option():
    body = "ids = torch.bucketize(token, ends)\nreturn ids, token - (ends - lengths)[ids]"
    verdict = verdict_of("packed_positions", TOKENS + body)
    assert "torch.bucketize(token, ends, right=True)" in verdict.repair
    assert "`right`" in causes_of(verdict)


def test_a_colon_for_the_batch_is_blamed_and_the_input_is_not():
    body = """\
inverse = torch.empty_like(order)
inverse[:, order] = torch.arange(order.shape[1], device=order.device)
"""
    verdict = verdict_of("restore_order", body + READ_INVERSE)
    assert verdict.culprit.line == 3
    assert "`:`" in causes_of(verdict) and "every item" in causes_of(verdict)
    assert "repeat" not in verdict.message and "duplicate" not in verdict.message


def test_sorting_by_the_values_is_one_mistake_an_unused_parameter():
    verdict = verdict_of("restore_order", f"inverse = values[:, :, 0].argsort(1)\n{READ_INVERSE}")
    assert verdict.mistake == "unused_argument" and "`order`" in verdict.parts.causes[0]
    assert "two" not in verdict.message


def test_stacked_chunks_are_a_copy_and_not_a_loop():
    verdict = verdict_of("split_heads", "return torch.stack(x.chunk(heads, dim=2), dim=1)")
    assert (verdict.broken[0], verdict.mistake) == ("view", "copy_for_view")
    assert "copy" in verdict.parts.problem and "loop" not in verdict.message
    assert verdict.culprit.code.startswith("torch.stack(")
    assert len(set(verdict.case.arguments["x"].shape)) > 1


def test_assuming_consecutive_pages_gets_the_slots_that_would_work():
    body = """\
slots = table[:, :1] * pool.shape[1] + torch.arange(length, device=pool.device)
return pool.flatten(0, 1)[slots]"""
    verdict = verdict_of("read_pages", body)
    slots = step_with_a_value(verdict)
    assert slots.variable == "slots" and f"`{slots.needed.tolist()}`" in verdict.message
    pool = verdict.case.arguments["pool"]
    assert torch.equal(pool.flatten(0, 1)[slots.needed], verdict.case.expected["expected"])


def test_an_overflow_is_traced_to_exp():
    body = """\
scores = logits[:, :-1]
logprobs = scores - scores.exp().sum(2, keepdim=True).log()
targets = labels[:, 1:]"""
    verdict = verdict_of("sequence_logprob", body + SCORE_TARGETS)
    marks = [(step.code, step.mark) for step in verdict.case.steps if step.mark]
    assert marks == [("scores.exp()", "not finite")]
    assert any("`scores.exp()`" in each and "inf" in each for each in verdict.parts.evidence)


@pytest.mark.parametrize(
    "shift", ["labels.roll(-1, 1)", "torch.cat([labels[:, 1:], labels[:, :1]], 1)"]
)
def test_a_shift_that_wraps_scores_the_last_step_and_only_roll_is_told_about_roll(shift):
    body = f"logprobs = logits.log_softmax(2)\ntargets = {shift}"
    verdict = verdict_of("sequence_logprob", body + SCORE_TARGETS)
    assert verdict.mistake == "scores_the_last_step" and "last time step" in causes_of(verdict)
    assert ("`roll`" in causes_of(verdict)) == ("roll" in shift)


def test_a_loop_in_an_earlier_answer_names_that_helper():
    helper = """\
def gather_pixels(images, flat):
    return torch.stack([image.flatten(1)[:, ids] for image, ids in zip(images, flat)])
"""
    verdict = verdict_of("gather_or_fill", READ_INSIDE + "return torch.where(ok, v, fill)", helper)
    assert verdict.broken == ("no loops",) and "`gather_pixels`" in verdict.message
    assert (verdict.culprit.helper, verdict.culprit.line) == ("gather_pixels", 2)


def test_masking_by_arithmetic_is_explained_in_the_learners_own_names():
    helper = """\
def gather_pixels(images, flat):
    return images.flatten(2).take_along_dim(flat[:, None], 2)
"""
    verdict = verdict_of("gather_or_fill", READ_INSIDE + "return v * ok + fill * ~ok", helper)
    causes = causes_of(verdict)
    assert "`~ok`" in causes and "`fill`" in causes and "NaN" in causes
    assert "the input" not in causes and "the source" not in causes
