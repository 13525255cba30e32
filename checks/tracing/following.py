"""Work out the origins of one operation's outputs from those of its arguments."""

from collections.abc import Iterator
from dataclasses import replace

from checks.tracing.addressing import READS, WRITES, Addressing, address, slot_sources
from checks.tracing.links import origins_from, overlapping_links, probed_links
from checks.tracing.origins import CONSTANT, Origin, chosen_by, combine
from checks.tracing.step import Step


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
    return origins_from(step, *(overlapping_links(step) or probed_links(step)))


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
        origins = origins_from(step, *probed_links(step)[:2], [])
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
    links, inputs, _ = probed_links(step, retry=False)
    origins = origins_from(step, links, inputs, [])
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
    return origins_from(step, [(cell, at, 1.0) for at, cell in enumerate(ids.tolist())], inputs, [])
