"""Recover the links of data that left torch and came back, by probing the code as a whole."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import product

from torch import Tensor

from checks.runtime.finite_differences import Probe, flat, precision_of, unflat
from checks.runtime.isolation import torch_state_kept
from checks.runtime.tensors import equal
from checks.tracing.execution import Program, Run, as_tensor
from checks.tracing.limits import MAX_PROBED, Budget, Untraceable
from checks.tracing.origins import Origin, Source


@dataclass(frozen=True)
class Detours:
    #: The inputs whose links were found in this way.
    names: tuple[str, ...] = ()
    #: Those links, by flat position in the result.
    weights: dict[int, dict[Source, float | None]] = field(default_factory=dict)

    def mended(self, position: int, origin: Origin) -> Origin:
        if not self.names:
            return origin
        others = {s: weight for s, weight in origin.weights.items() if s[0] not in self.names}
        return replace(origin, weights=others | self.weights.get(position, {}))


def detours(program: Program, first: Run) -> Detours:
    def run(swaps: dict[str, Tensor]) -> Tensor:
        changed = program.with_inputs(swaps.get)
        with torch_state_kept():
            value, target = changed.run()
        if first.written:
            value = changed.inputs[first.written]
        return flat([as_tensor(target if value is None else value).view(first.result.shape)])

    def is_data(name: str) -> bool:
        # An index stops working when it is made float, and data does not.
        try:
            return equal(run({name: inputs[name].detach().double()}), actual, 1e-4 * actual.abs())
        except Exception:
            return False

    if not any(first.exits.values()):
        return Detours()
    inputs, actual = program.inputs, flat([first.result])
    names = [name for name, maybe in first.exits.items() if maybe and is_data(name)]
    tensors = [inputs[name] for name in names]
    if sum(each.numel() for each in tensors) > MAX_PROBED:
        raise Untraceable(
            f"`{names[0]}` leaves torch as Python or NumPy numbers, which are followed only for up "
            f"to {MAX_PROBED:,} elements. Keep it a tensor, or try a slice."
        )
    sources = [(name, at) for name in names for at in product(*map(range, inputs[name].shape))]
    if not sources:
        return Detours()
    probe = Probe(
        lambda values: run(dict(zip(names, unflat(values, tensors)))), flat(tensors), Budget().allow
    )
    try:
        linear, precision = probe.is_linear(), precision_of([first.result])
        links = probe.weights(actual, precision) if linear else probe.dependence(far=False)
    except Exception:
        return Detours()
    weights: dict[int, dict[Source, float | None]] = defaultdict(dict)
    for output, source, weight in links:
        weights[output][sources[source]] = weight and round(weight, 12)
    return Detours(tuple(names), weights)
