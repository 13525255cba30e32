"""One finished torch operation, which can be run again on other values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from checks.running.tensors import tensors_in
from checks.running.torch_private import parameters_of
from checks.tracing.origins import Ledger
from checks.tracing.probing import flat


@dataclass(frozen=True)
class Step:
    """A finished call. `arguments` are as they were before it, and the ledger knows them."""

    operation: Any
    arguments: dict[str, Any]
    written: Sequence[str]
    outputs: Sequence[Tensor]
    ledger: Ledger
    note: Callable[[str], None]

    @property
    def name(self) -> str:
        return self.operation.overloadpacket.__name__.removesuffix("_")

    @property
    def size(self) -> int:
        return sum(output.numel() for output in self.outputs)

    def call(self, arguments: dict[str, Any]) -> Tensor:
        """Make the call again with other arguments, and give its outputs as one vector."""
        schema = parameters_of(self.operation)
        places = [arguments[a.name] for a in schema if not a.kwarg_only and a.name in arguments]
        keywords = {
            a.name: arguments[a.name] for a in schema if a.kwarg_only and a.name in arguments
        }
        result = self.operation(*places, **keywords)
        outputs = flat([*tensors_in([arguments[name] for name in self.written] or result)])
        if len(outputs) != self.size:
            raise ValueError("The result's size depends on the values.")
        return outputs
