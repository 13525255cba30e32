"""Arrange a tensor of any rank as rows of cells, labels and gaps."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

from checks.display.scene import Grid, Window

MAX_COLUMNS = 24


@dataclass(frozen=True)
class Slot:
    kind: Literal["cell", "label", "ruler", "gap"]
    text: str = ""
    #: For a cell, its number in the grid.
    cell: int = 0
    span: int = 1


GAP = Slot("gap")


def arrange(grid: Grid, tall: bool = False) -> list[list[Slot]]:
    """Rows of slots; an empty row is a gap.

    The last two dimensions make a plane. The one before them runs across the page if it fits, and
    the rest run down. `tall` sends a 3-D tensor's planes down, to line up with a batch beside it.
    """
    if not grid.cells:
        return []
    if grid.window is not None:
        return _window(grid.window)
    if len(grid.shape) < 2:
        return _line(grid)
    *outer, height, width = grid.shape
    across = bool(outer) and outer[-1] * width <= MAX_COLUMNS and not (tall and len(outer) == 1)
    down, planes = (outer[:-1], outer[-1]) if across else (outer, 1)
    margin = [Slot("label")] if down else []

    def row(start: list[Slot], blocks: list[list[Slot]]) -> list[Slot]:
        return [*start, *[slot for block in blocks for slot in (GAP, *block)][1:]]

    corner = [*margin, Slot("ruler")]
    rows = []
    if across:
        names = (_label(grid, len(down), (plane,)) for plane in range(planes))
        rows.append(row(corner, [[Slot("label", name, span=width)] for name in names]))
    rows.append(row(corner, [[Slot("ruler", str(column)) for column in range(width)]] * planes))
    for block, position in enumerate(product(*map(range, down))):
        rows += [[]] if block else []
        for line in range(height):
            name = _label(grid, 0, position) if line == (height - 1) // 2 else ""
            start = [*(Slot("label", name) for _ in margin), Slot("ruler", str(line))]
            firsts = (((block * planes + at) * height + line) * width for at in range(planes))
            rows.append(row(start, [_cells(first, first + width) for first in firsts]))
    return rows


def _cells(start: int, stop: int) -> list[Slot]:
    return [Slot("cell", cell=number) for number in range(start, stop)]


def _window(window: Window) -> list[list[Slot]]:
    *_, top, left = 0, *window.start
    *_, height, width = 1, *window.sizes
    rows = [[Slot("ruler", str(left + column)) for column in range(width)]]
    rows += [_cells(line * width, (line + 1) * width) for line in range(height)]
    if len(window.start) == 1:
        return rows
    names = ["", *map(str, range(top, top + height))]
    return [[Slot("ruler", name), *row] for name, row in zip(names, rows)]


def _line(grid: Grid) -> list[list[Slot]]:
    rows = []
    for start in range(0, len(grid.cells), MAX_COLUMNS):
        cells = _cells(start, min(start + MAX_COLUMNS, len(grid.cells)))
        rows += [[Slot("ruler", str(slot.cell) if grid.shape else "") for slot in cells], cells]
    return rows


def _label(grid: Grid, first_dim: int, position: tuple[int, ...]) -> str:
    if grid.axes:
        names = grid.axes[first_dim:]
        return ", ".join(f"{name.lower()}={at}" for name, at in zip(names, position))
    return f"[{', '.join([':'] * first_dim + [str(at) for at in position])}]"
