"""Messages that must claim no more than was observed, and repairs that must not hide a bug."""

import pytest

from checks import verify
from tests.bank import ANSWERS
from tests.judging.answers import verdict_of

BY_NAME = {answer.function.__name__: answer for answer in ANSWERS}


def verdict_on(name):
    return verify(BY_NAME[name].exercise, BY_NAME[name].function)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        # The dtype is wrong too, so the result would not be the expected one.
        ("pad_and_stack_f3", "would give the expected values"),
        ("segment_sum_half_f1", 'not include the cases where only the "dtype" test fails'),
        ("write_cache__g4", "dimension 2 of `cache` and dimension 2 of `new` are larger"),
        ("to_rgb_f2", "change to `0` in `torch.stack((red, green, blue), dim=0).transpose(0, 2)`"),
        ("interleave_f2", 'must also follow the rule "dtype".'),
        (
            "sequence_logprob_g5",
            "Check `1` in `logits[:, :-1].log_softmax(1)`. Also check `y > 0`.",
        ),
    ],
)
def test_the_message_says_exactly_what_was_observed(name, words):
    assert words in verdict_on(name).message


@pytest.mark.parametrize(
    ("name", "wanted", "unwanted"),
    [
        ("masked_log_g4", "x.where(mask, 1)", "relu"),
        ("write_cache__g2", "scatter_(", "copy_"),
        ("top_p_mask_g7", "probs >= smallest", ".long()"),
        ("last_real_token_g2", "mask.sum(1) - 1", "argmax(1) - 1"),
        ("time_call_g1", "fn()\n    fn()", "fn()\n    synchronize()\n    times"),
    ],
)
def test_the_repair_fixes_the_bug_and_does_not_cancel_it(name, wanted, unwanted):
    repair = verdict_on(name).repair
    assert wanted in repair
    assert unwanted not in repair


@pytest.mark.parametrize("total", ["out[ids] + values", "values + out[ids]"])
def test_the_repair_of_a_written_out_addition_does_not_add_the_old_value_again(total):
    body = f"out = values.new_zeros(num_segments, values.shape[1])\nout[ids] = {total}\nreturn out"
    assert "out.index_add_(0, ids, values)" in verdict_of("segment_sum", body).repair


def test_a_pair_of_edits_says_when_it_changes_code_that_it_does_not_quote():
    body = (
        "token = torch.arange(1, length + 1, device=pool.device)\n"
        "page, slot = token % pool.shape[1], token // pool.shape[1]\n"
        "return pool[table[:, page], slot]"
    )
    assert "to this code and to related code" in verdict_of("read_pages", body).message
