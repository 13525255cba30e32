"""Turn traces into a scene whose cells know their sources."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from heapq import nsmallest
from typing import Literal

import numpy as np
import torch

from checks.display.overview import window_of
from checks.display.result_colours import Drawn, result_colours
from checks.display.scene import Cell, Grid, Scene, cell_texts, dtype_badges
from checks.display.windows import BESIDE, WHOLE, WHOLE_INPUTS, Pane, Place, Windows
from checks.runtime.formatting import element, number
from checks.tracing.limits import Budget, TooManyLinks
from checks.tracing.origins import Origin, Source
from checks.tracing.trace import Trace, lineage, positions

Axes = Mapping[str, str]
#: How many terms a caption spells out before it counts the rest.
SPELT = 4
#: How many inputs a picture with windows has room for.
MAX_PANELS = 8
#: The links and the work allowed for a whole picture, for a window, and for one cell.
FOR_WHOLE, FOR_WINDOW, FOR_CELL = (40_000, 20_000_000), (20_000, 3_000_000), (50_000, 30_000_000)


def scene_of(
    code: str,
    traces: Mapping[str, Trace],
    axes: Axes,
    notes: Sequence[str] = (),
    windows: Windows | None = None,
) -> Scene:
    """The inputs, which all the traces share, and then each trace's result under its key."""
    windows, found = windows or Windows(), dict.fromkeys(notes)
    found |= dict.fromkeys(note for traced in traces.values() for note in traced.notes)
    drawn = _whole(traces, windows)
    linker = _Linker(traces, windows, drawn or _in_windows(traces, windows), is_whole=bool(drawn))
    results = [
        linker.result(name, traced, len(windows.inputs) + place, axes)
        for place, (name, traced) in enumerate(traces.items())
    ]
    written = {traced.written for traced in traces.values()}
    inputs = [linker.input(name, name in written, axes) for name in windows.inputs]
    lead = 0 if drawn else list(traces).index(windows.leader)
    linked = [
        (len(cell.links), cell.colour is not None, at)
        for at, cell in enumerate(results[lead].cells)
        if drawn or at == results[lead].cursor
    ]
    example = (len(inputs) + lead, max(linked)[-1]) if linked else None
    if left_out := [f"`{name}`" for name in linker.inputs if name not in windows.inputs]:
        found[f"There is no room for {_listed(left_out)}."] = None
    if linker.struck:
        struck = "A crossed-out element was lost, because another write went to the same index."
        found[struck] = None
    for name, lost in linker.dropped.items():
        if only_here := {each for each in lost - linker.struck if each in linker.went}:
            found[
                f"`{name}` lost {linker.entries(only_here)}: another write went to the same index."
            ] = None
    second_row = len(inputs) if len(results) > 1 else None
    return Scene(code, [*inputs, *results], list(found), "", example, second_row)


def _origins(traced: Trace, positions: list[Place], limits: tuple[int, int]) -> Drawn:
    shape = traced.result.shape
    flat = [int(np.ravel_multi_index(at, shape)) if at else 0 for at in positions]
    return dict(zip(positions, lineage(traced).origins(flat, Budget(*limits))))


def _whole(traces: Mapping[str, Trace], windows: Windows) -> dict[str, Drawn] | None:
    """Every cell of every result, if the picture has room for it all."""
    inputs = next(iter(traces.values())).inputs
    results = {name: traced.result for name, traced in traces.items()}
    sizes = [each.numel() for each in (*inputs.values(), *results.values())]
    if max(sizes) > WHOLE or sum(sizes[: len(inputs)]) > WHOLE_INPUTS:
        return None
    try:
        drawn = {
            name: _origins(traced, positions(traced.result), FOR_WHOLE)
            for name, traced in traces.items()
        }
    except TooManyLinks:
        return None
    windows.open(inputs, results, WHOLE)
    return drawn


def _in_windows(traces: Mapping[str, Trace], windows: Windows) -> dict[str, Drawn]:
    """The cells in each result's window, or if those have too many links, the cursor's alone."""
    inputs = next(iter(traces.values())).inputs
    if len(inputs) > MAX_PANELS:
        # What was read goes before what was not, and a tensor before a module's parameters.
        read = {n for t in traces.values() for n in inputs if lineage(t).reads[n].numpy().any()}
        chosen = sorted(inputs, key=lambda name: (name not in read, "." in name))[:MAX_PANELS]
        inputs = {name: each for name, each in inputs.items() if name in chosen}
    windows.open(inputs, {name: traced.result for name, traced in traces.items()}, BESIDE)
    drawn: dict[str, Drawn] = {name: {} for name in traces}
    for name, pane in windows.results.items():
        try:
            drawn[name] = _origins(traces[name], pane.positions, FOR_WINDOW)
        except TooManyLinks:
            with suppress(TooManyLinks):
                drawn[name] = _origins(traces[name], [pane.cursor], FOR_CELL)
    origin = drawn[windows.leader].get(windows.results[windows.leader].cursor)
    if origin and windows.following:
        for name, pane in windows.inputs.items():
            groups = (
                [at for n, at in each if n == name] for each in (origin.weights, origin.choosers)
            )
            pane.follow(next(filter(None, groups), []))
    return drawn


