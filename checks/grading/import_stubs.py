"""What a student's code gets when it imports the course inside the grader."""

import sys
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import checks
from checks.judging.comparison import exercise_for
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.judging.verdict import Verdict
from checks.runner.borrowing import LESSONS, Borrowed
from checks.runner.local import LocalRunner
from checks.runtime.isolation import known_state
from checks.runtime.model_gpu import ModelGpu

#: These only draw or report, so a call that was left in does nothing.
SILENT = ("benchmark", "check", "hint", "playground", "practice", "predict", "progress", "show")
#: What the lessons import for the learner's own use.
HARMLESS = {"ModelGpu": ModelGpu, "cuda_works": lambda: False}


class _Withheld(ModuleType):
    """Stands for a module of the lessons, or for anything in one."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return HARMLESS.get(name) or _Withheld(f"{self.__name__}.{name}")

    def __getitem__(self, key: Any) -> Any:
        return self

    def __call__(self, *arguments: Any, **named: Any) -> NoReturn:
        raise Borrowed(self.__name__)

    def __iter__(self) -> NoReturn:
        raise Borrowed(self.__name__)


class _Withholding(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        withheld = name.startswith((LESSONS, "checks.catalog"))
        return ModuleSpec(name, self, is_package=True) if withheld else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Withheld(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Compared:
    """What `compare` gives. It is worked out only if it is read, as for a failing input."""

    def __init__(self, fast: Any, loop: Any, **shapes: Any) -> None:
        self._call = fast, loop, shapes

    @cached_property
    def _verdict(self) -> Verdict:
        with known_state(0):
            return judge(Suite(exercise_for(*self._call), 0), LocalRunner(self._call[0]), edits=0)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._verdict, name)

    def __bool__(self) -> bool:
        return self._verdict.passed


def install() -> None:
    sys.meta_path.insert(0, _Withholding())
    vars(checks).update(dict.fromkeys(SILENT, lambda *arguments, **named: None), compare=_Compared)
