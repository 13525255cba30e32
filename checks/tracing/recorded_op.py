"""One finished torch operation, which can be run again on other values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from checks.runtime.tensors import map_tensors, tensors_in
from checks.tracing import operations
from checks.tracing.memory import Kind, Operand


@dataclass(eq=False)
class Step:
    operation: Any
    #: As they were before the call, with an `Operand` for each tensor.
    arguments: dict[str, Any]
    outputs: list[Operand]
    is_random: bool = False
    #: Whether it wrote over something that it had yet to read, and the storage before it did.
    overlapped: Operand | None = None
    #: For a write by index, the value that each slot's cell ended with.
    landed: Tensor | None = None

    @cached_property
    def name(self) -> str:
        return operations.name_of(self.operation)

    @cached_property
    def operands(self) -> dict[Operand, str]:
        """Those whose values it read, each with the name of its argument."""
        if self.name.startswith("new_") or self.name.endswith("_like"):
            return {}
        fills = self.operation.overloadpacket.__name__ in operations.FILLS
        return {
            each: key
            for key, value in self.arguments.items()
            if not (key == "self" and (fills or self.name in ("copy", "fill")))
            for each in (value if isinstance(value, list | tuple) else [value])
            if isinstance(each, Operand)
        }

    @cached_property
    def tracked(self) -> list[Operand]:
        return [each for each in self.operands if each.kind != Kind.CONSTANT]

    def steers(self, operand: Operand) -> bool:
        key = self.operands[operand]
        labels = key == "target" and not operand.dtype.is_floating_point
        return key in operations.STEERING or labels or (key, self.name) == ("self", "bincount")

    def given(self, value_of: Callable[[Operand], Tensor]) -> dict[str, Any]:
        """The arguments, for a call in float64 or on other stand-ins."""
        arguments = map_tensors(value_of, self.arguments, Operand)
        return arguments | ({"dtype": torch.float64} if arguments.get("dtype") else {})

    def again(self, arguments: dict[str, Any]) -> list[Tensor]:
        """Make the call with other arguments, and write to none of them."""
        writes = operations.written_by(self.operation)
        function = operations.functional(self.operation) if writes else None
        return [*tensors_in(operations.call(self.operation, arguments, function))]
