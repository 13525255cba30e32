"""Find the links of an operation that takes no index, by probing it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from checks.running.tensors import laid_out_like, map_tensors, storage_id, tensors_in, whole_storage
from checks.tracing.addressing import numbered
from checks.tracing.origins import CONSTANT, Origin, chosen_by, combine, offsets
from checks.tracing.probing import MOST_LINKS, Link, Probe, Untraceable, flat, precision_of, unflat
from checks.tracing.step import Step

STEERING = ("index", "indices", "mask", "condition")
PROBE_FAILURES = (RuntimeError, IndexError, ValueError)


#: The links, the origins of the inputs that they number, and the tensors that were held fixed.
Linked = tuple[list[Link], list[Origin], list[Tensor]]


def origins_from(
    step: Step, links: list[Link], inputs: list[Origin], held: list[Tensor]
) -> list[Origin]:
    terms = defaultdict(list)
    for output, source, weight in links:
        terms[output].append((inputs[source], weight))
    origins = [combine(terms[output]) for output in range(step.size)]
    for tensor in held:
        entries = step.ledger.read(tensor)
        for output, at in enumerate(_broadcast(tensor, step.outputs[0])):
            origins[output] = chosen_by(origins[output], [entries[at]])
    if all(output.dtype == torch.bool for output in step.outputs):
        return [origin if origin is CONSTANT else replace(origin, mask=True) for origin in origins]
    return origins


def _broadcast(tensor: Tensor, output: Tensor) -> list[int]:
    """Which element of `tensor` stands over each of `output`'s, or none if they do not line up."""
    try:
        return numbered(tensor).expand_as(output).flatten().tolist()
    except RuntimeError:
        return []


def probed_links(step: Step, retry: bool = True) -> Linked:
    given = {k: [*tensors_in(v)] for k, v in step.arguments.items() if k != "out"}
    steering = [tensor for key in STEERING for tensor in given.pop(key, [])]
    data = [tensor for tensors in given.values() for tensor in tensors]
    is_comparison = step.outputs[0].dtype == torch.bool and any(t.dtype != torch.bool for t in data)
    pointwise = torch.Tag.pointwise in step.operation.tags

    def split(holds: Callable[[Tensor], bool]) -> tuple[list[Tensor], list[Tensor]]:
        return [t for t in data if not holds(t)], [*steering, *filter(holds, data)]

    def is_mask(tensor: Tensor) -> bool:
        origins = step.ledger.read(tensor)
        tracked = any(origin is not CONSTANT for origin in origins)
        return retry and tracked and all(each.mask or not each.weights for each in origins)

    # `x * mask` is linear once the mask is fixed, and a loss is once its integer labels are.
    as_given, masks_held = (data, steering), split(is_mask)
    integers_held = split(lambda tensor: not tensor.is_floating_point())
    working = None
    for operands, held in (as_given, masks_held, integers_held):
        if not operands or (working and operands is integers_held[0]):
            continue
        probe, inputs = _probe(step, operands)
        try:
            if not probe.free:
                if operands is data:
                    return [], inputs, held
            elif probe.is_linear() and not is_comparison:
                return probe.weights(flat(step.outputs), precision_of(step.outputs)), inputs, held
            else:
                working = working or (probe, inputs, held)
        except Untraceable:
            raise
        except PROBE_FAILURES:
            continue
    if working and not pointwise:
        far = not all(output.is_floating_point() for output in step.outputs[:1])
        try:
            return working[0].dependence(far), working[1], working[2]
        except Untraceable:
            raise
        except PROBE_FAILURES:
            pass
    return _links_by_shape(step, data, pointwise), _origins(step, data), steering


def _origins(step: Step, tensors: Sequence[Tensor]) -> list[Origin]:
    return [origin for tensor in tensors for origin in step.ledger.read(tensor)]


def _probe(step: Step, operands: list[Tensor]) -> tuple[Probe, list[Origin]]:
    arguments = dict(step.arguments)
    if arguments.get("dtype") is not None:
        arguments["dtype"] = torch.float64

    def run(values: Tensor) -> Tensor:
        if "out" in arguments:
            arguments["out"] = torch.empty(0, dtype=torch.float64)
        pieces = dict(zip(map(id, operands), unflat(values.clone(), operands)))
        return step.call(map_tensors(lambda tensor: pieces.get(id(tensor), tensor), arguments))

    inputs = _origins(step, operands)
    free = [place for place, origin in enumerate(inputs) if origin is not CONSTANT]
    return Probe(run, flat(operands), free), inputs


def _links_by_shape(step: Step, operands: list[Tensor], pointwise: bool) -> list[Link]:
    links: list[Link] = []
    first = 0
    for tensor in operands:
        if pointwise:
            links += [
                (out, first + at, None)
                for out, at in enumerate(_broadcast(tensor, step.outputs[0]))
            ]
        elif step.size * tensor.numel() > MOST_LINKS:
            raise Untraceable(f"`{step.name}` cannot be followed at this size. Try a slice.")
        else:
            step.note(f"`{step.name}` cannot be followed in detail, so all of its input is linked.")
            links += [
                (o, first + at, None) for o in range(step.size) for at in range(tensor.numel())
            ]
        first += tensor.numel()
    return links


def overlaps(target: Tensor, other: Tensor) -> bool:
    """Whether writing `target` changes elements of `other` that are read for other places."""
    if storage_id(target) != storage_id(other):
        return False
    mine, theirs = offsets(target), offsets(other)
    return mine != theirs and not set(mine).isdisjoint(theirs)


def overlapping_links(step: Step) -> Linked | None:
    """What an overlapping write does depends on its dtype and layout, so the probe keeps both."""
    target = step.arguments.get("self")
    if list(step.written) != ["self"] or not isinstance(target, Tensor):
        return None
    if not any(overlaps(target, other) for other in tensors_in(step.arguments)):
        return None
    step.note("Source and target overlap. What torch does then is undefined; this is one outcome.")
    storage = whole_storage(target)

    def run(values: Tensor) -> Tensor:
        copy = values.to(storage.dtype, copy=True)

        def moved(tensor: Tensor) -> Tensor:
            return (
                laid_out_like(copy, tensor) if storage_id(tensor) == storage_id(target) else tensor
            )

        return step.call(map_tensors(moved, step.arguments))

    inputs = step.ledger.read(storage)
    free = [place for place, origin in enumerate(inputs) if origin is not CONSTANT]
    if not free:
        return [], inputs, []
    links = Probe(run, flat([storage]), free).weights(flat(step.outputs), precision_of([target]))
    return links, inputs, []
