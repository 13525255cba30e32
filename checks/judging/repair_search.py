"""Find the culprit, the wrong expression, by trying small edits of the answer until one passes.

The first round tries single edits. If none passes, the answer may have two mistakes. So each of the
edits that helped most is applied, and a second round tries single edits of that edited answer. Work
is counted in edits and not in seconds, so the outcome does not depend on the machine's speed.

Each edit is first tried on the "shown" case, which is the failing case that the learner sees. Only
an edit that helps there can get a trial, which runs every case of the suite.
"""

from dataclasses import dataclass, field, replace
from itertools import islice

from checks.judging.attempt import Answer, Attempt, Halted, Violation
from checks.judging.cases import Case
from checks.judging.devices import device_violation, synchronization_violation
from checks.judging.gradients import gradient_violation
from checks.judging.simulation import simulated_verdict
from checks.judging.suite import Suite
from checks.judging.trial import TRIAL_RULES, has_blocking_violation, run_trial
from checks.judging.verdict import Culprit
from checks.judging.violations import RESULT_RULES, find_violations, violations_of_all
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.edits import format_edit_message, ranked_edits
from checks.runner.probes import RecordValueTypes
from checks.runner.protocol import AnswerSource
from checks.runtime.tensors import elements_match

#: The default budget of a search. Its unit is one short edit, tried on one small case.
MAX_EDITS = 1500
#: The share of the budget that the first round gets.
FIRST_ROUND_SHARE = 0.6
MAX_SECOND_ROUNDS = 3
#: The time limit for one call of an edited answer.
MAX_EDIT_SECONDS = 0.25

#: A trial that stops at a wrong result takes this much from the budget.
SHORT_TRIAL_CHARGE = 20
#: A trial that tests every rule takes this much.
FULL_TRIAL_CHARGE = 60
#: An edit that runs out of time takes this much.
TIMEOUT_CHARGE = 400
#: An edit that is tested by a whole simulation takes this much.
SIMULATION_CHARGE = 4
#: Long code and large cases are slower. So trying an edit takes this much from the budget:
#: `max(1, characters / CHARACTERS_PER_CHARGE) + elements / ELEMENTS_PER_CHARGE`.
CHARACTERS_PER_CHARGE = 350
ELEMENTS_PER_CHARGE = 2000

#: An edit's `cost` says how unlikely its mistake is. Each edit of a pair must cost at most this,
#: because two unlikely edits can pass together by accident, and explain nothing.
MAX_PLAUSIBLE_COST = 4.3
#: Partial repairs are ranked by `score - cost / COST_PER_SCORE_POINT`, the highest first.
COST_PER_SCORE_POINT = 20
#: In each round, at most this many of the `_PromisingEdit`s get a trial.
MAX_PROMISING_EDITS = 8
#: An edit must also pass a second case: the largest failing case with fewer elements than this.
MAX_SECOND_CASE_ELEMENTS = 500
#: A second round prefers to start from a case with at least this many elements.
MIN_INFORMATIVE_ELEMENTS = 8
#: The `_progress` of an attempt whose values are all right.
FULL_PROGRESS = 3

#: If one of these rules is still broken after an edit, the cause is probably a separate mistake,
#: and not the edit.
UNRELATED_RULES = {"dtype", "device", "no loops", "inputs unchanged"}


@dataclass(frozen=True)
class LocatedMistake:
    """What a successful search found."""

    culprit: Culprit
    mistake: str
    #: Tells the learner what is wrong with the culprit.
    sentence: str
    #: A version of the answer that passes, if one was found.
    repaired_source: str | None


@dataclass(frozen=True)
class _Repair:
    """An edit that has had a trial. It is a partial repair if any violations remain."""

    edit: Edit
    source: str
    #: Higher is closer to passing.
    score: float = 0.0
    remaining: list[Violation] = field(default_factory=list)


@dataclass(frozen=True)
class _PromisingEdit:
    """An edit that makes the shown case less wrong, and has not had a trial."""

    edit: Edit
    edited_answer: Answer
    progress_gained: float


@dataclass(frozen=True)
class _RoundResult:
    #: The first edit that passes.
    complete: _Repair | None = None
    #: If no edit passes, the edits that help, best first.
    partial: list[_Repair] = field(default_factory=list)


