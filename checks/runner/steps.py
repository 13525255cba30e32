"""Record the value that each site of an answer has in one call, and what is notable about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy
import torch
from torch import Tensor

from checks.runner.instrumentation import Listener
from checks.runner.plain_values import why_not_plain
from checks.runner.serialization import sendable
from checks.runtime.formatting import format_briefly, format_shape
from checks.runtime.tensors import shares_memory, storage_id, tensors_in, tensors_match
from checks.runtime.torch_private import is_transforming

#: With more steps than this, the earliest are dropped.
MAX_RECORDED_STEPS = 400
#: A value with more elements than this, or a sequence with more items, becomes a phrase.
MAX_RECORDED_ELEMENTS = 4000
MAX_RECORDED_ITEMS = 24

#: A string is a phrase that stands for any other value, such as "slice(0, 2, None)".
StepItem = Tensor | bool | int | float | str | None
StepValue = StepItem | tuple[StepItem, ...] | list[StepItem]
StepEvent = Literal[
    "raises",
    "caught",  # It raised an error that the answer's own `except` handled.
    "empty",  # It made an empty tensor from tensors that were not empty.
    "not finite",  # It made the first NaN or inf of a chain that reaches the result.
    "copies",  # It made a copy from a view of the first argument.
    "changes input",
]
#: The sites that were running, and then the step's own. So each call of a helper has its own steps.
StepKey = tuple[int, ...]


@sendable
@dataclass(frozen=True, eq=False)
class RecordedStep:
    site: int
    #: The sites that this one is inside, the outermost first. They can be in other functions.
    enclosing: tuple[int, ...]
    #: If the step ran several times, as in a loop, this is its last value.
    value: StepValue
    runs: int = 1
    events: tuple[StepEvent, ...] = ()


class _UsedTensor(NamedTuple):
    """A tensor that a running site has been given by one of its parts."""

    tensor: Tensor
    #: The step that made the NaN or inf in it, if it has one.
    origin: StepKey | None


class StepRecorder(Listener):
    def __init__(self, arguments: Sequence[object], read_only: Sequence[object]) -> None:
        """`read_only` has those of the `arguments` that the answer must not change."""
        super().__init__()
        self._steps: dict[StepKey, RecordedStep] = {}
        #: For each running site, by its depth, the tensors that its parts have given.
        self._used: dict[int, list[_UsedTensor]] = {}
        #: Each storage that holds a NaN or an inf, by its id. The tensor keeps the id in use.
        self._not_finite: dict[int, _UsedTensor] = {}
        self._first_input = next(tensors_in(arguments), None)
        self._unchanged_inputs = [(tensor, tensor.clone()) for tensor in tensors_in(read_only)]
        #: An inf is nothing unusual if the arguments have one. Then only NaN is followed.
        numbers = [torch.tensor(each) for each in arguments if isinstance(each, float)]
        self._follows_inf = not any(each.isinf().any() for each in tensors_in([arguments, numbers]))

    def enter(self, site: int) -> int:
        self._used[len(self.running)] = []
        return super().enter(site)

    def on_value(self, site: int, value: Any) -> Any:
        # Inside `vmap` or `grad`, a tensor's values cannot be read.
        if not is_transforming():
            self._record((*self.running, site), value)
        return value

    def catch(self, depth: int) -> None:
        if len(self.running) > depth:
            self._record_error("caught")
        super().catch(depth)

    def _record_error(self, event: StepEvent) -> None:
        """Record the innermost running site, which is the one that raised."""
        key = tuple(self.running)
        self._steps.pop(key, None)
        self._steps[key] = RecordedStep(key[-1], key[:-1], None, events=(event,))

    def _record(self, key: StepKey, value: object) -> None:
        depth = len(key) - 1
        used = self._used.get(depth, [])
        tensors = [tensor for tensor in tensors_in(value) if not why_not_plain(tensor)]
        made = [_UsedTensor(tensor, self._origin(key, tensor, used)) for tensor in tensors]
        if callable(value):
            # This is the `x.sum` of `x.sum(1)`, and the call uses `x`.
            self._used.setdefault(depth - 1, []).extend(used)
            return
        self._used.setdefault(depth - 1, []).extend(made)

        events = self._events(value, tensors, [each.tensor for each in used])
        step = RecordedStep(key[-1], key[:-1], _step_value(value), events=events)
        if earlier := self._steps.pop(key, None):
            lasting = tuple(event for event in earlier.events if event == "changes input")
            step = replace(step, runs=earlier.runs + 1, events=events + lasting)
        self._steps[key] = step
        if len(self._steps) > MAX_RECORDED_STEPS:
            del self._steps[next(iter(self._steps))]

    def _origin(self, key: StepKey, tensor: Tensor, used: list[_UsedTensor]) -> StepKey | None:
        """Return the step that made the NaN or inf in `tensor`, or None if it has neither."""
        if not tensor.is_floating_point():
            return None
        is_unusual = ~tensor.isfinite() if self._follows_inf else tensor.isnan()
        if not is_unusual.any():
            return None
        origins = [each.origin for each in used if each.origin]
        if not used and (known := self._not_finite.get(storage_id(tensor))):
            return known.origin
        origin = origins[0] if origins else key
        self._not_finite[storage_id(tensor)] = _UsedTensor(tensor, origin)
        return origin

    def _events(
        self, value: object, tensors: list[Tensor], used: list[Tensor]
    ) -> tuple[StepEvent, ...]:
        events: list[StepEvent] = []
        if isinstance(value, Tensor) and tensors:
            if used and value.numel() == 0 and all(tensor.numel() for tensor in used):
                events.append("empty")
            if not self._views_first_input(value) and any(map(self._views_first_input, used)):
                events.append("copies")
        if not all(tensors_match(now, before) for now, before in self._unchanged_inputs):
            events.append("changes input")
            self._unchanged_inputs = []
        return tuple(events)

    def _views_first_input(self, tensor: Tensor) -> bool:
        return self._first_input is not None and shares_memory(tensor, self._first_input)

    def steps_after_return(self, returned: object) -> tuple[RecordedStep, ...]:
        """Return the steps of a call that returned this value."""
        tensors = [tensor for tensor in tensors_in(returned) if not why_not_plain(tensor)]
        for key in {self._origin((), tensor, used=[]) for tensor in tensors}:
            if key in self._steps:
                step = self._steps[key]
                self._steps[key] = replace(step, events=(*step.events, "not finite"))
        return tuple(self._steps.values())

    def steps_after_error(self) -> tuple[RecordedStep, ...]:
        """Return the steps of a call that raised. The last one is the site that raised."""
        if self.running:
            self._record_error("raises")
        return tuple(self._steps.values())


def _step_value(value: object) -> StepValue:
    if not isinstance(value, tuple | list):
        return _step_item(value)
    elements = sum(tensor.numel() for tensor in tensors_in(value))
    if len(value) > MAX_RECORDED_ITEMS or elements > MAX_RECORDED_ELEMENTS:
        return f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)} items"
    items = [_step_item(item) for item in value]
    return items if isinstance(value, list) else tuple(items)


def _step_item(value: object) -> StepItem:
    if isinstance(value, Tensor):
        if adjective := why_not_plain(value):
            return f"a {adjective} tensor"
        if value.numel() > MAX_RECORDED_ELEMENTS:
            return f"shape {format_shape(value)}"
        return value.detach().as_subclass(Tensor).to("cpu", copy=True)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float):
        return float(value)
    if type(value) is int and value.bit_length() < 64:
        return value
    if isinstance(value, str | slice | range | torch.dtype | torch.device | numpy.generic):
        return format_briefly(value)
    return f"a value of type {type(value).__name__}"
