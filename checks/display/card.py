"""Render a verdict as an HTML card, and as plain text."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent
from typing import get_args
from unicodedata import east_asian_width

from checks.display.arguments import other_arguments_text
from checks.display.markup import render
from checks.display.scene import Grid, mark_wrong, plain_grid
from checks.display.step_rows import StepRow, step_rows, steps_text
from checks.display.text import grid_text, join_nonempty
from checks.judging.verdict import (
    CAUSE_LABEL,
    Culprit,
    ElementPath,
    MessageParts,
    RuleName,
    Verdict,
    parts_of,
)
from checks.runtime.tensors import named_tensors

STATUS_LABELS = {"passed": "passed", "failed": "not yet", "not started": "not started"}

# How many lines of the learner's code a card shows above and below the culprit. If the card lists
# the steps, it shows only the culprit's own lines.
LINES_ABOVE_CULPRIT = 6
LINES_BELOW_CULPRIT = 4
#: With at most this many steps, every line is opened into its parts from the start.
MAX_STEPS_OPEN = 10
STEPS_TITLE = "Your code on this input, with the shape and the values that each step gave:"


def verdict_html(verdict: Verdict, hints: Sequence[str], warning: str = "") -> str:
    case = verdict.case
    message = parts_of(verdict)
    steps = _step_rows(verdict)
    return render(
        "verdict",
        verdict=verdict,
        status=STATUS_LABELS[verdict.status],
        message=message,
        problem=_problem_text(message),
        has_evidence=_has_evidence(verdict),
        error_line=_error_line(verdict),
        steps=steps,
        steps_title=STEPS_TITLE,
        open_every_line=case is not None and len(case.steps) <= MAX_STEPS_OPEN,
        rules=_tested_rules(verdict),
        hints=hints,
        warning=warning,
        around_culprit=_code_around(verdict.culprit, whole=not steps) if verdict.culprit else None,
        grids=_case_grids(verdict),
        numbers=_other_arguments(verdict),
    )


def verdict_text(verdict: Verdict, warning: str = "") -> str:
    message = parts_of(verdict)
    title = f"{verdict.exercise}: {STATUS_LABELS[verdict.status]}."
    error = indent(message.error, "    ")
    sections = [join_nonempty(title, _problem_text(message), error, message.option_advice)]
    if warning:
        sections.append(f"Warning: {warning}")
    if _has_evidence(verdict):
        sections.append(join_nonempty("Evidence:", *_evidence_lines(verdict)))
    if message.causes:
        culprit = None if message.culprit_was_observed else verdict.culprit
        underlined = _underline(culprit) if culprit else ""
        sections.append(join_nonempty(CAUSE_LABEL, *message.causes, underlined))
    separator = "\n\n" if len(sections) > 1 else "\n"
    return separator.join(filter(None, [*sections, _footer_text(verdict)]))


def _problem_text(message: MessageParts) -> str:
    return f"{message.problem} this error:" if message.error else message.problem


def _has_evidence(verdict: Verdict) -> bool:
    return bool(_evidence_lines(verdict, with_grids=False) or _case_grids(verdict))


def _error_line(verdict: Verdict) -> str:
    """Return the line that raised an error, unless the card already shows it in another way."""
    case = verdict.case
    is_located = verdict.culprit is not None and parts_of(verdict).culprit_was_observed
    return case.line if case and not case.steps and not is_located else ""


def _other_arguments(verdict: Verdict) -> str:
    if verdict.case is None or verdict.broken[:1] == ("no loops",):
        return ""
    return other_arguments_text(verdict.case.arguments)


def _step_rows(verdict: Verdict) -> list[StepRow]:
    if verdict.case is None:
        return []
    with_dtypes = "dtype" in verdict.broken[:1] or "dtype" in parts_of(verdict).error
    return step_rows(verdict.case.steps, with_dtypes)


def _evidence_lines(verdict: Verdict, with_grids: bool = True) -> list[str]:
    message = parts_of(verdict)
    lines = list(message.evidence)
    if verdict.culprit and message.culprit_was_observed:
        lines.append(_underline(verdict.culprit))
    lines += [_error_line(verdict), _other_arguments(verdict)]
    if case := verdict.case:
        if with_grids:
            lines += [grid_text(grid) for grid in _case_grids(verdict)]
        if any(wrong.any() for wrong in case.differences.values()):
            lines.append("* marks a wrong element.")
        if case.steps:
            lines += [STEPS_TITLE, steps_text(_step_rows(verdict))]
        if case.path:
            lines += _path_lines(case.path)
    if verdict.printed:
        lines.append(f"Your function printed:\n{verdict.printed}")
    return [line for line in lines if line]


def _path_lines(path: ElementPath) -> list[str]:
    lines = []
    if path.used:
        lines += [f"For {path.element}, your code used:", *(f"  {each}" for each in path.used)]
    if path.correct:
        lines.append(f"The correct value of {path.element} comes from:")
        lines += [f"  {each}" for each in path.correct]
    return lines


def _footer_text(verdict: Verdict) -> str:
    lines = []
    if verdict.case and verdict.case.snippet:
        lines += ["To reproduce this case:", verdict.case.snippet]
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


def _code_around(culprit: Culprit, whole: bool) -> tuple[str, str]:
    """Return the code before and after the culprit: a few `whole` lines, or only its own."""
    before = culprit.before.split("\n")
    after = culprit.after.split("\n")
    if not whole:
        return before[-1].lstrip(), after[0].rstrip()
    # The `+ 1` is for the part of the culprit's own line that is before it, or after it.
    lines_before = before[-(LINES_ABOVE_CULPRIT + 1) :]
    return "\n".join(lines_before), "\n".join(after[: LINES_BELOW_CULPRIT + 1]).rstrip()


def _underline(culprit: Culprit) -> str:
    """Return the first line of the culprit, with a row of `^` below the culprit itself."""
    prefix = culprit.before.split("\n")[-1]
    expression, *later_lines = culprit.code.split("\n")
    suffix = "" if later_lines else culprit.after.split("\n")[0]
    prefix = prefix.replace("\t", "    ")
    carets = " " * _width(prefix) + "^" * _width(expression)
    return f"{prefix}{expression}{suffix}\n{carets}"


def _width(text: str) -> int:
    """Count the columns that `text` takes in a terminal, where a Chinese character takes two."""
    return sum(2 if east_asian_width(character) in ("W", "F") else 1 for character in text)
