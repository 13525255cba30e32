"""The widgets of lesson 05."""

import torch

from checks.display.photo import PORTRAIT, photo_panel, photograph
from checks.display.scene import Scene
from checks.display.show import scene_from_code
from checks.display.widget import Explorer, dropdown, range_slider, slider
from checks.runtime.frames import error_text
from checks.runtime.snippet import Snippet

PATCH_HEIGHT = 30
PATCH_WIDTH = 36
#: The (left, top, right, bottom) of the patch in the original photograph.
_PATCH_CROP = (175, 10, 355, 160)
_PHOTO_ZOOM = 3


def patch_window() -> Explorer:
    """Move and resize a box on a photograph, and choose how a patch is made to fit that box."""
    target = photograph(height=100, width=86)
    patch = photograph(PATCH_HEIGHT, PATCH_WIDTH, _PATCH_CROP)

    def draw(strategy: str, top: int, left: int, height: int, width: int) -> Scene:
        destination = f"result[..., {top}:{top + height}, {left}:{left + width}]"
        fitted_patch = _fitted_patch_code(strategy, height, width)
        code = f"result = target.clone()\n{destination} = {fitted_patch}"
        panels = [
            photo_panel("target", target, PORTRAIT, _PHOTO_ZOOM, box=(top, left, height, width)),
            photo_panel("patch", patch, "A photograph of her naval cap", _PHOTO_ZOOM),
        ]
        rows, cols = target[..., top : top + height, left : left + width].shape[2:]
        note = f"The patch is {PATCH_HEIGHT} by {PATCH_WIDTH}, and the slice is {rows} by {cols}."
        if (rows, cols) != (height, width):
            note += " The box goes past the edge of the image, so the slice stops there."
        try:
            _, namespace = Snippet(code).run({"target": target, "patch": patch})
        except RuntimeError as error:
            return Scene(code, panels, [note], error_text(error))
        subject = f"The target, with the box replaced by the patch (strategy: {strategy})"
        panels.append(photo_panel("result", namespace["result"], subject, _PHOTO_ZOOM))
        return Scene(code, panels, [note])

    controls = {
        "strategy": dropdown("strategy", ["resize", "crop", "pad", "assign unchanged"]),
        "top": slider("top", low=0, high=80, value=62),
        "left": slider("left", low=0, high=70, value=4),
        "height": slider("height", low=8, high=60, value=34),
        "width": slider("width", low=8, high=70, value=64),
    }
    return Explorer(draw, controls)


def _fitted_patch_code(strategy: str, height: int, width: int) -> str:
    """Return the expression that tries to fit the patch to a box of that size."""
    if strategy == "resize":
        return f'F.interpolate(patch, size=({height}, {width}), mode="bilinear")'
    if strategy == "crop":
        top = max(PATCH_HEIGHT - height, 0) // 2
        left = max(PATCH_WIDTH - width, 0) // 2
        return f"patch[..., {top}:{top + height}, {left}:{left + width}]"
    if strategy == "pad":
        missing_rows = max(height - PATCH_HEIGHT, 0)
        missing_cols = max(width - PATCH_WIDTH, 0)
        top = missing_rows // 2
        left = missing_cols // 2
        return f"F.pad(patch, ({left}, {missing_cols - left}, {top}, {missing_rows - top}))"
    return "patch"


def splicer() -> Explorer:
    """Replace some columns by more or fewer columns, once with `cat` and once by assignment."""
    x = torch.arange(12).reshape(2, 6)

    def draw(gap: tuple[int, int], length: int) -> Scene:
        start, stop = gap
        insert = torch.arange(50, 50 + 2 * length).reshape(2, length)
        codes = {
            "cat": f"torch.cat([x[:, :{start}], insert, x[:, {stop}:]], dim=1)",
            "assignment": f"x[:, {start}:{stop}] = insert",
        }
        return scene_from_code(codes, {"x": x, "insert": insert})

    controls = {
        "gap": range_slider("start:stop", high=6, value=(2, 4)),
        "length": slider("columns in insert", low=0, high=5, value=3),
    }
    return Explorer(draw, controls)
