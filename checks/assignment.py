"""An instructor's assignment: a TOML file, with their own exercises beside it."""

import math
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from traceback import walk_tb
from typing import Any, get_args

from checks.catalog import Attempts, Course, Lesson, built_in, nearest
from checks.judging.exercise import Exercise
from checks.judging.shapes import FaultyExercise
from checks.runtime.frames import error_text

FILE, OWN = "assignment.toml", "exercises.py"
#: The notebook that holds the instructor's own exercises.
OWN_LESSON = "assignment"
KEYS = ("title", "points", "attempts", "due", "hidden")
#: The gradebook's columns that are not exercises, in their order.
COLUMNS = ("student", "total", "notes", "late", "id", "reason")


def course_for(assignment: Path | None, lessons: str | None) -> Course:
    if assignment and lessons:
        raise ValueError("An assignment chooses its own exercises. Leave out --lessons.")
    return read_assignment(assignment) if assignment else built_in().numbered(lessons)


def read_assignment(path: Path) -> Course:
    """Raises a `ValueError` with a line for each fault. `exercises.py` is run."""
    path = path / FILE if path.is_dir() else path
    try:
        data = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    own = _own_exercises(path.with_name(OWN))
    if faults := [*_settings_faults(data, own), *_points_faults(data.get("points"), own)]:
        raise ValueError("\n".join(f"{path}, {each}" for each in faults))
    lessons = [*built_in().lessons, Lesson(OWN_LESSON, own)]
    chosen = (
        replace(each, exercises={n: e for n, e in each.exercises.items() if n in data["points"]})
        for each in lessons
    )
    return Course(
        tuple(lesson for lesson in chosen if lesson.exercises),
        data["title"].strip(),
        data["points"],
        data.get("attempts", "best"),
        data.get("due"),
        tuple(data.get("hidden", ())),
        path,
        tuple(name for name in own if name not in data["points"]),
    )


def place_of(exercise: Exercise, course: Course) -> str:
    """Where an instructor's exercise is declared, for a message."""
    code = getattr(exercise.truth, "__code__", None)
    file = course.file.with_name(OWN) if course.file else OWN
    return f"{file}, {f'line {code.co_firstlineno}, ' if code else ''}`{exercise.name}`"


def _own_exercises(path: Path) -> dict[str, Exercise]:
    names: dict[str, Any] = {"__name__": path.stem, "__file__": str(path)}
    try:
        if path.exists():
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), names)
    except (Exception, SystemExit) as error:
        steps = walk_tb(error.__traceback__)
        lines = [line for frame, line in steps if frame.f_code.co_filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        said = error if isinstance(error, FaultyExercise) else error_text(error)
        raise ValueError(f"{path}, line {line}: {said}") from None
    return {each.name: each for each in names.values() if isinstance(each, Exercise)}


def _settings_faults(data: dict[str, Any], own: dict[str, Exercise]) -> Iterator[str]:
    for key in (key for key in data if key not in KEYS):
        advice = nearest(key, KEYS) or f" The keys are {', '.join(KEYS)}."
        yield f"`{key}`: there is no such key.{advice}"
    if not isinstance(data.get("title"), str) or not data["title"].strip():
        yield '`title`: give one in quotes, as in title = "Homework 2".'
    if (rule := data.get("attempts", "best")) not in get_args(Attempts):
        yield f'`attempts`: {rule!r} is not "best", "latest" or "on time".'
    if "due" in data and (not isinstance(data["due"], datetime) or data["due"].tzinfo):
        yield "`due`: give a local time with no quotes, as in due = 2027-03-01T23:59:00."
    hidden, points = data.get("hidden", []), data.get("points")
    if not isinstance(hidden, list) or not all(isinstance(name, str) for name in hidden):
        yield '`hidden`: give a list of names, as in hidden = ["true_logit"].'
        return
    for name in hidden:
        if name in built_in().exercises:
            yield f"`hidden`: {name!r} is the course's, and is public. Only your own can be hidden."
        elif name not in own:
            yield f"`hidden`: {OWN} declares no {name!r}.{nearest(name, own)}"
        elif isinstance(points, dict) and name not in points:
            yield f"`hidden`: {name!r} has no line under [points]."


def _points_faults(points: Any, own: dict[str, Exercise]) -> Iterator[str]:
    if not isinstance(points, dict) or not points:
        yield "[points]: list at least one exercise under it, as in gather_pixels = 2."
        return
    known = built_in().exercises | own
    for name, worth in points.items():
        key = f"[points] `{name}`"
        if name in KEYS and name not in known:
            yield f"{key}: move this line above [points]."
        elif name not in known:
            yield f"{key}: neither the course nor {OWN} has that exercise.{nearest(name, known)}"
        elif type(worth) not in (int, float) or not 0 <= worth < math.inf:
            yield f"{key}: {worth!r} is not a number of points, such as 2 or 1.5."
        elif name in own and (name in built_in().exercises or name in COLUMNS):
            yield f"{key}: the course uses that name already. Rename yours in {OWN}."
    if all(worth == 0 for worth in points.values()):
        yield "[points]: they are all 0."
