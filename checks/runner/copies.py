"""Copy what a learner's function can reach, so that running the function changes only the copies.

`deepcopy` is not enough. It shares functions, classes and modules, and through those the code would
reach the notebook's own variables.
"""

import builtins
import copyreg
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum, EnumType
from functools import cached_property
from importlib.util import find_spec
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    WrapperDescriptorType,
)
from typing import Any

import numpy
import torch
from torch import Tensor, nn

from checks.runner import computing
from checks.runner.side_effects import SideEffect, stop_call, watch_attributes
from checks.runner.source import values_used_by
from checks.runner.stand_ins import Unusable, read_only_module, unusable
from checks.runtime.frames import is_learner_file
from checks.runtime.tensors import faithful_copy

IMMUTABLE_TYPES = {
    *(NoneType, bool, int, float, complex, str, bytes, range, object),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format, torch.Size),
}
C_FUNCTION_TYPES = (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType, numpy.ufunc)
#: The bit of a class's `__flags__` which says that its attributes cannot be assigned.
IMMUTABLE_CLASS_FLAG = 1 << 8
PICKLE_PROTOCOL = 4


class LazyNamespace(dict[str, Any]):
    """A function's globals. A name that is missing gets its value from `look_up`."""

    def __init__(self, look_up: Callable[[str], object], values: Mapping[str, object]) -> None:
        super().__init__(values)
        self._look_up = look_up

    def __missing__(self, name: str) -> object:
        return self.setdefault(name, self._look_up(name))

    def extended(self, values: Mapping[str, object]) -> "LazyNamespace":
        """Return a separate namespace that has `values` too."""
        return LazyNamespace(self.__getitem__, {**self, **values})


