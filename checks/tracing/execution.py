"""Run the code on copies of its inputs, and decide which tensor is its result."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from checks.runtime.eager import eagerly
from checks.runtime.isolation import torch_state_kept
from checks.runtime.model_copies import copy_with_models, named_with_models
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import map_tensors, shares_memory
from checks.tracing.limits import refuse_exotic, refuse_large
from checks.tracing.recorder import Exits, Recorder
from checks.tracing.user_calls import Call, Calls


@dataclass(frozen=True)
class Program:
    code: Snippet | Callable[..., Any]
    names: dict[str, Any]

    @classmethod
    def of(cls, code: str | Callable[..., Any], names: dict[str, Any]) -> "Program":
        return cls(code if callable(code) else Snippet(code), names)

    @property
    def inputs(self) -> dict[str, Tensor]:
        """A module that is itself the code has its tensors under their own names."""
        own = {"": self.code} if isinstance(self.code, nn.Module) else {}
        return named_with_models(own | self.names)

    def copy(self) -> "Program":
        return Program(*copy_with_models((self.code, self.names), "cpu"))

    def with_inputs(self, change: Callable[[str, Tensor], Tensor]) -> "Program":
        """A copy whose inputs have been changed, and no longer share memory."""
        separate = Program(self.code, map_tensors(Tensor.detach, self.names)).copy()
        for name, tensor in separate.inputs.items():
            tensor.data = change(name, tensor.detach()).clone(memory_format=torch.contiguous_format)
        return separate

    def run(self) -> tuple[Any, Any]:
        """The code's value, and the thing that its last assignment named."""
        with eagerly():
            if not isinstance(self.code, Snippet):
                return self.code(**self.names), None
            value, scope = self.code.run(self.names)
            return value, scope.get(self.code.target() or "")


@dataclass(frozen=True)
class Run:
    recorder: Recorder
    #: The copies that the code ran on, as it left them.
    inputs: dict[str, Tensor]
    result: Tensor
    view_of: str | None
    written: str | None
    #: The inputs that became Python numbers, each with whether it may have come back as data.
    exits: dict[str, bool]
    calls: list[Call]


def record(program: Program, by_call: bool = False) -> Run:
    """Run `program`, which must be a copy, since the code may change it."""
    inputs = program.inputs
    recorder = Recorder(inputs)
    memory, calls = recorder.memory, Calls(recorder)
    with torch_state_kept(), recorder, Exits(memory) as exits, calls if by_call else nullcontext():
        value, target = program.run()

    changed = [each for each in inputs.values() if memory.find(each) in recorder.written]
    named = next((each for each in inputs.values() if each is target), None)
    ends_with_it = value is not None and not changed
    if value is None:
        aimed = target if isinstance(target, Tensor) else None
        latest = [*recorder.written.values()][-1:]
        value = next((each for each in (named, *changed, aimed, *latest) if each is not None), None)
    result = as_tensor(value)
    refuse_exotic(result)
    refuse_large("result", result.numel())
    calls.use([result])
    written = next((name for name, each in inputs.items() if each is result), None)
    if written and memory.find(result) not in recorder.written:
        if recorder.written and (named is result or ends_with_it):
            recorder.note(f"The write went into a copy, so `{written}` is unchanged.")
        else:
            written = None
    memory.close(memory.operand(result).storage)
    viewed = (name for name, each in inputs.items() if shares_memory(result, each))
    as_numbers = recorder.read_as_numbers - memory.operand(result).storage.involved
    as_values = sorted(exits.names | recorder.read_as_data)
    maybe_data = {name: inputs[name].dtype != torch.bool for name in as_values}
    left = dict.fromkeys(sorted(as_numbers), False) | maybe_data
    return Run(
        recorder, inputs, result, None if written else next(viewed, None), written, left, calls.made
    )


def as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if value is None:
        raise ValueError("The code gives no tensor and writes to none. End it with an expression.")
    if isinstance(value, tuple | list) and value and isinstance(value[0], Tensor):
        raise ValueError(f"The code gives {len(value)} tensors. Pick one, for example with `[0]`.")
    raise ValueError(f"The code gives {value!r:.80}, which is not a tensor, so nothing is traced.")
