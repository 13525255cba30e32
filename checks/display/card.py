"""A verdict as a card, and as plain text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from checks.display.arguments import argument_grids, argument_numbers
from checks.display.markup import render
from checks.display.scene import Grid, plain_grid
from checks.display.text import grid_text
from checks.judging.verdict import Culprit, RuleName, Verdict
from checks.runtime.tensors import named_tensors

STATUS = {"passed": "passed", "failed": "not yet", "not started": "not started"}


def _rules(verdict: Verdict) -> list[tuple[str, bool]]:
    tested = (rule for rule in get_args(RuleName) if rule in verdict.kept + verdict.broken)
    in_place = "in place" in verdict.kept + verdict.broken
    names = {"inputs unchanged": "other inputs unchanged"} if in_place else {}
    return [(names.get(rule, rule), rule in verdict.kept) for rule in tested if rule != "runs"]


def _grids(verdict: Verdict) -> list[Grid]:
    case, grids = verdict.case, list[Grid]()
    # A loop shows in the count of steps. Its inputs are large and say nothing.
    if case is None or verdict.broken[:1] == ("no loops",):
        return grids
    for grid, tensor in zip(argument_grids(case.arguments), named_tensors(case.arguments).values()):
        if not tensor.is_floating_point() and tensor.ndim == 1:
            # Repeated indices are behind many mistakes, so equal ones share a colour.
            texts = [cell.text for cell in grid.cells]
            twice = [text for text in dict.fromkeys(texts) if texts.count(text) > 1]
            cells = [
                replace(cell, colour=twice.index(cell.text)) if cell.text in twice else cell
                for cell in grid.cells
            ]
            grid = replace(grid, cells=cells)
        if not tensor.is_contiguous():
            grid = replace(grid, badges=[*grid.badges, "not contiguous"])
        grids.append(grid)
    for name, tensor in (case.expected | case.actual).items():
        grid = plain_grid(name, tensor)
        if name in case.differences:
            marks = zip(grid.cells, case.differences[name].flatten().tolist())
            cells = [replace(cell, mark="wrong") if wrong else cell for cell, wrong in marks]
            grid = replace(grid, cells=cells)
        grids.append(grid)
    return grids


def _around(culprit: Culprit) -> tuple[str, str]:
    """A few lines on either side."""
    return "\n".join(culprit.before.split("\n")[-7:]), "\n".join(
        culprit.after.split("\n")[:5]
    ).rstrip()


def _underlined(culprit: Culprit) -> str:
    start, (first, *rest) = culprit.before.rpartition("\n")[2], culprit.code.split("\n")
    end = "" if rest else culprit.after.partition("\n")[0]
    return f"{start}{first}{end}\n{' ' * len(start)}{'^' * len(first)}"


def verdict_html(verdict: Verdict, hints: Sequence[str]) -> str:
    case = verdict.case
    return render(
        "verdict",
        verdict=verdict,
        status=STATUS[verdict.status],
        rules=_rules(verdict),
        hints=hints,
        around_culprit=_around(verdict.culprit) if verdict.culprit else None,
        grids=_grids(verdict),
        numbers=argument_numbers(case.arguments) if case else "",
    )


def verdict_text(verdict: Verdict) -> str:
    lines = [f"{verdict.exercise}: {STATUS[verdict.status]}.", verdict.message]
    lines += [_underlined(verdict.culprit)] if verdict.culprit else []
    if case := verdict.case:
        lines += [case.line, argument_numbers(case.arguments), *map(grid_text, _grids(verdict))]
        if any(wrong.any() for wrong in case.differences.values()):
            lines.append("* marks a difference.")
        lines += [f"It printed:\n{verdict.printed}" if verdict.printed else ""]
        lines += ["To reproduce this case:", case.snippet] if case.snippet else []
    for heading, kept in (("Verified", True), ("Broken", False)):
        names = [rule for rule, holds in _rules(verdict) if holds == kept]
        lines += [f"{heading}: {', '.join(names)}."] if names else []
    return "\n".join(filter(None, lines))
