"""Read the schemas of ATen operators, and call them with arguments by name.

ATen operators are torch's operations below autograd, where `x[i]` is `index` and `F.unfold` is
`im2col`. An `OpOverload` is one signature of an operator, such as `torch.ops.aten.add.Tensor`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from checks.runtime import operation_groups as groups
from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import schema_of

if TYPE_CHECKING:
    from checks.runtime.torch_private import OpOverload

#: An operator's arguments by name. The type of each depends on the operator's schema.
OperatorArguments = dict[str, Any]

#: The parameters that choose which values are used, and give no values themselves.
CHOOSER_PARAMETERS = frozenset({"index", "indices", "mask", "condition", "offsets", "lengths"})


def name_of(operator: OpOverload) -> str:
    """Return the operation's name, without the `_` that marks an in-place call."""
    name = operator.overloadpacket.__name__
    return name if name.endswith("__") else name.removesuffix("_")


def out_of_place(operator: OpOverload) -> Callable[..., object]:
    """Return the form of an operation that writes to none of its arguments."""
    return getattr(getattr(torch.ops, operator.namespace), name_of(operator))


@cache
def is_pointwise(operator: OpOverload) -> bool:
    """Whether each element of the result depends only on the matching element of each operand."""
    name = name_of(operator)
    if torch.Tag.pointwise in operator.tags or name in groups.ATEN_UNTAGGED_POINTWISE:
        return True
    # Some overloads lack the tag that the default out-of-place overload has.
    overloads = getattr(getattr(torch.ops, operator.namespace), name, None)
    default = getattr(overloads, "default", None)
    return default is not None and torch.Tag.pointwise in default.tags


@cache
def parameters(operator: OpOverload) -> list[torch.Argument]:
    """Return the description of each parameter in the operator's schema."""
    return list(schema_of(operator).arguments)


@cache
def written_parameters(operator: OpOverload) -> list[str]:
    """Name the parameters whose tensors the operator writes to."""
    return [
        parameter.name
        for parameter in parameters(operator)
        if parameter.alias_info and parameter.alias_info.is_write
    ]


@cache
def out_parameters(operator: OpOverload) -> set[str]:
    """Name the parameters that only receive a result, such as `out`."""
    keyword_only = {parameter.name for parameter in parameters(operator) if parameter.kwarg_only}
    return keyword_only.intersection(written_parameters(operator))


def bind_arguments(
    operator: OpOverload, args: Sequence[object], kwargs: Mapping[str, object]
) -> OperatorArguments:
    """Return all the arguments of a call by name, including those left at their defaults."""
    schema = parameters(operator)
    given = {parameter.name: value for parameter, value in zip(schema, args)}
    given.update(kwargs)
    return {
        parameter.name: given.get(parameter.name, parameter.default_value) for parameter in schema
    }


def call_with_named(
    operator: OpOverload,
    arguments: OperatorArguments,
    substitute: Callable[..., object] | None = None,
) -> list[Tensor]:
    """Call an operator with arguments from `bind_arguments`, and list the tensors that it returns.

    If there is a `substitute`, it is called in place of the operator, with the same arguments.
    """
    args = []
    kwargs = {}
    for parameter in parameters(operator):
        if parameter.name not in arguments:
            continue
        if parameter.kwarg_only:
            kwargs[parameter.name] = arguments[parameter.name]
        else:
            args.append(arguments[parameter.name])
    function = substitute or operator
    return list(tensors_in(function(*args, **kwargs)))
