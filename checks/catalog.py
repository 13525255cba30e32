"""A course as a value, and the one that is built in."""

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
Attempts = Literal["best", "latest", "on time"]


def _declared(path: str, kind: type[Declared]) -> dict[str, Declared]:
    names = vars(import_module(path)) if find_spec(path) else {}
    return {name: value for name, value in names.items() if isinstance(value, kind)}


@dataclass(frozen=True, eq=False)
class Lesson:
    #: The notebook's name without its suffix, such as "03_gather_4d".
    notebook: str
    exercises: Mapping[str, Exercise]
    #: Empty for an instructor's own exercises.
    package: str = ""

    @property
    def number(self) -> str:
        return self.notebook[:2] if self.package else self.notebook

    @property
    def races(self) -> dict[str, BenchmarkSpec]:
        return _declared(f"{self.package}.timings", BenchmarkSpec)


@dataclass(frozen=True, eq=False)
class Course:
    """The exercises that count, by lesson, and the terms on which they are marked."""

    lessons: tuple[Lesson, ...]
    title: str = ""
    points: Mapping[str, float] = field(default_factory=dict)
    attempts: Attempts = "best"
    due: datetime | None = None
    hidden: tuple[str, ...] = ()
    #: The assignment's file, if it came from one.
    file: Path | None = None
    #: The instructor's exercises that are declared beside it, and have no points.
    left_out: tuple[str, ...] = ()

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        return {name: each for lesson in self.lessons for name, each in lesson.exercises.items()}

    def worth(self, name: str) -> float:
        return self.points.get(name, 1)

    @property
    def total(self) -> float:
        return sum(map(self.worth, self.exercises))

    def numbered(self, numbers: str | None) -> "Course":
        """Only the lessons in a list such as "03,04". All of them for None."""
        if numbers is None:
            return self
        wanted = [each.zfill(2) for each in numbers.replace(",", " ").split()]
        known = [lesson.number for lesson in self.lessons]
        if not wanted or not set(wanted) <= set(known):
            raise ValueError(
                f"{numbers!r} is not a list of lessons. They are numbered {known[0]} to "
                f"{known[-1]}: write, for example, 03,04."
            )
        return replace(self, lessons=tuple(each for each in self.lessons if each.number in wanted))

    def exercise(self, name: str | Exercise) -> Exercise:
        if isinstance(name, Exercise):
            return name
        if not isinstance(name, str):
            raise TypeError(f"Name the exercise with a string, not with a {type(name).__name__}.")
        if name not in self.exercises:
            raise ValueError(
                f"There is no exercise called {name!r}.{nearest(name, self.exercises)}"
            )
        return self.exercises[name]


def nearest(name: str, known: Iterable[str]) -> str:
    """A question that offers the closest name, with a space before it, or ""."""
    return "".join(f" Did you mean {each!r}?" for each in get_close_matches(name, known, 1))


@cache
def built_in() -> Course:
    folders = (each.name for each in iter_modules(checks.lessons.__path__) if each.ispkg)
    lessons = [
        Lesson(
            import_module(package).NOTEBOOK,
            {each.name: each for each in _declared(f"{package}.exercises", Exercise).values()},
            package,
        )
        for package in (f"checks.lessons.{folder}" for folder in folders)
    ]
    return Course(tuple(sorted(lessons, key=lambda lesson: lesson.notebook)))


def verify(name: str | Exercise, fn: Function, seed: int = 0) -> Verdict:
    """Judge `fn` as the answer to an exercise, or to the one of that name. Nothing is displayed."""
    if not isinstance(seed, int):
        raise TypeError(f"The seed is an int, not a {type(seed).__name__}.")
    return judge_here(built_in().exercise(name), fn, seed)
