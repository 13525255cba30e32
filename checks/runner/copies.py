"""Copy the variables that a learner's function uses, so that an edit cannot change them."""

from contextlib import suppress
from copy import deepcopy
from types import CellType, FunctionType, ModuleType
from typing import Any

from torch import Tensor

from checks.runner.source import values_used_by
from checks.runtime.frames import is_learner_file
from checks.runtime.tensors import faithful_copy


class VariableCopies:
    """Copies each value once, so that two functions which share a value also share its copy."""

    def __init__(self) -> None:
        #: The copy of each value, by the `id` of the original.
        self._copies: dict[int, object] = {}

    def namespace_of(self, function: FunctionType) -> dict[str, Any]:
        """Return the function's globals and enclosing variables, with copies of those it uses."""
        namespace = dict(function.__globals__)
        self._copies.setdefault(id(function), function)
        for name, value in values_used_by(function).items():
            namespace[name] = self._copy_once(value)
        return namespace

    def _copy_once(self, value: object) -> object:
        if id(value) not in self._copies:
            # The original is used if the value refers to itself, or cannot be copied.
            self._copies[id(value)] = value
            with suppress(Exception):
                self._copies[id(value)] = self._copy(value)
        return self._copies[id(value)]

    def _copy(self, value: object) -> object:
        if isinstance(value, FunctionType) and is_learner_file(value.__code__.co_filename):
            return self._copy_function(value)
        if isinstance(value, Tensor):
            return faithful_copy(value)
        return value if isinstance(value, ModuleType) else deepcopy(value)

    def _copy_function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        namespace = self.namespace_of(function)
        closure = tuple(CellType(namespace.get(name)) for name in code.co_freevars)
        defaults = deepcopy(function.__defaults__)
        copy = FunctionType(code, namespace, argdefs=defaults, closure=closure)
        copy.__kwdefaults__ = deepcopy(function.__kwdefaults__)
        return copy