def _axes(name: str, tensor: torch.Tensor, axes: Axes) -> list[str]:
    if name not in axes:
        return ["B", "C", "H", "W"] if name == "images" and tensor.ndim == 4 else []
    names = axes[name].split()
    if len(names) != tensor.ndim:
        raise ValueError(f"`axes` gives {name} {len(names)} names for {tensor.ndim} dimensions.")
    return names


def _listed(parts: Sequence[str], joiner: str = ", ", count: int = 0) -> str:
    """`count` is how many there are, if `parts` holds only the first few."""
    count = count or len(parts)
    rest = [f"{count - SPELT:,} more"] if count > SPELT + 1 else parts[SPELT:]
    return joiner.join([*parts[:SPELT], *rest])


def _cursor(pane: Pane) -> int:
    return pane.positions.index(pane.cursor) if 0 not in pane.shape else 0


class _Linker:
    """Results come first: drawing them records where each input element went."""

    def __init__(
        self, traces: Mapping[str, Trace], windows: Windows, drawn: dict[str, Drawn], is_whole: bool
    ) -> None:
        self.traces, self.windows, self.drawn, self.is_whole = traces, windows, drawn, is_whole
        self.inputs = next(iter(traces.values())).inputs
        #: The input elements that are on show, each with its panel and cell.
        self.places: dict[Source, tuple[int, int]] = {
            (name, at): (panel, cell)
            for panel, (name, pane) in enumerate(windows.inputs.items())
            for cell, at in enumerate(pane.positions)
        }
        self.colours: dict[Source, list[int]] = defaultdict(list)
        self.links: dict[Source, set[tuple[int, int]]] = defaultdict(set)
        self.went: dict[Source, list[str]] = defaultdict(list)
        self.chose: dict[Source, list[str]] = defaultdict(list)
        self.lost: dict[Source, list[str]] = defaultdict(list)
        #: For each result, the input elements that served only writes that were lost.
        self.dropped: dict[str, set[Source]] = {}
        # NumPy reads one element far more quickly, but lacks some of torch's dtypes.
        self.arrays = {
            name: each.detach() if each.element_size() < 4 else each.detach().numpy()
            for name, each in self.inputs.items()
        }

    def value(self, source: Source) -> float:
        return self.arrays[source[0]][source[1]].item()

    @property
    def struck(self) -> set[Source]:
        """The inputs are shared, so what one result keeps cannot be struck out for another."""
        return set().union(*self.dropped.values()) - self.went.keys() - self.chose.keys()

    def result(self, name: str, traced: Trace, panel: int, axes: Axes) -> Grid:
        tensor, pane, drawn = traced.result, self.windows.results[name], self.drawn[name]
        label = traced.written if traced.written and name == "result" else name
        part, colours = (
            tensor.detach()[pane.slices],
            dict(zip(drawn, result_colours(traced, drawn))),
        )
        cells: list[Cell] = []
        for at, text, value in zip(pane.positions, cell_texts(part), part.flatten().tolist()):
            spelt = element(label, at)
            if at in drawn:
                caption = self._made_of(spelt, value, drawn[at].weights, traced.written, at)
                place = panel, len(cells)
                cells.append(
                    self._linked(Cell(text, colours[at], "", caption), spelt, drawn[at], place)
                )
            elif at == pane.cursor:
                cells.append(Cell(text, caption=f"`{spelt} = {text}` has too many sources to draw"))
            else:
                cells.append(Cell(text, caption=f"`{spelt} = {text}`. Click it to see its sources"))
        if self.is_whole:
            used = {each for o in drawn.values() for each in (*o.weights, *o.choosers)}
            self.dropped[name] = {s for o in drawn.values() for lost in o.lost for s in lost} - used
        if traced.written:
            badge = "after"
        else:
            badge = f"view of {traced.view_of}" if traced.view_of else "copy"
        names, changed = _axes(label, tensor, axes), None
        before = traced.inputs.get(traced.written or "")
        if before is not None and before.shape == tensor.shape and not pane.is_whole:
            changed = (before != tensor) & ((before == before) | (tensor == tensor))
        window = window_of(pane, names, changed, "changed", ())
        badges = [badge, *dtype_badges(tensor)]
        return Grid(label, pane.shape, cells, names, badges, window, _cursor(pane))

    def _linked(self, cell: Cell, spelt: str, origin: Origin, place: tuple[int, int]) -> Cell:
        sources, choosers, lost = origin.weights, origin.choosers, origin.lost
        lost_ones, caption = set[Source]().union(*lost) - {*sources, *choosers}, cell.caption
        for group, record in ((sources, self.went), (choosers, self.chose), (lost_ones, self.lost)):
            for source in group:
                record[source].append(f"`{spelt}`")
                self.links[source].add(place)
                if cell.colour is not None:
                    self.colours[source].append(cell.colour)
        if choosers:
            caption += f", chosen by {self.entries(choosers)}"
        if lost:
            count = (
                "1 other write here was"
                if len(lost) == 1
                else f"{len(lost)} other writes here were"
            )
            caption += f". {count} lost" + (f": {self.entries(lost_ones)}" if lost_ones else "")
        shown = {*sources, *choosers, *lost_ones} & self.places.keys()
        return replace(cell, caption=caption, links=sorted(self.places[each] for each in shown))

    def input(self, name: str, written: bool, axes: Axes) -> Grid:
        tensor, pane, cells, struck = self.inputs[name], self.windows.inputs[name], [], self.struck
        read = None
        if not self.is_whole:
            read = reduce(torch.logical_or, (lineage(t).reads[name] for t in self.traces.values()))
        for at, text in zip(pane.positions, cell_texts(tensor.detach()[pane.slices])):
            source = name, at
            fates = [
                f"{verb} {_listed(record[source])}"
                for verb, record in (
                    ("goes to", self.went),
                    ("chooses", self.chose),
                    ("is overwritten at", self.lost),
                )
                if source in record
            ]
            if not fates and read is not None and read[at]:
                fates = ["is read, but not for the part of the result that you see"]
            mark: Literal["", "lost", "faint"] = (
                "lost" if source in struck else "" if fates else "faint"
            )
            caption = (
                f"{self.entries([source])} {' and '.join(fates) or 'is not used in the result'}"
            )
            # An index entry that serves cells of several colours belongs to none of them.
            colours = self.colours[source]
            shared = source not in self.went and len(set(colours)) > 1
            colour = colours[0] if colours and not shared else None
            cells.append(Cell(text, colour, mark, caption, sorted(self.links.get(source, ()))))
        names, badges = _axes(name, tensor, axes), ["before"] * written + dtype_badges(tensor)
        window = window_of(pane, names, read, "read", [at for n, at in self.links if n == name])
        return Grid(name, pane.shape, cells, names, badges, window, _cursor(pane))

    def entries(self, sources: Collection[Source]) -> str:
        first = nsmallest(SPELT + 1, sources)
        return _listed(
            [f"`{element(*s)} = {number(self.value(s))}`" for s in first], count=len(sources)
        )

    def _made_of(
        self,
        spelt: str,
        value: float,
        sources: Mapping[Source, float | None],
        written: str | None,
        at: tuple[int, ...],
    ) -> str:
        text = number(value)
        if not sources:
            return f"`{spelt} = {text}`, which comes from no input"
        if sources == {(written, at): 1}:
            if value == self.value((str(written), at)) or value != value:
                return f"`{spelt} = {text}`, unchanged"
        weights = {source: weight for source, weight in sources.items() if weight is not None}
        terms, total, scale = [], 0.0, 0.0
        order = {name: place for place, name in enumerate(self.inputs)}
        for source, weight in sorted(weights.items(), key=lambda e: (order[e[0][0]], e[0][1])):
            name = f"old {element(*source)}" if source[0] == written else element(*source)
            terms.append(name if weight == 1 else f"{number(weight, 3)} * {name}")
            total += weight * self.value(source)
            scale += abs(weight * self.value(source))
        is_whole = float(value).is_integer() and total.is_integer()
        has_rest = abs(value - total) > (0 if is_whole else 1e-3 * scale)
        others = sources.keys() - weights.keys()
        if others and (has_rest or not weights):
            return f"`{spelt} = {text}` depends on {self.entries(sources)}"
        terms += [number(value - total)] * has_rest
        total_text = f"`{spelt} = {_listed(terms, ' + ').replace('+ -', '- ')} = {text}`"
        return f"{total_text}, and depends on {self.entries(others)}" if others else total_text
