"""Find the culprit, the wrong expression, by trying small edits of the answer until one passes.

The first round tries single edits. If none passes, the answer may have two mistakes. So each of the
edits that helped most is applied, and a second round tries single edits of that edited answer. Work
is counted in edits and not in seconds, so the outcome does not depend on the machine's speed.

Each edit is first tried on the "shown" case, which is the failing case that the learner sees. Only
an edit that helps there can get a trial, which runs every case of the suite.

An edit that passes is not always a repair: it may only hide the mistake. `repair_checks.py` has the
tests for that, and an edit is also rejected if `explain` finds a trap in it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf

from checks.judging.answer_code import AnswerCode, ParsedFunction, Site
from checks.judging.attempt import Answer, Attempt, Halted, Violation
from checks.judging.cases import Case
from checks.judging.devices import device_violation, synchronization_violation
from checks.judging.diagnosis import explained_causes
from checks.judging.gradients import gradient_violation
from checks.judging.repair_checks import (
    is_in_statement_of,
    moves_a_call,
    removes_an_upcast,
    undoes_a_mistake,
)
from checks.judging.similarity import LikelyCause
from checks.judging.simulation import simulated_verdict
from checks.judging.suite import Suite
from checks.judging.trial import TRIAL_RULES, has_blocking_violation, run_trial
from checks.judging.violations import RESULT_RULES, find_violations, violations_of_all
from checks.repair.code import AnalyzedCode, Edit
from checks.repair.edits import format_edit_message, quote_culprit, ranked_edits
from checks.repair.messages import for_partial_repair
from checks.runner.evidence_probes import RecordValueTypes
from checks.runtime.tensors import elements_match

#: The default budget of a search. Its unit is one short edit, tried on one small case.
MAX_EDITS = 1000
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
#: Code with more characters than this is slower, so its charges grow in proportion.
CHARACTERS_PER_CHARGE = 350
#: A large case is slower too. An edit is charged 1 more for each this many elements.
ELEMENTS_PER_CHARGE = 2000

#: An edit's `cost` says how unlikely its mistake is. Each edit of a pair must cost at most this,
#: because two unlikely edits can pass together by accident, and explain nothing.
MAX_PLAUSIBLE_COST = 4.3
#: Partial repairs are ranked by `score - cost / COST_PER_SCORE_POINT`, the highest first.
COST_PER_SCORE_POINT = 20
#: In each round, at most this many of the `_PromisingEdit`s get a trial.
MAX_PROMISING_EDITS = 6
#: An edit must also pass a second case: the largest failing case with fewer elements than this.
MAX_SECOND_CASE_ELEMENTS = 500
#: A second round prefers to start from a case with at least this many elements.
MIN_INFORMATIVE_ELEMENTS = 8
#: The `_progress` of an attempt whose values are all right.
FULL_PROGRESS = 3

#: If one of these rules is still broken after an edit, the cause is probably a separate mistake,
#: and not the edit.
UNRELATED_RULES = {"dtype", "device", "no loops", "inputs unchanged"}
#: An edit in the statement that has the value which would have worked costs this much less.
NEAR_NEEDED_VALUE_DISCOUNT = 1.0


@dataclass(frozen=True)
class _Version:
    """One of the answer's functions, with the source that is to be run in its place."""

    function: ParsedFunction
    text: str

    def of(self, answer: Answer) -> Answer:
        return replace(answer, edited_source=self.text, edited_function=self.function.number)


@dataclass(frozen=True)
class _Repair:
    """An edit that has had a trial. It is a partial repair if any violations remain."""

    edit: Edit
    version: _Version
    #: Higher is closer to passing.
    score: float = 0.0
    remaining: list[Violation] = field(default_factory=list)


@dataclass(frozen=True)
class _PromisingEdit:
    """An edit that makes the shown case less wrong, and has not had a trial."""

    edit: Edit
    version: _Version
    progress_gained: float


def find_repair(
    suite: Suite,
    answer: Answer,
    code: AnswerCode,
    found: list[Violation],
    needed: Site | None,
    max_edits: int,
) -> LikelyCause | None:
    """Look for a repair, and its culprit. `found` starts with the violation that is shown.

    `needed` is the expression for which a value that would have worked was found, if there is one.
    """
    if _needs_a_rewrite(found[0]):
        return None
    answer = replace(answer, seconds=MAX_EDIT_SECONDS, pure=True)
    versions = [_Version(function, function.source.text) for function in code.functions]
    first_budget = max_edits * FIRST_ROUND_SHARE
    first_round = _Round(suite, answer, versions, found, first_budget, needed)
    if complete := first_round.find_complete_repair():
        return _single_edit_cause(code, complete)
    plausible = first_round.partial_repairs()
    if not plausible:
        return None

    followed = plausible[:MAX_SECOND_ROUNDS]
    second_budget = max_edits * (1 - FIRST_ROUND_SHARE) / len(followed)
    for first in followed:
        if _needs_a_rewrite(first.remaining[0]):
            continue
        second_round = _Round(suite, answer, [first.version], first.remaining, second_budget)
        second = second_round.find_complete_repair(MAX_PLAUSIBLE_COST)
        if second is None:
            continue
        original = first.version.function.source.text
        if not moves_a_call(original, first.version.text, second.version.text):
            pair = _two_edit_cause(code, first, second)
            partial = _partial_cause(code, first, found[0])
            return replace(partial, repair=pair.repair) if partial else pair
    return _partial_cause(code, plausible[0], found[0])


