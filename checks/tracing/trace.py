"""Run code and say which element of its result came from where."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from checks.runtime.deadline import TooSlow, within
from checks.runtime.isolation import quietly
from checks.runtime.tensors import equal
from checks.tracing.backtracking import History
from checks.tracing.execution import Program, Run, record
from checks.tracing.limits import (
    MAX_ELEMENTS,
    MAX_HELD,
    Budget,
    TooManyLinks,
    Untraceable,
    refuse_exotic,
)
from checks.tracing.origins import Origin, Source
from checks.tracing.outside_torch import Detours, detours

SECONDS = 8.0
#: With no tensor larger than this, one pass finds the links of every position.
SMALL = 20_000

Code = str | Callable[..., Any]
Position = int | Sequence[int]


class Lineage:
    """Works out a result's links when they are asked for."""

    def __init__(self, history: History, detours: Detours) -> None:
        self.history, self.detours = history, detours
        #: How many elements it keeps in memory.
        self.held = history.end.memory.held
        self._latest: dict[int, Origin] = {}

    def origins(self, positions: Sequence[int], budget: Budget) -> list[Origin]:
        """For flat positions. One pass serves them all."""
        found = self.history.origins(np.array(positions, np.int64), budget)
        return [self.detours.mended(at, origin) for at, origin in zip(positions, found)]

    def origin(self, position: int) -> Origin:
        if self._all:
            return self._all[position]
        if position not in self._latest:
            self._latest = {position: self.origins([position], Budget())[0]}
        return self._latest[position]

    @cached_property
    def _all(self) -> list[Origin]:
        end = self.history.end
        if end.memory.largest <= SMALL:
            with suppress(TooManyLinks):
                return self.origins(range(end.size), Budget(200_000, 5_000_000))
        return []

    @cached_property
    def reads(self) -> dict[str, Tensor]:
        """For each input, which of its elements were read."""
        reads = self.history.reads()
        reads |= {name: torch.zeros_like(reads[name]).contiguous() for name in self.detours.names}
        for name, at in {each for found in self.detours.weights.values() for each in found}:
            reads[name][at] = True
        return reads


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
    _lineage: Lineage = field(repr=False)

    def sources(self, position: Position) -> dict[Source, float | None]:
        """The inputs behind one element, with weights. A weight is None where none exists."""
        return dict(self._origin(position).weights)

    def choosers(self, position: Position) -> set[Source]:
        """The index and mask entries that picked that element's sources."""
        return set(self._origin(position).choosers)

    def lost(self, position: Position) -> list[set[Source]]:
        """For each write to that element that another overwrote, its inputs and index entries."""
        return [set(each) for each in self._origin(position).lost]

    def _origin(self, position: Position) -> Origin:
        if isinstance(position, Tensor | np.ndarray):
            position = position.tolist()
        places = tuple(position) if isinstance(position, Sequence) else (position,)
        shape = self._lineage.history.end.shape
        if len(places) != len(shape) or any(not -n <= at < n for at, n in zip(places, shape)):
            raise IndexError(f"A result of shape {shape} has no position {places}.")
        index = 0
        for at, size in zip(places, shape):
            index = index * size + operator.index(at) % size
        return self._lineage.origin(index)


@dataclass(frozen=True)
class Stage:
    """One call in a chain, and the trace of what it gave."""

    code: str
    #: "copy", "in place", or "view of" and an input or an earlier step.
    kind: str
    traced: Trace


def lineage(traced: Trace) -> Lineage:
    return traced._lineage


def positions(tensor: Tensor) -> list[tuple[int, ...]]:
    """Every position, in reading order."""
    return list(product(*map(range, tensor.shape)))


def trace(code: Code, **tensors: Any) -> Trace:
    """Run `code`, a string or a function, on copies of `tensors`, and follow every element.

        trace("table(ids)", table=nn.Embedding(5, 2), ids=ids).sources((0, 1))

    A module is copied too, and its tensors go by names such as `table.weight`. Other values are
    passed on as they are. An error in the code is raised as is.
    """
    return _guarded(code, tensors, lambda program: _traced(program, record(program.copy())))


