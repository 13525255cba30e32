"""Decide what to run from a student's file, and at which points to judge the answers.

A file is first run as Restart and Run All would run it. Each answer that does not pass then gets a
second chance, which forgives what may have gone wrong only here: a missing package, a deleted
import, or cells that were moved.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from checks.display.statements import parse_statements
from checks.grading.cells import code_cells
from checks.grading.outline import FileOutline, is_check_call, words_in
from checks.handout.blanks import blank_notebooks
from checks.handout.own_exercises import ASSIGNMENT_IMPORTS
from checks.runtime.bindings import Statement, with_dependencies

#: A lesson's cell with one of these words draws, times or compiles something, or shows an error.
#: Some of those errors make torch import its compiler, which takes a second.
SLOW_CELL_WORDS = {
    *("playground", "practice", "predict", "progress", "show", "widgets"),
    *("benchmark", "compile", "perf_counter", "Timer"),
    *("explain", "raises", "use_deterministic_algorithms"),
}
#: Only this many definitions of one name in one file are judged, counted from the last.
MAX_DEFINITIONS = 25
#: After this line, an annotation may name something that is not installed here.
IGNORE_ANNOTATIONS = "from __future__ import annotations"


@dataclass(frozen=True)
class PlannedCell:
    code: str
    #: Its place in the file, counted from 1. A notebook shows this as `In [number]`.
    number: int = 1
    #: The global names that it assigns or defines.
    binds: frozenset[str] = frozenset()
    #: Whether it defines an answer that no `check` will see, which is therefore judged at once.
    judge_after: bool = False


@dataclass(frozen=True)
class RunPlan:
    cells: list[PlannedCell]
    #: The answers to judge. Calls of `check` for any other exercise are ignored.
    exercises: list[str]
    #: The name of the file, if it is a script.
    script_name: str = ""
    #: In a second chance, a cell that raised a `NameError` is run again after the others, and a
    #: failure is explained in full.
    is_second_chance: bool = False
    #: Whether to judge at the end even an answer that was checked, because it may have changed.
    judge_again: bool = False


def notebook_plan(outline: FileOutline, exercises: list[str], script_name: str) -> RunPlan:
    """Plan to run every cell in order, except the lesson's slow cells that nothing needs."""
    needed = _needed_statements(outline.statements, outline, exercises)
    cells = []
    for number, cell in enumerate([each for each in outline.cells if each.code.strip()], start=1):
        is_slow = cell.is_from_lesson and words_in(cell.code) & SLOW_CELL_WORDS
        if not is_slow or needed.intersection(cell.statements):
            binds = frozenset(name for each in cell.statements for name in each.binds)
            cells.append(PlannedCell(cell.code, number, binds))
    return RunPlan(cells, exercises, script_name)


def second_chance_plan(
    outline: FileOutline, exercise: str, notebook: str, script_name: str
) -> RunPlan:
    """Plan to run each statement as a cell of its own, so that an error costs only one statement.

    The imports of the lesson's `notebook` come first, in case their cell was deleted.
    """
    everything = [*_lesson_imports(notebook), *outline.statements]
    needed = _needed_statements(everything, outline, [exercise])
    statements = []
    for statement in everything:
        is_leftover_stub = statement.is_stub and any(map(outline.definitions, statement.binds))
        if statement.syntax_error or is_leftover_stub:
            continue
        if statement in needed or _checks(exercise, statement):
            statements.append(statement)

    # What follows the last check is run only if the answer uses something that is defined there.
    checks = [index for index, each in enumerate(statements) if _checks(exercise, each)]
    used = with_dependencies([], [exercise, "*"], statements)
    judge_again = not checks or not used.isdisjoint(statements[checks[-1] + 1 :])
    if not judge_again:
        statements = statements[: checks[-1] + 1]

    unchecked = _unchecked_definitions(exercise, statements)[-MAX_DEFINITIONS:]
    cells = [PlannedCell(IGNORE_ANNOTATIONS)]
    for index, statement in enumerate(statements):
        cells.append(PlannedCell(statement.code, index + 2, statement.binds, index in unchecked))
    return RunPlan(cells, [exercise], script_name, is_second_chance=True, judge_again=judge_again)


def _checks(exercise: str, statement: Statement) -> bool:
    return is_check_call(statement) and exercise in words_in(statement.code)


def _unchecked_definitions(exercise: str, statements: Sequence[Statement]) -> list[int]:
    """Return the index of each definition that has no `check` before the name is bound again."""
    indices: list[int] = []
    is_waiting_for_check = False
    for index, statement in enumerate(statements):
        if exercise in statement.binds:
            indices.append(index)
            is_waiting_for_check = True
        elif is_waiting_for_check and _checks(exercise, statement):
            indices.pop()
            is_waiting_for_check = False
    return indices


def _needed_statements(
    statements: Sequence[Statement], outline: FileOutline, exercises: Iterable[str]
) -> set[Statement]:
    """Return all the student's own statements, and those of the lesson that they may depend on."""
    needed = {each for each in statements if not outline.is_from_lesson(each)}
    return with_dependencies(needed, {"check", *exercises}, statements)


@cache
def _lesson_imports(notebook: str) -> list[Statement]:
    """Return the imports of a lesson's notebook, or else those of an assignment's notebook."""
    cells = (
        code_cells(blank_notebooks()[notebook])
        if notebook in blank_notebooks()
        else [ASSIGNMENT_IMPORTS]
    )
    return [statement for statement in parse_statements(cells) if statement.is_import]
