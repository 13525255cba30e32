"""Turn traces into a scene whose cells know their sources."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import torch

from checks.display.colouring import result_colours
from checks.display.scene import Cell, Grid, Scene, cell_texts, dtype_badges
from checks.running.spelling import element, number
from checks.tracing.origins import Source
from checks.tracing.trace import Trace, positions

Axes = Mapping[str, str]
#: How many terms a caption spells out before it counts the rest.
SPELT = 4


def scene_of(
    code: str, traces: Mapping[str, Trace], axes: Axes, notes: Sequence[str] = ()
) -> Scene:
    """The inputs, which all the traces share, and then each trace's result under its key."""
    linker = _Linker(next(iter(traces.values())).inputs)
    results = [
        linker.result(name, traced, len(linker.inputs) + place, axes)
        for place, (name, traced) in enumerate(traces.items())
    ]
    written = {traced.written for traced in traces.values()}
    inputs = [linker.input(name, name in written, axes) for name in linker.inputs]
    linked = [
        (len(cell.links), cell.colour is not None, at) for at, cell in enumerate(results[0].cells)
    ]
    example = (len(inputs), max(linked)[-1]) if linked else None
    found = dict.fromkeys(note for traced in traces.values() for note in traced.notes)
    if linker.struck:
        struck = "What is struck out belongs to a write that was lost to another at the same place."
        found[struck] = None
    for name, lost in linker.dropped.items():
        if only_here := {each for each in lost - linker.struck if each in linker.went}:
            found[
                f"`{name}` lost {linker.entries(only_here)} to another write at the same place."
            ] = None
    second_row = len(inputs) if len(results) > 1 else None
    return Scene(code, [*inputs, *results], [*notes, *found], "", example, second_row)


def _axes(name: str, tensor: torch.Tensor, axes: Axes) -> list[str]:
    if name not in axes:
        return ["B", "C", "H", "W"] if name == "images" and tensor.ndim == 4 else []
    names = axes[name].split()
    if len(names) != tensor.ndim:
        raise ValueError(f"`axes` gives {name} {len(names)} names for {tensor.ndim} dimensions.")
    return names


def _listed(parts: Sequence[str], joiner: str = ", ") -> str:
    rest = [f"{len(parts) - SPELT} more"] if len(parts) > SPELT + 1 else parts[SPELT:]
    return joiner.join([*parts[:SPELT], *rest])


