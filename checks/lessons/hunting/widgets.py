"""The widgets of lesson 10. The bugs in them are different from those in its exercises."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from checks.display.scene import Grid, Scene, Square, mark_wrong, plain_grid, square_texts
from checks.display.widget import Explorer, dropdown, slider
from checks.runtime.frames import error_text
from checks.runtime.storage import storage_offsets
from checks.runtime.tensors import whole_storage

#: `blind_spots` tests every matrix with up to this many rows, and up to this many columns.
MOST = 6
#: For each task on a matrix, a correct expression and one that only looks correct.
JOBS = {
    "repeat each row twice": ("x.repeat_interleave(2, dim=0)", "x.repeat(2, 1)"),
    "transpose": ("x.T", "x.reshape(x.shape[1], -1)"),
    "take the last column": ("x[:, -1]", "x[:, len(x) - 1]"),
    "roll each row right": ("x.roll(1, dims=1)", "x.roll(1)"),
}
#: Ways to fill a test matrix, given its numbers of rows and columns.
VALUES: dict[str, Callable[[int, int], Tensor]] = {
    "all different": lambda rows, cols: torch.arange(1, rows * cols + 1).reshape(rows, cols),
    "all ones": lambda rows, cols: torch.ones(rows, cols, dtype=torch.int64),
    "identity matrix": lambda rows, cols: torch.eye(rows, cols, dtype=torch.int64),
}
# Indices into the palette.
BLUE = 0
ORANGE = 1


def _value_or_error(code: str, x: Tensor) -> Tensor | str:
    """Return the value of an expression in `x`, or the text of the error that it raises."""
    try:
        return eval(code, {"x": x})
    except (IndexError, RuntimeError) as error:
        return error_text(error)


def _are_equal_tensors(expected: Tensor | str, actual: Tensor | str) -> bool:
    return isinstance(expected, Tensor) and isinstance(actual, Tensor) and expected.equal(actual)


def _grid_marking_differences(name: str, actual: Tensor, expected: Tensor) -> Grid:
    return mark_wrong(plain_grid(name, actual), actual != expected)


def blind_spots() -> Explorer:
    """Test a wrong expression on every small shape, and show one of those tests in full."""
    shapes = [(rows, cols) for rows, cols in product(range(1, MOST + 1), repeat=2)]

    def draw(job: str, values: str, rows: int, cols: int) -> Scene:
        correct_code, wrong_code = JOBS[job]
        make_matrix = VALUES[values]

        def expected_and_actual(x: Tensor) -> tuple[Tensor | str, Tensor | str]:
            return _value_or_error(correct_code, x), _value_or_error(wrong_code, x)

        finds_bug = {}
        for shape in shapes:
            expected, actual = expected_and_actual(make_matrix(*shape))
            finds_bug[shape] = not _are_equal_tensors(expected, actual)

        chosen = (rows, cols)
        x = make_matrix(rows, cols)
        expected, actual = expected_and_actual(x)
        assert isinstance(expected, Tensor)
        panels = [
            _shapes_grid(finds_bug, chosen),
            plain_grid("x", x),
            plain_grid("expected", expected),
        ]
        if isinstance(actual, Tensor):
            panels.append(_grid_marking_differences("actual", actual, expected))
        outcome = "finds" if finds_bug[chosen] else "misses"
        finding_shapes = [shape for shape in shapes if finds_bug[shape]]
        notes = [
            f"This test, of shape `{chosen}`, {outcome} the bug.",
            f"With these values, {len(finding_shapes)} of the {len(shapes)} shapes find the bug.",
        ]
        error = actual if isinstance(actual, str) else ""
        return Scene(f"{wrong_code}  # should {job}", panels, notes, error)

    controls = {
        "job": dropdown("task", list(JOBS)),
        "values": dropdown("values", list(VALUES)),
        "rows": slider("R", low=1, high=MOST, value=1),
        "cols": slider("C", low=1, high=MOST, value=3),
    }
    return Explorer(draw, controls)


def _shapes_grid(finds_bug: dict[tuple[int, int], bool], chosen: tuple[int, int]) -> Grid:
    """Draw a square for each shape: blue if it is chosen, and else orange if it finds the bug."""
    squares = []
    for shape, is_found in finds_bug.items():
        rows, cols = shape
        text = f"{rows}×{cols}"
        caption = f"A test of shape `{shape}` {'finds' if is_found else 'misses'} the bug"
        if shape == chosen:
            squares.append(Square(text, BLUE, caption=caption))
        elif is_found:
            squares.append(Square(text, ORANGE, caption=caption))
        else:
            squares.append(Square(text, mark="faint", caption=caption))
    return Grid("every R×C", (MOST, MOST), squares)


#: Each gives zeros of shape `(2, 3)` in another memory layout. The same values are copied in.
LAYOUTS: dict[str, Callable[[], Tensor]] = {
    "contiguous": lambda: torch.zeros(2, 3),
    "a transpose": lambda: torch.zeros(3, 2).T,
    "the first columns of a wider matrix": lambda: torch.zeros(2, 5)[:, :3],
    "every second column of a wider matrix": lambda: torch.zeros(2, 6)[:, ::2],
}
#: Expressions, and what each one is meant to do.
LINES = {
    "x.view(-1)": "list the elements",
    "x.contiguous().neg_()": "negate x in place",
    "x.as_strided((2,), (3,))": "read the first column",
    "x[:, 0].neg_()": "negate the first column in place",
}


def same_values() -> Explorer:
    """Store one matrix in four memory layouts, and show which expressions depend on the layout."""

    def draw(layout: str, line: str) -> Scene:
        contiguous = torch.arange(1.0, 7).reshape(2, 3)
        x = LAYOUTS[layout]().copy_(contiguous)
        panels = _matrix_and_storage_grids(x)
        second_row = len(panels)

        result = _value_or_error(line, x)
        expected = _value_or_error(line, contiguous)
        if isinstance(result, Tensor) and isinstance(expected, Tensor):
            panels.append(_grid_marking_differences("result", result, expected))
            panels.append(_grid_marking_differences("x afterwards", x, contiguous))
        works = _are_equal_tensors(expected, result) and x.equal(contiguous)
        note = f"With this memory layout, the code {'works' if works else 'does not work'}."
        error = result if isinstance(result, str) else ""
        code = f"{line}  # should {LINES[line]}"
        return Scene(code, panels, [note], error, second_row=second_row)

    controls = {"layout": dropdown("x is", list(LAYOUTS)), "line": dropdown("code", list(LINES))}
    return Explorer(draw, controls)


def _matrix_and_storage_grids(x: Tensor) -> list[Grid]:
    """Draw a matrix and its whole storage, with each element linked to its storage offset."""
    x_panel = 0
    storage_panel = 1
    storage_size = len(whole_storage(x))
    offsets = storage_offsets(x).flatten().tolist()
    unused = Square("0", mark="faint", caption="This element is not part of `x`")

    x_squares = []
    storage_squares = [unused] * storage_size
    for flat_index, (text, offset) in enumerate(zip(square_texts(x), offsets)):
        row, col = divmod(flat_index, x.shape[1])
        caption = f"This is `storage[{offset}]`"
        square = Square(text, colour=row, caption=caption, links=[(storage_panel, offset)])
        x_squares.append(square)
        storage_squares[offset] = replace(
            square, caption=f"`x[{row}, {col}]`", links=[(x_panel, flat_index)]
        )
    return [
        Grid("x", tuple(x.shape), x_squares, badges=[f"strides {x.stride()}"]),
        Grid("its storage", (storage_size,), storage_squares),
    ]
