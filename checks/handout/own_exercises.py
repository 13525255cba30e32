"""Make the files that a handout needs for an instructor's own exercises.

These are the students' copies of `exercises.py` and `assignment.toml`, and a notebook.
"""

import json
from collections.abc import Collection, Iterator
from importlib.util import decode_source
from pathlib import Path

from checks.assignment import EXERCISES_FILE
from checks.catalog import Course
from checks.handout.blanks import ANSWER_SUFFIX, PLACEHOLDER_LINES
from checks.handout.examples import example_markdown, readable_arguments
from checks.handout.notebook_files import CellJson, NotebookJson
from checks.handout.pages import render_template, rules
from checks.judging.exercise import Exercise, Waiver
from checks.judging.stored import stored_source
from checks.judging.suite import Suite
from checks.runtime.bindings import Statement, analyse_statement, with_dependencies
from checks.runtime.isolation import standard_torch_state
from checks.runtime.parsing import parse_module

#: The first line of the handout's `exercises.py`. It tells the grader that this is not a student's
#: work.
HANDOUT_EXERCISES_HEADER = (
    "# The assignment's exercises, for `check`. Write your answers in assignment.ipynb."
)
#: The notebook's first code cell.
ASSIGNMENT_IMPORTS = """\
import torch
import torch.nn.functional as F

import exercises
from checks import check, hint, show"""
INTRODUCTION = """\
# {title}

{deadline}

Run the cells from the top. In each exercise, replace `raise NotImplementedError` with your answer.
Run that cell, and then run the `check` cell below it. For a hint, run `hint(exercises.{first})`,
with the name of the exercise that you are working on.

{rules}"""
#: What a student is told about each check that an exercise waives.
WAIVER_SENTENCES: dict[Waiver, str] = {
    "float64": "Your function need not work in float64.",
    "layout": "The inputs are always contiguous.",
    "gradient": "Gradients are not checked.",
    "device": "Your function need not work on a GPU.",
    "no loops": "You may use Python loops.",
}
#: The notebook format allows no longer id.
MAX_CELL_ID_LENGTH = 64


def own_exercises(course: Course) -> list[Exercise]:
    """Return the exercises that the instructor wrote, as opposed to the built-in ones."""
    return [exercise for exercise in course.exercises.values() if not exercise.vetted]


def handout_source(course: Course) -> str:
    """Return the text of the students' `exercises.py`, or "" if the handout needs none.

    That file has only the statements that the visible exercises use. For a hidden exercise, it has
    a few inputs with their results, in place of the reference loop.
    """
    exercises = own_exercises(course)
    if not exercises or course.file is None:
        return ""
    visible = [exercise.name for exercise in exercises if exercise.name not in course.hidden]
    parts = [
        HANDOUT_EXERCISES_HEADER,
        *_code_needed_by(visible, course.hidden, course.file.with_name(EXERCISES_FILE)),
    ]
    if course.hidden:
        parts.append("import torch\nfrom checks.judging.stored import stored_exercise")
        with standard_torch_state(0):
            parts += [stored_source(Suite(course.exercise(name), 0)) for name in course.hidden]
    return "\n\n\n".join(parts) + "\n"


def _code_needed_by(visible: list[str], hidden: Collection[str], path: Path) -> list[str]:
    """Return the code of each statement in `path` that a visible exercise needs, in order.

    Raises a `ValueError` if one of those statements uses a hidden exercise.
    """
    text = decode_source(path.read_bytes())
    lines = text.encode().split(b"\n")
    line_numbers = {analyse_statement(node, lines): node.lineno for node in parse_module(text).body}
    statements = list(line_numbers)
    needed: set[Statement] = set()
    for name in visible:
        for statement in _dependencies(name, statements):
            leaked = [other for other in hidden if other in _names_read(statement)]
            if leaked:
                raise ValueError(
                    f"{path}, line {line_numbers[statement]}: `{name}` needs this statement, which "
                    f"uses the hidden `{leaked[0]}`. The handout would give that loop away."
                )
            needed.add(statement)
    return [statement.code for statement in statements if statement in needed]


def _names_read(statement: Statement) -> frozenset[str]:
    return statement.reads | statement.reads_later


def _dependencies(name: str, statements: list[Statement]) -> list[Statement]:
    """Return the statements that declare the exercise `name`, and all that those depend on."""
    # `other = exercise(...)(name)` declares the exercise too.
    roots = [
        each for each in statements if {name, "exercise"} <= each.reads or _is_future_import(each)
    ]
    # "*" stands for the names that `from module import *` binds.
    needed = with_dependencies(roots, [name, "*"], statements, constants=[name])
    return [statement for statement in statements if statement in needed]


