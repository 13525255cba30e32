"""The objects that a pure call gets in place of what it must not change."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from checks.runner.side_effects import stop_call
from checks.runtime.isolation import CapturedOutput

#: The ways to use an object, as the names of its special methods.
_USES = """
    getattr setattr delattr call getitem setitem delitem contains iter next len bool enter exit
    fspath instancecheck add iadd truediv
""".split()


class Unusable:
    """An object that stops the call when it is used. Passing it around is allowed."""


def unusable(name: str) -> Unusable:
    """Return the stand-in for the value that has this name."""

    def stop(*arguments: object, **keywords: object) -> NoReturn:
        stop_call(f"uses `{name}`")

    return type("Unusable", (Unusable,), {f"__{use}__": stop for use in _USES})()


class _ReadOnlyModule(ModuleType):
    def __setattr__(self, name: str, value: object) -> NoReturn:
        stop_call(f"changes `{self.__name__}.{name}`")

    def __delattr__(self, name: str) -> NoReturn:
        stop_call(f"deletes `{self.__name__}.{name}`")


def read_only_module(module: ModuleType, copy: Callable[[Any], object]) -> ModuleType:
    """Return a module whose attributes are copies of those of `module`, made when first read."""
    stand_in = _ReadOnlyModule(module.__name__)

    def read(name: str) -> object:
        value = getattr(module, name)
        if isinstance(value, CapturedOutput):  # `sys.stdout` is a new stream in each call.
            return value
        return vars(stand_in).setdefault(name, copy(value))

    vars(stand_in).update(__getattr__=read, __dir__=lambda: dir(module))
    return stand_in
