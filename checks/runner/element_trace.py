"""Trace a few elements of an answer's result back to its arguments, with `checks.tracing`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy
from torch import Tensor

from checks.runner.serialization import sendable
from checks.runtime.tensors import NamedElement

#: The path lists at most this many calls, and for each at most this many elements.
MAX_PATH_CALLS = 30
MAX_PATH_ELEMENTS = 200

ElementIndex = tuple[int, ...]


@sendable
@dataclass(frozen=True)
class SourceElement:
    """An element of an argument that gave a result's element part of its value."""

    name: str
    index: ElementIndex
    #: The factor that it is multiplied by, or None if the dependence is not linear.
    weight: float | None


@sendable
@dataclass(frozen=True)
class UsedElements:
    """The elements of one tensor that a result's element depends on, as values or as indices."""

    #: The name of an argument, or the code of the call that made the tensor.
    code: str
    indices: tuple[ElementIndex, ...]
    values: tuple[bool | int | float, ...]


@sendable
@dataclass(frozen=True)
class ElementTrace:
    #: The sources of each element that was asked about. It is empty if the code cannot be traced.
    sources: tuple[tuple[SourceElement, ...], ...] = ()
    #: The path of the first of those elements: the arguments, and then each call in order.
    path: tuple[UsedElements, ...] = ()
    #: The arguments that were read as Python numbers. Their links may be missing.
    unfollowed: tuple[str, ...] = ()


def trace_elements(
    function: Callable[..., Tensor], arguments: dict[str, Any], flat_indices: Sequence[int]
) -> ElementTrace:
    """Run `function(**arguments)`, and trace the elements of its result at `flat_indices`."""
    # A check that passes never needs the tracer, so it does not pay for this import.
    from checks.tracing.backtracking import OpHistory, RulesByOutput
    from checks.tracing.execution import TracedCode, record
    from checks.tracing.limits import Budget

    code = TracedCode(function, arguments)
    recording = record(code.copy(), with_user_calls=True)
    recorder = recording.recorder
    result = recorder.memory.operand(recording.result)
    rules: RulesByOutput = {}
    history = OpHistory(recorder.inputs, recorder.ops, result, rules)
    origins = history.origins(numpy.array(flat_indices), Budget())

    first = origins[0]
    path = [
        _used_elements(name, name, tensor, [*first.weights, *first.choosers])
        for name, tensor in code.inputs.items()
    ]
    input_storages = {operand.storage for operand in recorder.inputs.values()}
    calls = [call for call in recording.user_calls if call.value.storage not in input_storages]
    # To find what the element used of a call's value, we treat that value as the only input.
    for call in calls[-MAX_PATH_CALLS:]:
        later = OpHistory({"value": call.value}, recorder.ops[call.op_count :], result, rules)
        [origin] = later.origins(numpy.array(flat_indices[:1]), Budget())
        elements = [*origin.weights, *origin.choosers]
        path.append(_used_elements(call.code, "value", call.value.values, elements))

    sources = tuple(
        tuple(SourceElement(*element, weight) for element, weight in origin.weights.items())
        for origin in origins
    )
    unfollowed = sorted({*recording.escaped_inputs, *recorder.read_as_ints})
    return ElementTrace(sources, tuple(used for used in path if used.indices), tuple(unfollowed))


def _used_elements(
    code: str, name: str, tensor: Tensor, elements: Iterable[NamedElement]
) -> UsedElements:
    """Keep those of `elements` that belong to `tensor`, which has this `name`."""
    indices = sorted({index for owner, index in elements if owner == name})[:MAX_PATH_ELEMENTS]
    return UsedElements(code, tuple(indices), tuple(tensor[index].item() for index in indices))