def find_simulated_repair(
    suite: Suite, answer: Answer, code: AnswerCode, max_edits: int
) -> LikelyCause | None:
    """Look for a single edit of the answer that passes the exercise's simulation."""
    answer = replace(answer, seconds=MAX_EDIT_SECONDS, pure=True)
    function = code.functions[0]
    edit_count = int(max_edits * FIRST_ROUND_SHARE / SIMULATION_CHARGE)
    for edit, text in islice(ranked_edits(function.code, "values", False), edit_count):
        version = _Version(function, text)
        try:
            if simulated_verdict(suite, version.of(answer)).passed:
                return _single_edit_cause(code, _Repair(edit, version))
        except Halted as halted:
            if halted.attempt.observation.failed_with("endless"):
                break
    return None


def length_factor(sources: Iterable[str]) -> float:
    """Estimate how many times slower these functions are than a short one."""
    return max(1, sum(map(len, sources)) / CHARACTERS_PER_CHARGE)


def _needs_a_rewrite(violation: Violation) -> bool:
    """Return whether the mistake is a loop or a banned call, which no small edit can fix."""
    return violation.mistake in ("python_loop", "banned_call")


def _single_edit_cause(code: AnswerCode, repair: _Repair) -> LikelyCause:
    function = repair.version.function
    text = format_edit_message(repair.edit, function.source.text)
    return _cause(code, repair, text, repair.edit.mistake, repair.version)


def _partial_cause(code: AnswerCode, repair: _Repair, shown: Violation) -> LikelyCause | None:
    """Describe an edit that fixes the shown rule, if it leaves only unrelated rules broken."""
    broken = {violation.rule for violation in repair.remaining}
    if shown.rule in broken or not broken <= UNRELATED_RULES:
        return None
    cause = _single_edit_cause(code, repair)
    text = for_partial_repair(cause.text, repair.remaining[0].rule)
    return replace(cause, text=text, repair=None)


def _two_edit_cause(code: AnswerCode, first: _Repair, second: _Repair) -> LikelyCause:
    """Say only what is known: that changing this code helps.

    Two edits can pass together without either being a mistake on its own. So we do not use their
    messages or their names, and we do not say how many mistakes there are.
    """
    original = first.version.function.source.text
    first_code = original[slice(*first.edit.culprit)]
    second_code = first.version.text[slice(*second.edit.culprit)]
    quoted = quote_culprit(first.edit, original)
    if second_code in original and second_code not in first_code:
        # The context of the second edit may show the first, which the learner did not write.
        context = second.edit.context if second.edit.context in original else ""
        second_edit = replace(second.edit, context=context)
        quoted += f". Also check {quote_culprit(second_edit, first.version.text)}"
    where = "to this code"
    if _reaches_beyond_its_culprit(first.edit) or _reaches_beyond_its_culprit(second.edit):
        where = "to this code and to related code"
    text = f"Check {quoted}. Your function will pass if you make small changes {where}."
    return _cause(code, first, text, None, second.version)


def _reaches_beyond_its_culprit(edit: Edit) -> bool:
    """Whether the edit changes some code that does not even touch its culprit."""
    first, last = edit.culprit
    return any(end < first or last < start for (start, end), _ in edit.replacements)


def _cause(
    code: AnswerCode, blamed: _Repair, text: str, mistake: str | None, passing: _Version
) -> LikelyCause:
    function = blamed.version.function
    repair: str | None = passing.text
    if function.helper_name:
        text = f"Look in your helper `{function.helper_name}`. {text}"
        # The source of a `lambda` does not define the name by which the answer calls it.
        repair = f"{passing.text}\n\n{code.source.text}" if function.source.name else None
    return LikelyCause(text, mistake, function.culprit(blamed.edit.culprit), repair)


