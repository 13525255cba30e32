"""Render a verdict as an HTML card, and as plain text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from checks.display.arguments import other_arguments_text
from checks.display.markup import render
from checks.display.scene import Grid, mark_wrong, plain_grid
from checks.display.text import grid_text, join_nonempty
from checks.judging.verdict import Culprit, RuleName, Verdict
from checks.runtime.tensors import named_tensors

STATUS_LABELS = {"passed": "passed", "failed": "not yet", "not started": "not started"}

# How many lines of the learner's code a card shows above and below the expression at fault.
LINES_ABOVE_CULPRIT = 6
LINES_BELOW_CULPRIT = 4


def verdict_html(verdict: Verdict, hints: Sequence[str]) -> str:
    case = verdict.case
    return render(
        "verdict",
        verdict=verdict,
        status=STATUS_LABELS[verdict.status],
        rules=_tested_rules(verdict),
        hints=hints,
        around_culprit=_code_around(verdict.culprit) if verdict.culprit else None,
        grids=_case_grids(verdict),
        numbers=other_arguments_text(case.arguments) if case else "",
    )


def verdict_text(verdict: Verdict) -> str:
    lines = [f"{verdict.exercise}: {STATUS_LABELS[verdict.status]}.", verdict.message]
    if verdict.culprit:
        lines.append(_underline(verdict.culprit))
    if case := verdict.case:
        lines += [case.line, other_arguments_text(case.arguments)]
        lines += [grid_text(grid) for grid in _case_grids(verdict)]
        if any(wrong.any() for wrong in case.differences.values()):
            lines.append("* marks a difference.")
        if verdict.printed:
            lines.append(f"It printed:\n{verdict.printed}")
        if case.snippet:
            lines += ["To reproduce this case:", case.snippet]

    rules = _tested_rules(verdict)
    verified = [label for label, holds in rules if holds]
    broken = [label for label, holds in rules if not holds]
    if verified:
        lines.append(f"Verified: {', '.join(verified)}.")
    if broken:
        lines.append(f"Broken: {', '.join(broken)}.")
    return join_nonempty(*lines)


def _tested_rules(verdict: Verdict) -> list[tuple[str, bool]]:
    """Return the label of each rule that was tested, apart from "runs", and whether it holds."""
    tested = verdict.kept + verdict.broken
    rules = []
    for rule in get_args(RuleName):
        if rule in tested and rule != "runs":
            label = rule
            if rule == "inputs unchanged" and "in place" in tested:
                label = "other inputs unchanged"
            rules.append((label, rule in verdict.kept))
    return rules


def _case_grids(verdict: Verdict) -> list[Grid]:
    """Return the grids of the failing case: its inputs, and the expected and the actual results."""
    case = verdict.case
    if case is None:
        return []
    # The judge detects a Python loop by counting operations on large inputs. Showing the values of
    # those inputs would explain nothing.
    if verdict.broken and verdict.broken[0] == "no loops":
        return []

    grids = []
    for name, tensor in named_tensors(case.arguments).items():
        grid = plain_grid(name, tensor)
        if not tensor.is_floating_point() and tensor.ndim == 1:
            grid = _colour_duplicates(grid)
        if not tensor.is_contiguous():
            grid = replace(grid, badges=[*grid.badges, "not contiguous"])
        grids.append(grid)
    for name, tensor in (case.expected | case.actual).items():
        grid = plain_grid(name, tensor)
        if name in case.differences:
            grid = mark_wrong(grid, case.differences[name])
        grids.append(grid)
    return grids


def _colour_duplicates(grid: Grid) -> Grid:
    """Give equal values the same colour, since duplicate indices cause many mistakes."""
    texts = [square.text for square in grid.squares]
    duplicates = [text for text in dict.fromkeys(texts) if texts.count(text) > 1]
    colour_of = {text: colour for colour, text in enumerate(duplicates)}
    squares = [replace(square, colour=colour_of.get(square.text)) for square in grid.squares]
    return replace(grid, squares=squares)


def _code_around(culprit: Culprit) -> tuple[str, str]:
    """Return the code just before and just after the expression at fault."""
    # The `+ 1` is for the part of the expression's own line that is before it, or after it.
    before = culprit.before.split("\n")[-(LINES_ABOVE_CULPRIT + 1) :]
    after = culprit.after.split("\n")[: LINES_BELOW_CULPRIT + 1]
    return "\n".join(before), "\n".join(after).rstrip()


def _underline(culprit: Culprit) -> str:
    """Return the first line of the expression at fault, with a row of `^` below the expression."""
    prefix = culprit.before.split("\n")[-1]
    expression, *later_lines = culprit.code.split("\n")
    suffix = "" if later_lines else culprit.after.split("\n")[0]
    carets = " " * len(prefix) + "^" * len(expression)
    return f"{prefix}{expression}{suffix}\n{carets}"