def find_culprit(
    suite: Suite, answer: Answer, found: list[Violation], max_edits: int
) -> LocatedMistake | None:
    """Look for the culprit. `found` has the violations, starting with the one that is shown."""
    source = answer.runner.source()
    if not source.text:
        return None
    if found and _needs_a_rewrite(found[0]):
        return None
    answer = replace(answer, seconds=MAX_EDIT_SECONDS, pure=True)
    first_budget = int(max_edits * FIRST_ROUND_SHARE)
    if suite.exercise.simulation:
        repair = _search_by_simulation(suite, answer, source.text, first_budget)
        return _locate(source, repair.edit, repair.source) if repair else None

    first_round = _Round(suite, answer, source.text, found, first_budget).run()
    if first_round.complete:
        return _locate(source, first_round.complete.edit, first_round.complete.source)
    plausible = [repair for repair in first_round.partial if repair.edit.cost <= MAX_PLAUSIBLE_COST]
    if not plausible:
        return None

    followed = plausible[:MAX_SECOND_ROUNDS]
    second_budget = int(max_edits * (1 - FIRST_ROUND_SHARE) / len(followed))
    for first in followed:
        if _needs_a_rewrite(first.remaining[0]):
            continue
        second = _Round(suite, answer, first.source, first.remaining, second_budget).run().complete
        if second and second.edit.cost <= MAX_PLAUSIBLE_COST:
            return _locate(source, first.edit, second.source, " That is one of two faults.")

    # No pair of edits passes. The best edit still locates the shown mistake, if it fixes the shown
    # rule and only unrelated rules stay broken.
    best = plausible[0]
    still_broken = {violation.rule for violation in best.remaining}
    if still_broken <= UNRELATED_RULES and found[0].rule not in still_broken:
        return _locate(source, best.edit, None, " There is another fault too.")
    return None


def _needs_a_rewrite(violation: Violation) -> bool:
    """Return whether the mistake is a loop or a banned call, which no small edit can fix."""
    return violation.mistake in ("python_loop", "banned_call")


def _locate(
    source: AnswerSource, edit: Edit, repaired_source: str | None, remark: str = ""
) -> LocatedMistake:
    start, end = edit.culprit
    before = source.text[:start]
    line = source.functions[0].line + before.count("\n")
    culprit = Culprit(line, source.text[start:end], before, after=source.text[end:])
    explanation = format_edit_message(edit, source.text) + remark
    return LocatedMistake(culprit, edit.mistake, explanation, repaired_source)