class _Round:
    """Tries single edits of some functions, until one passes or the budget is spent."""

    def __init__(
        self,
        suite: Suite,
        answer: Answer,
        versions: list[_Version],
        found: list[Violation],
        budget: float,
        needed: Site | None = None,
    ) -> None:
        self.suite = suite
        self.answer = versions[0].of(answer)
        self.versions = versions
        self.found = found
        self.budget = budget
        self.needed = needed
        self.shown = found[0]
        self.length_factor = length_factor(version.text for version in versions)
        # Many wrong edits pass the small case that is shown, so they are tried on a larger one too.
        self.larger_case = _largest_failing_case(found)
        self._partial: list[_Repair] = []
        self._promising: list[_PromisingEdit] = []

    def find_complete_repair(self, max_cost: float = inf) -> _Repair | None:
        """Return the first edit that passes, of those that cost at most `max_cost`."""
        shown_case = self.shown.attempt.case
        progress_before = _progress(self.shown.attempt)
        charge = self.length_factor + shown_case.size / ELEMENTS_PER_CHARGE
        for edit, version in self._edits_to_try():
            if self.budget < charge:
                break
            if edit.cost > max_cost:
                continue
            self.budget -= charge
            edited = version.of(self.answer)
            try:
                attempt = edited.run(shown_case)
                progress = _progress(attempt)
                if _may_be_right(attempt, progress) and self._fixes_both_cases(edited, attempt):
                    if self._has_a_trap(edited):
                        continue
                    repair = self._run_trial(edit, version)
                    if not repair.remaining:
                        return repair
                    self._partial.append(repair)
                    continue
                progress_gained = progress - progress_before
                if progress_gained > 0:
                    self._promising.append(_PromisingEdit(edit, version, progress_gained))
            except Halted:
                self.budget -= TIMEOUT_CHARGE
        return None

    def partial_repairs(self) -> list[_Repair]:
        """After a search that found no repair, return the likely edits that help, best first."""
        partial = [each for each in self._partial if each.edit.cost <= MAX_PLAUSIBLE_COST]
        if has_blocking_violation(self.found):
            promising = [each for each in self._promising if each.edit.cost <= MAX_PLAUSIBLE_COST]
            partial += self._try_most_promising(promising)
        return self._rank_improvements(partial)

    def _edits_to_try(self) -> list[tuple[Edit, _Version]]:
        """Return each edit with the version that it gives, the likeliest first."""
        # With float32 inputs an upcast changes nothing, so removing it is never a repair there.
        keeps_upcasts = self.larger_case.half_epsilon and not self.suite.exercise.vetted
        ranked = []
        for version in self.versions:
            types = version.of(self.answer).observe(self.larger_case, RecordValueTypes())
            if version.function.number and not types.result.notes:
                continue  # This helper did not run.
            code = AnalyzedCode(version.text, types.result.notes)
            needed = (
                self.needed if self.needed and self.needed.function is version.function else None
            )
            for edit, text in ranked_edits(code, self.shown.rule, bool(types.failure)):
                if needed and undoes_a_mistake(edit, needed):
                    continue
                if keeps_upcasts and removes_an_upcast(version.text, text):
                    continue
                is_near = needed and is_in_statement_of(edit, needed)
                cost = edit.cost - NEAR_NEEDED_VALUE_DISCOUNT if is_near else edit.cost
                ranked.append((cost, edit, _Version(version.function, text)))
        ranked.sort(key=lambda each: each[0])
        return [(edit, version) for _, edit, version in ranked]

    def _has_a_trap(self, edited: Answer) -> bool:
        """Whether `explain` reports something in the edited answer, such as a lost write."""
        cases = [self.shown.attempt.case, self.larger_case]
        return any(explained_causes(edited, case) for case in cases)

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

    def _run_trial(self, edit: Edit, version: _Version) -> _Repair:
        edited = version.of(self.answer)
        attempts, found, *_ = run_trial(self.suite, edited)
        charge = SHORT_TRIAL_CHARGE if has_blocking_violation(found) else FULL_TRIAL_CHARGE
        self.budget -= charge * self.length_factor
        if not found:
            # We try many edits, so one may pass the suite's cases by chance. Try new cases too.
            found = violations_of_all(edited.run_all(self.suite.held_out_cases))
        found.sort(key=_order_for_next_round)
        return _Repair(edit, version, _score(attempts, found), found)

    def _try_most_promising(self, promising: list[_PromisingEdit]) -> list[_Repair]:
        # Gains are rounded, so that of two edits with almost equal gains the likelier comes first.
        ranked = sorted(
            promising, key=lambda each: (-round(each.progress_gained, 1), each.edit.cost)
        )
        repairs = []
        for candidate in ranked[:MAX_PROMISING_EDITS]:
            try:
                repairs.append(self._run_trial(candidate.edit, candidate.version))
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
            # An empty result has no wrong values.
            share_right = float(is_right.float().mean()) if is_right.numel() else 1
            points.append(1 + share_right**2)
    return 1 + sum(points) / len(attempt.results)


def _may_be_right(attempt: Attempt, progress: float) -> bool:
    """Rule out most wrong attempts from their `_progress`, without describing what is wrong."""
    # The values of a result with another dtype may be right after rounding.
    pairs = zip(attempt.results or (), attempt.case.expected)
    return progress == FULL_PROGRESS or any(mine.dtype != right.dtype for mine, right in pairs)


def _score(attempts: list[Attempt], found: list[Violation]) -> float:
    """Rate a trial. A higher score is closer to passing.

    Until the values are right, the score is the mean `_progress` of the attempts. After that, it is
    `FULL_PROGRESS` plus 1 for each rule that is not broken.
    """
    if has_blocking_violation(found):
        return sum(_progress(attempt) for attempt in attempts) / len(attempts)
    broken = {violation.rule for violation in found}
    return FULL_PROGRESS + len(TRIAL_RULES) - len(broken)
