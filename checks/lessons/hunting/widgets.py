"""The widgets of lesson 10. Their faults are not those of its exercises."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from checks.display.scene import Cell, Grid, Scene, plain_grid
from checks.display.widget import Explorer, choice, slider
from checks.runtime.frames import error_text
from checks.runtime.tensors import laid_out_like, whole_storage

MOST = 6
#: For each job on a matrix, a line that does it and a line that seems to.
JOBS = {
    "repeat each row twice": ("x.repeat_interleave(2, dim=0)", "x.repeat(2, 1)"),
    "transpose": ("x.T", "x.reshape(x.shape[1], -1)"),
    "take the last column": ("x[:, -1]", "x[:, len(x) - 1]"),
    "roll each row right": ("x.roll(1, dims=1)", "x.roll(1)"),
}
VALUES: dict[str, Callable[[int, int], Tensor]] = {
    "all different": lambda rows, cols: torch.arange(1, rows * cols + 1).reshape(rows, cols),
    "all ones": lambda rows, cols: torch.ones(rows, cols, dtype=torch.int64),
    "identity matrix": lambda rows, cols: torch.eye(rows, cols, dtype=torch.int64),
}
BLUE, ORANGE = 0, 1


def _run(code: str, x: Tensor) -> Tensor | str:
    try:
        return eval(code, {"x": x})
    except (IndexError, RuntimeError) as error:
        return error_text(error)


def _agree(expected: Tensor | str, actual: Tensor | str) -> bool:
    return isinstance(expected, Tensor) and isinstance(actual, Tensor) and expected.equal(actual)


def _marked(grid: Grid, wrong: Tensor) -> Grid:
    marks = zip(grid.cells, wrong.flatten().tolist())
    return replace(grid, cells=[replace(c, mark="wrong") if bad else c for c, bad in marks])


def blind_spots() -> Explorer:
    """A wrong line on every small shape, and one of those tests in full."""

    def draw(job: str, values: str, rows: int, cols: int) -> Scene:
        def tried(rows: int, cols: int) -> list[Tensor | str]:
            return [_run(code, VALUES[values](rows, cols)) for code in JOBS[job]]

        shapes = list(product(range(1, MOST + 1), repeat=2))
        missed = [shape for shape in shapes if _agree(*tried(*shape))]
        cells = [
            Cell(
                "{}×{}".format(*shape),
                BLUE if shape == (rows, cols) else None if shape in missed else ORANGE,
                "faint" if shape in missed and shape != (rows, cols) else "",
                f"A test of shape `{shape}` {'misses' if shape in missed else 'finds'} the bug",
            )
            for shape in shapes
        ]
        expected, actual = tried(rows, cols)
        assert isinstance(expected, Tensor)
        panels = [plain_grid("x", VALUES[values](rows, cols)), plain_grid("expected", expected)]
        if isinstance(actual, Tensor):
            panels.append(_marked(plain_grid("actual", actual), actual != expected))
        notes = [
            f"This test, of shape `{(rows, cols)}`, "
            + ("misses the bug." if (rows, cols) in missed else "finds the bug."),
            f"With these values, {len(shapes) - len(missed)} of the {len(shapes)} shapes find it.",
        ]
        return Scene(
            f"{JOBS[job][1]}  # should {job}",
            [Grid("every R×C", (MOST, MOST), cells), *panels],
            notes,
            actual if isinstance(actual, str) else "",
        )

    return Explorer(
        draw,
        {
            "job": choice("task", list(JOBS)),
            "values": choice("values", list(VALUES)),
            "rows": slider("R", 1, MOST, 1),
            "cols": slider("C", 1, MOST, 3),
        },
    )


#: Each gives a `(2, 3)` view of zeros, for the same values to be copied into.
LAYOUTS: dict[str, Callable[[], Tensor]] = {
    "contiguous": lambda: torch.zeros(2, 3),
    "a transpose": lambda: torch.zeros(3, 2).T,
    "the first columns of a wider matrix": lambda: torch.zeros(2, 5)[:, :3],
    "every second column of a wider matrix": lambda: torch.zeros(2, 6)[:, ::2],
}
LINES = {
    "x.view(-1)": "list the elements",
    "x.contiguous().neg_()": "negate x in place",
    "x.as_strided((2,), (3,))": "read the first column",
    "x[:, 0].neg_()": "negate the first column in place",
}


def same_values() -> Explorer:
    """One matrix in four layouts, and lines that can or cannot tell them apart."""

    def draw(layout: str, line: str) -> Scene:
        values = torch.arange(1.0, 7).reshape(2, 3)
        x, usual = LAYOUTS[layout]().copy_(values), values.clone()
        storage = whole_storage(x)
        places = laid_out_like(torch.arange(len(storage)), x).flatten().tolist()
        cells = [
            Cell(str(n + 1), n // 3, caption=f"This is `storage[{place}]`", links=[(1, place)])
            for n, place in enumerate(places)
        ]
        stored = [Cell("0", mark="faint", caption="This element is not part of `x`")] * len(storage)
        for n, place in enumerate(places):
            stored[place] = replace(cells[n], caption=f"`x[{n // 3}, {n % 3}]`", links=[(0, n)])
        panels = [
            Grid("x", (2, 3), cells, badges=[f"strides {x.stride()}"]),
            Grid("its storage", (len(storage),), stored),
        ]
        result, expected = _run(line, x), _run(line, usual)
        if isinstance(result, Tensor) and isinstance(expected, Tensor):
            panels.append(_marked(plain_grid("result", result), result != expected))
            panels.append(_marked(plain_grid("x afterwards", x), x != usual))
        works = _agree(expected, result) and x.equal(usual)
        note = f"With this memory layout, the code {'works' if works else 'does not work'}."
        error = result if isinstance(result, str) else ""
        return Scene(f"{line}  # should {LINES[line]}", panels, [note], error, second_row=2)

    controls = {"layout": choice("x is", list(LAYOUTS)), "line": choice("code", list(LINES))}
    return Explorer(draw, controls)
