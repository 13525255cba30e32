"""Read an instructor's assignment: a TOML file, with their own exercises in a file beside it."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from traceback import walk_tb
from typing import get_args

from checks.catalog import Attempts, Course, Lesson, built_in, did_you_mean
from checks.judging.exercise import Exercise
from checks.judging.shapes import FaultyExercise
from checks.runtime.frames import error_text

#: The file that holds an assignment's settings.
ASSIGNMENT_FILE = "assignment.toml"
#: The file beside it that declares the instructor's own exercises.
EXERCISES_FILE = "exercises.py"
#: The name of the notebook in which students answer those exercises.
OWN_LESSON = "assignment"
#: The top-level keys that the TOML file may have.
SETTING_KEYS = ("title", "points", "attempts", "due", "late_penalty", "hidden")
#: The gradebook's columns that are not exercises, in their order.
GRADEBOOK_COLUMNS = ("student", "total", "notes", "late", "id", "reason")


def course_for(assignment: Path | None, lessons: str | None) -> Course:
    """Return the course that a command's `--assignment` or `--lessons` option selects."""
    if assignment and lessons:
        raise ValueError("An assignment chooses its own exercises. Leave out --lessons.")
    return read_assignment(assignment) if assignment else built_in().select_lessons(lessons)


def read_assignment(path: Path) -> Course:
    """Read an assignment from its TOML file, or from its folder. This runs its `exercises.py`.

    Raises a `ValueError` with a line for each problem.
    """
    if path.is_dir():
        path = path / ASSIGNMENT_FILE
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    own = _load_own_exercises(path.with_name(EXERCISES_FILE))
    problems = [
        *_problems_with_settings(settings),
        *_problems_with_hidden(settings.get("hidden", []), settings.get("points"), own),
        *_problems_with_points(settings.get("points"), own),
    ]
    if problems:
        raise ValueError("\n".join(f"{path}, {problem}" for problem in problems))

    points = settings["points"]
    lessons = []
    for lesson in [*built_in().lessons, Lesson(OWN_LESSON, own)]:
        marked = {name: exercise for name, exercise in lesson.exercises.items() if name in points}
        if marked:
            lessons.append(replace(lesson, exercises=marked))
    return Course(
        lessons=tuple(lessons),
        title=settings["title"].strip(),
        points=points,
        attempts=settings.get("attempts", "best"),
        due=settings.get("due"),
        late_penalty=settings.get("late_penalty", 0),
        hidden=tuple(settings.get("hidden", ())),
        file=path,
        left_out=tuple(name for name in own if name not in points),
    )


def exercise_location(exercise: Exercise, course: Course) -> str:
    """Say where an instructor's exercise is declared, as in "exercises.py, line 3, `name`"."""
    file = course.file.with_name(EXERCISES_FILE) if course.file else EXERCISES_FILE
    if code := getattr(exercise.truth, "__code__", None):
        return f"{file}, line {code.co_firstlineno}, `{exercise.name}`"
    return f"{file}, `{exercise.name}`"


def describe_exercise_error(error: BaseException) -> str:
    """Describe an error from an instructor's exercise. A `FaultyExercise` gives only its text."""
    return str(error) if isinstance(error, FaultyExercise) else error_text(error)


def _load_own_exercises(path: Path) -> dict[str, Exercise]:
    """Run the instructor's file, if there is one, and return the exercises that it declares."""
    namespace: dict[str, object] = {"__name__": path.stem, "__file__": str(path)}
    try:
        if path.exists():
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), namespace)
    except (Exception, SystemExit) as error:
        stack = walk_tb(error.__traceback__)
        lines = [line for frame, line in stack if frame.f_code.co_filename == str(path)]
        # A `SyntaxError` has no frame in the file, but knows its own line.
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise ValueError(f"{path}, line {line}: {describe_exercise_error(error)}") from None
    return {value.name: value for value in namespace.values() if isinstance(value, Exercise)}


def _problems_with_settings(settings: Mapping[str, object]) -> Iterator[str]:
    for key in settings:
        if key not in SETTING_KEYS:
            advice = did_you_mean(key, SETTING_KEYS) or f" The keys are {', '.join(SETTING_KEYS)}."
            yield f"`{key}`: there is no such key.{advice}"
    title = settings.get("title")
    if not isinstance(title, str) or not title.strip():
        yield '`title`: give one in quotes, as in title = "Homework 2".'
    attempts = settings.get("attempts", "best")
    if attempts not in get_args(Attempts):
        yield f'`attempts`: {attempts!r} is not "best", "latest" or "on time".'
    due = settings.get("due")
    if due is not None and (not isinstance(due, datetime) or due.tzinfo):
        yield "`due`: give a local time with no quotes, as in due = 2027-03-01T23:59:00."
    penalty = settings.get("late_penalty", 0)
    if isinstance(penalty, bool) or not isinstance(penalty, int | float) or not 0 <= penalty <= 1:
        yield (
            f"`late_penalty`: {penalty!r} is not a share from 0 to 1. To take 25% off the marks "
            "of late work, write late_penalty = 0.25."
        )


def _problems_with_hidden(
    hidden: object, points: object, own: dict[str, Exercise]
) -> Iterator[str]:
    if not isinstance(hidden, list) or not all(isinstance(name, str) for name in hidden):
        yield '`hidden`: give a list of names, as in hidden = ["true_logit"].'
        return
    for name in hidden:
        if name in built_in().exercises:
            yield f"`hidden`: {name!r} is the course's, and is public. Only your own can be hidden."
        elif name not in own:
            yield f"`hidden`: {EXERCISES_FILE} declares no {name!r}.{did_you_mean(name, own)}"
        elif isinstance(points, dict) and name not in points:
            yield f"`hidden`: {name!r} has no line under [points]."


def _problems_with_points(points: object, own: dict[str, Exercise]) -> Iterator[str]:
    if not isinstance(points, dict) or not points:
        yield "[points]: list at least one exercise under it, as in gather_pixels = 2."
        return
    known = built_in().exercises | own
    for name, value in points.items():
        key = f"[points] `{name}`"
        if name in SETTING_KEYS and name not in known:
            yield f"{key}: move this line above [points]."
        elif name not in known:
            suggestion = did_you_mean(name, known)
            yield f"{key}: neither the course nor {EXERCISES_FILE} has that exercise.{suggestion}"
        elif type(value) not in (int, float) or not 0 <= value < math.inf:
            yield f"{key}: {value!r} is not a number of points, such as 2 or 1.5."
        elif name in own and (name in built_in().exercises or name in GRADEBOOK_COLUMNS):
            yield f"{key}: the course uses that name already. Rename yours in {EXERCISES_FILE}."
    if all(value == 0 for value in points.values()):
        yield "[points]: they are all 0."