def _is_future_import(statement: Statement) -> bool:
    return "__future__" in statement.code[: len("from __future__ ")]


def handout_settings(course: Course) -> str:
    """Return the text of the students' `assignment.toml`, which `progress` reads."""
    lines = [f"title = {_toml_string(course.title)}", f"attempts = {_toml_string(course.attempts)}"]
    if course.due:
        lines.append(f"due = {course.due.isoformat()}")
    if course.late_penalty:
        lines.append(f"late_penalty = {course.late_penalty}")
    if course.hidden:
        lines.append(f"hidden = [{', '.join(map(_toml_string, course.hidden))}]")
    lines += ["", "[points]"]
    lines += [f"{_toml_string(name)} = {course.points_for(name)}" for name in course.exercises]
    return "\n".join(lines) + "\n"


def _toml_string(text: str) -> str:
    # A JSON string is a TOML string too.
    return json.dumps(text, ensure_ascii=False)


def own_notebook(course: Course, first_cells: list[CellJson], for_colab: bool) -> NotebookJson:
    """Return a notebook that has a task, a stub and a check for each instructor's exercise.

    It repeats the README's rules and deadline, because a student may read only this file.
    """
    exercises = own_exercises(course)
    introduction = INTRODUCTION.format(
        title=course.title,
        deadline=render_template("deadline.md", course=course).decode().strip(),
        first=exercises[0].name,
        rules=rules(),
    )
    cells = [
        *first_cells,
        new_cell("opening", introduction, "markdown"),
        new_cell("imports", ASSIGNMENT_IMPORTS),
    ]
    for exercise in exercises:
        stub = "\n    ".join([f"def {exercise.signature}:", *PLACEHOLDER_LINES])
        cells += [
            new_cell(f"{exercise.name}-text", _task_markdown(exercise, course), "markdown"),
            new_cell(exercise.name + ANSWER_SUFFIX, stub),
            new_cell(f"{exercise.name}-check", f"check(exercises.{exercise.name})"),
        ]
    closing = render_template("submit.md", course=course, colab=for_colab).decode().strip()
    cells.append(new_cell("closing", closing, "markdown"))
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return {
        "cells": cells,
        "metadata": {"kernelspec": kernel, "tensor_course": {}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def new_cell(name: str, source: str, cell_type: str = "code", **metadata: object) -> CellJson:
    """Return a cell that has not been run. Its id is `name`, made short enough and ASCII."""
    ascii_name = name.encode("punycode").decode().removesuffix("-")
    new: CellJson = {
        "id": ascii_name[-MAX_CELL_ID_LENGTH:],
        "cell_type": cell_type,
        "metadata": metadata,
        "source": source,
    }
    if cell_type == "code":
        new["execution_count"] = None
        new["outputs"] = []
    return new


def _task_markdown(exercise: Exercise, course: Course) -> str:
    """Return the text above an exercise's stub: its task, its rules and a worked example."""
    points = course.points_for(exercise.name)
    unit = "point" if points == 1 else "points"
    paragraphs = [f"## `{exercise.name}` ({points:g} {unit})", exercise.text]
    if exercise.shapes:
        paragraphs.append(" ".join(exercise.shapes.describe_parameters()))
    paragraphs.append(" ".join(_special_rules(exercise, course)))
    with standard_torch_state(0):
        arguments = readable_arguments(Suite(exercise, 0))
    if arguments:
        paragraphs.append(example_markdown(exercise, arguments))
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def _special_rules(exercise: Exercise, course: Course) -> Iterator[str]:
    """Yield a sentence for each rule that this exercise adds to the general ones."""
    if exercise.may_be_empty:
        yield f"`{'` or `'.join(exercise.may_be_empty)}` can be 0."
    yield from (WAIVER_SENTENCES[waiver] for waiver in exercise.waived)
    if exercise.has_own_tolerance:
        yield f"The tolerance is {exercise.tolerance_text}, as in `torch.testing.assert_close`."
    if exercise.may_loop:
        yield f"You may loop over {' or '.join(exercise.may_loop.split())}."
    if exercise.banned:
        yield f"Do not use `{'`, `'.join(exercise.banned)}`."
    if exercise.in_place:
        yield f"Change `{exercise.parameters[0]}` in place, and return it."
    if exercise.memory == "view":
        yield f"The result must be a view of `{exercise.parameters[0]}`."
    if exercise.memory == "new":
        yield "The result must share no memory with the arguments."
    if not exercise.may_wait:
        yield "Do not use an operation that makes Python wait for a GPU."
    if exercise.name in course.hidden:
        yield "The `check` cell tries only a few examples. The grader tries many more inputs."