def _search_by_simulation(suite: Suite, answer: Answer, source: str, budget: int) -> _Repair | None:
    """Return the first single edit that passes the exercise's simulation."""
    edits = ranked_edits(AnalyzedCode(source, []), "values", False)
    for edit, edited_source in islice(edits, budget // SIMULATION_CHARGE):
        try:
            if simulated_verdict(suite, replace(answer, edited_source=edited_source)).passed:
                return _Repair(edit, edited_source)
        except Halted as halted:
            if halted.attempt.observation.failed_with("endless"):
                break
    return None


class _Round:
    """Tries single edits of one version of the answer, until one passes or the budget is spent."""

    def __init__(
        self, suite: Suite, answer: Answer, source: str, found: list[Violation], budget: float
    ) -> None:
        self.suite = suite
        self.answer = replace(answer, edited_source=source)
        self.found = found
        self.budget = budget
        self.shown = found[0]
        # Many wrong edits pass the small case that is shown, so they are tried on a larger one too.
        self.larger_case = _largest_failing_case(found)

    def run(self) -> _RoundResult:
        source = self.answer.edited_source
        shown_case = self.shown.attempt.case
        progress_before = _progress(self.shown.attempt)
        types = self.answer.observe(self.larger_case, RecordValueTypes())
        edits = ranked_edits(
            AnalyzedCode(source, types.result.notes), self.shown.rule, bool(types.failure)
        )
        charge = max(1, len(source) / CHARACTERS_PER_CHARGE) + shown_case.size / ELEMENTS_PER_CHARGE
        partial: list[_Repair] = []
        promising: list[_PromisingEdit] = []
        for edit, edited_source in edits:
            if self.budget < charge:
                break
            self.budget -= charge
            edited = replace(self.answer, edited_source=edited_source)
            try:
                attempt = edited.run(shown_case)
                if self._fixes_both_cases(edited, attempt):
                    repair = self._run_trial(edit, edited)
                    if not repair.remaining:
                        return _RoundResult(complete=repair)
                    partial.append(repair)
                    continue
                progress_gained = _progress(attempt) - progress_before
                if progress_gained > 0:
                    promising.append(_PromisingEdit(edit, edited, progress_gained))
            except Halted:
                self.budget -= TIMEOUT_CHARGE
        if has_blocking_violation(self.found):
            partial += self._try_most_promising(promising)
        return _RoundResult(partial=self._rank_improvements(partial))

    def _fixes_both_cases(self, edited: Answer, attempt_on_shown_case: Attempt) -> bool:
        if not self._keeps_shown_rule(edited, attempt_on_shown_case):
            return False
        return self._keeps_shown_rule(edited, edited.run(self.larger_case))

    def _keeps_shown_rule(self, edited: Answer, attempt: Attempt) -> bool:
        """Whether the edited answer has the right values on this case, and obeys the shown rule."""
        rule = self.shown.rule
        found = find_violations(attempt)
        if has_blocking_violation(found) or any(violation.rule == rule for violation in found):
            return False
        match rule:
            case "device":
                return not device_violation(edited, [attempt.case])
            case "gradient":
                return not gradient_violation(edited, self.suite, [attempt.case])
            case "allowed calls":
                return not synchronization_violation(edited, [attempt.case])
        return True

    def _run_trial(self, edit: Edit, edited: Answer) -> _Repair:
        attempts, found = run_trial(self.suite, edited)
        self.budget -= SHORT_TRIAL_CHARGE if has_blocking_violation(found) else FULL_TRIAL_CHARGE
        if not found:
            # We try many edits, so one may pass the suite's cases by chance. Try new cases too.
            found = violations_of_all(edited.run_all(self.suite.held_out_cases))
        found.sort(key=_order_for_next_round)
        return _Repair(edit, edited.edited_source, _score(attempts, found), found)

    def _try_most_promising(self, promising: list[_PromisingEdit]) -> list[_Repair]:
        # Gains are rounded, so that of two edits with almost equal gains the likelier comes first.
        ranked = sorted(
            promising, key=lambda each: (-round(each.progress_gained, 1), each.edit.cost)
        )
        repairs = []
        for candidate in ranked[:MAX_PROMISING_EDITS]:
            try:
                repairs.append(self._run_trial(candidate.edit, candidate.edited_answer))
            except Halted:
                break
        return repairs

    def _rank_improvements(self, repairs: list[_Repair]) -> list[_Repair]:
        """Return the partial repairs that score higher than the unedited answer, best first."""
        if not repairs:
            return []
        score_before = _score(self.answer.run_all(self.suite.cases), self.found)
        better = [repair for repair in repairs if repair.score > score_before and repair.remaining]
        return sorted(better, key=lambda each: each.edit.cost / COST_PER_SCORE_POINT - each.score)


def _largest_failing_case(found: list[Violation]) -> Case:
    """Return the largest case, within a limit, that breaks the same rule as the one shown."""
    shown = found[0]
    cases = [violation.attempt.case for violation in found if violation.rule == shown.rule]
    small_enough = [case for case in cases if case.size < MAX_SECOND_CASE_ELEMENTS]
    return max(small_enough, key=lambda case: case.size, default=shown.attempt.case)


def _order_for_next_round(violation: Violation) -> tuple[int, bool, int]:
    """Return a sort key that puts first the violation that the next round should start from.

    The rules about the result come before the other rules. After that, smaller cases come first,
    but those with fewer than `MIN_INFORMATIVE_ELEMENTS` elements come last.
    """
    rule_order = 0 if violation.rule in RESULT_RULES else TRIAL_RULES.index(violation.rule)
    size = violation.attempt.case.size
    return rule_order, size < MIN_INFORMATIVE_ELEMENTS, size


def _progress(attempt: Attempt) -> float:
    """Rate an attempt: 0 for an error, 1 for a wrong shape, and 2 to 3 as more values are right."""
    if attempt.results is None:
        return 0
    points = []
    for actual, expected in zip(attempt.results, attempt.case.expected):
        if actual.shape == expected.shape:
            is_right = elements_match(actual, expected, attempt.case.tolerance(expected))
            # The mean of an empty tensor is NaN, and an empty result has no wrong values.
            share_right = float(is_right.float().mean().nan_to_num(1))
            points.append(1 + share_right**2)
    return 1 + sum(points) / len(attempt.results)


def _score(attempts: list[Attempt], found: list[Violation]) -> float:
    """Rate a trial. A higher score is closer to passing.

    Until the values are right, the score is the mean `_progress` of the attempts. After that, it is
    `FULL_PROGRESS` plus 1 for each rule that is not broken.
    """
    if has_blocking_violation(found):
        return sum(_progress(attempt) for attempt in attempts) / len(attempts)
    broken = {violation.rule for violation in found}
    return FULL_PROGRESS + len(TRIAL_RULES) - len(broken)
