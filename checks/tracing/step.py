"""Work out the origins of one torch operation's outputs from those of its arguments."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from checks.running.tensors import laid_out_like, map_tensors, storage_id, tensors_in, whole_storage
from checks.tracing.addressing import READS, WRITES, Addressing, address, numbered, slot_sources
from checks.tracing.origins import CONSTANT, Ledger, Origin, chosen_by, combine, offsets
from checks.tracing.probing import MOST_LINKS, Link, Probe, Untraceable, flat, precision_of, unflat

STEERING = ("index", "indices", "mask", "condition")
PROBE_FAILURES = (RuntimeError, IndexError, ValueError)


@dataclass(frozen=True)
class Step:
    """A finished call. `arguments` are as they were before it, and the ledger knows them."""

    operation: Any
    arguments: dict[str, Any]
    written: Sequence[str]
    outputs: Sequence[Tensor]
    ledger: Ledger
    note: Callable[[str], None]

    @property
    def name(self) -> str:
        return self.operation.overloadpacket.__name__.removesuffix("_")

    @property
    def size(self) -> int:
        return sum(output.numel() for output in self.outputs)

    def call(self, arguments: dict[str, Any]) -> Tensor:
        """Make the call again with other arguments, and give its outputs as one vector."""
        schema = self.operation._schema.arguments
        places = [arguments[a.name] for a in schema if not a.kwarg_only and a.name in arguments]
        keywords = {
            a.name: arguments[a.name] for a in schema if a.kwarg_only and a.name in arguments
        }
        result = self.operation(*places, **keywords)
        outputs = flat([*tensors_in([arguments[name] for name in self.written] or result)])
        if len(outputs) != self.size:
            raise ValueError("The result's size depends on the values.")
        return outputs


def origins_after(step: Step) -> list[Origin]:
    """The origin of every output element, end to end."""
    if step.name in READS:
        addressing = address(step.name, step.arguments)
        data = step.ledger.read(next(iter(step.arguments.values())))
        cells = addressing.cells.flatten().tolist()
        return [chosen_by(data[at], by) for at, by in zip(cells, _entries(step, addressing))]
    if step.name in WRITES:
        return _after_write(step, address(step.name, step.arguments))
    if step.name == "bincount":
        return _after_bincount(step)
    if step.name == "nonzero":
        mask = step.arguments["self"]
        hits = zip(step.ledger.read(mask), mask.flatten().tolist())
        return [combine([(each, None)]) for each, hit in hits if hit for _ in range(mask.ndim)]
    if step.name == "repeat_interleave":
        counts = step.ledger.read(step.arguments["repeats"])
        return [combine([(counts[at], None)]) for at in step.outputs[0].tolist()]
    return _gathered(step, *(_overlapping_links(step) or _links(step)))


def _entries(step: Step, addressing: Addressing) -> Iterator[tuple[Origin, ...]]:
    """For each slot, the origins of the index entries behind it."""
    columns = []
    for index, entries in addressing.entries:
        origins = step.ledger.read(index)
        columns.append([origins[at] for at in entries.flatten().tolist()])
    return zip(*columns)


def _after_write(step: Step, addressing: Addressing) -> list[Origin]:
    cells = addressing.cells.flatten().tolist()
    key = next((key for key in ("values", "src", "source") if key in step.arguments), None)
    if key is None or not cells:
        origins = _gathered(step, *_links(step)[:2], [])
        for cell, entries in zip(cells, _entries(step, addressing)):
            origins[cell] = chosen_by(origins[cell], entries)
        return origins

    # With a source element of its own for every slot, the probe tells which slots got through.
    source = step.arguments[key]
    carried = slot_sources(step.name, source, addressing.cells.shape)
    spread, given = (
        source.flatten()[carried.flatten()].view(carried.shape),
        step.ledger.read(source),
    )
    slots = [
        chosen_by(given[at], entries)
        for at, entries in zip(carried.flatten().tolist(), _entries(step, addressing))
    ]
    step.ledger.write(spread, slots)
    step = replace(step, arguments=step.arguments | {key: spread})
    links, inputs, _ = _links(step, retry=False)
    origins = _gathered(step, links, inputs, [])
    if step.name not in ("scatter_reduce", "index_reduce") and "reduce" not in step.arguments:
        first = step.arguments["self"].numel()
        landed = {source - first for _, source, _ in links if source >= first}
        taken = {cells[slot] for slot in landed}
        for slot, cell in enumerate(cells):
            if slot not in landed and cell in taken:
                origins[cell] = replace(origins[cell], lost=(*origins[cell].lost, slots[slot]))
    return origins


def _after_bincount(step: Step) -> list[Origin]:
    ids, weights = step.arguments["self"], step.arguments.get("weights")
    added = [CONSTANT] * len(ids) if weights is None else step.ledger.read(weights)
    inputs = [chosen_by(each, [entry]) for each, entry in zip(added, step.ledger.read(ids))]
    return _gathered(step, [(cell, at, 1.0) for at, cell in enumerate(ids.tolist())], inputs, [])


#: The links, the origins of the inputs that they number, and the tensors that were held fixed.
Linked = tuple[list[Link], list[Origin], list[Tensor]]


def _gathered(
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


def _links(step: Step, retry: bool = True) -> Linked:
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


def _overlapping_links(step: Step) -> Linked | None:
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
