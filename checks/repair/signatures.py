"""Match the arguments of a call in the source with torch's names for its parameters."""

import ast
import inspect
from functools import cache

import torch
import torch.nn.functional as F

from checks.repair.code import AnalyzedCode
from checks.repair.syntax import called_name, receiver_of
from checks.runtime.operations import operation_of
from checks.runtime.torch_private import schema_of

#: The usual names of torch's modules, which identify them when no values were recorded.
MODULE_NAMES = ("torch", "F", "torch.nn.functional")
#: Options that torch's Python bindings add to an operation, so that no schema lists them.
BINDING_OPTIONS: dict[str, dict[str, object]] = {"nonzero": {"as_tuple": False}}


def positional_parameters(code: AnalyzedCode, call: ast.Call) -> tuple[str, ...]:
    """Return the names of the parameters that the call's positional arguments can fill."""
    name = called_name(call)
    if _is_method_call(code, call):
        return operation_of(name).parameters[1:]
    if _is_only_in_functional(name):
        return tuple(inspect.signature(getattr(F, name)).parameters)
    return operation_of(name).parameters


def parameter_of(code: AnalyzedCode, call: ast.Call, argument: ast.AST) -> str:
    """Return the name of the parameter that a positional argument fills, or "" if it is unknown."""
    # A bare name, such as `max`, is a function of Python's or of the learner's.
    if receiver_of(call) is None or argument not in call.args:
        return ""
    names = positional_parameters(code, call)
    for name, given in zip(names, call.args):
        if given is argument:
            return name
    # A method that takes one list also takes its items as arguments, as `x.permute(1, 0)` does.
    return names[0] if len(names) == 1 else ""


def unused_options(code: AnalyzedCode, call: ast.Call) -> dict[str, object]:
    """Return each optional parameter that the call leaves out, with its default value."""
    given = {keyword.arg for keyword in call.keywords}
    given.update(positional_parameters(code, call)[: len(call.args)])
    defaults = _defaults(called_name(call), _is_method_call(code, call))
    return {name: default for name, default in defaults.items() if name not in given}


def _is_method_call(code: AnalyzedCode, call: ast.Call) -> bool:
    receiver = receiver_of(call)
    if receiver is None:
        return False
    return code.kind_of(receiver) != "other" and code.text_of(receiver) not in MODULE_NAMES


def _is_only_in_functional(name: str) -> bool:
    # `hasattr(torch, name)` would import a submodule of that name.
    return inspect.isfunction(getattr(F, name, None)) and name not in vars(torch)


@cache
def _defaults(function_name: str, is_method: bool) -> dict[str, object]:
    """Return the default value of each optional parameter, in any overload of the function."""
    if not is_method and _is_only_in_functional(function_name):
        parameters = inspect.signature(getattr(F, function_name)).parameters.values()
        return {each.name: each.default for each in parameters if each.default is not each.empty}
    name = operation_of(function_name).name
    defaults = dict(BINDING_OPTIONS.get(name, {}))
    packet = getattr(torch.ops.aten, name, None)
    if packet is None or not hasattr(packet, "overloads"):
        return defaults
    for overload in packet.overloads():
        for argument in schema_of(getattr(packet, overload)).arguments:
            # An optional string, such as `rounding_mode`, has no default in its own overload.
            if argument.has_default_value() or str(argument.type) == "Optional[str]":
                defaults.setdefault(argument.name, argument.default_value)
    return defaults
