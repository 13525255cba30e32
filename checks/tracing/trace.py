"""Run code, and say which input elements each element of its result came from."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from checks.runtime.deadline import TimeLimitExceeded, run_with_time_limit
from checks.runtime.isolation import capture_output
from checks.runtime.tensors import NamedElement, tensors_match
from checks.tracing.backtracking import OpHistory, RulesByOutput
from checks.tracing.execution import Recording, TracedCode, record
from checks.tracing.limits import (
    MAX_HELD_ELEMENTS,
    MAX_TRACED_ELEMENTS,
    Budget,
    TooManyLinks,
    Untraceable,
    check_tensor_kind,
)
from checks.tracing.origins import Origin
from checks.tracing.outside_torch import OutsideLinks, find_outside_links

MAX_TRACE_SECONDS = 8.0
#: If no tensor has more elements than this, one pass tries to find the origins of all elements.
MAX_SINGLE_PASS_ELEMENTS = 20_000
#: The budget of that pass. Beyond it, each element's origin is found when it is asked for.
MAX_SINGLE_PASS_LINKS = 200_000
MAX_SINGLE_PASS_WORK = 5_000_000

CodeOrFunction = str | Callable[..., object]
#: The index of one element of a result. For a vector, it may be a plain int.
ResultIndex = int | Sequence[int]
_TraceOutput = TypeVar("_TraceOutput")


class OriginFinder:
    """Finds the origins of a result's elements when they are asked for."""

    def __init__(self, history: OpHistory, outside_links: OutsideLinks) -> None:
        self.history = history
        self.outside_links = outside_links
        #: The number of elements that this keeps in memory.
        self.held_elements = history.result.memory.held_elements
        #: The origin that was asked for last, under its flat index.
        self._latest: dict[int, Origin] = {}

    def origins(self, flat_indices: Sequence[int], budget: Budget) -> list[Origin]:
        """Find the origins of several elements, in one pass through the history."""
        recorded = self.history.origins(np.array(flat_indices, np.int64), budget)
        return [
            self.outside_links.apply_to(origin, flat_index)
            for flat_index, origin in zip(flat_indices, recorded)
        ]

    def origin(self, flat_index: int) -> Origin:
        if self._all_origins:
            return self._all_origins[flat_index]
        if flat_index not in self._latest:
            [origin] = self.origins([flat_index], Budget())
            self._latest = {flat_index: origin}
        return self._latest[flat_index]

    @cached_property
    def _all_origins(self) -> list[Origin]:
        """The origin of every element, or an empty list if that would cost too much."""
        result = self.history.result
        if result.memory.largest_size <= MAX_SINGLE_PASS_ELEMENTS:
            budget = Budget(MAX_SINGLE_PASS_LINKS, MAX_SINGLE_PASS_WORK)
            with suppress(TooManyLinks):
                return self.origins(range(result.size), budget)
        return []

    @cached_property
    def read_masks(self) -> dict[str, Tensor]:
        """A mask for each input, of the elements that were read to compute the result."""
        masks = self.history.read_masks()
        for name in self.outside_links.input_names:
            masks[name] = torch.zeros_like(masks[name]).contiguous()
        outside_sources = set[NamedElement]().union(*self.outside_links.weights.values())
        for name, index in outside_sources:
            masks[name][index] = True
        return masks


