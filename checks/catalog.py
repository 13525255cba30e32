"""Every lesson's exercises, by name."""

from difflib import get_close_matches
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from checks import lessons
from checks.judging.exercise import Exercise, Function
from checks.judging.judge import judge
from checks.judging.verdict import Verdict


@cache
def exercises() -> dict[str, Exercise]:
    return {
        declared.name: declared
        for lesson in iter_modules(lessons.__path__)
        if lesson.ispkg
        for declared in vars(import_module(f"checks.lessons.{lesson.name}.exercises")).values()
        if isinstance(declared, Exercise)
    }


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
