"""The widgets of lesson 01."""

from dataclasses import replace

import torch
from torch import Tensor

from checks.display.scene import Grid, Scene
from checks.display.show import scene_from_code
from checks.display.widget import Explorer, checkbox, dropdown, range_slider, slider
from checks.runtime.snippet import Snippet
from checks.runtime.storage import storage_offsets

# The panels of `slice_builder` are `x`, the result and the storage.
_X_PANEL = 0
_STORAGE_PANEL = 2


def slice_builder() -> Explorer:
    """Draw a matrix and a slice of it, above the flat storage that they share."""
    x = torch.arange(24).reshape(4, 6)

    def draw(
        rows: tuple[int, int], row_step: int, cols: tuple[int, int], col_step: int, turned: bool
    ) -> Scene:
        code = f"x[{_slice_code(rows, row_step)}, {_slice_code(cols, col_step)}]"
        if turned:
            code += ".T"
        view, _ = Snippet(code).run({"x": x})
        scene = scene_from_code({"result": code}, {"x": x}, notes=[_strides_note(view)])
        x_grid, result_grid = scene.panels
        assert isinstance(x_grid, Grid) and isinstance(result_grid, Grid)
        panels = [
            _link_to_storage(x_grid, x),
            _link_to_storage(result_grid, view),
            _storage_grid(x_grid),
        ]
        return replace(scene, panels=panels)

    controls = {
        "rows": range_slider("rows", high=4, value=(1, 4)),
        "row_step": slider("row step", low=1, high=3, value=1),
        "cols": range_slider("columns", high=6, value=(1, 6)),
        "col_step": slider("column step", low=1, high=3, value=2),
        "turned": checkbox("transpose"),
    }
    return Explorer(draw, controls)


def _slice_code(bounds: tuple[int, int], step: int) -> str:
    start, stop = bounds
    return f"{start}:{stop}:{step}" if step > 1 else f"{start}:{stop}"


def _strides_note(view: Tensor) -> str:
    if view.numel() == 0:
        return "A slice with `start == stop` is empty, so it uses no element of the storage."
    offset = view.storage_offset()
    row_stride, column_stride = view.stride()
    return (
        f"Offset {offset}, strides {view.stride()}: `result[i, j]` is "
        f"`storage[{offset} + {row_stride} * i + {column_stride} * j]`."
    )


def _link_to_storage(grid: Grid, tensor: Tensor) -> Grid:
    offsets = storage_offsets(tensor).flatten().tolist()
    squares = [
        replace(square, links=[*square.links, (_STORAGE_PANEL, offset)])
        for square, offset in zip(grid.squares, offsets)
    ]
    return replace(grid, squares=squares)


def _storage_grid(x_grid: Grid) -> Grid:
    """Draw the storage. `x` is contiguous, so the storage has its elements in row-major order."""
    squares = []
    for offset, square in enumerate(x_grid.squares):
        caption = f"`storage[{offset}]`: {square.caption}"
        squares.append(replace(square, caption=caption, links=[*square.links, (_X_PANEL, offset)]))
    return Grid("storage", (len(squares),), squares)


def write_through() -> Explorer:
    """Assign to a part of `x`, directly or through a variable, and show whether `x` changes."""
    x = torch.arange(12).reshape(3, 4)
    parts = [
        "x[1]",
        "x[:, 1:3]",
        "x.T[0]",
        "x[[0, 2]]",
        "x[x > 6]",
        "x[:, [1]]",
        "x.T.flatten()[:3]",
    ]

    def draw(part: str, way: str, value: int) -> Scene:
        code = f"{part} = {value}" if way == "directly" else f"y = {part}\ny[...] = {value}"
        part_grid = scene_from_code({"result": part}, {"x": x}).panels[-1]
        assert isinstance(part_grid, Grid)
        view_or_copy = part_grid.badges[0]
        note = f"The expression `{part}` returns a {view_or_copy}."
        return scene_from_code({"result": f"{code}\nx"}, {"x": x}, notes=[note], title=code)

    controls = {
        "part": dropdown("part", parts),
        "way": dropdown("assign", ["through the variable y", "directly"]),
        "value": slider("value", low=-9, high=-1, value=-1),
    }
    return Explorer(draw, controls)
