"""What a handout has of the instructor's own exercises: their declarations, and a notebook."""

import ast
import json
from importlib.util import decode_source
from typing import Any

from checks.assignment import OWN
from checks.catalog import Course
from checks.handout.blanks import PLACEHOLDER
from checks.handout.examples import example_markdown, readable_arguments
from checks.handout.pages import rules
from checks.judging.exercise import Exercise
from checks.judging.shapes import Shapes
from checks.judging.stored import stored_source
from checks.judging.suite import Suite
from checks.runtime.bindings import Statement, statement_of
from checks.runtime.isolation import known_state

#: The first line of the handout's copy, by which the grader knows that it is not a student's work.
HEADER = "# The assignment's exercises, for `check`. Write your answers in assignment.ipynb."
IMPORTS = """\
import torch
import torch.nn.functional as F

import exercises
from checks import check, hint, show"""
OPENING = """\
# {title}

Run the cells from the top. In each exercise, replace `raise NotImplementedError` with your answer.
Run that cell, and then run the `check` cell below it. For a hint, run `hint(exercises.{first})`,
with the name of the exercise that you are working on.

{rules}"""


def own_exercises(course: Course) -> list[Exercise]:
    return [each for each in course.exercises.values() if not each.vetted]


def handout_source(course: Course) -> str:
    """Only the statements that the visible exercises use, and examples of the hidden ones."""
    if not (own := own_exercises(course)) or course.file is None:
        return ""
    path = course.file.with_name(OWN)
    text = decode_source(path.read_bytes())
    lines = text.encode().split(b"\n")
    every = {statement_of(node, lines): node.lineno for node in ast.parse(text).body}
    needed: set[Statement] = set()
    for name in (each.name for each in own if each.name not in course.hidden):
        needed |= (used := _used_by(name, list(every)))
        for statement in every:
            for hidden in (n for n in course.hidden if statement in used and n in _uses(statement)):
                raise ValueError(
                    f"{path}, line {every[statement]}: `{name}` needs this statement, which uses "
                    f"the hidden `{hidden}`. The handout would give that loop away."
                )
    parts = [each.code for each in every if each in needed]
    if course.hidden:
        parts += ["import torch\nfrom checks.judging.stored import stored_exercise"]
        with known_state(0):
            parts += [stored_source(Suite(course.exercise(name), 0)) for name in course.hidden]
    return "\n\n\n".join([HEADER, *parts]) + "\n"


def _uses(statement: Statement) -> frozenset[str]:
    return statement.reads | statement.reads_later


def _used_by(name: str, every: list[Statement]) -> set[Statement]:
    modules = {each for statement in every if statement.is_import for each in statement.binds}
    # `other = exercise(...)(name)` declares it too.
    used = {s for s in every if {name, "exercise"} <= s.reads or "__future__" in s.code[:16]}
    names: set[str] = set()
    while (wanted := {name, "*", *(n for each in used for n in _uses(each))}) != names:
        names = wanted
        used |= {s for s in every if s.binds & names or s.alters & names - modules - {name}}
    return used


def handout_settings(course: Course) -> str:
    """The assignment's file for `progress`. A JSON string is a TOML string too."""
    points = "".join(
        f"{json.dumps(n, ensure_ascii=False)} = {course.worth(n)}\n" for n in course.exercises
    )
    return f"title = {json.dumps(course.title, ensure_ascii=False)}\n\n[points]\n{points}"


def own_notebook(course: Course, first_cells: list[Any]) -> Any:
    own = own_exercises(course)
    opening = OPENING.format(title=course.title, first=own[0].name, rules=rules())
    cells = [*first_cells, cell("opening", opening, "markdown"), cell("imports", IMPORTS)]
    for each in own:
        stub = "\n    ".join([f"def {each.signature}:", *PLACEHOLDER])
        cells += [
            cell(f"{each.name}-text", _text(each, course), "markdown"),
            cell(f"{each.name}-answer", stub),
            cell(f"{each.name}-check", f"check(exercises.{each.name})"),
        ]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    metadata = {"kernelspec": kernel, "tensor_course": {}}
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def cell(name: str, text: str, kind: str = "code", **metadata: Any) -> dict[str, Any]:
    made = {"id": name.encode("punycode").decode().removesuffix("-")[-64:], "cell_type": kind}
    unrun: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return made | {"metadata": metadata, "source": text} | unrun


def _text(exercise: Exercise, course: Course) -> str:
    worth = course.worth(exercise.name)
    parts = [f"## `{exercise.name}` ({worth:g} point{'s' * (worth != 1)})", exercise.text]
    if isinstance(exercise.inputs, Shapes):
        parts.append(" ".join(exercise.inputs.in_words()))
    asked = {
        f"You may loop over {' or '.join(exercise.may_loop.split())}.": exercise.may_loop,
        f"Do not use `{'`, `'.join(exercise.banned)}`.": exercise.banned,
        f"Change `{exercise.parameters[0]}` in place, and return it.": exercise.in_place,
        f"The result must be a view of `{exercise.parameters[0]}`.": exercise.memory == "view",
        "The result must share no memory with the arguments.": exercise.memory == "new",
        "Do not use an operation that makes Python wait for a GPU.": not exercise.may_wait,
        "The `check` cell tries only a few examples. The grader tries many more inputs.": (
            exercise.name in course.hidden
        ),
    }
    parts.append(" ".join(sentence for sentence, holds in asked.items() if holds))
    with known_state(0):
        arguments = readable_arguments(Suite(exercise, 0))
    if arguments:
        parts.append(example_markdown(exercise, arguments))
    return "\n\n".join(filter(None, parts))
