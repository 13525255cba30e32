"""Find the expression at fault, by trying small edits of the answer until one passes."""

import re
from dataclasses import dataclass, replace
from itertools import islice

from checks.judging.attempt import Answer, Attempt, Halted, Violation
from checks.judging.devices import device_violation, wait_violation
from checks.judging.gradients import gradient_violation
from checks.judging.simulation import simulated_verdict
from checks.judging.suite import Suite
from checks.judging.trial import RULES, hides_the_rest, trial
from checks.judging.verdict import Culprit
from checks.judging.violations import violations
from checks.repair.code import Code, Edit
from checks.repair.edits import edits_of, sentence
from checks.runtime.tensors import matching

MAX_EDITS = 1500
#: The share of them that goes to single edits, and how many of those are followed up with a second.
FIRST_ROUND, FOLLOWED = 0.6, 3
#: A run on every case costs about as much as this many edits.
FULL_RUN = 20
#: Two far-fetched edits can pass together by accident, and explain nothing.
PLAUSIBLE = 4.3
SECONDS = 0.25
#: An edit that mends the values is unlikely to have caused a violation of these.
UNRELATED = {"dtype", "device", "no loops", "inputs unchanged"}
#: An edit of code that uses these could crash the process, or reach outside it.
UNSAFE = re.compile(
    r"sparse_|\.sparse|_unsafe|\b(ctypes|os|shutil|subprocess)\.|\b(set_|open|Path|save|exec|eval)\("
)


@dataclass(frozen=True)
class Finding:
    culprit: Culprit
    mistake: str
    sentence: str
    repair: str | None


@dataclass(frozen=True)
class _Lead:
    """An edit that helps, and what is still wrong after it."""

    edit: Edit
    text: str
    score: float
    found: list[Violation]


def search(suite: Suite, answer: Answer, found: list[Violation], most: int) -> Finding | None:
    """`found` is what the answer breaks, starting with the case that the learner is shown."""
    source = answer.runner.source()
    if not source.text or UNSAFE.search(source.text) or (found and _is_by_design(found[0])):
        return None

    def finding(edit: Edit, repair: str | None, more: str = "") -> Finding:
        start, end = edit.culprit
        before, code, after = source.text[:start], source.text[start:end], source.text[end:]
        culprit = Culprit(source.line + before.count("\n"), code, before, after)
        return Finding(culprit, edit.mistake, sentence(edit, source.text) + more, repair)

    searcher = _Searcher(suite, replace(answer, seconds=SECONDS), int(most * FIRST_ROUND))
    if suite.exercise.simulation:
        mended = searcher.simulated(source.text)
        return finding(*mended) if mended else None
    mended, leads = searcher.round(source.text, found)
    if mended:
        return finding(*mended)
    leads = [lead for lead in leads if lead.edit.cost <= PLAUSIBLE]
    another = " That is one of two faults."
    for lead in leads[:FOLLOWED]:
        searcher.left = int(most * (1 - FIRST_ROUND) / min(FOLLOWED, len(leads)))
        second = None if _is_by_design(lead.found[0]) else searcher.round(lead.text, lead.found)[0]
        if second and second[0].cost <= PLAUSIBLE:
            return finding(lead.edit, second[1], another)
    # An edit after which only other rules are broken has found this fault, if not the others.
    for lead in leads[:1]:
        left = {each.rule for each in lead.found}
        if left <= UNRELATED - {found[0].rule} and lead.edit.cost <= PLAUSIBLE:
            return finding(lead.edit, None, " There is another fault too.")
    return None


def _is_by_design(violation: Violation) -> bool:
    """No small edit turns a loop into indexing, or does a banned call's work."""
    return violation.mistake in ("python_loop", "banned_call")


def _progress(made: Attempt) -> float:
    """From 0 for an error to 3 for the right values."""
    if made.results is None:
        return 0
    pairs = list(zip(made.results, made.case.expected))
    shaped = [(yours, right) for yours, right in pairs if yours.shape == right.shape]
    shares = (
        matching(y, r, made.case.tolerance(r)).float().mean().nan_to_num(1) for y, r in shaped
    )
    return 1 + sum(1 + float(share) ** 2 for share in shares) / len(pairs)


