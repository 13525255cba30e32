"""What `verify` says about right, wrong and misbehaving answers."""

import math
import sys
import time
import warnings
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from checks import verify
from checks.judging import attempt
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import tensors_match


def summed(values, ids, num_segments):
    return values.new_zeros(num_segments, values.shape[1]).index_add(0, ids, values)


def plus_equals(values, ids, num_segments):
    totals = values.new_zeros(num_segments, values.shape[1])
    totals[ids] += values
    return totals


def test_a_pass_lists_what_was_verified():
    verdict = verify("channel", lambda images, c: images[:, c])
    assert verdict.passed and verdict.broken == () and verdict.case is None
    assert {"values", "view", "gradient", "device", "no loops"} <= set(verdict.kept)


def test_the_same_seed_gives_the_same_verdict():
    def noisy(x):
        return x[:, -1] + torch.rand(())

    assert verify("last_column", noisy, 5) == verify("last_column", noisy, 5)
    assert verify("last_column", noisy, 5) != verify("last_column", noisy, 6)


def test_the_failing_case_is_small_and_marks_its_differences():
    case = verify("segment_sum", plus_equals).case
    assert case.arguments["values"].numel() <= 6
    assert torch.equal(case.expected["expected"], summed(**case.arguments))
    assert torch.equal(case.differences["yours"], case.expected["expected"] != case.actual["yours"])


def run_snippet(snippet, name, answer):
    """Run a snippet as if it were pasted into a cell, and return its value."""
    names = {"torch": torch, name: answer, answer.__name__: answer}
    value, after = Snippet(snippet).run(names)
    assert after.keys() - names.keys() == {"F", "__builtins__", "reproduce"}
    return value


@pytest.mark.parametrize(
    "name, answer, shows",
    [
        ("channel", lambda images, c: images[:, c].clone(), False),
        ("make_batch", lambda s: torch.stack(s) if len(s) > 1 else s[0][None], True),
        ("zero_negatives_", lambda x: x.clamp_(min=0).clone(), False),
        ("last_column", lambda x: x[:, -1] + (x - x.detach())[:, -1], [[0, 2], [0, 12]]),
    ],
)
def test_the_snippet_shows_a_mistake_that_is_not_in_the_values(name, answer, shows):
    value = run_snippet(verify(name, answer).case.snippet, name, answer)
    assert (value.tolist() if isinstance(value, torch.Tensor) else value) == shows


@pytest.mark.parametrize(
    "answer", [lambda x: x[:, -1].cpu(), lambda x: torch.stack([row[-1] for row in x])]
)
def test_there_is_no_snippet_where_one_call_would_look_right(answer):
    assert verify("last_column", answer).case.snippet == ""


def test_time_stands_still_at_a_breakpoint(monkeypatch):
    class PyDB:
        def do_wait_suspend(self):
            time.sleep(pauses.pop() if pauses else 0)

    pauses = [0.6]
    wait = PyDB.do_wait_suspend
    wait.__code__ = wait.__code__.replace(co_qualname="PyDB.do_wait_suspend")
    monkeypatch.setattr(attempt, "MAX_CALL_SECONDS", 0.3)
    assert verify("last_column", lambda x: wait(None) or x[:, -1]).passed


@pytest.mark.parametrize(
    "name, answer",
    [
        ("segment_sum", plus_equals),
        ("sliding_windows", lambda x, size: x.as_strided((len(x) - size + 1, size), (1, 1))),
        ("last_column", lambda x: x[:, -1].float()),
        ("segment_sum_half", lambda v, ids, s: v.new_zeros(s).index_add(0, ids, v)),
    ],
)
def test_the_snippet_reproduces_the_case(name, answer):
    case = verify(name, answer).case
    again = run_snippet(case.snippet, name, answer)
    assert tensors_match(again, case.actual["yours"]) and again.dtype == case.actual["yours"].dtype