@dataclass(frozen=True, eq=False)
class Trace:
    """What `trace` found."""

    #: The last expression's value, else the tensor that the code wrote to.
    result: Tensor
    #: The named tensors as they were before the code ran.
    inputs: dict[str, Tensor]
    #: The input that `result` is a view of, if any.
    view_of: str | None
    #: If `result` is itself an input that the code wrote to, this is the name of that input.
    written: str | None
    #: Anything that a reader of the links should know.
    notes: tuple[str, ...]
    _origin_finder: OriginFinder = field(repr=False)

    def sources(self, position: ResultIndex) -> dict[NamedElement, float | None]:
        """Return the input elements that gave one element of the result its value, with weights.

        A weight is None if the dependence is not linear.
        """
        return dict(self._origin(position).weights)

    def choosers(self, position: ResultIndex) -> set[NamedElement]:
        """Return the elements of index tensors and masks that chose one element's sources."""
        return set(self._origin(position).choosers)

    def lost(self, position: ResultIndex) -> list[set[NamedElement]]:
        """Return a set for each write to one element that another write replaced.

        The set holds the sources and the choosers of the write that was lost.
        """
        return [set(write) for write in self._origin(position).lost]

    def _origin(self, position: ResultIndex) -> Origin:
        shape = self._origin_finder.history.result.shape
        return self._origin_finder.origin(_flat_index(position, shape))


def _flat_index(position: ResultIndex, shape: tuple[int, ...]) -> int:
    """Convert an index from the user, which may count from the end, to a flat index."""
    if isinstance(position, Tensor | np.ndarray):
        position = position.tolist()
    indices = tuple(position) if isinstance(position, Sequence) else (position,)
    pairs = list(zip(indices, shape))
    if len(indices) != len(shape) or not all(-size <= index < size for index, size in pairs):
        raise IndexError(f"A result of shape {shape} has no position {indices}.")
    flat_index = 0
    for index, size in pairs:
        flat_index = flat_index * size + operator.index(index) % size
    return flat_index


@dataclass(frozen=True)
class TracedCall:
    """One call that the code made, and the trace of the tensor that it returned or wrote to."""

    code: str
    #: This is "copy", "in place", or "view of" followed by an input or an earlier step.
    kind: str
    traced: Trace


def origin_finder_of(traced: Trace) -> OriginFinder:
    """Return the object behind a trace, which pictures use to ask about many elements at once."""
    return traced._origin_finder


def trace(code: CodeOrFunction, **tensors: Any) -> Trace:
    """Run `code`, a string or a function, on copies of `tensors`, and follow every element.

        trace("table(ids)", table=nn.Embedding(5, 2), ids=ids).sources((0, 1))

    A module is copied too, and its tensors go by names such as `table.weight`. Other values are
    passed on as they are. An error in the code is raised as is.
    """
    return _within_limits(_trace_result, TracedCode.of(code, tensors))


def trace_each_call(code: CodeOrFunction, tensors: dict[str, Any]) -> list[TracedCall]:
    """Trace each call that `code` makes, all the way back to the inputs."""
    return _within_limits(_trace_calls, TracedCode.of(code, tensors))


def _within_limits(work: Callable[[TracedCode], _TraceOutput], code: TracedCode) -> _TraceOutput:
    """Check the inputs, and then do the work silently and under the time limit."""
    _check_inputs(code.inputs)
    grad_enabled = torch.is_grad_enabled()
    try:
        # Leaving inference mode turns gradients on, so the caller's choice is restored after it.
        with capture_output(), torch.inference_mode(False), torch.set_grad_enabled(grad_enabled):
            return run_with_time_limit(MAX_TRACE_SECONDS, lambda: work(code))
    except TimeLimitExceeded:
        raise TimeoutError(f"The code was stopped after {MAX_TRACE_SECONDS:g} seconds.") from None


def _check_inputs(inputs: dict[str, Tensor]) -> None:
    for name, tensor in inputs.items():
        check_tensor_kind(tensor)
        # The user cannot pass a slice of a module's table, and a lookup reads little of it.
        if tensor.numel() > MAX_TRACED_ELEMENTS and not isinstance(tensor, nn.Parameter):
            raise Untraceable(
                f"`{name}` has {tensor.numel():,} elements, and the limit is "
                f"{MAX_TRACED_ELEMENTS:,}. Try a slice of it."
            )
    total = sum(tensor.numel() for tensor in inputs.values())
    if total > MAX_HELD_ELEMENTS:
        raise Untraceable(
            f"The inputs have {total:,} elements in all, and the limit is {MAX_HELD_ELEMENTS:,}. "
            "Pass fewer, or slices of them."
        )


