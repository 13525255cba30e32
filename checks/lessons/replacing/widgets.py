"""The widgets of lesson 05."""

import torch

from checks.display.photo import photo_panel, photograph
from checks.display.scene import Scene
from checks.display.show import attempted
from checks.display.widget import Explorer, choice, slider, span
from checks.runtime.frames import error_text
from checks.runtime.snippet import Snippet

PATCH_HEIGHT, PATCH_WIDTH = 30, 36


def _fitting(strategy: str, height: int, width: int) -> str:
    """The code for what is assigned to a window of that size."""
    rows, cols = height - PATCH_HEIGHT, width - PATCH_WIDTH
    if strategy == "resize":
        return f'F.interpolate(patch, size=({height}, {width}), mode="bilinear")'
    if strategy == "crop":
        top, left = max(-rows, 0) // 2, max(-cols, 0) // 2
        return f"patch[..., {top}:{top + height}, {left}:{left + width}]"
    if strategy == "pad":
        rows, cols = max(rows, 0), max(cols, 0)
        return f"F.pad(patch, ({cols // 2}, {cols - cols // 2}, {rows // 2}, {rows - rows // 2}))"
    return "patch"


def patch_window() -> Explorer:
    """Move and size a window on a photograph, and choose how the patch is made to fit it."""
    target = photograph(100, 86)
    patch = photograph(PATCH_HEIGHT, PATCH_WIDTH, (175, 10, 355, 160))

    def draw(strategy: str, top: int, left: int, height: int, width: int) -> Scene:
        window = f"result[..., {top}:{top + height}, {left}:{left + width}]"
        code = f"result = target.clone()\n{window} = {_fitting(strategy, height, width)}"
        panels = [
            photo_panel("target", target, 3, (top, left, height, width)),
            photo_panel("patch", patch, 3),
        ]
        rows, cols = target[..., top : top + height, left : left + width].shape[2:]
        note = f"The patch is {PATCH_HEIGHT} by {PATCH_WIDTH}, and the slice is {rows} by {cols}."
        if (rows, cols) != (height, width):
            note += " The box goes past the edge of the image, so the slice stops there."
        try:
            _, scope = Snippet(code).run({"target": target, "patch": patch})
        except RuntimeError as error:
            return Scene(code, panels, [note], error_text(error))
        return Scene(code, [*panels, photo_panel("result", scope["result"], 3)], [note])

    return Explorer(
        draw,
        {
            "strategy": choice("strategy", ["resize", "crop", "pad", "assign unchanged"]),
            "top": slider("top", 0, 80, 62),
            "left": slider("left", 0, 70, 4),
            "height": slider("height", 8, 60, 34),
            "width": slider("width", 8, 70, 64),
        },
    )


def splicer() -> Explorer:
    """Replace a run of columns by more, or fewer, with `cat` and by assignment."""
    x = torch.arange(12).reshape(2, 6)

    def draw(gap: tuple[int, int], length: int) -> Scene:
        start, stop = gap
        insert = torch.arange(50, 50 + 2 * length).reshape(2, length)
        codes = {
            "cat": f"torch.cat([x[:, :{start}], insert, x[:, {stop}:]], dim=1)",
            "assignment": f"x[:, {start}:{stop}] = insert",
        }
        return attempted(codes, {"x": x, "insert": insert})

    return Explorer(
        draw, {"gap": span("start:stop", 6, (2, 4)), "length": slider("columns in insert", 0, 5, 3)}
    )
