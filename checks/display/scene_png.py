"""Draw a scene as a PNG, for readers without a kernel."""

from collections.abc import Iterable
from functools import cache
from io import BytesIO
from pathlib import Path
from textwrap import wrap

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from checks.display.layout import Slot, arrange
from checks.display.scene import WRONG, Grid, Photo, Scene, Window

WIDTH, MARGIN, BETWEEN, HEADING = 920, 14, 18, 22
INK, MUTED, RULE, SHADE = "#1f2328", "#66707b", "#d8dbdf", "#f1f2f4"


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    name = f"DejaVuSansMono{'-Bold' if bold else ''}.ttf"
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def _glyph(letter: str, size: int, bold: bool) -> NDArray[np.uint8]:
    face = font(size, bold)
    image = Image.new("L", (round(face.getlength(letter)), 2 * size))
    ImageDraw.Draw(image).text((0, size), letter, 255, face, "lm")
    return np.asarray(image)


def _centred(
    draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, ink: str, size: int, bold: bool
) -> None:
    """Set from ready glyphs, since drawing each cell's text afresh takes most of a still's time."""
    if text:
        line = Image.fromarray(np.hstack([_glyph(letter, size, bold) for letter in text]))
        draw.bitmap((int(at[0] - line.width / 2 + 0.5), int(at[1] + 0.5) - size), line, ink)


def png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_level=4)
    return buffer.getvalue()


def still(scene: Scene) -> bytes:
    lit, caption = set(), []
    if scene.example and (cell := scene.example_cell):
        lit, caption = {scene.example, *cell.links}, [cell.caption]
    tall = any(isinstance(panel, Grid) and len(panel.shape) > 3 for panel in scene.panels)
    tiles = [
        _tile(panel, {cell for at, cell in lit if at == number}, tall)
        for number, panel in enumerate(scene.panels)
    ]
    width = max([WIDTH, *(tile.width + 2 * MARGIN for tile in tiles)])

    steps = (
        f"{'>' if number == scene.step else ' '} {number}. {call}  {shape}, {kind}"
        for number, (call, shape, kind) in scene.steps_near
    )
    code = _lines([scene.code, *steps])
    x, y, row_height, places = MARGIN, MARGIN + (18 * len(code) + 20 if code else 0), 0, []
    for number, tile in enumerate(tiles):
        if x + tile.width > width - MARGIN or number == scene.second_row:
            x, y, row_height = MARGIN, y + row_height + 12, 0
        places.append((x, y))
        x, row_height = x + tile.width + BETWEEN, max(row_height, tile.height)
    y += row_height + 10
    footer = _lines(
        text.replace("`", "") for text in (scene.error, *scene.notes, scene.legend, *caption)
    )

    image = Image.new("RGB", (width, y + 18 * len(footer) + MARGIN + 4), "white")
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, width - 1, image.height - 1), 6, outline=RULE)
    if code:
        draw.rounded_rectangle(
            (MARGIN, MARGIN, width - MARGIN, MARGIN + 18 * len(code) + 8), 4, SHADE
        )
    for number, line in enumerate(code):
        draw.text((MARGIN + 10, MARGIN + 5 + 18 * number), line, INK, font(13))
    for tile, place in zip(tiles, places):
        image.paste(tile, place)
    if footer:
        draw.line((MARGIN, y, width - MARGIN, y), RULE)
    for number, line in enumerate(footer):
        draw.text((MARGIN, y + 8 + 18 * number), line, INK, font(13))
    has_photo = scene.has_windows or any(isinstance(panel, Photo) for panel in scene.panels)
    # The truer method is ten times as slow, which only a very large picture would notice.
    is_large = image.width * image.height > 1_000_000
    method = Image.Quantize.FASTOCTREE if is_large else Image.Quantize.MAXCOVERAGE
    return png(image if has_photo else image.quantize(128, method))


def _lines(texts: Iterable[str]) -> list[str]:
    return [part for text in texts for line in text.splitlines() for part in wrap(line, 108)]


