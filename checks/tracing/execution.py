"""Run the code on copies of its inputs, and decide which tensor is its result."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from checks.runtime.eager import force_eager
from checks.runtime.isolation import preserve_torch_state
from checks.runtime.model_copies import copy_with_models, named_tensors_with_models
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import map_tensors, shares_memory
from checks.tracing.escapes import EscapeWatcher
from checks.tracing.limits import check_tensor_kind, check_tensor_size
from checks.tracing.recorder import OpRecorder
from checks.tracing.user_calls import UserCall, UserCallRecorder


class CodeOutcome(NamedTuple):
    #: What the function returned, or the value of the last expression. Otherwise it is None.
    value: object
    #: The object that the last assignment wrote to, such as `x` for `x[i] = 0`, or None.
    assigned: object


@dataclass(frozen=True)
class TracedCode:
    """The code to trace, with the values that it is run on."""

    code: Snippet | Callable[..., object]
    namespace: dict[str, Any]

    @classmethod
    def of(cls, code: str | Callable[..., object], namespace: dict[str, Any]) -> "TracedCode":
        return cls(code if callable(code) else Snippet(code), namespace)

    @property
    def inputs(self) -> dict[str, Tensor]:
        """The input tensors by name.

        A tensor of a module in `namespace` has a name such as `table.weight`. If the code itself
        is a module, its tensors have no prefix, as in `weight`.
        """
        if isinstance(self.code, nn.Module):
            return named_tensors_with_models({"": self.code} | self.namespace)
        return named_tensors_with_models(self.namespace)

    def copy(self) -> "TracedCode":
        """Copy every tensor and module to the CPU, so that running the copy changes nothing."""
        return TracedCode(*copy_with_models((self.code, self.namespace), "cpu"))

    def with_separate_inputs(self, new_values: dict[str, Tensor]) -> "TracedCode":
        """Make a copy in which each input is contiguous, and has a storage of its own.

        The inputs that are named in `new_values` get those values.
        """
        copy = TracedCode(self.code, map_tensors(Tensor.detach, self.namespace)).copy()
        for name, tensor in copy.inputs.items():
            values = new_values.get(name, tensor.detach())
            tensor.data = values.clone(memory_format=torch.contiguous_format)
        return copy

    def run(self) -> CodeOutcome:
        with force_eager():
            if isinstance(self.code, Snippet):
                value, scope = self.code.run(self.namespace)
                return CodeOutcome(value, assigned=scope.get(self.code.last_assigned_name() or ""))
            return CodeOutcome(self.code(**self.namespace), assigned=None)


@dataclass(frozen=True)
class Recording:
    """All that was recorded in one run of the code."""

    recorder: OpRecorder
    result: Tensor
    #: The name of the input that `result` is a view of, if any.
    view_of: str | None
    #: If `result` is itself an input that the code wrote to, this is the name of that input.
    written: str | None
    #: The names of the inputs whose values were read as Python or NumPy numbers. An entry is True
    #: if those numbers may have come back into torch as data, and not only as indices or masks.
    escaped_inputs: dict[str, bool]
    #: This is empty unless the user's calls were asked for.
    user_calls: list[UserCall]


def record(code: TracedCode, with_user_calls: bool = False) -> Recording:
    """Run `code` and record what it does. Pass a copy, because the run may change its inputs."""
    inputs = code.inputs
    recorder = OpRecorder(inputs)
    escape_watcher = EscapeWatcher(recorder.memory)
    call_recorder = UserCallRecorder(recorder)
    recording_calls = call_recorder if with_user_calls else nullcontext()
    with preserve_torch_state(), recorder, escape_watcher, recording_calls:
        outcome = code.run()

    result = require_tensor(_choose_result(outcome, inputs, recorder))
    check_tensor_kind(result)
    check_tensor_size("result", result.numel())
    call_recorder.mark_used([result])

    written = _name_among(inputs, result)
    if written and not _was_written(result, recorder):
        if _wrote_to_a_copy(result, outcome, inputs, recorder):
            recorder.add_note(f"The write went into a copy, so `{written}` is unchanged.")
        else:
            written = None
    result_storage = recorder.memory.operand(result).storage
    recorder.memory.finish(result_storage)

    # An input that was read as Python ints gets a note only if the result has no link to it.
    unlinked = recorder.read_as_ints - result_storage.involved_inputs
    escaped_inputs = dict.fromkeys(sorted(unlinked), False)
    for name in sorted(escape_watcher.escaped_inputs | recorder.read_as_floats):
        escaped_inputs[name] = inputs[name].dtype != torch.bool
    return Recording(
        recorder=recorder,
        result=result,
        view_of=None if written else _viewed_input(result, inputs),
        written=written,
        escaped_inputs=escaped_inputs,
        user_calls=call_recorder.calls,
    )


def _choose_result(outcome: CodeOutcome, inputs: dict[str, Tensor], recorder: OpRecorder) -> object:
    """Return the code's value, or else the tensor that it most likely meant to write to."""
    if outcome.value is not None:
        return outcome.value
    if _name_among(inputs, outcome.assigned) is not None:
        return outcome.assigned
    for tensor in inputs.values():
        if _was_written(tensor, recorder):
            return tensor
    if isinstance(outcome.assigned, Tensor):
        return outcome.assigned
    return next(reversed(recorder.written.values()), None)


def _wrote_to_a_copy(
    result: Tensor, outcome: CodeOutcome, inputs: dict[str, Tensor], recorder: OpRecorder
) -> bool:
    """Whether the code seems to have written to a copy of the input `result` by mistake.

    The caller has found that `result` itself did not change, as after `x[[0, 1]][0] = 5`.
    """
    if not recorder.written:
        return False
    if outcome.assigned is result:
        return True
    any_input_changed = any(_was_written(tensor, recorder) for tensor in inputs.values())
    return outcome.value is not None and not any_input_changed


def _was_written(tensor: Tensor, recorder: OpRecorder) -> bool:
    return recorder.memory.find(tensor) in recorder.written


def _name_among(inputs: dict[str, Tensor], value: object) -> str | None:
    return next((name for name, tensor in inputs.items() if tensor is value), None)


def _viewed_input(result: Tensor, inputs: dict[str, Tensor]) -> str | None:
    return next((name for name, tensor in inputs.items() if shares_memory(result, tensor)), None)


def require_tensor(value: object) -> Tensor:
    """Return `value` if it is a tensor. Otherwise raise an error that tells the user what to do."""
    if isinstance(value, Tensor):
        return value
    if value is None:
        raise ValueError("The code gives no tensor and writes to none. End it with an expression.")
    if isinstance(value, tuple | list) and value and isinstance(value[0], Tensor):
        raise ValueError(f"The code gives {len(value)} tensors. Pick one, for example with `[0]`.")
    raise ValueError(f"The code gives {value!r:.80}, which is not a tensor, so nothing is traced.")
