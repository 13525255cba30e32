"""Run a trial: test an answer on all the cases of a suite, and list the rules that it breaks."""

from dataclasses import replace
from typing import get_args

from checks.judging.attempt import Answer, Attempt, Violation
from checks.judging.debug_calls import without_debug_calls
from checks.judging.devices import device_violation, synchronization_violation
from checks.judging.gradients import gradient_violation
from checks.judging.loops import banned_call_violation, loop_violation
from checks.judging.suite import Suite
from checks.judging.verdict import RuleName
from checks.judging.violations import RESULT_RULES, find_violations, violations_of_all
from checks.runner.probes import CountSteps
from checks.runtime import operation_groups as groups

EXPOSE_ONLY_RULES: tuple[RuleName, ...] = ("legal input", "exposes the fault")
#: The rules that a trial can test, the most basic first.
TRIAL_RULES: tuple[RuleName, ...] = tuple(
    rule for rule in get_args(RuleName) if rule not in EXPOSE_ONLY_RULES
)
#: If the answer breaks one of these rules, the rules that need a separate probe are not tested.
BLOCKING_RULES: tuple[RuleName, ...] = ("runs", "shape", "values")


def run_trial(suite: Suite, answer: Answer) -> tuple[list[Attempt], list[Violation]]:
    attempts = _fair_attempts(suite, answer)
    found = violations_of_all(attempts)
    if not has_blocking_violation(found):
        found += _probe_violations(suite, answer)
    return attempts, found


def has_blocking_violation(found: list[Violation]) -> bool:
    """Whether the answer raised an error, or gave a wrong shape or wrong values."""
    return any(violation.rule in BLOCKING_RULES for violation in found)


def rules_tested(suite: Suite, found: list[Violation]) -> tuple[RuleName, ...]:
    """Return the rules that a trial was able to test, given the violations that it found."""
    broken = {violation.rule for violation in found}
    # After an error there is no shape to check, and with a wrong shape no values can be compared.
    if "runs" in broken:
        return ()
    if "shape" in broken:
        return ("runs",)
    if "values" in broken:
        return RESULT_RULES
    exercise = suite.exercise
    applies = {
        "allowed calls": bool(exercise.banned) or not exercise.may_wait,
        "no loops": bool(suite.size_names),
        "inputs unchanged": exercise.in_place or not exercise.may_change,
        "in place": exercise.in_place,
        "view": exercise.memory == "view",
        "new memory": exercise.memory == "new",
        "gradient": bool(suite.gradients) or (exercise.vetted and exercise.gradient),
        "device": exercise.device,
    }
    return tuple(rule for rule in TRIAL_RULES if applies.get(rule, True))


def _fair_attempts(suite: Suite, answer: Answer) -> list[Attempt]:
    """Run the answer on every case, and return the attempts that it is fair to judge.

    Equal values (ties) can be sorted or ranked in more than one correct order. So if an answer that
    sorts or ranks fails a case with ties, all the cases with ties are dropped. They are never
    dropped for a vetted exercise.
    """
    attempts = answer.run_all(suite.cases)
    if suite.exercise.vetted:
        return attempts
    tied = [attempt for attempt in attempts if _has_ties(attempt)]
    if any(find_violations(attempt) for attempt in tied):
        called = answer.observe(tied[0].case, CountSteps()).result.called
        if groups.UNSTABLE_ON_TIES.intersection(called):
            return [attempt for attempt in attempts if not _has_ties(attempt)]
    return attempts


def _has_ties(attempt: Attempt) -> bool:
    return attempt.case.scenario is not None and attempt.case.scenario.values == "ties"


def _probe_violations(suite: Suite, answer: Answer) -> list[Violation]:
    """Test the rules that need a probe of their own. They matter only if the values are right."""
    exercise = suite.exercise
    cases = sorted(suite.cases, key=lambda case: case.size)
    outcomes = [
        banned_call_violation(answer, cases) if exercise.banned else None,
        None if exercise.may_wait else synchronization_violation(answer, cases),
        loop_violation(answer, suite),
        gradient_violation(answer, suite),
        device_violation(answer, suite.key_cases) if exercise.device else None,
    ]
    found = [violation for violation in outcomes if violation]
    if not found:
        return []
    # `print(x.tolist())` counts as a loop and a synchronization, but is not part of the answer.
    # So we remove such calls. If the values are still right, we test that version instead.
    if quiet_source := without_debug_calls(answer.edited_source or answer.runner.source().text):
        quiet_answer = replace(answer, edited_source=quiet_source)
        if not has_blocking_violation(violations_of_all(quiet_answer.run_all(cases))):
            return _probe_violations(suite, quiet_answer)
    return found
