"""Run code and say which element of its result came from where."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import torch
from torch import Tensor

from checks.running.deadline import TooSlow, within
from checks.running.isolation import quietly, torch_state_kept
from checks.running.snippet import Snippet
from checks.running.tensors import (
    equal,
    faithful_copy,
    map_tensors,
    named_tensors,
    shares_memory,
    storage_id,
)
from checks.tracing.origins import Ledger, Origin, Source, offsets
from checks.tracing.probing import Probe, Untraceable, flat, precision_of, unflat
from checks.tracing.recorder import Exits, Recorder

MOST_ELEMENTS = 2_000
MOST_DIMENSIONS = 5
SECONDS = 8.0

Code = str | Callable[..., Any]
Position = int | Sequence[int]


@dataclass(frozen=True, eq=False)
class Trace:
    """What `trace` found."""

    #: The last expression's value, else the tensor that the code wrote to.
    result: Tensor
    #: The named tensors as they were before the code ran.
    inputs: dict[str, Tensor]
    #: The input that `result` is a view of, if any.
    view_of: str | None
    #: The input that `result` is, if the code wrote to it.
    written: str | None
    #: Anything that a reader of the links should know.
    notes: tuple[str, ...]
    _origins: Sequence[Origin] = field(repr=False)

    def sources(self, position: Position) -> dict[Source, float | None]:
        """The inputs behind one element, with weights. A weight is None where none exists."""
        return dict(self._origin(position).weights)

    def choosers(self, position: Position) -> set[Source]:
        """The index and mask entries that picked that element's sources."""
        return set(self._origin(position).choosers)

    def lost(self, position: Position) -> list[set[Source]]:
        """For each write to that element that another overwrote, its inputs and index entries."""
        return [set(origin.involved) for origin in self._origin(position).lost]

    def _origin(self, position: Position) -> Origin:
        places = tuple(position) if isinstance(position, Sequence) else (position,)
        shape = tuple(self.result.shape)
        if len(places) != len(shape) or any(not -n <= at < n for at, n in zip(places, shape)):
            raise IndexError(f"A result of shape {shape} has no position {places}.")
        index = 0
        for at, size in zip(places, shape):
            index = index * size + operator.index(at) % size
        return self._origins[index]


def positions(tensor: Tensor) -> list[tuple[int, ...]]:
    """Every position, in reading order."""
    return list(product(*map(range, tensor.shape)))


def trace(code: Code, **tensors: Any) -> Trace:
    """Run `code`, a string or a function, on copies of `tensors`, and follow every element.

    Values that are not tensors are passed on as they are. An error in the code is raised as is.
    """
    snippet = code if callable(code) else Snippet(code)
    for name, tensor in named_tensors(tensors).items():
        _refuse_undrawable(f"`{name}`", tensor, name)
    count = sum(tensor.numel() for tensor in named_tensors(tensors).values())
    if count > 3 * MOST_ELEMENTS:
        raise Untraceable(
            f"The inputs have {count:,} elements in all, and the limit is {3 * MOST_ELEMENTS:,}. "
            "Pass fewer, or slices of them."
        )
    try:
        with quietly():
            return within(SECONDS, lambda: _follow(snippet, faithful_copy(tensors, "cpu")))
    except TooSlow:
        raise TimeoutError(f"The code was stopped after {SECONDS:g} seconds.") from None


def _refuse_undrawable(subject: str, tensor: Tensor, name: str = "") -> None:
    if tensor.is_complex() or tensor.layout != torch.strided or tensor.is_meta:
        raise Untraceable(f"{subject} is a complex, sparse or meta tensor, and cannot be traced.")
    if tensor.ndim > MOST_DIMENSIONS:
        raise Untraceable(
            f"{subject} has {tensor.ndim} dimensions, and the limit is {MOST_DIMENSIONS}. "
            f"Take one item of it, such as `{name}[0]`."
        )
    if tensor.numel() > MOST_ELEMENTS:
        side = min(int(math.pow(200, 1 / tensor.ndim)), 20)
        cut = ", ".join(f":{side}" if size > side else ":" for size in tensor.shape)
        raise Untraceable(
            f"{subject} has {tensor.numel():,} elements, and the limit is {MOST_ELEMENTS:,}. "
            f"Try a slice, such as `{name}[{cut}]`."
        )


Runnable = Snippet | Callable[..., Any]


def _run(code: Runnable, names: dict[str, Any]) -> tuple[Any, Any]:
    """The code's value, and the thing that its last assignment named."""
    with torch_state_kept():
        if not isinstance(code, Snippet):
            return code(**names), None
        value, scope = code.run(names)
        return value, scope.get(code.target() or "")


