"""The contents of a picture, as plain data.

A `Scene` is some code with panels below it. A panel is a `Grid`, which shows each element of a
tensor as a `Square`, or an `ImagePanel`. Three renderers read a scene: `assets/scene.html`,
`scene_png.py` and `text.py`. The HTML and its scripts call a square a "cell", as tables do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor

from checks.runtime.formatting import dtype_name, format_number

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = (
    (86, 180, 233),  # sky blue
    (230, 159, 0),  # orange
    (0, 158, 115),  # green
    (204, 121, 167),  # purple
    (240, 228, 66),  # yellow
    (0, 114, 178),  # dark blue
)
#: The orange outline that marks one part of an image.
FRAME_RGB = PALETTE[1]
WRONG_RGB = (240, 70, 40)
NEUTRAL_RGB = (128, 128, 128)

# The opacity of a square's background.
WRONG_OPACITY = 0.42
#: Above this, pale text on a yellow square in a dark theme has a contrast of less than 4.5 to 1.
COLOURED_OPACITY = 0.33
NEUTRAL_OPACITY = 0.11

#: By default, `plain_grid` draws only the heading of a tensor with more elements than this.
MAX_PLAIN_SQUARES = 400
#: A scene lists at most this many steps. Where possible, the current step is in the middle.
MAX_LISTED_STEPS = 9

#: The index of a panel in `Scene.panels`, and the index of a square in that panel's `squares`.
SquareId = tuple[int, int]
#: A "faint" square is pale, a "wrong" one is red, and a "lost" one is crossed out. A "main" one
#: is underlined in the HTML: it is the main source of the selected element of the result.
SquareMark = Literal["", "faint", "wrong", "lost", "main"]


@dataclass(frozen=True)
class Square:
    """One element of a tensor, as it is drawn."""

    text: str
    #: An index into `PALETTE`, which wraps around. None is grey.
    colour: int | None = None
    mark: SquareMark = ""
    #: Shown while the reader points at this square. Code in it is between backticks.
    caption: str = ""
    #: The squares that are highlighted together with this one.
    links: Sequence[SquareId] = ()

    @property
    def links_text(self) -> str:
        """The links in the format that `assets/picture.js` reads."""
        return "".join(f"{panel}.{square} " for panel, square in self.links)

    @property
    def background(self) -> tuple[int, int, int, float]:
        """The RGBA colour. It is translucent, so that the text is readable in any theme."""
        if self.mark == "wrong":
            return (*WRONG_RGB, WRONG_OPACITY)
        if self.colour is None:
            return (*NEUTRAL_RGB, NEUTRAL_OPACITY)
        return (*PALETTE[self.colour % len(PALETTE)], COLOURED_OPACITY)


@dataclass(frozen=True)
class Overview:
    """A small map of some dimensions of a large tensor, which shows where the window is."""

    label: str
    png: bytes
    height: int
    width: int


@dataclass(frozen=True)
class WindowInfo:
    """Describes the window of a large tensor: the rows and columns of one plane that are drawn.

    A plane is a 2-D slice along the last two dimensions.
    """

    start: tuple[int, ...]
    sizes: tuple[int, ...]
    #: Says how much of the whole tensor was read or changed, such as "40 of 5,000 read".
    summary: str
    overviews: Sequence[Overview]

    @property
    def index_text(self) -> str:
        """The indexing that selects the window, such as "[3, 0:6, 8:16]"."""
        plane = [str(index) for index in self.start[:-2]]
        slices = [f"{first}:{first + size}" for first, size in zip(self.start, self.sizes)]
        return f"[{', '.join(plane + slices[-2:])}]"


@dataclass(frozen=True)
class Grid:
    """A tensor as squares in row-major order. With no squares, only the heading is drawn."""

    name: str
    shape: tuple[int, ...]
    squares: Sequence[Square]
    #: A name for each dimension, or no names.
    axes: Sequence[str] = ()
    #: Short labels beside the heading, such as "copy" or "float16".
    badges: Sequence[str] = ()
    #: If there is a window, `squares` holds only the elements inside it.
    window: WindowInfo | None = None
    #: The index of the square that gets the keyboard focus first.
    cursor: int = 0

    def caption_of(self, square_index: int) -> str:
        """Return the caption of one square, or a default caption if it has none."""
        square = self.squares[square_index]
        if square.caption:
            return square.caption
        index = [int(each) for each in np.unravel_index(square_index, self.shape)]
        return f"Element `{index}` of `{self.name}` is `{square.text}`"

    @property
    def shape_text(self) -> str:
        """The shape for the heading, such as "(3, 4)" or "(R=3, C=4)"."""
        if not self.axes:
            return str(self.shape)
        sizes = [f"{axis}={size}" for axis, size in zip(self.axes, self.shape)]
        return f"({', '.join(sizes)})"


@dataclass(frozen=True)
class ImagePanel:
    """A panel that shows a photograph or a chart."""

    name: str
    shape_text: str
    png: bytes
    #: What the image shows, for a reader who cannot see it.
    alt: str
    #: The size of the image in its own pixels.
    height: int
    width: int
    #: How many screen pixels wide and high each pixel of the image is drawn.
    zoom: int
    #: Whether the page tells the kernel which pixel the reader clicked.
    clickable: bool = False


class StepSummary(NamedTuple):
    """One line in the list of calls that `show(..., steps=True)` draws."""

    code: str
    shape: str
    #: Such as "copy", "in place" or "view of x".
    kind: str


@dataclass(frozen=True)
class Scene:
    """A whole picture: code, then panels, then an error and notes."""

    code: str = ""
    panels: Sequence[Grid | ImagePanel] = ()
    notes: Sequence[str] = ()
    error: str = ""
    #: The square that the PNG highlights as an example, since a reader cannot point at a PNG.
    #: In a scene with windows, the HTML highlights it too.
    example: SquareId | None = None
    #: The index of a panel that must start a new row, so that results stay side by side.
    second_row: int | None = None
    steps: Sequence[StepSummary] = ()
    #: The step that the panels show, counted from 1.
    current_step: int = 0

    @property
    def has_windows(self) -> bool:
        return any(isinstance(panel, Grid) and panel.window for panel in self.panels)

    @property
    def has_main_source(self) -> bool:
        grids = [panel for panel in self.panels if isinstance(panel, Grid)]
        return any(square.mark == "main" for grid in grids for square in grid.squares)

    @property
    def idle_caption(self) -> str:
        """The caption while the reader points at nothing, or "" if there is nothing to point at."""
        if any(isinstance(panel, ImagePanel) and panel.clickable for panel in self.panels):
            return "Click a pixel. Or press Tab to reach the photograph, then arrow keys and Enter."
        if any(isinstance(panel, Grid) and panel.squares for panel in self.panels):
            return "Point at an element. Or press Tab to reach one, and then use the arrow keys."
        return ""

    @property
    def example_square(self) -> Square | None:
        if self.example is None:
            return None
        panel_index, square_index = self.example
        panel = self.panels[panel_index]
        assert isinstance(panel, Grid)
        return panel.squares[square_index]

    @property
    def legend(self) -> str:
        """Explains the colours on the overviews, if there are any."""
        if not self.has_windows:
            return ""
        return (
            "On the small maps, the orange frame is the part that you see. Blue elements were read "
            "or changed. Pink elements are used by the part of the result that you see."
        )

    @property
    def listed_steps(self) -> list[tuple[int, StepSummary]]:
        """The steps around the current one, each with its number."""
        centred_start = self.current_step - 1 - MAX_LISTED_STEPS // 2
        latest_start = len(self.steps) - MAX_LISTED_STEPS
        start = max(0, min(centred_start, latest_start))
        return list(enumerate(self.steps, 1))[start : start + MAX_LISTED_STEPS]


def square_texts(tensor: Tensor) -> list[str]:
    """Return the text of each element in row-major order. A bool is "T" or "F"."""
    values = tensor.detach().flatten().tolist()
    return [str(value)[0] if isinstance(value, bool) else format_number(value) for value in values]


def dtype_badges(tensor: Tensor) -> list[str]:
    """Return a badge with the dtype, unless it is one of torch's two default dtypes."""
    name = dtype_name(tensor.dtype)
    return [] if name in ("float32", "int64") else [name]


def plain_grid(name: str, tensor: Tensor, max_squares: int = MAX_PLAIN_SQUARES) -> Grid:
    """Return a grid with no colours or links. A tensor that is too large gets only a heading."""
    texts = square_texts(tensor) if tensor.numel() <= max_squares else []
    squares = [Square(text) for text in texts]
    return Grid(name, tuple(tensor.shape), squares, badges=dtype_badges(tensor))


def mark_wrong(grid: Grid, wrong: Tensor) -> Grid:
    """Return `grid` with a square marked as wrong wherever the mask `wrong` is True."""
    squares = [
        replace(square, mark="wrong") if is_wrong else square
        for square, is_wrong in zip(grid.squares, wrong.flatten().tolist())
    ]
    return replace(grid, squares=squares)