def stages(code: Code, tensors: dict[str, Any]) -> list[Stage]:
    """A trace for each call that `code` makes, each back to the inputs."""
    return _guarded(code, tensors, _stages)


def _guarded(code: Code, tensors: dict[str, Any], work: Callable[[Program], Any]) -> Any:
    program = Program.of(code, tensors)
    for name, tensor in program.inputs.items():
        refuse_exotic(tensor)
        # Nobody can slice a module's table, and a lookup reads little of it.
        if tensor.numel() > MAX_ELEMENTS and not isinstance(tensor, nn.Parameter):
            raise Untraceable(
                f"`{name}` has {tensor.numel():,} elements, and the limit is {MAX_ELEMENTS:,}. "
                "Try a slice of it."
            )
    if (count := sum(each.numel() for each in program.inputs.values())) > MAX_HELD:
        raise Untraceable(
            f"The inputs have {count:,} elements in all, and the limit is {MAX_HELD:,}. "
            "Pass fewer, or slices of them."
        )
    grad = torch.is_grad_enabled()
    try:
        with quietly(), torch.inference_mode(False), torch.set_grad_enabled(grad):
            return within(SECONDS, lambda: work(program))
    except TooSlow:
        raise TimeoutError(f"The code was stopped after {SECONDS:g} seconds.") from None


def _parted(program: Program, run: Run, by_call: bool = False) -> Run:
    """Positions that share memory cannot be told apart by it. Parted copies tell them apart."""
    inputs = run.recorder.inputs.values()
    shared = len({each.storage for each in inputs}) < len(inputs)
    if run.written is None and (
        shared or not all(each.layout.is_non_overlapping for each in inputs)
    ):
        with suppress(RuntimeError):
            again = record(program.with_inputs(lambda _, tensor: tensor), by_call)
            if equal(again.result, run.result) and len(again.calls) == len(run.calls):
                return again
    return run


def _before(program: Program, run: Run) -> dict[str, Tensor]:
    """The inputs as they were. The run's own copies will do, if nothing can change them."""
    recorder = run.recorder
    written = any(each.storage in recorder.written for each in recorder.inputs.values())
    if written or run.exits or run.view_of:
        return program.copy().inputs
    return {name: each.values for name, each in recorder.inputs.items()}


def _notes(run: Run, followed: Sequence[str]) -> tuple[str, ...]:
    left = [name for name in run.exits if name not in followed]
    text = "`{}` was read as plain Python numbers, so what those chose is not linked to it."
    return (*run.recorder.notes, *map(text.format, left))


def _traced(program: Program, run: Run) -> Trace:
    linked, found = _parted(program, run), detours(program, run)
    recorder = linked.recorder
    end = recorder.memory.operand(linked.result)
    links = Lineage(History(recorder.inputs, recorder.steps, end, {}), found)
    notes = _notes(run, found.names)
    return Trace(run.result, _before(program, run), run.view_of, run.written, notes, links)


def _stages(program: Program) -> list[Stage]:
    run = record(program.copy(), by_call=True)
    linked, inputs = _parted(program, run, by_call=True), _before(program, run)
    owners = {each.storage: name for name, each in reversed(run.recorder.inputs.items())}
    found, notes, rules = [], _notes(run, ()), dict[Any, Any]()
    for number, (call, twin) in enumerate(zip(run.calls, linked.calls), 1):
        owner = owners.setdefault(call.value.storage, f"step {number}")
        kind = "in place" if call.in_place else f"view of {owner}" if call.base else "copy"
        is_input = owner in inputs and call.value.layout == run.recorder.inputs[owner].layout
        written = owner if call.in_place and is_input else None
        view_of = owner if (call.base or call.in_place) and not written else None
        history = History(
            linked.recorder.inputs, linked.recorder.steps[: twin.after], twin.value, rules
        )
        traced = Trace(
            call.value.values, inputs, view_of, written, notes, Lineage(history, Detours())
        )
        found.append(Stage(call.code, kind, traced))
    return found
