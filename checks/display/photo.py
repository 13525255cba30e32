"""Load the photograph that the lessons use, and turn image tensors into panels."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw
from torch import Tensor

from checks.display.images import encode_png, monospace_font
from checks.display.scene import FRAME_RGB, PALETTE, ImagePanel

#: What `photograph` shows when it is not cropped.
PORTRAIT = "A photograph of Grace Hopper in a naval uniform and cap"

# These sizes are in screen pixels.
BOX_LINE_WIDTH = 2
POINT_LINE_WIDTH = 3
POINT_NUMBER_FONT_SIZE = 16
POINT_NUMBER_STROKE_WIDTH = 2
#: The distance from the edge of a point to the centre of its number.
POINT_NUMBER_DISTANCE = 12
#: A point within this many columns of the image's right edge has its number on its left. Any other
#: point has its number on its right.
RIGHT_EDGE_COLUMNS = 3


@cache
def photograph(height: int, width: int, crop: tuple[int, int, int, int] | None = None) -> Tensor:
    """Return Grace Hopper's portrait (U.S. Navy, public domain), which comes with matplotlib.

    The result has shape `(1, 3, height, width)`, and holds whole numbers from 0 to 255 in float32.
    `crop` is the (left, top, right, bottom) of the part to take from the 512 by 600 original.
    """
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as original:
        pixels = np.array(original.resize((width, height), Image.Resampling.LANCZOS, crop))
    return torch.from_numpy(pixels).permute(2, 0, 1)[None].float().contiguous()


def photo_panel(
    name: str,
    images: Tensor,
    subject: str,
    zoom: int,
    box: tuple[int, int, int, int] | None = None,
    points: Sequence[tuple[int, int]] | None = None,
) -> ImagePanel:
    """Return a panel that shows the first image of a batch, enlarged `zoom` times.

    `subject` says what the image shows, and starts its text alternative. `box` is the (top, left,
    height, width) of a part to outline. `points` holds the (row, column) of pixels to outline and
    number. The panel is clickable if `points` is given, even if empty.
    """
    height, width = images.shape[2:]
    pixels = images[0].permute(1, 2, 0).round().clamp(0, 255).to(torch.uint8).numpy()
    image = Image.fromarray(pixels).resize((width * zoom, height * zoom), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(image)

    if box is not None:
        _outline(draw, box, zoom, FRAME_RGB, BOX_LINE_WIDTH)
    for point_number, (row, column) in enumerate(points or ()):
        colour = PALETTE[point_number % len(PALETTE)]
        _outline(draw, (row, column, 1, 1), zoom, colour, POINT_LINE_WIDTH)
        if column < width - RIGHT_EDGE_COLUMNS:
            number_x = (column + 1) * zoom + POINT_NUMBER_DISTANCE
        else:
            number_x = column * zoom - POINT_NUMBER_DISTANCE
        draw.text(
            (number_x, row * zoom + zoom / 2),
            str(point_number),
            fill=colour,
            font=monospace_font(POINT_NUMBER_FONT_SIZE, bold=True),
            anchor="mm",
            stroke_width=POINT_NUMBER_STROKE_WIDTH,
            stroke_fill="black",
        )

    shape_text = str(tuple(images.shape))
    clickable = points is not None
    alt = f"{subject}, {height} pixels high and {width} wide.{_marks_alt(box, points or ())}"
    return ImagePanel(name, shape_text, encode_png(image), alt, height, width, zoom, clickable)


def _marks_alt(box: tuple[int, int, int, int] | None, points: Sequence[tuple[int, int]]) -> str:
    """Describe the box and the points, with a space before each sentence."""
    text = ""
    if box is not None:
        top, left, height, width = box
        text += f" A box of {height} by {width} pixels starts at row {top}, column {left}."
    for number, (row, column) in enumerate(points):
        text += f" Point {number} is at row {row}, column {column}."
    return text


def _outline(
    draw: ImageDraw.ImageDraw,
    box: tuple[int, int, int, int],
    zoom: int,
    colour: tuple[int, int, int],
    line_width: int,
) -> None:
    """Draw a line just outside `box`, which is (top, left, height, width) before the zoom."""
    top, left, height, width = (value * zoom for value in box)
    # Pillow's rectangles include their right and bottom edges.
    right = left + width - 1
    bottom = top + height - 1
    corners = (left - line_width, top - line_width, right + line_width, bottom + line_width)
    draw.rectangle(corners, outline=colour, width=line_width)
