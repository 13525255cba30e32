"""`python -m maintainers.debug_rule` shows what a rule was asked, and why it said nothing."""

from checks.pitfalls.rule import all_rules
from maintainers.debug_rule import debug

RULES = {rule.name: rule for rule in all_rules()}


def test_it_shows_the_arguments_the_answer_and_the_finding():
    rule = RULES["blank_target_joins_the_reduction"]
    report = debug(rule, rule.example)
    assert "marks, 'mean')` is scatter_reduce(input=<torch.float32 (1,)>, dim=0," in report
    assert 'waits for the result\n    answers "`torch.zeros(1)` is filled with 0' in report
    assert "include_self=False" in report.partition("The user sees")[2]


def test_it_says_why_a_rule_was_skipped():
    report = debug(
        RULES["index_is_not_broadcast"], "torch.ones(2).scatter(0, torch.tensor([0]), 5)"
    )
    assert "skipped: `source` is not a tensor." in report


def test_it_says_when_a_rule_was_not_asked():
    assert "The rule was never asked." in debug(RULES["index_is_not_broadcast"], "torch.ones(2)")


def test_it_shows_the_traceback_of_a_rule_that_raises(monkeypatch):
    rule = RULES["repeats_are_added_once"]
    monkeypatch.setitem(vars(rule), "check", lambda call: call.indx)
    assert "AttributeError: 'Call' object has no attribute 'indx'" in debug(rule, rule.example)
