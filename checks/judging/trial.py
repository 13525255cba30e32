"""Put an answer through every rule, and list what it breaks."""

from dataclasses import replace
from typing import get_args

from checks.judging.attempt import Answer, Attempt, Violation
from checks.judging.debug_calls import without_showing
from checks.judging.devices import device_violation, wait_violation
from checks.judging.gradients import gradient_violation
from checks.judging.loops import banned_violation, loop_violation
from checks.judging.suite import Suite
from checks.judging.verdict import RuleName
from checks.judging.violations import violations

#: The last two are for `expose_` answers alone.
RULES: tuple[RuleName, ...] = get_args(RuleName)[:-2]
RESULT_RULES = RULES[:4]
#: Which of two equal values these put first is left open.
TIE_BREAKERS = {"topk", "sort", "argsort", "kthvalue", "median", "mode"}


def trial(suite: Suite, answer: Answer) -> tuple[list[Attempt], list[Violation]]:
    attempts = _fair_attempts(suite, answer)
    found = [violation for made in attempts for violation in violations(made)]
    return attempts, found if hides_the_rest(found) else found + _deeper_violations(suite, answer)


def hides_the_rest(found: list[Violation]) -> bool:
    return any(violation.rule in RESULT_RULES[:3] for violation in found)


def _fair_attempts(suite: Suite, answer: Answer) -> list[Attempt]:
    """One for each case, less those with ties if the answer ranks and the loop is not vetted."""
    attempts = answer.on(suite.cases)
    tied = [a for a in attempts if a.case.scenario and a.case.scenario.values == "ties"]
    if not suite.exercise.vetted and any(map(violations, tied)):
        if TIE_BREAKERS.intersection(answer.once(tied[0].case, "steps").seen.called):
            return [made for made in attempts if made not in tied]
    return attempts


def _deeper_violations(suite: Suite, answer: Answer) -> list[Violation]:
    """The rules that need runs of their own, and mean something only once the values are right."""
    exercise, cases = suite.exercise, sorted(suite.cases, key=lambda case: case.size)
    found = [
        banned_violation(answer, cases) if exercise.banned else None,
        None if exercise.may_wait else wait_violation(answer, cases),
        loop_violation(answer, suite),
        gradient_violation(answer, suite),
        device_violation(answer, suite.chosen) if exercise.device else None,
    ]
    if any(found) and (edit := without_showing(answer.edit or answer.runner.source().text)):
        # `print(x.tolist())` is a loop and a wait, and no part of the answer.
        quiet = replace(answer, edit=edit)
        if not hides_the_rest([each for made in quiet.on(cases) for each in violations(made)]):
            return _deeper_violations(suite, quiet)
    return [violation for violation in found if violation]
