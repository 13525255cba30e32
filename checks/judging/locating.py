"""Find the code at which a rule was broken: a loop, a banned call, a copy, a write or a device."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from checks.judging.answer_code import AnswerCode, Site
from checks.judging.attempt import Answer, Violation
from checks.judging.steps import first_step_with
from checks.judging.verdict import Culprit, RuleName
from checks.repair.messages import quote_code
from checks.runner.evidence_probes import LocateGpuProblem, LocateWork, SiteWork
from checks.runner.steps import RecordedStep
from checks.runtime.formatting import format_line

LOOP_NODES = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
#: How a sentence about each rule starts.
WHAT_HAPPENS: dict[RuleName, str] = {
    "no loops": "The extra work is done",
    "view": "The copy is made",
    "inputs unchanged": "The input is first changed",
}


def locate_violation(
    answer: Answer, code: AnswerCode, violation: Violation, recorded: Sequence[RecordedStep]
) -> Culprit | None:
    """Return the code that was running when the rule was broken, if that can be observed."""
    case = violation.attempt.case
    site: int | None = None
    if violation.growing_cases:
        before, after = answer.observe_all(violation.growing_cases, LocateWork())
        return _growing_work(code, before.result.sites, after.result.sites)
    if violation.mistake == "banned_call":
        work = answer.observe(case, LocateWork()).result.sites
        banned = set(case.exercise.banned)
        site = next((each.site for each in work if banned.intersection(each.called)), None)
    elif violation.rule in ("allowed calls", "device"):
        probe = LocateGpuProblem(synchronization=violation.rule == "allowed calls")
        site = answer.observe(case, probe).result.site
    elif violation.rule in ("view", "inputs unchanged"):
        step = first_step_with("copies" if violation.rule == "view" else "changes input", recorded)
        site = step.site if step else None
    return None if site is None else code.sites[site].culprit


def describe_location(culprit: Culprit, violation: Violation) -> str:
    """Return a sentence that says where the rule was broken."""
    where = format_line(culprit.line, culprit.helper)
    what = WHAT_HAPPENS.get(violation.rule, "This happens")
    if violation.rule == "device" and violation.attempt.failure is None:
        what = "The first tensor on the CPU is made"
    first_line = culprit.code.partition("\n")[0]
    return f"{what} on {where}, in {quote_code(first_line)}."


def _growing_work(
    code: AnswerCode, before: Sequence[SiteWork], after: Sequence[SiteWork]
) -> Culprit | None:
    """Return the loop that runs more often on a larger input, or the call that takes more steps."""
    runs_before = {work.site: work.runs for work in before}
    steps_before = {work.site: work.steps for work in before}
    after = [work for work in after if not code.sites[work.site].is_for_debugging]
    for work in after:
        if work.runs > runs_before.get(work.site, work.runs):
            return _loop_around(code.sites[work.site])
    grown = [work for work in after if work.steps > steps_before.get(work.site, work.steps)]
    if not grown:
        return None
    most_grown = max(grown, key=lambda work: work.steps - steps_before[work.site])
    return code.sites[most_grown.site].culprit


def _loop_around(site: Site) -> Culprit:
    """Return the innermost loop that contains the site, or the site itself if there is none."""
    parents = site.function.code.parents
    node: ast.AST | None = site.node
    while node is not None:
        if isinstance(node, LOOP_NODES):
            return replace(site, node=node).culprit
        node = parents.get(node)
    return site.culprit