class _Searcher:
    def __init__(self, suite: Suite, answer: Answer, left: float) -> None:
        self.suite, self.answer, self.left = suite, answer, left

    def simulated(self, text: str) -> tuple[Edit, str] | None:
        for edit, new in islice(edits_of(Code(text, []), "values", False), int(self.left) // 4):
            try:
                if simulated_verdict(self.suite, replace(self.answer, edit=new)).passed:
                    return edit, new
            except Halted as halted:
                if halted.attempt.failure and halted.attempt.failure.kind == "endless":
                    break
        return None

    def round(
        self, text: str, found: list[Violation]
    ) -> tuple[tuple[Edit, str] | None, list[_Lead]]:
        """The first edit that passes, with its text; or else those that help, the best first."""
        shown, answer = found[0], replace(self.answer, edit=text)
        # Many a wrong edit gets through the small case that is shown. A larger one comes next.
        failing = [
            each.attempt
            for each in found
            if each.rule == shown.rule and each.attempt.case.size < 500
        ]
        rich = max(failing or [shown.attempt], key=lambda made: made.case.size)
        before, leads = _progress(shown.attempt), []
        hopeful: list[tuple[float, float, int, Edit, Answer]] = []
        seen = answer.once(rich.case, "kinds").seen
        # Long code and large cases take longer, so fewer edits of them are tried.
        price = max(1, len(text) / 350) + shown.attempt.case.size / 2000
        for edit, new in edits_of(Code(text, seen.returned), shown.rule, bool(seen.failure)):
            if (left := self.left - price) < 0:
                break
            self.left, edited = left, replace(answer, edit=new)
            try:
                made = edited.once(shown.attempt.case)
                if self._cures(edited, made, shown) and self._cures(
                    edited, edited.once(rich.case), shown
                ):
                    if not (lead := self._tried(edit, edited)).found:
                        return (edit, new), []
                    leads.append(lead)
                elif (gain := _progress(made) - before) > 0:
                    hopeful.append((-round(gain, 1), edit.cost, len(hopeful), edit, edited))
            except Halted:
                self.left -= 400
        if hides_the_rest(found):
            leads += self._followed(hopeful)
        least = self._score([*map(_progress, answer.on(self.suite.cases))], found) if leads else 0
        better = (each for each in leads if each.score > least and each.found)
        return None, sorted(better, key=lambda each: each.edit.cost / 20 - each.score)

    def _followed(self, hopeful: list[tuple[float, float, int, Edit, Answer]]) -> list[_Lead]:
        leads = []
        for *_, edit, edited in sorted(hopeful)[:8]:
            try:
                leads.append(self._tried(edit, edited))
            except Halted:
                break
        return leads

    def _cures(self, edited: Answer, made: Attempt, shown: Violation) -> bool:
        found = violations(made)
        if hides_the_rest(found) or any(each.rule == shown.rule for each in found):
            return False
        match shown.rule:
            case "device":
                return not device_violation(edited, [made.case])
            case "gradient":
                return not gradient_violation(edited, self.suite, [made.case])
            case "allowed calls":
                return not wait_violation(edited, [made.case])
        return True

    def _tried(self, edit: Edit, edited: Answer) -> _Lead:
        attempts, found = trial(self.suite, edited)
        self.left -= FULL_RUN if hides_the_rest(found) else 3 * FULL_RUN
        if not found:
            found = [each for made in edited.on(self.suite.fresh) for each in violations(made)]
        found.sort(
            key=lambda each: (
                RULES.index(each.rule) >= 4 and RULES.index(each.rule),
                each.attempt.case.size < 8,
                each.attempt.case.size,
            )
        )
        return _Lead(edit, edited.edit, self._score([*map(_progress, attempts)], found), found)

    def _score(self, progress: list[float], found: list[Violation]) -> float:
        """The mean progress, and once the values are right, more for each rule that is kept."""
        if hides_the_rest(found):
            return sum(progress) / len(progress)
        return 3 + len(RULES) - len({each.rule for each in found})
