"""The calls that the code makes as its author wrote them, for stepping through."""

import sys
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from checks.runtime.call_site import running_text
from checks.runtime.frames import is_learner_code, stack_from
from checks.runtime.tensors import tensors_in
from checks.runtime.torch_private import is_transforming, unrecorded
from checks.tracing.limits import Untraceable
from checks.tracing.memory import Operand
from checks.tracing.recorder import Recorder

MAX_CALLS = 200


@dataclass
class Call:
    code: str
    #: What it gave or wrote to. Of several tensors, the one that is used next.
    value: Operand
    #: How many operations had been recorded by its end.
    after: int
    in_place: bool
    #: The operand that `value` is a view of, if any.
    base: Operand | None


class Calls(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder
        self.made: list[Call] = []
        #: The tensors of calls that gave several, until one of them is used.
        self._undecided: dict[int, tuple[Call, Tensor, Operand]] = {}

    def use(self, tensors: list[Tensor]) -> None:
        for tensor in tensors:
            if id(tensor) in self._undecided:
                call, _, value = self._undecided[id(tensor)]
                call.value = value
                self._undecided = {k: e for k, e in self._undecided.items() if e[0] is not call}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        memory, steps = self.recorder.memory, self.recorder.steps
        name, given = getattr(func, "__name__", ""), [*tensors_in((args, kwargs))]
        self.recorder.latest_target = None
        result = func(*args, **(kwargs or {}))
        outputs = [args[0]] if name == "__setitem__" else [*tensors_in(result)]
        if not outputs or is_transforming() or not all(map(memory.find, outputs)):
            return result
        if len(self.made) == MAX_CALLS:
            raise Untraceable(
                f"The code makes more than {MAX_CALLS} calls, which is the limit for `steps=True`."
            )
        self.use(given)
        with unrecorded():
            values = [memory.keep(memory.operand(each)) for each in outputs]
            storage = values[0].storage
            base = next((memory.operand(e) for e in given if memory.find(e) is storage), None)
        in_place = self.recorder.latest_target is storage and base is not None
        call = Call(_written(name), values[0], len(steps), in_place, None if in_place else base)
        self.made.append(call)
        if len(outputs) > 1:
            self._undecided |= {id(e): (call, e, value) for e, value in zip(outputs, values)}
        return result


def _written(name: str) -> str:
    """The call as it stands in the code. One made inside a library also gives its own name."""
    frames = [*stack_from(sys._getframe(2))]
    own = next((frame for frame in frames if is_learner_code(frame)), None)
    text = running_text(own) if own else ""
    inside = own is None or any(
        each.f_code.co_name == "forward" for each in frames[: frames.index(own)]
    )
    return f"{name}, in {text}" if text and inside else text or name
