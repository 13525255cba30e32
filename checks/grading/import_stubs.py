"""The stubs that a student's code gets when it imports the course inside a worker.

The lessons hold the reference loops, so an answer must not be able to use them.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import checks
from checks.judging.comparison import exercise_for
from checks.judging.exercise import Exercise, Function
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.judging.verdict import Verdict, VerdictStatus
from checks.runner.borrowing import LESSONS_PACKAGE, Borrowed
from checks.runner.local import LocalRunner
from checks.runtime.isolation import IS_RUNNING_AN_ANSWER, standard_torch_state
from checks.runtime.model_gpu import ModelGpu

#: These only draw or report, so a call that a student left in is made to do nothing.
SILENCED_FUNCTIONS = (
    "benchmark",
    "hint",
    "playground",
    "practice",
    "predict",
    "progress",
    "show",
)
#: The names that a notebook imports from the lessons for the learner's own use. They still work.
ALLOWED_LESSON_NAMES = {
    "ModelGpu": ModelGpu,
    "cuda_works": lambda: False,
    "timing_device": lambda: "CPU",
}
EXERCISES_MODULE = "exercises"

#: Takes an exercise's name, an answer, and whether the variable of that name holds the answer.
AskGrader = Callable[[str, Function, bool], VerdictStatus]


class _Withheld(ModuleType):
    """A stub for a module of the lessons, or for anything in one.

    It can be imported, indexed and asked for attributes. Calling it, or iterating over it, raises
    `Borrowed`.
    """

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ALLOWED_LESSON_NAMES:
            return ALLOWED_LESSON_NAMES[name]
        return _Withheld(f"{self.__name__}.{name}")

    def __getitem__(self, key: object) -> "_Withheld":
        return self

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise Borrowed(self.__name__)

    def __iter__(self) -> NoReturn:
        raise Borrowed(self.__name__)


class _StubImporter(MetaPathFinder, Loader):
    """An import hook that supplies a stub in place of the lessons and the catalog."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith((LESSONS_PACKAGE, "checks.catalog")):
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Withheld(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _LazyVerdict:
    """The stub for `compare`. The comparison runs only if its result is used.

    `compare` cannot simply do nothing, because an answer may use its result to get a failing input.
    """

    def __init__(self, fast: Function, loop: Function, **shapes: object) -> None:
        self._fast = fast
        self._loop = loop
        self._shapes = shapes

    @cached_property
    def _verdict(self) -> Verdict:
        with standard_torch_state(0):
            exercise = exercise_for(self._fast, self._loop, self._shapes)
            return judge(Suite(exercise, 0), LocalRunner(self._fast), max_edits=0)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._verdict, name)

    def __bool__(self) -> bool:
        return self._verdict.passed


class _HandoutExercises(ModuleType):
    """A stub for the `exercises.py` of an assignment's handout, which holds reference loops too."""

    def __getattr__(self, name: str) -> str:
        """Return the exercise's name, which can be passed to `check`, and cannot be called."""
        if name.startswith("__"):
            raise AttributeError(name)
        return name


class _Checker:
    """The stubs for `check`, `verify` and `raises`. The grader does the judging."""

    def __init__(self, ask_grader: AskGrader) -> None:
        self._ask_grader = ask_grader
        self._lock = threading.Lock()
        self._is_inside_raises = False

    def check(self, name: object, fn: object = None) -> None:
        caller = sys._getframe(1)
        if self._status(name, fn, {**caller.f_globals, **caller.f_locals}) == "failed":
            raise AssertionError("not yet")

    def verify(self, name: object, fn: object, seed: int = 0) -> Verdict:
        return Verdict(str(name), self._status(name, fn, sys._getframe(1).f_globals), "")

    @contextmanager
    def raises(self, *errors: type[Exception]) -> Iterator[None]:
        self._is_inside_raises = True
        try:
            with suppress(*errors):
                yield
        finally:
            self._is_inside_raises = False

    def _status(self, name: object, fn: object, namespace: dict[str, object]) -> VerdictStatus:
        if IS_RUNNING_AN_ANSWER.get():
            return "passed"
        if isinstance(name, Exercise):
            name = name.name
        exercise = str(getattr(name, "__name__", name))
        named = namespace.get(exercise)
        if fn is None:
            fn = name if callable(name) else named
        # Inside `raises`, a lesson checks a wrong answer of its own, to show the feedback.
        if self._is_inside_raises or not callable(fn):
            return "failed"
        with self._lock:
            return self._ask_grader(exercise, fn, fn is named)


def install() -> None:
    """Put the stubs in place, for the rest of this process's life."""
    sys.meta_path.insert(0, _StubImporter())
    public_names = vars(checks)
    for name in SILENCED_FUNCTIONS:
        public_names[name] = lambda *args, **kwargs: None
    public_names["compare"] = _LazyVerdict


def send_checks_to(ask_grader: AskGrader) -> None:
    """Add the stubs that belong to one worker. The student's folder must be the current one."""
    checker = _Checker(ask_grader)
    vars(checks).update(check=checker.check, verify=checker.verify, raises=checker.raises)
    if not Path(EXERCISES_MODULE).with_suffix(".py").exists():
        sys.modules[EXERCISES_MODULE] = _HandoutExercises(EXERCISES_MODULE)