def test_only_the_learners_own_not_implemented_error_is_not_started():
    def stub(x):
        raise NotImplementedError

    def torch_raises_it(x):
        return F.interpolate(x[None, None].long(), size=(2, 2))

    def half_done(x):
        if len(x) > 1:
            raise NotImplementedError
        return x[:, -1]

    assert verify("last_column", stub).status == "not started"
    assert "calls `stub`" in verify("last_column", lambda x: stub(x)).message
    assert verify("last_column", torch_raises_it).status == "failed"
    assert verify("last_column", half_done).status == "failed"


def test_an_exception_shows_the_learners_line_and_none_of_ours():
    def answer(x):
        return F.pad(x, (1, 2, 3))

    verdict = verify("last_column", answer)
    assert verdict.message.startswith("Your function raised RuntimeError")
    assert verdict.case.line.endswith("in answer: return F.pad(x, (1, 2, 3))")


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (lambda x: None, "missing_return"),
        (lambda x: x[:, -1].tolist(), "wrong_return_type"),
        (lambda x: x[:, -1].to_sparse(), "wrong_return_type"),
        (lambda x: x[0, 0].expand(10**6, 10**6), "wrong_return_type"),
        (lambda x: x[:, -1].to("meta"), "wrong_return_type"),
        (lambda x, y: x, "wrong_signature"),
        (torch.zeros(3), "wrong_signature"),
        (lambda x: x[:, -1:], "extra_dimension"),
        (lambda x: x[:, -1:].squeeze(), "stray_squeeze"),
        (lambda x: x[:, -1].float(), "assumes_float32"),
        (lambda x: x[:, -1].float().to(x.dtype), "assumes_float32"),
        (lambda x: x[:, -1] * (1 + 1e-6), "lost_precision"),
        (lambda x: x[:1, -1].expand(len(x)), "first_row_only"),
        (lambda x: x[:, -1] / (x[:, -1] != 0), "not_a_number"),
        (lambda x: x[:, -1] + 1, "one_too_high"),
        (lambda x: x[:, -1].detach(), "lost_gradient"),
        (lambda x: x[:, -1] + (x - x.detach()).sum(), "wrong_gradient"),
        (lambda x: torch.from_numpy(x.cpu().numpy())[:, -1].to(x.device), "breaks_autograd"),
    ],
)
def test_general_diagnoses(answer, mistake):
    verdict = verify("last_column", answer)
    assert (verdict.status, verdict.mistake) == ("failed", mistake)


def test_a_mistake_is_not_named_for_an_answer_that_only_resembles_it():
    assert verify("last_column", lambda x: x[-1]).mistake == "last_row"
    assert verify("last_column", lambda x: x[-1] + (x.dtype == torch.float64)).mistake != "last_row"


def test_with_no_culprit_what_the_failing_cases_share_is_said():
    verdict = verify("segment_sum", eval("lambda v, i, s: summed(v, i, s) if len(v) else 1 / 0"))
    assert any("failed, `values` is empty" in each for each in verdict.parts.evidence)


def test_swapping_the_storage_is_not_working_in_place():
    assert verify("zero_negatives_", lambda x: x.set_(x.relu())).mistake == "not_in_place"


def test_the_callers_autocast_does_not_matter():
    with torch.autocast("cpu"):
        assert verify("segment_sum", lambda v, ids, s: F.one_hot(ids, s).T.to(v) @ v).passed


def test_every_broken_rule_is_listed():
    def answer(x):
        result = torch.stack([row[-1].detach().clone() for row in x])
        x.zero_()
        return result

    assert verify("last_column", answer).broken == ("no loops", "inputs unchanged", "gradient")


def by_distinct_ids(values, ids, num_segments):
    totals = values.new_zeros(num_segments, values.shape[1])
    for segment in ids.unique():
        totals[segment] = values[ids == segment].sum(0)
    return totals


