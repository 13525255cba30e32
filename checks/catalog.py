"""The lessons in order, and their exercises and timings by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import TypeVar

import checks.lessons
from checks.judging.exercise import Exercise, Function
from checks.judging.judge import judge
from checks.judging.verdict import Verdict
from checks.timing.race import Race

Declared = TypeVar("Declared")


@dataclass(frozen=True, order=True)
class Lesson:
    #: The notebook's name without its suffix, such as "03_gather_4d".
    notebook: str
    package: str

    @property
    def number(self) -> str:
        return self.notebook[:2]

    @property
    def exercises(self) -> dict[str, Exercise]:
        return {each.name: each for each in self._declared("exercises", Exercise).values()}

    @property
    def races(self) -> dict[str, Race]:
        return self._declared("timings", Race)

    def _declared(self, module: str, kind: type[Declared]) -> dict[str, Declared]:
        path = f"{self.package}.{module}"
        names = vars(import_module(path)) if find_spec(path) else {}
        return {name: value for name, value in names.items() if isinstance(value, kind)}


@cache
def lessons() -> tuple[Lesson, ...]:
    folders = (each.name for each in iter_modules(checks.lessons.__path__) if each.ispkg)
    packages = [f"checks.lessons.{folder}" for folder in folders]
    return tuple(sorted(Lesson(import_module(each).NOTEBOOK, each) for each in packages))


def lessons_numbered(numbers: str | None) -> Sequence[Lesson]:
    """The lessons in a list such as "03,04", in the course's order. All of them for None."""
    if numbers is None:
        return lessons()
    wanted = [each.zfill(2) for each in numbers.replace(",", " ").split()]
    known = [lesson.number for lesson in lessons()]
    if not wanted or not set(wanted) <= set(known):
        raise ValueError(
            f"{numbers!r} is not a list of lessons. They are numbered {known[0]} to {known[-1]}: "
            "write, for example, 03,04."
        )
    return [lesson for lesson in lessons() if lesson.number in wanted]


@cache
def exercises() -> dict[str, Exercise]:
    return {name: each for lesson in lessons() for name, each in lesson.exercises.items()}


def exercise_named(name: str) -> Exercise:
    if not isinstance(name, str):
        raise TypeError(f"Name the exercise with a string, not with a {type(name).__name__}.")
    if name not in exercises():
        near = get_close_matches(name, exercises(), 1)
        advice = f" Did you mean {near[0]!r}?" if near else ""
        raise ValueError(f"There is no exercise called {name!r}.{advice}")
    return exercises()[name]


def verify(name: str, fn: Function, seed: int = 0) -> Verdict:
    """Judge `fn` as the answer to the exercise `name`. Nothing is displayed."""
    if not isinstance(seed, int):
        raise TypeError(f"The seed is an int, not a {type(seed).__name__}.")
    return judge(exercise_named(name), fn, seed)
