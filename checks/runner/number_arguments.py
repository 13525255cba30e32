"""Find the tensors that a torch call reads as Python numbers, such as `n` in `x.topk(n)`.

A tensor of one element can stand for a size, a dimension or a fill value in almost any call. So
this module does not list those parameters. It watches which tensors torch reads.
"""

from typing import Any

from torch import Tensor

from checks.runner.protocol import Arguments
from checks.runtime import operation_groups as groups
from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import DispatchMode


class NumberArguments(DispatchMode):
    """While this mode is active, it records each tensor that torch reads as a number."""

    def __init__(self) -> None:
        super().__init__()
        self._read: list[Tensor] = []

    def __torch_dispatch__(
        self, func: Any, types: object, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = func.overloadpacket.__name__.removesuffix("_")
        if name in groups.ATEN_READ_NUMBERS:
            self._read += tensors_in(args)
        elif name in groups.ATEN_READ_FILL_VALUE:
            self._read += tensors_in(args[-1])
        return func(*args, **(kwargs or {}))

    def includes(self, tensor: Tensor) -> bool:
        return any(tensor is each for each in self._read)


def may_have_number_arguments(name: str, inputs: list[Tensor]) -> bool:
    """Whether the call could read one of its input tensors as a number. This is a quick test."""
    # The first tensor is the data, except in a call that makes a tensor from numbers.
    for tensor in inputs if name in groups.SIZE_FACTORIES else inputs[1:]:
        if tensor.ndim == 0 or (tensor.numel() == 1 and not tensor.is_floating_point()):
            return True
    return False