class VariableCopies:
    """Copies each value once, so that two functions which share a value also share its copy.

    With `pure`, a module is replaced by a read-only one, and a value that cannot be copied is
    replaced by one that stops the call. Otherwise those values are used as they are.
    """

    def __init__(self, pure: bool) -> None:
        self.pure = pure
        #: The classes and functions that are not copied, although their attributes can be assigned.
        self.shared: list[object] = [Tensor]
        #: Each original and its copy, by the original's `id`. Keeping the original reserves the id.
        self._copies: dict[int, tuple[object, Any]] = {id(Tensor): (Tensor, Tensor)}
        #: The globals of each notebook or module of the learner's, and their copy.
        self._globals: list[tuple[dict[str, Any], LazyNamespace]] = []

    def namespace_of(self, function: FunctionType) -> LazyNamespace:
        """Return copies of the function's globals and enclosing variables."""
        if self.pure and _has_learner_method(Tensor):
            stop_call("can reach a method that was added to `Tensor`")
        used = {name: self.copy(value) for name, value in values_used_by(function).items()}
        return self._copy_globals(function.__globals__).extended(used)

    def copy_argument(self, value: Any) -> Any:
        """Copy the parts of an argument that `faithful_copy` has not copied."""
        if type(value) in (list, tuple):
            return type(value)([self.copy_argument(item) for item in value])
        if type(value) is dict:
            return {key: self.copy_argument(item) for key, item in value.items()}
        return value if isinstance(value, Tensor) else self.copy(value)

    def copy(self, value: Any) -> Any:
        if type(value) in IMMUTABLE_TYPES:
            return value
        if id(value) not in self._copies:
            try:
                self._remember(value, self._make_copy(value))
            except (Exception, SideEffect):
                self._remember(value, self._refuse(value))
            except BaseException:  # The time limit must not leave half a copy behind.
                self._copies.pop(id(value), None)
                raise
        return self._copies[id(value)][1]

    def _remember(self, value: object, copy: Any) -> Any:
        """Record a copy. Do so before copying its parts, since one of them may refer to it."""
        self._copies[id(value)] = (value, copy)
        return copy

    def _refuse(self, value: object) -> object:
        return unusable(_full_name(value)) if self.pure else value

    def _make_copy(self, value: Any) -> object:
        if isinstance(value, ModuleType):
            return read_only_module(value, self.copy) if self.pure else value
        if type(value) in (Tensor, nn.Parameter):
            return _copy_tensor(value)
        if type(value) is tuple:
            return tuple([self.copy(item) for item in value])
        if _is_bound_method(value):
            return self._copy_method(value)
        if isinstance(value, type):
            return self._copy_class(value) if _is_learner_class(value) else self._share(value)
        if isinstance(value, C_FUNCTION_TYPES) or _is_library_global(value):
            return self._share(value)
        if isinstance(value, FunctionType):
            return self._copy_function(value)
        if isinstance(value, CellType):
            return self._copy_cell(value)
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self.copy(value.__func__))
        if isinstance(value, property):
            return property(*self.copy((value.fget, value.fset, value.fdel)))
        if hasattr(type(value), "cache_info"):  # A function with `lru_cache` runs without it.
            return self.copy(value.__wrapped__)
        return self._copy_instance(value)

    def _share(self, value: Any) -> object:
        """Return a library's own class or function, if the code may use it."""
        name = _full_name(value)
        if not self.pure:
            return value
        if not computing.only_computes(name) or _has_learner_method(value):
            return self._refuse(value)
        if computing.SPARSE_CONSTRUCTOR.fullmatch(name):
            return computing.with_checked_indices(value)
        is_immutable_class = isinstance(value, type) and value.__flags__ & IMMUTABLE_CLASS_FLAG
        if hasattr(value, "__dict__") and not is_immutable_class:
            self.shared.append(value)
            watch_attributes(value)
        return value

    def _copy_globals(self, variables: dict[str, Any]) -> LazyNamespace:
        def look_up(name: str) -> object:
            return self.copy(variables[name]) if name in variables else self._builtins[name]

        for original, copy in self._globals:
            if original is variables:
                return copy
        # Code that is not in a function, such as a default value, ignores `__missing__` in its
        # globals. It finds those names through its builtins.
        visible = {name: value for name, value in self._builtins.items() if name not in variables}
        start = {"__name__": variables.get("__name__", "")}
        copy = LazyNamespace(look_up, {**start, "__builtins__": LazyNamespace(look_up, visible)})
        self._globals.append((variables, copy))
        return copy

    @cached_property
    def _builtins(self) -> dict[str, Any]:
        if not self.pure:
            return vars(builtins)
        copies = {name: self.copy(value) for name, value in vars(builtins).items()}
        # IPython's `display` shows output, as `print` does.
        copies.update(__import__=self._import, display=print)
        return {**copies, computing.METHOD_CHECK_NAME: computing.checked_method}

    def _import(self, name: str, *arguments: Any, **keywords: Any) -> object:
        package = name.partition(".")[0]
        if package and package not in sys.modules and package not in sys.stdlib_module_names:
            spec = find_spec(package)
            if spec and spec.has_location and is_learner_file(str(spec.origin)):
                stop_call(f"runs the module `{package}`")
        return self.copy(builtins.__import__(name, *arguments, **keywords))

    def _copy_function(self, function: FunctionType) -> object:
        """Copy a learner's function, or one that a library has made, such as a decorator's."""
        code = function.__code__
        namespace = function.__globals__
        is_learners = is_learner_file(code.co_filename)
        if is_learners:
            namespace = self._copy_globals(namespace)
        elif not computing.only_computes(f"{namespace.get('__name__')}.{code.co_qualname}"):
            return self._refuse(function)
        closure = self.copy(function.__closure__)
        copy = self._remember(function, FunctionType(code, namespace, closure=closure))
        copy.__defaults__ = self.copy(function.__defaults__)
        copy.__kwdefaults__ = self.copy(function.__kwdefaults__)
        vars(copy).update(self.copy(vars(function)))
        return copy

    def _copy_cell(self, cell: CellType) -> CellType:
        copy = self._remember(cell, CellType())
        with suppress(ValueError):  # The variable has no value yet.
            copy.cell_contents = self.copy(cell.cell_contents)
        return copy

    def _copy_method(self, method: Any) -> object:
        owner = self.copy(method.__self__)
        if isinstance(owner, Unusable):
            return owner
        if isinstance(method, MethodType) and isinstance(method.__func__, FunctionType):
            return MethodType(self.copy(method.__func__), owner)
        return getattr(owner, method.__name__)

    def _copy_class(self, original: type) -> type:
        attributes = vars(original)
        metaclass = self.copy(type(original))
        bases = self.copy(original.__bases__)
        body = metaclass.__prepare__(original.__name__, bases)
        body["__module__"] = original.__module__
        for name in attributes.keys() & {"__slots__", "__orig_bases__"}:
            body[name] = attributes[name]
        if isinstance(original, EnumType):  # An enum can get its members only when it is made.
            members: Mapping[str, Enum] = original.__members__
            for name, member in members.items():
                body[name] = self.copy(member.value)
        copy = self._remember(original, metaclass(original.__name__, bases, body))
        for name in attributes.keys() - vars(copy).keys():
            value = attributes[name]
            # Python's own records, such as `__dataclass_fields__`, are compared by identity.
            is_record = name.startswith("__") and not hasattr(value, "__get__")
            setattr(copy, name, value if is_record else self.copy(value))
        return copy

    def _copy_instance(self, value: Any) -> object:
        """Copy an object in the way that `pickle` would rebuild it."""
        kind = type(value)
        may_copy = _is_learner_class(kind) or computing.only_computes(_full_name(kind))
        if not may_copy or isinstance(value, Tensor):
            return self._refuse(value)
        reducer = copyreg.dispatch_table.get(kind)
        recipe: Any = reducer(value) if reducer else value.__reduce_ex__(PICKLE_PROTOCOL)
        if isinstance(recipe, str):  # The object is a constant of its library.
            return value
        make, arguments, state, items, entries = (*recipe, None, None, None)[:5]
        copy = self._remember(value, self.copy(make)(*self.copy(arguments)))
        if state is not None:
            _set_state(copy, self.copy(state))
        for item in items or ():
            copy.append(self.copy(item))
        for key, item in entries or ():
            copy[self.copy(key)] = self.copy(item)
        return copy


