"""`EmbeddingBag`, and an embedding's `max_norm`. Only the rows that were looked up are touched."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from checks.runtime.storage import IntArray
from checks.tracing.limits import Budget
from checks.tracing.links import NO_WEIGHT, Links, Pull, Read, Rule, looked_up, runs, taken
from checks.tracing.memory import Kind

SUM, MEAN, MAX = range(3)


class Bags(Rule):
    @cached_property
    def members(self) -> tuple[IntArray, IntArray]:
        """The positions in `indices` that count, and where among those each bag starts."""
        given = self.step.arguments
        ids, starts = given["indices"].values.numpy(), given["offsets"].values.numpy()
        counted = np.flatnonzero(ids != given["padding_idx"])
        bounds = np.append(starts, len(ids))[: self.output.shape[0] + 1]
        return counted, np.searchsorted(counted, bounds)

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        given, (counted, bounds) = self.step.arguments, self.members
        table, ids, scales = given["weight"], given["indices"], given["per_sample_weights"]
        bags, columns = np.divmod(links.at, table.shape[1])
        counts = np.diff(bounds)[bags]
        rows, members = runs(bounds[bags], counts, budget)
        entries = counted[members]
        cells = looked_up(ids.values, entries) * table.shape[1] + columns[rows]
        weights = 1 / counts[rows] if given["mode"] == MEAN else np.ones(len(rows))
        if given["mode"] == MAX:
            values, best = taken(table.values, cells).double().numpy(), np.full(len(links), -np.inf)
            np.fmax.at(best, rows, values)
            weights = np.where(values < best[rows], 0, NO_WEIGHT)
        elif scales is not None:
            weights = taken(scales.values, entries).double().numpy()
            if scales.kind == Kind.DATA:
                weights = np.where(weights == 0, 0, NO_WEIGHT)
            scaled = links[rows].to(scales.layout.offsets_of(entries), NO_WEIGHT)
            yield Pull(scales, scaled, "source" if scales.kind == Kind.DATA else "chooser")
        through = weights != 0
        yield Pull(table, links[rows].to(table.layout.offsets_of(cells), weights)[through])
        yield Pull(ids, links[rows].to(ids.layout.offsets_of(entries))[through], "chooser")
        offsets = given["offsets"]
        for edge in (bags, np.minimum(bags + 1, offsets.size - 1)):
            yield Pull(offsets, links.to(offsets.layout.offsets_of(edge)), "chooser")

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        given, (counted, bounds) = self.step.arguments, self.members
        entries = torch.from_numpy(counted[bounds[0] : bounds[-1]])
        each = wanted.repeat_interleave(torch.from_numpy(np.diff(bounds)), 0)
        table, offsets, bags = given["weight"], given["offsets"], wanted.any(1)
        rows = torch.zeros(table.shape, dtype=torch.bool)
        yield Read(table, rows.index_put_((given["indices"].values[entries],), each, True))
        for operand in filter(None, (given["indices"], given["per_sample_weights"])):
            yield Read(operand, each.any(1), operand.places[entries])
        for edges in (offsets.places[: len(bags)], offsets.places[1:]):
            yield Read(offsets, bags[: len(edges)], edges)


class Renorm(Rule):
    """A row that is scaled down depends on all of itself, and the other rows stay as they were."""

    @cached_property
    def scaled(self) -> Tensor:
        given = self.step.arguments
        table, ids = given["self"].values, given["indices"].values.long().flatten()
        scaled = torch.zeros(len(table), dtype=torch.bool)
        scaled[ids] = table[ids].norm(given["norm_type"], 1) > given["max_norm"]
        return scaled

    def pull(self, links: Links, budget: Budget) -> Iterator[Pull]:
        table = self.step.arguments["self"]
        width = table.shape[1]
        scaled = taken(self.scaled, links.at // width).numpy()
        yield Pull(table, links.to(table.layout.offsets_of(links.at))[~scaled])
        lines = links.to(links.at // width * width, NO_WEIGHT)[scaled].merged()
        rows, cells = runs(lines.at, np.full(len(lines), width), budget)
        yield Pull(table, lines[rows].to(table.layout.offsets_of(cells)))

    def reads(self, wanted: Tensor) -> Iterator[Read]:
        yield Read(self.step.arguments["self"], wanted | (wanted.any(1) & self.scaled)[:, None])
