"""The widgets of lesson 01."""

from dataclasses import replace

import torch

from checks.display.scene import Grid, Scene
from checks.display.show import attempted
from checks.display.widget import Explorer, choice, slider, span, switch
from checks.runtime.snippet import Snippet
from checks.tracing.origins import offsets


def _slice(bounds: tuple[int, int], step: int) -> str:
    return f"{bounds[0]}:{bounds[1]}" + (f":{step}" if step > 1 else "")


def slice_builder() -> Explorer:
    """A slice of a matrix, drawn over the flat storage that both of them read."""
    x = torch.arange(24).reshape(4, 6)

    def draw(
        rows: tuple[int, int], row_step: int, cols: tuple[int, int], col_step: int, turned: bool
    ) -> Scene:
        code = f"x[{_slice(rows, row_step)}, {_slice(cols, col_step)}]" + ".T" * turned
        view, _ = Snippet(code).run({"x": x})
        down, across = view.stride()
        note = (
            f"Offset {view.storage_offset()}, strides {view.stride()}: `result[i, j]` is "
            f"`storage[{view.storage_offset()} + {down} * i + {across} * j]`."
        )
        if not view.numel():
            note = "A slice with `start == stop` is empty, so it uses no element of the storage."
        scene = attempted({"result": code}, {"x": x}, notes=[note])
        matrix, result = scene.panels
        assert isinstance(matrix, Grid) and isinstance(result, Grid)

        # `x` is contiguous, so its cells in reading order are the storage.
        strip = [
            replace(
                cell, caption=f"`storage[{place}]`: {cell.caption}", links=[*cell.links, (0, place)]
            )
            for place, cell in enumerate(matrix.cells)
        ]

        def tied(grid: Grid, places: list[int]) -> Grid:
            cells = [replace(c, links=[*c.links, (2, at)]) for c, at in zip(grid.cells, places)]
            return replace(grid, cells=cells)

        panels = [
            tied(matrix, offsets(x)),
            tied(result, offsets(view)),
            Grid("storage", (24,), strip),
        ]
        return replace(scene, panels=panels)

    return Explorer(
        draw,
        {
            "rows": span("rows", 4, (1, 4)),
            "row_step": slider("row step", 1, 3, 1),
            "cols": span("columns", 6, (1, 6)),
            "col_step": slider("column step", 1, 3, 2),
            "turned": switch("transpose"),
        },
    )


def write_through() -> Explorer:
    """Write to a part of `x`, directly or by way of a name, and see whether `x` changes."""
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
        code = f"{part} = {value}" if way == ways[1] else f"y = {part}\ny[...] = {value}"
        kind = attempted({"result": part}, {"x": x}).panels[-1]
        assert isinstance(kind, Grid)
        note = f"The expression `{part}` returns a {kind.badges[0]}."
        return attempted({"result": f"{code}\nx"}, {"x": x}, notes=[note], title=code)

    ways = ["through the variable y", "directly"]
    controls = {"part": choice("part", parts), "way": choice("assign", ways)}
    return Explorer(draw, controls | {"value": slider("value", -9, -1, -1)})