def by_doubling(x):
    while x.shape[1] > 1:
        x = x[:, x.shape[1] // 2 :]
    return x[:, 0]


@pytest.mark.parametrize(
    "name, answer, passes",
    [
        ("segment_sum", by_distinct_ids, False),
        ("last_column", lambda x: torch.stack(x.unbind())[:, -1], False),
        ("last_column", lambda x: x[[row for row in range(len(x))], -1], False),
        ("last_column", lambda x: x[range(len(x)), -1], True),
        ("last_column", by_doubling, True),
        ("last_column", lambda x: x.unbind(1)[-1], True),
        ("zero_negatives_", lambda x: x.apply_(partial(max, 0)), False),
        (
            "token_logprobs",
            lambda x, ids: torch.stack(
                [-F.cross_entropy(*row, reduction="none") for row in zip(x, ids)]
            ),
            True,
        ),
    ],
)
def test_loops(name, answer, passes):
    assert verify(name, answer).broken == (() if passes else ("no loops",))


def test_a_ban_covers_numpy_but_not_the_learners_own_function_of_that_name():
    import numpy

    def unravel_index(flat, width):
        return flat // width, flat % width

    def through_numpy(flat, width):
        pair = numpy.unravel_index(flat.cpu().numpy(), (2**56 // width, width))
        return tuple(torch.tensor(each, device=flat.device) for each in pair)

    assert verify("unravel", unravel_index).passed
    assert verify("unravel", through_numpy).mistake == "banned_call"


def spins(x):
    while True:
        pass


def swallows(x):
    while True:
        try:
            while True:
                x = x + 0
        except BaseException:
            pass


def retries(x):
    try:
        return retries(x)
    except BaseException:
        return retries(x)


def floods(x):
    while True:
        print("again and again")


@pytest.mark.parametrize("answer", [spins, swallows, retries, floods])
def test_an_endless_loop_is_stopped(answer, monkeypatch, capsys):
    monkeypatch.setattr(attempt, "MAX_CALL_SECONDS", 0.3)
    tracer = sys.gettrace()
    verdict = verify("last_column", answer)
    assert verdict.mistake == "endless_loop" and answer.__name__ in verdict.case.line
    assert len(verdict.printed) < 1100 and capsys.readouterr() == ("", "")
    assert sys.gettrace() is tracer
    assert verify("last_column", lambda x: x[:, -1]).passed


@pytest.mark.parametrize("answer", [lambda x: sys.exit(), lambda x: input()])
def test_exit_and_input_are_failures(answer):
    assert verify("last_column", answer).broken == ("runs",)


def test_ctrl_c_still_interrupts():
    def answer(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        verify("last_column", answer)


def settings():
    return (
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.is_grad_enabled(),
        torch.get_num_threads(),
        torch.are_deterministic_algorithms_enabled(),
        repr(torch.tensor(math.pi)),
        torch.get_rng_state().tolist(),
    )


def test_torch_is_left_as_it_was_found(capsys):
    def meddles(x):
        torch.manual_seed(1)
        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(3)
        torch.set_deterministic_debug_mode(2)
        torch.set_printoptions(precision=1)
        torch.set_grad_enabled(False)
        torch.set_default_device("cuda")
        warnings.warn("careful", stacklevel=1)
        return x[:, -1]

    before = settings()
    verify("last_column", meddles)
    assert settings() == before and capsys.readouterr().err == ""


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_grad_mode_does_not_matter(mode):
    with mode():
        assert verify("segment_sum", summed).passed
        assert not verify("last_column", lambda x: x[:, -1].detach()).passed


def test_bad_arguments_get_a_clear_error():
    with pytest.raises(ValueError, match="Did you mean 'segment_sum'"):
        verify("segmentsum", summed)
    with pytest.raises(TypeError, match="seed"):
        verify("segment_sum", summed, "1")


@pytest.mark.parametrize(("step", "mistake"), [("+", "one_too_high"), ("-", "one_too_low")])
def test_an_offset_is_named_without_the_source(step, mistake):
    assert verify("last_column", eval(f"lambda x: x[:, -1] {step} 1")).mistake == mistake
