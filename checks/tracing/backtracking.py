"""Go back through the recorded steps, from some elements of a tensor to the inputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isnan

import numpy as np
import torch
from torch import Tensor

from checks.runtime.finite_differences import FAILURES
from checks.runtime.isolation import known_state, quietly
from checks.runtime.storage import IntArray
from checks.tracing import operations
from checks.tracing.limits import Budget, Untraceable
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule
from checks.tracing.memory import Kind, Operand, Storage
from checks.tracing.origins import Origin, Source
from checks.tracing.recorded_op import Step
from checks.tracing.rules.batch_dims import Ranking, lanes_of
from checks.tracing.rules.differentiating import Differentiated
from checks.tracing.rules.embedding import Bags, Renorm
from checks.tracing.rules.moving import Listing, Lookup, Move
from checks.tracing.rules.perturbation import nudged, overlapping
from checks.tracing.rules.pointwise import Pointwise
from checks.tracing.rules.writing import Write

_BY_NAME: dict[str, type[Rule]] = {
    **dict.fromkeys(operations.READS, Lookup),
    **dict.fromkeys(operations.MOVES, Move),
    **dict.fromkeys(operations.WRITES, Write),
    **dict.fromkeys(operations.BAGS, Bags),
    **dict.fromkeys(("bincount", "max_unpool2d", "max_unpool3d"), Write),
    **dict.fromkeys(("nonzero", "repeat_interleave"), Listing),
    "embedding_renorm": Renorm,
}
_JUMPING = {"argmax", "argmin", "count_nonzero", "searchsorted", "bucketize", "multinomial"}


def rule_for(step: Step, number: int) -> Rule:
    name, output = step.name, step.outputs[number]
    if name == "as_strided_scatter":  # Its gradient is wrong, and a stand-in has other strides.
        raise Untraceable(f"`{name}` cannot be followed, so nothing is traced.")
    if step.overlapped is not None:
        return overlapping(step)
    if name in _BY_NAME and not number:
        return _BY_NAME[name](step, number)
    if operations.is_pointwise(step.operation) and (step.is_random or len(step.outputs) == 1):
        return Pointwise(step, number)
    lanes = lanes_of(step, number)
    if lanes and name not in operations.SCANS and "pool" not in name:
        is_position = number and output.dtype == torch.int64
        if is_position or output.dtype == torch.bool or name in _JUMPING | operations.OF_THE_WHOLE:
            return Ranking(step, number, lanes)
    elif lanes and number:
        # A position that comes with a value changes only with what can change that value.
        return Positions(rule_for(step, 0))
    try:
        if not step.is_random:
            return Differentiated(step, number, lanes)
    except FAILURES:
        pass
    try:
        return nudged(step, number)
    except FAILURES as error:
        raise Untraceable(f"`{name}` cannot be followed here, so nothing is traced.") from error


class Positions(Rule):
    """The indices of a pool or of `cummax`, linked to the elements that they name."""

    def __init__(self, values: Rule) -> None:
        self.values = values

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        return self.values.pull(links.to(links.at, NO_WEIGHT), budget)

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        return self.values.reads(wanted)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Questions come later, under whatever settings the caller then has."""
    with known_state(0), quietly(), np.errstate(all="ignore"):
        torch.set_anomaly_enabled(False)
        yield


class _Threads:
    """A position asked about has a thread of sources, one of choosers, and one a lost write."""

    def __init__(self, count: int) -> None:
        self.count = count
        #: The number of each lost write's thread, by its position, its step and its slot.
        self.lost: dict[tuple[int, int, int], int] = {}

    def onward(self, pull: Pull, step: int) -> Links:
        links = pull.links
        of_sources = links.thread < self.count
        if pull.role == "source":
            return links
        if pull.role == "chooser":
            thread = np.where(of_sources, links.thread + self.count, links.thread)
            return Links(thread, links.at, links.weight * NO_WEIGHT)
        assert pull.slots is not None
        links, slots = links[of_sources], pull.slots[of_sources].tolist()
        keys = ((asked, step, slot) for asked, slot in zip(links.thread.tolist(), slots))
        lost = [self.lost.setdefault(key, 2 * self.count + len(self.lost)) for key in keys]
        return Links(np.array(lost, np.int64), links.at, links.weight * NO_WEIGHT)


