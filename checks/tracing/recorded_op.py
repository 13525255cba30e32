"""One finished torch operation, which can be run again on other values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from checks.runtime import operation_groups as groups
from checks.runtime.tensors import map_tensors
from checks.tracing import aten
from checks.tracing.aten import OperatorArguments
from checks.tracing.memory import Operand, StorageKind

if TYPE_CHECKING:
    from checks.runtime.torch_private import OpOverload

#: What torch may raise when an operation is run again with arguments that it does not accept.
RERUN_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, AttributeError)


@dataclass(eq=False)
class RecordedOp:
    """One call of an operator, with its arguments and outputs."""

    operator: OpOverload
    #: The arguments as they were before the call, with an `Operand` in place of each tensor.
    arguments: OperatorArguments
    outputs: list[Operand]
    is_random: bool = False
    #: If the call overwrote elements that it also read, this is their storage before the call.
    overlapped_storage: Operand | None = None
    #: For an indexed write, the final value of the element that each slot wrote to.
    final_values: Tensor | None = None

    @cached_property
    def name(self) -> str:
        return aten.name_of(self.operator)

    @cached_property
    def operands(self) -> dict[Operand, str]:
        """The tensors whose values the call read, each with the name of its parameter."""
        if self.name.startswith("new_") or self.name.endswith("_like"):
            return {}
        full_name = self.operator.overloadpacket.__name__
        ignores_self = full_name in groups.ATEN_OVERWRITES or self.name in ("copy", "fill")
        operands = {}
        for parameter, value in self.arguments.items():
            if parameter == "self" and ignores_self:
                continue
            items = value if isinstance(value, list | tuple) else [value]
            for item in items:
                if isinstance(item, Operand):
                    operands[item] = parameter
        return operands

    @cached_property
    def tracked_operands(self) -> list[Operand]:
        """The operands that depend on the inputs of the trace."""
        return [operand for operand in self.operands if operand.kind != StorageKind.CONSTANT]

    @property
    def source_operands(self) -> list[Operand]:
        """The tracked operands that give values."""
        return [operand for operand in self.tracked_operands if not self.is_chooser(operand)]

    @property
    def chooser_operands(self) -> list[Operand]:
        """The tracked operands that only choose values."""
        return [operand for operand in self.tracked_operands if self.is_chooser(operand)]

    def is_chooser(self, operand: Operand) -> bool:
        """Whether an operand only chooses values, as an index tensor, a mask or labels do."""
        parameter = self.operands[operand]
        if parameter in aten.CHOOSER_PARAMETERS:
            return True
        if parameter == "target":
            return not operand.dtype.is_floating_point
        return parameter == "self" and self.name == "bincount"

    def arguments_with(self, tensor_for: Callable[[Operand], Tensor]) -> OperatorArguments:
        """Return the arguments for `rerun`, with `tensor_for(operand)` in place of each operand.

        If the call had a `dtype` argument, that becomes float64.
        """
        arguments = map_tensors(tensor_for, self.arguments, Operand)
        if arguments.get("dtype"):
            arguments["dtype"] = torch.float64
        return arguments

    def rerun(self, arguments: OperatorArguments) -> list[Tensor]:
        """Run the operation out of place on other arguments, and return its outputs."""
        if aten.written_parameters(self.operator):
            substitute = aten.out_of_place(self.operator)
            return aten.call_with_named(self.operator, arguments, substitute)
        return aten.call_with_named(self.operator, arguments)
