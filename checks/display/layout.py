"""Lay out a grid of any rank as a table of squares, labels and gaps."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

from checks.display.scene import Grid, WindowInfo

#: A 1-D tensor continues on a new row after this many squares. The planes of a larger tensor are
#: drawn side by side only if their total width is at most this many squares.
MAX_SQUARES_PER_ROW = 24


@dataclass(frozen=True)
class TableEntry:
    """One entry in a row of the table. A label names a plane. A ruler numbers a row or a column."""

    kind: Literal["square", "label", "ruler", "gap"]
    text: str = ""
    #: For a square, its index in `Grid.squares`.
    square_index: int = 0
    #: How many columns of the table it covers.
    span: int = 1


TableRow = list[TableEntry]

GAP_ENTRY = TableEntry("gap")


def table_rows(grid: Grid, stack_planes: bool = False) -> list[TableRow]:
    """Return the rows of the table that shows `grid`. An empty row is a vertical gap.

    A plane is a 2-D slice along the last two dimensions. The planes along dimension -3 are side by
    side if they fit. Along every earlier dimension, they are one below another. With
    `stack_planes`, the planes of a 3-D tensor are always one below another, so that they line up
    with the batch dimension of a larger tensor beside them.

    For example, shape (2, 3, 4, 5) gives 2 bands, one below the other. Each band has 3 planes side
    by side, and each plane has 4 rows and 5 columns.
    """
    if not grid.squares:
        return []
    if grid.window is not None:
        return _window_rows(grid.window)
    if len(grid.shape) < 2:
        return _vector_rows(grid)
    return _plane_rows(grid, stack_planes)


def has_squares(row: TableRow) -> bool:
    return any(entry.kind == "square" for entry in row)


def _plane_rows(grid: Grid, stack_planes: bool) -> list[TableRow]:
    """Lay out a tensor of rank 2 or more. A band is a group of planes that are side by side."""
    *leading_shape, height, width = grid.shape
    if not leading_shape or (stack_planes and len(leading_shape) == 1):
        side_by_side = False
    else:
        side_by_side = leading_shape[-1] * width <= MAX_SQUARES_PER_ROW
    band_shape = leading_shape[:-1] if side_by_side else leading_shape
    planes_per_band = leading_shape[-1] if side_by_side else 1

    def left_margin(band_label: str = "", row_number: str = "") -> TableRow:
        ruler = TableEntry("ruler", row_number)
        return [TableEntry("label", band_label), ruler] if band_shape else [ruler]

    rows = []
    if side_by_side:
        labels = [_slice_label(grid, len(band_shape), (plane,)) for plane in range(planes_per_band)]
        headings = [[TableEntry("label", label, span=width)] for label in labels]
        rows.append(left_margin() + _join_with_gaps(headings))
    column_numbers = _rulers(0, width)
    rows.append(left_margin() + _join_with_gaps([column_numbers] * planes_per_band))

    middle_row = (height - 1) // 2
    for band, band_index in enumerate(product(*map(range, band_shape))):
        if band > 0:
            rows.append([])
        planes = range(band * planes_per_band, (band + 1) * planes_per_band)
        for row in range(height):
            label = _slice_label(grid, 0, band_index) if row == middle_row else ""
            parts = [_squares((plane * height + row) * width, width) for plane in planes]
            rows.append(left_margin(label, str(row)) + _join_with_gaps(parts))
    return rows


def _window_rows(window: WindowInfo) -> list[TableRow]:
    width = window.sizes[-1]
    column_numbers = _rulers(window.start[-1], width)
    if len(window.sizes) == 1:
        return [column_numbers, _squares(0, width)]
    rows = [[TableEntry("ruler"), *column_numbers]]
    for row, row_number in enumerate(_rulers(window.start[-2], window.sizes[-2])):
        rows.append([row_number, *_squares(row * width, width)])
    return rows


def _vector_rows(grid: Grid) -> list[TableRow]:
    """Lay out a tensor of rank 0 or 1, with a row of indices above each row of squares."""
    rows = []
    for start in range(0, len(grid.squares), MAX_SQUARES_PER_ROW):
        count = min(MAX_SQUARES_PER_ROW, len(grid.squares) - start)
        rows.append(_rulers(start, count) if grid.shape else [TableEntry("ruler")])
        rows.append(_squares(start, count))
    return rows


def _squares(start: int, count: int) -> TableRow:
    return [TableEntry("square", square_index=index) for index in range(start, start + count)]


def _rulers(start: int, count: int) -> TableRow:
    return [TableEntry("ruler", str(index)) for index in range(start, start + count)]


def _join_with_gaps(parts: list[TableRow]) -> TableRow:
    row = list(parts[0])
    for part in parts[1:]:
        row += [GAP_ENTRY, *part]
    return row


def _slice_label(grid: Grid, first_dim: int, indices: tuple[int, ...]) -> str:
    """Name a slice, such as "[:, 2]" or "c=2". `indices[0]` indexes dimension `first_dim`."""
    if grid.axes:
        names = grid.axes[first_dim:]
        return ", ".join(f"{name.lower()}={index}" for name, index in zip(names, indices))
    parts = [":"] * first_dim + [str(index) for index in indices]
    return f"[{', '.join(parts)}]"