class History:
    """The steps that lead to one tensor. Making it raises if one of them cannot be followed."""

    def __init__(
        self,
        inputs: dict[str, Operand],
        steps: Sequence[Step],
        end: Operand,
        rules: dict[Operand, Rule | None],
    ) -> None:
        """The histories of one run share `rules`."""
        self.inputs, self.end = inputs, end
        #: The latest first. An output with no rule owes nothing to the inputs.
        self.path: list[tuple[Operand, Rule | None]] = []
        needed = {end.storage}
        with _undisturbed():
            for step in reversed(steps):
                used = [n for n, e in enumerate(step.outputs) if e.size and e.storage in needed]
                for number in used:
                    if (output := step.outputs[number]) not in rules:
                        linked = any(each.size for each in step.tracked)
                        rules[output] = rule_for(step, number) if linked else None
                    self.path.append((output, rules[output]))
                    needed.update(each.storage for each in step.tracked)

    def origins(self, positions: IntArray, budget: Budget) -> list[Origin]:
        """The origins of the elements at these flat positions."""
        count, threads = len(positions), _Threads(len(positions))
        pending: dict[Storage, list[Links]] = defaultdict(list)
        start = Links(np.arange(count), self.end.layout.offsets_of(positions), np.ones(count))
        pending[self.end.storage].append(start)

        def claimed(operand: Operand) -> Links:
            """Take the links that have got to the operand, as flat positions in it."""
            links = Links.joined(pending.pop(operand.storage))
            at = operand.layout.flat_indices_at(links.at)
            if (at < 0).any():
                pending[operand.storage].append(links[at < 0])
            return links.to(at)[at >= 0].merged()

        with _undisturbed():
            for number, (output, rule) in enumerate(self.path):
                if output.storage not in pending or not len(links := claimed(output)) or not rule:
                    continue
                budget.allow(len(links))
                for pull in rule.pull(links, budget):
                    onward = threads.onward(pull, -number)
                    if len(onward) and pull.operand.kind != Kind.CONSTANT:
                        pending[pull.operand.storage].append(onward)
            arrived = {n: claimed(e) for n, e in self.inputs.items() if e.storage in pending}
        budget.allow(sum(map(len, arrived.values())))

        found: dict[int, dict[Source, float | None]] = defaultdict(dict)
        for name, links in arrived.items():
            shape = self.inputs[name].shape
            columns = [each.tolist() for each in np.unravel_index(links.at, shape)] if shape else []
            places = zip(*columns) if shape else [()] * len(links)
            weights = links.weight.tolist()
            tidy = {each: float(f"{each:.12g}") for each in set(weights) if not isnan(each)}
            for thread, at, weight in zip(links.thread.tolist(), places, weights):
                found[thread][name, at] = tidy.get(weight)
        lost = defaultdict(list)
        for (asked, _, _), thread in sorted(threads.lost.items()):
            lost[asked].append(frozenset(found[thread]))
        return [Origin(found[at], frozenset(found[count + at]), lost[at]) for at in range(count)]

    def reads(self) -> dict[str, Tensor]:
        """For each input, which of its elements were read on the way to the end."""
        marks: dict[Storage, Tensor] = {}

        def claimed(operand: Operand) -> Tensor:
            seen = operand.layout.view(marks[operand.storage])
            if operand.layout.is_non_overlapping and operand.size == operand.storage.size:
                del marks[operand.storage]
                return seen
            wanted = seen.clone()
            seen.fill_(False)
            return wanted

        with _undisturbed():
            _mark(marks, Read(self.end, torch.tensor(True).expand(self.end.shape)))
            for output, rule in self.path:
                if output.storage in marks and (wanted := claimed(output)).numpy().any() and rule:
                    for read in rule.reads(wanted.contiguous()):
                        is_empty = not (read.operand.size and read.wanted.numel())
                        if read.operand.kind != Kind.CONSTANT and not is_empty:
                            _mark(marks, read)
            return {
                name: claimed(each)
                if each.storage in marks
                else torch.tensor(False).expand(each.shape)
                for name, each in self.inputs.items()
            }


def _mark(marks: dict[Storage, Tensor], read: Read) -> None:
    operand, wanted = read.operand, read.wanted.numpy()
    if operand.storage not in marks:
        marks[operand.storage] = torch.from_numpy(np.zeros(operand.storage.size, bool))
    flags = marks[operand.storage]
    if read.places is None and operand.layout.is_non_overlapping and wanted.shape == operand.shape:
        operand.layout.view(flags).logical_or_(read.wanted)
        return
    places = (operand.places if read.places is None else read.places).expand(wanted.shape)
    # Along a dimension that was expanded, every element is in the same place.
    repeated = tuple(dim for dim, stride in enumerate(places.stride()) if not stride)
    once = places[tuple(0 if dim in repeated else slice(None) for dim in range(places.ndim))]
    flags.numpy()[once.numpy()[wanted.any(repeated)]] = True
