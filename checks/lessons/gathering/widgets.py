"""The widgets of lesson 03."""

from dataclasses import replace

import torch
from torch import Tensor

from checks.display.photo import PORTRAIT, photo_panel, photograph
from checks.display.scene import PALETTE, Grid, Scene, Square, square_texts
from checks.display.show import scene_from_code
from checks.display.widget import Explorer, dropdown, slider

#: The name of each channel of an image.
COLOURS = ("red", "green", "blue")

#: Each point needs a colour of its own.
_MAX_POINTS = len(PALETTE)
# The first panel of both widgets is the image.
_FLAT_PANEL = 1
_RESULT_PANEL = 2


def pixel_picker() -> Explorer:
    """Let the reader click pixels of a photograph, and show their flat indices and their values."""
    images = photograph(height=36, width=30)
    width = images.shape[3]
    points = [(5, 3), (15, 16), (30, 22)]

    def draw() -> Scene:
        flat = torch.tensor([row * width + col for row, col in points], dtype=torch.int64)
        result = images[0].flatten(1).gather(1, flat[None, :].expand(3, -1))
        return Scene(
            "images[0].flatten(1).gather(1, flat[None, :].expand(3, -1))",
            panels=[
                photo_panel("images", images, PORTRAIT, zoom=8, points=points),
                _flat_index_grid(flat, points, width),
                _pixel_values_grid(result, points),
            ],
            example=(_RESULT_PANEL, 1) if len(points) > 1 else None,
        )

    def add_point(row: int, col: int) -> None:
        points.append((row, col))
        if len(points) > _MAX_POINTS:
            points.pop(0)

    return Explorer(draw, {}, buttons={"Clear the points": points.clear}, on_pixel=add_point)


def _flat_index_grid(flat: Tensor, points: list[tuple[int, int]], width: int) -> Grid:
    squares = []
    for point, text in enumerate(square_texts(flat)):
        row, col = points[point]
        caption = f"`flat[{point}] = {row} * {width} + {col} = {text}`"
        links = [(_RESULT_PANEL, channel * len(points) + point) for channel in range(len(COLOURS))]
        squares.append(Square(text, colour=point, caption=caption, links=links))
    return Grid("flat", tuple(flat.shape), squares, axes=("N",))


def _pixel_values_grid(result: Tensor, points: list[tuple[int, int]]) -> Grid:
    squares = []
    for flat_index, text in enumerate(square_texts(result)):
        channel, point = divmod(flat_index, len(points))
        row, col = points[point]
        caption = (
            f"`result[{channel}, {point}] = images[0, {channel}, {row}, {col}] = {text}`, "
            f"the {COLOURS[channel]} value of point {point}"
        )
        squares.append(Square(text, colour=point, caption=caption, links=[(_FLAT_PANEL, point)]))
    return Grid("result", tuple(result.shape), squares, axes=("C", "N"))


#: The code for each way of handling an out-of-bounds flat index into a 4 by 5 image.
POLICIES = {
    "raise": "image.flatten().gather(0, flat)",
    "clamp": "image.flatten().gather(0, flat.clamp(0, 19))",
    "clamp row and column": "image[(flat // 5).clamp(0, 3), (flat % 5).clamp(0, 4)]",
    "wrap": "image.flatten().gather(0, flat % 20)",
    "mask": "inside = (flat >= 0) & (flat < 20)\n"
    "torch.where(inside, image.flatten().gather(0, flat.clamp(0, 19)), -1)",
}


def out_of_range() -> Explorer:
    """Move one flat index out of bounds, and show what each way of handling that gives."""
    image = torch.arange(100, 120).reshape(4, 5)

    def draw(policy: str, position: int) -> Scene:
        tensors = {"image": image, "flat": torch.tensor([7, position])}
        where = "inside" if 0 <= position < image.numel() else "outside"
        note = f"Flat index {position} is {where} the image. The valid indices are 0 to 19."
        scene = scene_from_code({"result": POLICIES[policy]}, tensors, notes=[note])
        return replace(scene, example=None if scene.error else (_RESULT_PANEL, 1))

    controls = {
        "policy": dropdown("policy", list(POLICIES)),
        "position": slider("flat index", low=-8, high=27, value=20),
    }
    controls["policy"].value = "clamp row and column"
    return Explorer(draw, controls)
