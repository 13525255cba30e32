"""The last resort, for small operations: change one input at a time and watch."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from checks.runtime.finite_differences import Link, Probe, flat, precision_of, unflat
from checks.runtime.tensors import map_tensors, tensors_in
from checks.tracing import operations
from checks.tracing.limits import MAX_PROBED, Budget, Untraceable
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule, runs
from checks.tracing.memory import Operand
from checks.tracing.recorded_op import Step


class Table(Rule):
    """Links that are listed. They number the operands' elements end to end."""

    def __init__(
        self, step: Step, number: int, operands: Sequence[Operand], links: list[Link]
    ) -> None:
        super().__init__(step, number)
        rows = np.array([(o, i, NO_WEIGHT if w is None else w) for o, i, w in links]).reshape(-1, 3)
        outputs, inputs, weights = rows[np.argsort(rows[:, 0], kind="stable")].T
        self.tables, first = {}, 0
        for each in operands:
            own = (first <= inputs) & (inputs < first + each.size)
            places = each.layout.offsets_of(inputs[own].astype(np.int64) - first)
            self.tables[each] = outputs[own].astype(np.int64), places, weights[own]
            first += each.size

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        for operand, (outputs, places, weights) in self.tables.items():
            starts = np.searchsorted(outputs, links.at)
            rows, found = runs(starts, np.searchsorted(outputs, links.at, "right") - starts, budget)
            yield Pull(operand, links[rows].to(places[found], weights[found]))

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        for operand, (outputs, places, _) in self.tables.items():
            yield Read(operand, wanted.flatten()[outputs], torch.from_numpy(places))


def nudged(step: Step, number: int) -> Table:
    """For an operation that autograd cannot follow."""
    operands, output = step.tracked, step.outputs[number]
    count = sum(each.size for each in operands)
    if max(count, output.size) > MAX_PROBED or any(map(step.steers, operands)) or step.is_random:
        raise NotImplementedError

    def run(values: Tensor) -> Tensor:
        swaps = dict(zip(operands, unflat(values.clone(), [each.values for each in operands])))
        given = step.given(
            lambda e: swaps.get(e, e.values if step.steers(e) else e.values.double())
        )
        return flat([step.again(given)[number].view(output.shape)])

    probe = Probe(run, flat([each.values for each in operands]), Budget().allow)
    if output.dtype.is_floating_point and probe.is_linear():
        return Table(step, number, operands, probe.weights(run(probe.values), 1e-9))
    return Table(step, number, operands, probe.dependence(not output.dtype.is_floating_point))


def overlapping(step: Step) -> Table:
    """What an overlapping write does depends on its dtype and layout, so the probe keeps both."""
    whole = step.overlapped
    assert whole is not None
    if whole.size > MAX_PROBED:
        raise Untraceable(
            "Source and target overlap, and what torch does then is undefined. Such a write is "
            f"followed only in a tensor of up to {MAX_PROBED:,} elements. Clone the source first."
        )

    def run(values: Tensor) -> Tensor:
        copy = values.to(whole.dtype, copy=True)

        def moved(each: Operand) -> Tensor:
            return each.layout.view(copy) if each.storage is whole.storage else each.values

        arguments = map_tensors(moved, step.arguments, Operand)
        return flat([*tensors_in(operations.call(step.operation, arguments))])

    probe = Probe(run, flat([whole.values]), Budget().allow)
    return Table(step, 0, [whole], probe.weights(run(probe.values), precision_of([whole.values])))
