"""What a picture holds, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from torch import Tensor

from checks.runtime.formatting import dtype_name, number

#: Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = (
    (86, 180, 233),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
    (240, 228, 66),
    (0, 114, 178),
)
WRONG = (240, 70, 40)


@dataclass(frozen=True)
class Cell:
    text: str
    #: A place in the palette, or None for grey.
    colour: int | None = None
    mark: Literal["", "faint", "wrong", "lost"] = ""
    #: Said when the cell is pointed at. Code in it stands between backticks.
    caption: str = ""
    #: The cells that light up with it, each as (panel, cell).
    links: Sequence[tuple[int, int]] = ()

    @property
    def linked(self) -> str:
        return "".join(f"{panel}.{cell} " for panel, cell in self.links)

    @property
    def tint(self) -> tuple[int, int, int, float]:
        """Translucent, so that the page's own text colour reads on it in any theme."""
        if self.mark == "wrong":
            return (*WRONG, 0.42)
        if self.colour is None:
            return (128, 128, 128, 0.11)
        return (*PALETTE[self.colour % len(PALETTE)], 0.36)


@dataclass(frozen=True)
class Overview:
    """A small map of some of a tensor's dimensions."""

    label: str
    png: bytes
    height: int
    width: int


@dataclass(frozen=True)
class Window:
    """The part of a large tensor that is drawn: some rows and columns of one plane."""

    start: tuple[int, ...]
    sizes: tuple[int, ...]
    #: How much of the whole tensor was read or changed.
    about: str
    overviews: Sequence[Overview]

    @property
    def brackets(self) -> str:
        cuts = [f"{first}:{first + size}" for first, size in zip(self.start, self.sizes)][-2:]
        return f"[{', '.join([*map(str, self.start[:-2]), *cuts])}]"


@dataclass(frozen=True)
class Grid:
    """A tensor's cells in row-major order. With no cells, only the heading is drawn."""

    name: str
    shape: tuple[int, ...]
    cells: Sequence[Cell]
    axes: Sequence[str] = ()
    badges: Sequence[str] = ()
    #: With a window, `cells` are only those in it.
    window: Window | None = None
    #: The cell that the keyboard starts from.
    cursor: int = 0

    def caption(self, number: int) -> str:
        """What to say when that cell is pointed at."""
        cell = self.cells[number]
        if cell.caption:
            return cell.caption
        index = [int(each) for each in np.unravel_index(number, self.shape)]
        return f"Element `{index}` of `{self.name}` is `{cell.text}`"

    @property
    def dimensions(self) -> str:
        if not self.axes:
            return str(self.shape)
        return f"({', '.join(f'{axis}={size}' for axis, size in zip(self.axes, self.shape))})"


@dataclass(frozen=True)
class Photo:
    name: str
    dimensions: str
    png: bytes
    #: The picture's own size in pixels, and how many screen pixels each is drawn with.
    height: int
    width: int
    zoom: int
    pickable: bool = False


@dataclass(frozen=True)
class Scene:
    code: str = ""
    panels: Sequence[Grid | Photo] = ()
    #: Always on show, below the panels.
    notes: Sequence[str] = ()
    error: str = ""
    #: The cell that a still picture points at, as (panel, cell).
    example: tuple[int, int] | None = None
    #: The panel that starts a new row, so that results to be compared stay side by side.
    second_row: int | None = None
    #: For a chain, each call's code, shape and kind; and the one that is drawn, counted from 1.
    steps: Sequence[tuple[str, str, str]] = ()
    step: int = 0

    @property
    def has_windows(self) -> bool:
        return any(isinstance(panel, Grid) and panel.window for panel in self.panels)

    @property
    def invitation(self) -> str:
        """The caption while nothing is pointed at. It is empty if there is nothing to point at."""
        if any(isinstance(panel, Photo) and panel.pickable for panel in self.panels):
            return "Click a pixel. Or press Tab to reach the photograph, then arrow keys and Enter."
        if any(isinstance(panel, Grid) and panel.cells for panel in self.panels):
            return "Point at an element. Or press Tab to reach one, and then use the arrow keys."
        return ""

    @property
    def example_cell(self) -> Cell | None:
        if self.example is None:
            return None
        panel = self.panels[self.example[0]]
        assert isinstance(panel, Grid)
        return panel.cells[self.example[1]]

    @property
    def legend(self) -> str:
        if not self.has_windows:
            return ""
        return (
            "On the small maps, the orange frame is the part that you see. Blue elements were read "
            "or changed. Pink elements are used by the part of the result that you see."
        )

    @property
    def steps_near(self) -> list[tuple[int, tuple[str, str, str]]]:
        """The numbered steps that there is room to list."""
        first = max(0, min(self.step - 5, len(self.steps) - 9))
        return list(enumerate(self.steps, 1))[first : first + 9]


def cell_texts(tensor: Tensor) -> list[str]:
    values = tensor.detach().flatten().tolist()
    return [str(value)[0] if isinstance(value, bool) else number(value) for value in values]


def dtype_badges(tensor: Tensor) -> list[str]:
    name = dtype_name(tensor.dtype)
    return [] if name in ("float32", "int64") else [name]


def plain_grid(name: str, tensor: Tensor, most: int = 400) -> Grid:
    """A tensor with no links, or just its heading if it has more than `most` elements."""
    cells = [Cell(text) for text in cell_texts(tensor)] if tensor.numel() <= most else []
    return Grid(name, tuple(tensor.shape), cells, badges=dtype_badges(tensor))