def _set_state(instance: Any, state: Any) -> None:
    if hasattr(type(instance), "__setstate__"):
        instance.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, value in {**(attributes or {}), **slots}.items():
        object.__setattr__(instance, name, value)


def _copy_tensor(tensor: Tensor) -> Tensor:
    copy = faithful_copy(tensor)
    return nn.Parameter(copy, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else copy


def _full_name(value: Any) -> str:
    """Name a class or a function, with the module that defines it. Name any other value's class."""
    is_named = (isinstance(value, type) or inspect.isroutine(value)) and hasattr(value, "__name__")
    if not is_named:
        value = type(value)
    home = getattr(value, "__objclass__", None) or value
    return f"{getattr(home, '__module__', None) or 'builtins'}.{value.__name__}"


def _is_bound_method(value: object) -> bool:
    if isinstance(value, BuiltinFunctionType):
        owner = value.__self__
        return not isinstance(owner, type | ModuleType) and hasattr(type(owner), value.__name__)
    return isinstance(value, MethodType)


def _library_module(name: object) -> ModuleType | None:
    """Return the module that has this name, unless it is the notebook or the learner's own."""
    module = sys.modules.get(name) if isinstance(name, str) else None
    if module is None or name == "__main__":
        return None
    file = vars(module).get("__file__")
    return None if file and is_learner_file(file) else module


def _is_library_global(value: object) -> bool:
    """Whether `value` is a function that a library defines at the top level of a module."""
    if not inspect.isroutine(value):
        return False
    module = _library_module(getattr(value, "__module__", None))
    return module is not None and vars(module).get(getattr(value, "__name__", "")) is value


def _is_learner_class(kind: type) -> bool:
    if kind.__flags__ & IMMUTABLE_CLASS_FLAG:
        return False
    if kind.__module__ == "builtins":  # So is a class that `exec` defines without a `__name__`.
        return vars(builtins).get(kind.__name__) is not kind
    return _library_module(kind.__module__) is None


def _has_learner_method(value: object) -> bool:
    """Whether the learner has added a method to a library's class. The method cannot be copied."""
    if not isinstance(value, type) or value.__flags__ & IMMUTABLE_CLASS_FLAG:
        return False
    return any(
        isinstance(method, FunctionType)
        and is_learner_file(method.__code__.co_filename)
        and _library_module(method.__globals__.get("__name__")) is None
        for kind in value.__mro__
        for method in vars(kind).values()
    )