class _Linker:
    """Results come first: drawing them records where each input element went."""

    def __init__(self, inputs: dict[str, torch.Tensor]) -> None:
        self.inputs = inputs
        self.places: dict[Source, tuple[int, int]] = {}
        self.values: dict[Source, float] = {}
        for panel, (name, tensor) in enumerate(inputs.items()):
            for cell, (at, value) in enumerate(zip(positions(tensor), tensor.flatten().tolist())):
                self.places[name, at], self.values[name, at] = (panel, cell), value
        self.colours: dict[Source, list[int]] = defaultdict(list)
        self.links: dict[Source, set[tuple[int, int]]] = defaultdict(set)
        self.went: dict[Source, list[str]] = defaultdict(list)
        self.chose: dict[Source, list[str]] = defaultdict(list)
        self.lost: dict[Source, list[str]] = defaultdict(list)
        #: For each result, the input elements that served only writes that were lost.
        self.dropped: dict[str, set[Source]] = {}

    @property
    def struck(self) -> set[Source]:
        """The inputs are shared, so what one result keeps cannot be struck out for another."""
        return set().union(*self.dropped.values()) - self.went.keys() - self.chose.keys()

    def result(self, name: str, traced: Trace, panel: int, axes: Axes) -> Grid:
        tensor, everywhere = traced.result, positions(traced.result)
        label = traced.written if traced.written and name == "result" else name
        cells = []
        for cell, (at, text, value, colour) in enumerate(
            zip(everywhere, cell_texts(tensor), tensor.flatten().tolist(), result_colours(traced))
        ):
            sources, choosers, lost = traced.sources(at), traced.choosers(at), traced.lost(at)
            spelt, lost_ones = element(label, at), set().union(*lost) - {*sources, *choosers}
            for group, record in (
                (sources, self.went),
                (choosers, self.chose),
                (lost_ones, self.lost),
            ):
                for source in group:
                    record[source].append(f"`{spelt}`")
                    self.links[source].add((panel, cell))
                    if colour is not None:
                        self.colours[source].append(colour)
            caption = self._made_of(spelt, value, sources, traced.written, at)
            if choosers:
                caption += f", chosen by {self.entries(choosers)}"
            if lost:
                count = (
                    "1 other write here was"
                    if len(lost) == 1
                    else f"{len(lost)} other writes here were"
                )
                caption += f". {count} lost" + (f": {self.entries(lost_ones)}" if lost_ones else "")
            links = sorted(self.places[each] for each in {*sources, *choosers, *lost_ones})
            cells.append(Cell(text, colour, caption=caption, links=links))
        used = {each for at in everywhere for each in (*traced.sources(at), *traced.choosers(at))}
        self.dropped[name] = {
            s for at in everywhere for lost in traced.lost(at) for s in lost
        } - used
        if traced.written:
            badge = "after"
        else:
            badge = f"view of {traced.view_of}" if traced.view_of else "copy"
        badges = [badge, *dtype_badges(tensor)]
        return Grid(label, tuple(tensor.shape), cells, _axes(label, tensor, axes), badges)

    def input(self, name: str, written: bool, axes: Axes) -> Grid:
        tensor, cells, struck = self.inputs[name], [], self.struck
        for at, text in zip(positions(tensor), cell_texts(tensor)):
            source = name, at
            fates = [
                f"{verb} {_listed(record[source])}"
                for verb, record in (
                    ("goes to", self.went),
                    ("chooses", self.chose),
                    ("is lost at", self.lost),
                )
                if source in record
            ]
            mark: Literal["", "lost", "faint"] = (
                "lost" if source in struck else "" if fates else "faint"
            )
            caption = (
                f"{self.entries([source])} {' and '.join(fates) or 'does not reach the result'}"
            )
            # An index entry that serves cells of several colours belongs to none of them.
            colours = self.colours[source]
            shared = source not in self.went and len(set(colours)) > 1
            colour = colours[0] if colours and not shared else None
            cells.append(Cell(text, colour, mark, caption, sorted(self.links[source])))
        badges = ["before"] * written + dtype_badges(tensor)
        return Grid(name, tuple(tensor.shape), cells, _axes(name, tensor, axes), badges)

    def entries(self, sources: Iterable[Source]) -> str:
        return _listed([f"`{element(*s)} = {number(self.values[s])}`" for s in sorted(sources)])

    def _made_of(
        self,
        spelt: str,
        value: float,
        sources: dict[Source, float | None],
        written: str | None,
        at: tuple[int, ...],
    ) -> str:
        text = number(value)
        if not sources:
            return f"`{spelt} = {text}`, which comes from no input"
        if sources == {(written, at): 1}:
            if value == self.values[str(written), at] or value != value:
                return f"`{spelt} = {text}`, as it was"
        weights = {source: weight for source, weight in sources.items() if weight is not None}
        if len(weights) < len(sources):
            return f"`{spelt} = {text}` depends on {self.entries(sources)}"
        terms, total, scale = [], 0.0, 0.0
        for source, weight in sorted(weights.items(), key=lambda item: self.places[item[0]]):
            name = f"old {element(*source)}" if source[0] == written else element(*source)
            terms.append(name if weight == 1 else f"{number(weight, 3)} * {name}")
            total += weight * self.values[source]
            scale += abs(weight * self.values[source])
        is_whole = float(value).is_integer() and total.is_integer()
        if abs(value - total) > (0 if is_whole else 1e-3 * scale):
            terms.append(number(value - total))
        return f"`{spelt} = {_listed(terms, ' + ').replace('+ -', '- ')} = {text}`"
