"""Small maps of a large tensor: what was read, and where the window is."""

from collections.abc import Collection, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import Tensor

from checks.display.scene import PALETTE, Overview, Window
from checks.display.scene_png import png
from checks.display.windows import Pane, Place, sheets

WIDTH, HEIGHT, THINNEST = 150, 112, 14
MARKED, FRAME, LINKED = (40, 140, 215), PALETTE[1], (214, 60, 140)


def window_of(
    pane: Pane, axes: Sequence[str], marked: Tensor | None, verb: str, linked: Collection[Place]
) -> Window | None:
    """`marked` are the elements to tint, and `verb` says what happened to them."""
    if pane.is_whole:
        return None
    shape, about = pane.shape, ""
    plane, counts = np.zeros((1, 1)), np.zeros(prod(shape[:-2]))
    if marked is not None:
        flags = marked.numpy().view(np.uint8)
        plane = np.atleast_2d(flags[pane.start[:-2]])
        counts = flags.sum(tuple(range(len(shape))[-2:]), dtype=np.uint32).reshape(-1)
        about = f"{int(counts.sum()):,} of {prod(shape):,} {verb}"
    overviews = []
    for number, sides in enumerate(sheets(shape)):
        height, width = (prod(shape[dim] for dim in dims) for dims in sides)
        shares = (counts / prod(shape[-2:])).reshape(height, width) if number else plane
        dots = {_on(sides, shape, at) for at in linked if number or at[:-2] == pane.start[:-2]}
        box = (1, 1) if number else (1, *pane.sizes)[-2:]
        image = _drawn(shares, (height, width), _on(sides, shape, pane.start), box, dots)
        label = " × ".join(_named(dims, axes) for dims in sides if dims)
        label = label if axes else f"dim{'s' * (len(sides[0]) + len(sides[1]) > 1)} {label}"
        overviews.append(Overview(label, png(image), image.height, image.width))
    return Window(pane.start, pane.sizes, about, overviews)


def _named(dims: range, axes: Sequence[str]) -> str:
    if axes:
        return "·".join(axes[dim] for dim in dims)
    return str(dims[0]) if len(dims) == 1 else f"{dims[0]}–{dims[-1]}"


def _on(sides: tuple[range, range], shape: Place, at: Place) -> Place:
    """The row and the column of an element on an overview."""
    return tuple(sum(at[dim] * prod(shape[dim + 1 : dims.stop]) for dim in dims) for dims in sides)


def _drawn(
    shares: NDArray, sizes: Place, corner: Place, box: Place, dots: Collection[Place]
) -> Image.Image:
    zoom = min(HEIGHT / sizes[0], WIDTH / sizes[1], THINNEST)
    pixels = [max(round(size * zoom), THINNEST, min(3 * size, 42)) for size in sizes]
    for side, count in enumerate(pixels):
        length = shares.shape[side]
        edges = np.arange(count) * length // count
        widths = np.diff(edges, append=length).clip(1)
        shares = np.add.reduceat(shares, edges, side, np.float32) / np.expand_dims(widths, 1 - side)
    # Translucent, to suit any theme. One element in a million must still show.
    colours = np.full((*pixels, 4), (128, 128, 128, 40), np.uint8)
    colours[shares > 0, :3] = MARKED
    colours[shares > 0, 3] = 100 + 110 * shares[shares > 0]
    image = Image.fromarray(colours)
    draw = ImageDraw.Draw(image)

    def outline(first: Place, extent: Place, least: int) -> list[float]:
        spans = []
        for at, length, size, count in zip(first, extent, sizes, pixels):
            wide = max(length * count / size, least)
            begin = max(0, min((at + length / 2) * count / size - wide / 2, count - wide))
            spans.append((round(begin), round(begin + wide) - 1))
        (top, bottom), (left, right) = spans
        return [left, top, right, bottom]

    for dot in dots:
        draw.rectangle(outline(dot, (1, 1), 3), LINKED)
    draw.rectangle(outline(corner, box, 9), outline=FRAME, width=2)
    return image