def _tile(panel: Grid | Photo, lit: set[int], tall: bool) -> Image.Image:
    about = f" {panel.dimensions}"
    if isinstance(panel, Photo):
        body = _on_white(panel.png)
    else:
        body = _table(panel, lit, tall)
        body = _with_maps(body, panel.window) if panel.window else body
        about += "".join(f" [{badge}]" for badge in panel.badges)
    heading = int(font(12).getlength(panel.name + about)) + 2
    image = Image.new("RGB", (max(body.width, heading), body.height + HEADING), "white")
    draw = ImageDraw.Draw(image)
    draw.text((0, 0), panel.name, INK, font(12, bold=True))
    draw.text((font(12).getlength(panel.name), 0), about, MUTED, font(12))
    image.paste(body, (0, HEADING))
    return image


def _on_white(data: bytes) -> Image.Image:
    drawn = Image.open(BytesIO(data)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn)


def _with_maps(table: Image.Image, window: Window) -> Image.Image:
    texts, maps = [f"window {window.brackets}", window.about], window.overviews
    widths = [max(each.width, int(font(10).getlength(each.label))) + 10 for each in maps]
    width = max(table.width, sum(widths), *(int(font(11).getlength(text)) for text in texts))
    top = table.height + 38
    image = Image.new("RGB", (width, top + 14 + max(each.height for each in maps)), "white")
    draw = ImageDraw.Draw(image)
    draw.text((0, 0), texts[0], MUTED, font(11))
    image.paste(table, (0, 16))
    draw.text((0, top - 18), texts[1], MUTED, font(11))
    for number, each in enumerate(maps):
        image.paste(_on_white(each.png), (sum(widths[:number]), top))
        draw.text((sum(widths[:number]), top + each.height + 1), each.label, MUTED, font(10))
    return image


def _table(grid: Grid, lit: set[int], tall: bool) -> Image.Image:
    rows = arrange(grid, tall)
    pitch = max([28, *(int(font(12).getlength(cell.text)) + 7 for cell in grid.cells)])
    ruler = 14
    if grid.window:
        longest = max(int(font(9).getlength(slot.text)) for row in rows for slot in row) + 6
        pitch, ruler = max(pitch, longest), max(ruler, longest)
    body = next((row for row in rows if any(slot.kind == "cell" for slot in row)), [])
    margin = max((font(11).getlength(row[0].text) for row in rows if row), default=0)
    widths = [
        {"cell": pitch, "gap": 10, "ruler": ruler, "label": int(margin) + 6}[s.kind] for s in body
    ]
    heights = [24 if any(s.kind == "cell" for s in row) else 14 if row else 8 for row in rows]
    image = Image.new("RGB", (sum(widths) + 1, sum(heights) + 1), "white")
    draw, y = ImageDraw.Draw(image, "RGBA"), 0
    for row, height in zip(rows, heights):
        column = 0
        for slot in row:
            x, width = sum(widths[:column]), sum(widths[column : column + slot.span])
            _slot(draw, grid, slot, (x, y, x + width - 3, y + height - 3), slot.cell in lit)
            column += slot.span
        y += height
    return image


def _slot(
    draw: ImageDraw.ImageDraw, grid: Grid, slot: Slot, box: tuple[int, int, int, int], lit: bool
) -> None:
    centre = (box[0] + box[2] + 1) / 2, (box[1] + box[3] + 1) / 2
    if slot.kind != "cell":
        _centred(draw, centre, slot.text, MUTED, 9 if slot.kind == "ruler" else 11, False)
        return
    cell = grid.cells[slot.cell]
    red, green, blue, alpha = cell.tint
    draw.rounded_rectangle(box, 3, (red, green, blue, int(255 * alpha)))
    if lit:
        draw.rounded_rectangle(box, 3, outline=INK, width=2)
    _centred(draw, centre, cell.text, MUTED if cell.mark == "faint" else INK, 12, lit)
    if cell.mark == "lost":
        draw.line((box[0] + 4, centre[1], box[2] - 4, centre[1]), WRONG, 2)
