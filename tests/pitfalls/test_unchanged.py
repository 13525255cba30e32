"""Watched code gives the values, gradients and random state that it gives unwatched."""

import gc
import weakref
from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from checks import explaining
from checks.pitfalls.rule import all_rules


def noisy(x, ids):
    picked = F.dropout(x[ids], 0.3) @ x.T
    picked[:, 0] = torch.rand(len(ids))
    return picked.masked_fill(picked > 1, 0).gather(1, ids[:, None])


def under_autocast(x, ids):
    with torch.autocast("cpu"):
        return noisy(x, ids)


def compiled(x, ids):
    return torch.compile(noisy, fullgraph=True, backend="eager")(x, ids)


def mapped(x, ids):
    return torch.vmap(lambda row: F.dropout(row)[ids], randomness="different")(x)


def differentiated(x, ids):
    return torch.func.jacrev(lambda each: each[ids].sin().sum(1))(x)


def checkpointed(x, ids):
    return checkpoint(noisy, x, ids, use_reentrant=False)


def encoded(x, ids):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    with torch.no_grad():
        hidden = encoder.eval()(x[None], src_key_padding_mask=torch.arange(3)[None] > 1)
    return hidden * x


def outcome(function, context):
    torch.manual_seed(0)
    x = torch.randn(3, 4, requires_grad=True)
    with context as explanation:
        result = function(x, torch.tensor([2, 0, 2]))
        result.sum().backward()
    return (result, x.grad, torch.get_rng_state()), explanation


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize(
    "function", [noisy, under_autocast, compiled, mapped, differentiated, checkpointed, encoded]
)
def test_right_code(function):
    watched, explanation = outcome(function, explaining())
    torch.testing.assert_close(watched, outcome(function, nullcontext())[0], rtol=0, atol=0)
    assert explanation.findings == ()


def vote(votes, ids):
    votes = votes.clone()
    votes[ids] += torch.rand(())
    return votes


@pytest.mark.parametrize(
    "wrap",
    [
        lambda: vote,
        lambda: torch.compile(vote, fullgraph=True, backend="eager"),
        lambda: torch.vmap(vote, (0, None), randomness="same"),
    ],
    ids=["plain", "compile", "vmap"],
)
def test_a_trap_is_found_and_its_fix_tried_without_effect(wrap):
    watched, explanation = outcome(wrap(), explaining())
    torch.testing.assert_close(watched, outcome(wrap(), nullcontext())[0], rtol=0, atol=0)
    assert [each.rule for each in explanation.findings] == ["repeats_are_added_once"]


def test_a_rule_that_fails_stops_the_tests_and_not_the_user(monkeypatch):
    [rule] = (each for each in all_rules() if each.name == "repeats_are_added_once")
    monkeypatch.setitem(vars(rule), "check", lambda call: 1 / 0)
    with pytest.raises(SystemError, match="A rule failed"):
        outcome(vote, explaining())
    monkeypatch.setattr("checks.pitfalls.evaluation.IGNORE_RULE_ERRORS", True)
    torch.testing.assert_close(outcome(vote, explaining())[0], outcome(vote, nullcontext())[0])


def test_earlier_steps_are_not_kept_alive():
    w, made = torch.ones(3, 4, requires_grad=True), []
    with explaining():
        for _ in range(50):
            hidden = w * 2
            made.append(weakref.ref(hidden))
            noisy(vote(hidden, torch.tensor([1, 1])), torch.tensor([0, 2])).sum().backward()
        gc.collect()
        assert sum(each() is not None for each in made) <= 3