def _trace_result(code: TracedCode) -> Trace:
    recording = record(code.copy())
    for_links = _recording_for_links(code, recording, with_user_calls=False)
    outside_links = find_outside_links(code, recording)
    recorder = for_links.recorder
    result = recorder.memory.operand(for_links.result)
    history = OpHistory(recorder.inputs, recorder.ops, result, rule_cache={})
    return Trace(
        result=recording.result,
        inputs=_original_inputs(code, recording),
        view_of=recording.view_of,
        written=recording.written,
        notes=_notes(recording, linked_inputs=outside_links.input_names),
        _origin_finder=OriginFinder(history, outside_links),
    )


def _trace_calls(code: TracedCode) -> list[TracedCall]:
    recording = record(code.copy(), with_user_calls=True)
    for_links = _recording_for_links(code, recording, with_user_calls=True)
    inputs = _original_inputs(code, recording)
    notes = _notes(recording, linked_inputs=())
    input_operands = recording.recorder.inputs
    # The owner of a storage is the first input that uses it, or else the call that made it.
    owners = {operand.storage: name for name, operand in reversed(input_operands.items())}
    rule_cache: RulesByOutput = {}

    traced_calls = []
    calls = zip(recording.user_calls, for_links.user_calls)
    for number, (call, call_for_links) in enumerate(calls, start=1):
        owner = owners.setdefault(call.value.storage, f"step {number}")
        written = view_of = None
        if call.in_place:
            kind = "in place"
            if owner in inputs and call.value.layout == input_operands[owner].layout:
                written = owner
            else:
                view_of = owner
        elif call.is_view:
            kind = f"view of {owner}"
            view_of = owner
        else:
            kind = "copy"
        ops = for_links.recorder.ops[: call_for_links.op_count]
        history = OpHistory(for_links.recorder.inputs, ops, call_for_links.value, rule_cache)
        origin_finder = OriginFinder(history, OutsideLinks())
        traced = Trace(call.value.values, inputs, view_of, written, notes, origin_finder)
        traced_calls.append(TracedCall(call.code, kind, traced))
    return traced_calls


def _recording_for_links(
    code: TracedCode, recording: Recording, with_user_calls: bool
) -> Recording:
    """Return a recording in which each input element has an offset of its own, if possible.

    Links cannot tell apart input elements that share memory. So the code is run again on separate
    copies, and that run is used if it gives the same result.
    """
    inputs = recording.recorder.inputs.values()
    share_storage = len({operand.storage for operand in inputs}) < len(inputs)
    overlap_themselves = not all(operand.layout.is_non_overlapping for operand in inputs)
    if recording.written is None and (share_storage or overlap_themselves):
        with suppress(RuntimeError):
            separate = record(code.with_separate_inputs({}), with_user_calls)
            same_calls = len(separate.user_calls) == len(recording.user_calls)
            if same_calls and tensors_match(separate.result, recording.result):
                return separate
    return recording


def _original_inputs(code: TracedCode, recording: Recording) -> dict[str, Tensor]:
    """Return copies of the inputs as they were before the code ran.

    The copies that the code ran on are reused if nothing has changed them, or can change them.
    """
    recorder = recording.recorder
    any_written = any(operand.storage in recorder.written for operand in recorder.inputs.values())
    if any_written or recording.escaped_inputs or recording.view_of:
        return code.copy().inputs
    return {name: operand.values for name, operand in recorder.inputs.items()}


def _notes(recording: Recording, linked_inputs: Sequence[str]) -> tuple[str, ...]:
    """Return the recorder's notes, and a note for each input that left torch and is not linked."""
    unlinked = [
        f"`{name}` was read as plain Python numbers, so what those chose is not linked to it."
        for name in recording.escaped_inputs
        if name not in linked_inputs
    ]
    return (*recording.recorder.notes, *unlinked)
