"""The `Course` and `Lesson` types, and the built-in course, which is found in `checks.lessons`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules
from typing import Literal, TypeVar

import checks.lessons
from checks.judging.exercise import Exercise, Function
from checks.judging.judge import judge_here
from checks.judging.verdict import Verdict
from checks.timing.spec import BenchmarkSpec

Declared = TypeVar("Declared")
#: Which of a student's attempts at an exercise is marked.
Attempts = Literal["best", "latest", "on time"]


def _instances_in(module_name: str, kind: type[Declared]) -> dict[str, Declared]:
    """Return the module's globals of this type, by name. A module that does not exist has none."""
    if not find_spec(module_name):
        return {}
    namespace = vars(import_module(module_name))
    return {name: value for name, value in namespace.items() if isinstance(value, kind)}


@dataclass(frozen=True, eq=False)
class Lesson:
    """One notebook, and the exercises in it."""

    #: The notebook's name without its suffix, such as "03_gather_4d".
    notebook: str
    exercises: Mapping[str, Exercise]
    #: Such as "checks.lessons.gathering". It is empty for an instructor's own exercises.
    package: str = ""

    @property
    def number(self) -> str:
        """Such as "03". An instructor's own lesson has no number, so this is its name."""
        return self.notebook[:2] if self.package else self.notebook

    @property
    def benchmarks(self) -> dict[str, BenchmarkSpec]:
        """The lesson's benchmarks, by the names that they have in its `timings` module."""
        return _instances_in(f"{self.package}.timings", BenchmarkSpec)


@dataclass(frozen=True, eq=False)
class Course:
    """The exercises that are marked, grouped by lesson, and the rules for marking them."""

    lessons: tuple[Lesson, ...]
    title: str = ""
    points: Mapping[str, float] = field(default_factory=dict)
    attempts: Attempts = "best"
    due: datetime | None = None
    #: The share, from 0 to 1, that is taken off the marks that come from late files.
    late_penalty: float = 0
    #: The instructor's exercises whose reference loops are not given to the students.
    hidden: tuple[str, ...] = ()
    #: The assignment's file, if it came from one.
    file: Path | None = None
    #: The instructor's exercises that are declared in `exercises.py`, but are given no points.
    left_out: tuple[str, ...] = ()

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        """The exercises of all the lessons, by name."""
        exercises: dict[str, Exercise] = {}
        for lesson in self.lessons:
            exercises.update(lesson.exercises)
        return exercises

    def points_for(self, name: str) -> float:
        """Return the points for an exercise. Outside an assignment, each is worth 1."""
        return self.points.get(name, 1)

    @property
    def total(self) -> float:
        """The points for all the exercises together."""
        return sum(map(self.points_for, self.exercises))

    def select_lessons(self, numbers: str | None) -> "Course":
        """Return the course with only the lessons in a list such as "03,04". None keeps all."""
        if numbers is None:
            return self
        wanted = [number.zfill(2) for number in numbers.replace(",", " ").split()]
        known = [lesson.number for lesson in self.lessons]
        if not wanted or not set(wanted) <= set(known):
            raise ValueError(
                f"{numbers!r} is not a list of lessons. They are numbered {known[0]} to "
                f"{known[-1]}: write, for example, 03,04."
            )
        lessons = tuple(lesson for lesson in self.lessons if lesson.number in wanted)
        return replace(self, lessons=lessons)

    def exercise(self, name: str | Exercise) -> Exercise:
        """Look up an exercise by its name. An `Exercise` is returned as it is."""
        if isinstance(name, Exercise):
            return name
        if not isinstance(name, str):
            raise TypeError(f"Name the exercise with a string, not with a {type(name).__name__}.")
        if name not in self.exercises:
            raise ValueError(
                f"There is no exercise called {name!r}.{did_you_mean(name, self.exercises)}"
            )
        return self.exercises[name]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the known name that is closest, or "" if none is close."""
    matches = get_close_matches(name, known, n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


@cache
def built_in() -> Course:
    """Return the course that has one lesson for each package in `checks.lessons`."""
    folders = [module.name for module in iter_modules(checks.lessons.__path__) if module.ispkg]
    lessons = [_load_lesson(f"checks.lessons.{folder}") for folder in folders]
    return Course(tuple(sorted(lessons, key=lambda lesson: lesson.notebook)))


def _load_lesson(package: str) -> Lesson:
    notebook = import_module(package).NOTEBOOK
    exercises = _instances_in(f"{package}.exercises", Exercise).values()
    return Lesson(notebook, {exercise.name: exercise for exercise in exercises}, package)


def verify(name: str | Exercise, fn: Function, seed: int = 0) -> Verdict:
    """Judge `fn` as the answer to an exercise, or to the one of that name. Nothing is displayed."""
    if not isinstance(seed, int):
        raise TypeError(f"The seed is an int, not a {type(seed).__name__}.")
    return judge_here(built_in().exercise(name), fn, seed)