def _follow(code: Runnable, names: dict[str, Any]) -> Trace:
    traced, exits = _record(code, names)
    inputs = traced.inputs
    places = [(storage_id(each), place) for each in inputs.values() for place in offsets(each)]
    if len(set(places)) < len(places) and traced.written is None:
        # Positions that share memory cannot be told apart by it. Parted copies tell them apart.
        parted = map_tensors(lambda each: each.detach().contiguous().clone(), names)
        try:
            again, _ = _record(code, parted)
        except RuntimeError:
            again = traced
        if equal(again.result, traced.result):
            traced = replace(traced, _origins=again._origins)
    return _through_python(code, names, traced, exits) if exits else traced


def _record(code: Runnable, names: dict[str, Any]) -> tuple[Trace, dict[str, bool]]:
    """The trace, and the inputs that became Python numbers, each with whether it may be data."""
    copies = faithful_copy(names)
    inputs, ledger = named_tensors(copies), Ledger()
    for name, tensor in reversed(inputs.items()):
        is_mask = tensor.dtype == torch.bool
        ledger.write(tensor, [Origin({(name, at): 1.0}, mask=is_mask) for at in positions(tensor)])
    recorder, exits = Recorder(ledger), Exits(ledger)
    with recorder, exits:
        value, target = _run(code, copies)

    changed = [each for each in inputs.values() if storage_id(each) in recorder.written]
    named = next((each for each in inputs.values() if each is target), None)
    ends_with_it = value is not None and not changed
    if value is None:
        aimed = target if isinstance(target, Tensor) else None
        latest = [*recorder.written.values()][-1:]
        value = next((each for each in (named, *changed, aimed, *latest) if each is not None), None)
    result = _as_tensor(value)
    _refuse_undrawable("The result", result)
    written = next((name for name, each in inputs.items() if each is result), None)
    if written and storage_id(result) not in recorder.written:
        if recorder.written and (named is result or ends_with_it):
            recorder.note(f"The write went into a copy, so `{written}` is unchanged.")
        else:
            written = None
    viewed = (name for name, each in inputs.items() if shares_memory(result, each))
    traced = Trace(
        result,
        named_tensors(names),
        None if written else next(viewed, None),
        written,
        tuple(recorder.notes),
        ledger.read(result),
    )
    linked = {name for origin in traced._origins for name, _ in origin.involved}
    maybe_data = {name: inputs[name].dtype != torch.bool for name in sorted(exits.names)}
    return traced, dict.fromkeys(sorted(recorder.read_as_numbers - linked), False) | maybe_data


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if value is None:
        raise ValueError("The code gives no tensor and writes to none. End it with an expression.")
    if isinstance(value, tuple | list) and value and isinstance(value[0], Tensor):
        raise ValueError(f"The code gives {len(value)} tensors. Pick one, for example with `[0]`.")
    raise ValueError(f"The code gives {value!r:.80}, which is not a tensor, so nothing is traced.")


def _through_python(
    code: Runnable, names: dict[str, Any], traced: Trace, exits: dict[str, bool]
) -> Trace:
    """Recover the links of data that left torch and came back, by probing the code as a whole."""

    def run(swaps: dict[str, Tensor]) -> Tensor:
        by_id = {id(traced.inputs[name]): swap for name, swap in swaps.items()}
        given = map_tensors(lambda each: by_id.get(id(each), each.detach()).clone(), names)
        value, target = _run(code, given)
        if traced.written:
            value = named_tensors(given)[traced.written]
        return flat([_as_tensor(target if value is None else value).view(traced.result.shape)])

    def is_data(name: str) -> bool:
        # An index stops working when it is made float, and data does not.
        try:
            return equal(run({name: traced.inputs[name].double()}), actual, 1e-4 * actual.abs())
        except Exception:
            return False

    actual = flat([traced.result])
    data = [name for name in exits if exits[name] and is_data(name)]
    origins = list(traced._origins)
    tensors = [traced.inputs[name] for name in data]
    sources = [(name, at) for name in data for at in positions(traced.inputs[name])]
    if sources:
        probe = Probe(
            lambda values: run(dict(zip(data, unflat(values, tensors)))),
            flat(tensors),
            range(len(sources)),
        )
        try:
            linear = probe.is_linear()
            precision = precision_of([traced.result])
            links = probe.weights(actual, precision) if linear else probe.dependence(far=False)
        except Exception:
            data, links = [], []
        weights = [{s: w for s, w in each.weights.items() if s[0] not in data} for each in origins]
        for output, source, weight in links:
            weights[output][sources[source]] = weight
        origins = [replace(each, weights=found) for each, found in zip(origins, weights)]
    notes = [
        f"`{name}` was read as plain Python numbers, so what those chose is not linked to it."
        for name in exits
        if name not in data
    ]
    return replace(traced, notes=(*traced.notes, *notes), _origins=origins)
