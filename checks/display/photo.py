"""The course's photograph, and panels made from images."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw
from torch import Tensor

from checks.display.scene import PALETTE, Photo
from checks.display.scene_png import font, png


@cache
def photograph(height: int, width: int, crop: tuple[int, int, int, int] | None = None) -> Tensor:
    """Grace Hopper's portrait (U.S. Navy, public domain), which comes with matplotlib.

    It is `(1, 3, height, width)`, with whole numbers from 0 to 255 in float32. `crop` is the
    (left, top, right, bottom) of the part to take from the 512 by 600 original.
    """
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as original:
        pixels = np.array(original.resize((width, height), Image.Resampling.LANCZOS, crop))
    return torch.from_numpy(pixels).permute(2, 0, 1)[None].float().contiguous()


def photo_panel(
    name: str,
    images: Tensor,
    zoom: int,
    box: tuple[int, int, int, int] | None = None,
    points: Sequence[tuple[int, int]] | None = None,
) -> Photo:
    """The first of `images`, with an outline round `box`. With `points`, it takes clicks."""
    height, width = images.shape[2:]
    pixels = images[0].permute(1, 2, 0).round().clamp(0, 255).to(torch.uint8).numpy()
    image = Image.fromarray(pixels).resize((width * zoom, height * zoom), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(image)
    if box is not None:
        top, left, rows, cols = (side * zoom for side in box)
        draw.rectangle((left - 2, top - 2, left + cols + 1, top + rows + 1), None, PALETTE[1], 2)
    for number, (row, col) in enumerate(points or ()):
        colour, x, y = PALETTE[number % len(PALETTE)], col * zoom, row * zoom
        draw.rectangle((x - 3, y - 3, x + zoom + 2, y + zoom + 2), None, colour, 3)
        beside = x + zoom + 12 if col < width - 3 else x - 12
        draw.text(
            (beside, y + zoom / 2),
            str(number),
            colour,
            font(16, bold=True),
            "mm",
            stroke_width=2,
            stroke_fill="black",
        )
    return Photo(
        name, str(tuple(images.shape)), png(image), height, width, zoom, points is not None
    )
