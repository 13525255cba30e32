"""The widgets of lesson 03."""

from dataclasses import replace

import torch

from checks.display.photo import photo_panel, photograph
from checks.display.scene import PALETTE, Cell, Grid, Scene, cell_texts
from checks.display.show import attempted
from checks.display.widget import Explorer, choice, slider

COLOURS = ("red", "green", "blue")


def pixel_picker() -> Explorer:
    """Click a photograph, and watch the index and the gathered values fill."""
    images = photograph(36, 30)
    width = images.shape[3]
    points = [(5, 3), (15, 16), (30, 22)]

    def draw() -> Scene:
        flat = torch.tensor([row * width + col for row, col in points], dtype=torch.int64)
        result = images[0].flatten(1).gather(1, flat[None, :].expand(3, -1))
        count = len(points)
        index = [
            Cell(
                text,
                n,
                caption=f"`flat[{n}] = {points[n][0]} * {width} + {points[n][1]} = {text}`",
                links=[(2, c * count + n) for c in range(3)],
            )
            for n, text in enumerate(cell_texts(flat))
        ]
        values = []
        for place, text in enumerate(cell_texts(result)):
            c, n = divmod(place, count)
            source = f"images[0, {c}, {points[n][0]}, {points[n][1]}]"
            caption = f"`result[{c}, {n}] = {source} = {text}`, the {COLOURS[c]} value of point {n}"
            values.append(Cell(text, n, caption=caption, links=[(1, n)]))
        return Scene(
            "images[0].flatten(1).gather(1, flat[None, :].expand(3, -1))",
            [
                photo_panel("images", images, 8, points=points),
                Grid("flat", tuple(flat.shape), index, ("N",)),
                Grid("result", tuple(result.shape), values, ("C", "N")),
            ],
            example=(2, 1) if count > 1 else None,
        )

    def pick(row: int, col: int) -> None:
        points.append((row, col))
        del points[: -len(PALETTE)]

    return Explorer(draw, {}, {"Clear the points": points.clear}, on_pixel=pick)


POLICIES = {
    "raise": "image.flatten().gather(0, flat)",
    "clamp": "image.flatten().gather(0, flat.clamp(0, 19))",
    "clamp row and column": "image[(flat // 5).clamp(0, 3), (flat % 5).clamp(0, 4)]",
    "wrap": "image.flatten().gather(0, flat % 20)",
    "mask": "inside = (flat >= 0) & (flat < 20)\n"
    "torch.where(inside, image.flatten().gather(0, flat.clamp(0, 19)), -1)",
}


def out_of_range() -> Explorer:
    """Slide one position off the image, under each way of dealing with that."""
    image = torch.arange(100, 120).reshape(4, 5)

    def draw(policy: str, position: int) -> Scene:
        flat = torch.tensor([7, position])
        where = "inside" if 0 <= position < image.numel() else "outside"
        note = f"Flat index {position} is {where} the image. The valid indices are 0 to 19."
        scene = attempted(
            {"result": POLICIES[policy]}, {"image": image, "flat": flat}, notes=[note]
        )
        return replace(scene, example=None if scene.error else (2, 1))

    policy = choice("policy", list(POLICIES))
    policy.value = "clamp row and column"
    return Explorer(draw, {"policy": policy, "position": slider("flat index", -8, 27, 20)})
