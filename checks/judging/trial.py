"""Put an answer through every rule, and list what it breaks."""

from dataclasses import replace
from typing import get_args

from checks.judging.attempt import Answer, Attempt, Breach
from checks.judging.debug_calls import without_showing
from checks.judging.devices import device_breach, wait_breach
from checks.judging.gradients import gradient_breach
from checks.judging.loops import banned_breach, loop_breach
from checks.judging.suite import Suite
from checks.judging.verdict import RuleName
from checks.judging.violations import breaches

#: The last two are for `expose_` answers alone.
RULES: tuple[RuleName, ...] = get_args(RuleName)[:-2]
RESULT_RULES = RULES[:4]
#: Which of two equal values these put first is left open.
TIE_BREAKERS = {"topk", "sort", "argsort", "kthvalue", "median", "mode"}


def trial(suite: Suite, answer: Answer) -> tuple[list[Attempt], list[Breach]]:
    attempts = _fair_attempts(suite, answer)
    found = [breach for made in attempts for breach in breaches(made)]
    return attempts, found if hides_the_rest(found) else found + _deeper_breaches(suite, answer)


def hides_the_rest(found: list[Breach]) -> bool:
    return any(breach.rule in RESULT_RULES[:3] for breach in found)


def _fair_attempts(suite: Suite, answer: Answer) -> list[Attempt]:
    """One for each case, less those with ties if the answer ranks and the loop is not vetted."""
    attempts = answer.on(suite.cases)
    tied = [a for a in attempts if a.case.scenario and a.case.scenario.values == "ties"]
    if not suite.exercise.vetted and any(map(breaches, tied)):
        if TIE_BREAKERS.intersection(answer.once(tied[0].case, "steps").seen.called):
            return [made for made in attempts if made not in tied]
    return attempts


def _deeper_breaches(suite: Suite, answer: Answer) -> list[Breach]:
    """The rules that need runs of their own, and mean something only once the values are right."""
    exercise, cases = suite.exercise, sorted(suite.cases, key=lambda case: case.size)
    found = [
        banned_breach(answer, cases) if exercise.banned else None,
        None if exercise.may_wait else wait_breach(answer, cases),
        loop_breach(answer, suite),
        gradient_breach(answer, suite),
        device_breach(answer, suite.chosen) if exercise.device else None,
    ]
    if any(found) and (edit := without_showing(answer.edit or answer.runner.source().text)):
        # `print(x.tolist())` is a loop and a wait, and no part of the answer.
        quiet = replace(answer, edit=edit)
        if not hides_the_rest([each for made in quiet.on(cases) for each in breaches(made)]):
            return _deeper_breaches(suite, quiet)
    return [breach for breach in found if breach]
