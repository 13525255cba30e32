"""Render a scene as a PNG, for notebook viewers that do not show the HTML.

All sizes are in pixels. A tile is the image of one panel, with its heading.
"""

from collections.abc import Iterable
from functools import cache
from io import BytesIO
from textwrap import wrap

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from checks.display.images import encode_png, monospace_font
from checks.display.layout import TableEntry, TableRow, has_squares, table_rows
from checks.display.scene import WRONG_RGB, Grid, ImagePanel, Scene, Square, SquareId, WindowInfo

TEXT_COLOUR = "#1f2328"
MUTED_TEXT_COLOUR = "#66707b"
BORDER_COLOUR = "#d8dbdf"
CODE_BACKGROUND_COLOUR = "#f1f2f4"

TEXT_FONT_SIZE = 13
HEADING_FONT_SIZE = 12
SQUARE_FONT_SIZE = 12
LABEL_FONT_SIZE = 11
OVERVIEW_FONT_SIZE = 10
RULER_FONT_SIZE = 9

# The page.
MIN_PAGE_WIDTH = 920
PAGE_MARGIN = 14
PAGE_CORNER_RADIUS = 6
TEXT_LINE_HEIGHT = 18
MAX_CHARACTERS_PER_LINE = 108

# The box of code at the top.
CODE_CORNER_RADIUS = 4
CODE_PADDING_LEFT = 10
CODE_PADDING_TOP = 5
CODE_PADDING_BOTTOM = 3
GAP_BELOW_CODE = 12

# The tiles.
TILE_COLUMN_GAP = 18
TILE_ROW_GAP = 12
HEADING_HEIGHT = 22
HEADING_PADDING = 2

# The footer, which holds the error, the notes and the caption of the example square.
GAP_ABOVE_FOOTER = 10
FOOTER_PADDING_TOP = 8
FOOTER_MARGIN_BOTTOM = 10

# The table of a grid. The width and the height of each entry include `ENTRY_SPACING`.
MIN_SQUARE_WIDTH = 28
SQUARE_ROW_HEIGHT = 24
SQUARE_PADDING = 7
SQUARE_CORNER_RADIUS = 3
MIN_RULER_WIDTH = 14
LABEL_ROW_HEIGHT = 14
LABEL_PADDING = 6
GAP_COLUMN_WIDTH = 10
GAP_ROW_HEIGHT = 8
ENTRY_SPACING = 2
HIGHLIGHT_LINE_WIDTH = 2
CROSS_OUT_LINE_WIDTH = 2
CROSS_OUT_INSET = 4

# The parts of a tile with a window. From the top, they are the window's index, the table, the
# summary and the overviews.
WINDOW_INDEX_HEIGHT = 16
GAP_ABOVE_SUMMARY = 4
SUMMARY_HEIGHT = 18
OVERVIEW_GAP = 10
GAP_ABOVE_OVERVIEW_LABEL = 1
OVERVIEW_LABEL_HEIGHT = 13

#: A picture without photographs or overviews is reduced to this many colours.
MAX_PNG_COLOURS = 128
#: An image with more pixels than this has its colours reduced by a less accurate method. The
#: accurate method is ten times as slow, which matters only for large images.
MAX_ACCURATELY_QUANTIZED_PIXELS = 1_000_000

#: Left, top, right and bottom. Pillow includes the right and the bottom edge.
PixelBox = tuple[int, int, int, int]


def scene_png(scene: Scene) -> bytes:
    """Draw the code, the panels and the footer, with the example square highlighted."""
    example = scene.example_square
    highlighted: set[SquareId] = set()
    if scene.example and example:
        highlighted = {scene.example, *example.links}
    tiles = _draw_tiles(scene, highlighted)
    code_lines = _wrap_lines([scene.code, *_step_lines(scene)])
    footer_texts = [scene.error, *scene.notes, scene.legend, example.caption if example else ""]
    footer_lines = _wrap_lines(text.replace("`", "") for text in footer_texts)

    width = max([MIN_PAGE_WIDTH, *(tile.width + 2 * PAGE_MARGIN for tile in tiles)])
    code_height = CODE_PADDING_TOP + TEXT_LINE_HEIGHT * len(code_lines) + CODE_PADDING_BOTTOM
    code_bottom = PAGE_MARGIN + code_height
    tiles_top = code_bottom + GAP_BELOW_CODE if code_lines else PAGE_MARGIN
    corners, tiles_bottom = _place_tiles(tiles, tiles_top, width, scene.second_row)
    footer_top = tiles_bottom + GAP_ABOVE_FOOTER
    footer_height = FOOTER_PADDING_TOP + TEXT_LINE_HEIGHT * len(footer_lines)
    height = footer_top + footer_height + FOOTER_MARGIN_BOTTOM

    page = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(page)
    draw.rounded_rectangle((0, 0, width - 1, height - 1), PAGE_CORNER_RADIUS, outline=BORDER_COLOUR)
    if code_lines:
        code_box = (PAGE_MARGIN, PAGE_MARGIN, width - PAGE_MARGIN, code_bottom)
        draw.rounded_rectangle(code_box, CODE_CORNER_RADIUS, fill=CODE_BACKGROUND_COLOUR)
        code_left = PAGE_MARGIN + CODE_PADDING_LEFT
        _draw_lines(draw, code_lines, code_left, PAGE_MARGIN + CODE_PADDING_TOP)
    for tile, corner in zip(tiles, corners):
        page.paste(tile, corner)
    if footer_lines:
        draw.line((PAGE_MARGIN, footer_top, width - PAGE_MARGIN, footer_top), BORDER_COLOUR)
        _draw_lines(draw, footer_lines, PAGE_MARGIN, footer_top + FOOTER_PADDING_TOP)

    has_images = scene.has_windows or any(isinstance(panel, ImagePanel) for panel in scene.panels)
    return encode_png(page if has_images else _reduce_colours(page))


def _step_lines(scene: Scene) -> list[str]:
    lines = []
    for number, step in scene.listed_steps:
        pointer = ">" if number == scene.current_step else " "
        lines.append(f"{pointer} {number}. {step.code}  {step.shape}, {step.kind}")
    return lines


def _wrap_lines(texts: Iterable[str]) -> list[str]:
    lines = []
    for text in texts:
        for line in text.splitlines():
            lines += wrap(line, MAX_CHARACTERS_PER_LINE)
    return lines


def _draw_lines(draw: ImageDraw.ImageDraw, lines: list[str], left: int, top: int) -> None:
    font = monospace_font(TEXT_FONT_SIZE)
    for row, line in enumerate(lines):
        draw.text((left, top + TEXT_LINE_HEIGHT * row), line, TEXT_COLOUR, font)


def _place_tiles(
    tiles: list[Image.Image], top: int, page_width: int, second_row: int | None
) -> tuple[list[tuple[int, int]], int]:
    """Fill rows from left to right. Return each tile's top left corner, and the bottom edge."""
    corners = []
    left = PAGE_MARGIN
    row_height = 0
    for index, tile in enumerate(tiles):
        if left + tile.width > page_width - PAGE_MARGIN or index == second_row:
            left = PAGE_MARGIN
            top += row_height + TILE_ROW_GAP
            row_height = 0
        corners.append((left, top))
        left += tile.width + TILE_COLUMN_GAP
        row_height = max(row_height, tile.height)
    return corners, top + row_height


def _reduce_colours(page: Image.Image) -> Image.Image:
    if page.width * page.height > MAX_ACCURATELY_QUANTIZED_PIXELS:
        return page.quantize(MAX_PNG_COLOURS, Image.Quantize.FASTOCTREE)
    return page.quantize(MAX_PNG_COLOURS, Image.Quantize.MAXCOVERAGE)


def _draw_tiles(scene: Scene, highlighted: set[SquareId]) -> list[Image.Image]:
    stack_planes = any(isinstance(panel, Grid) and len(panel.shape) > 3 for panel in scene.panels)
    tiles = []
    for panel_index, panel in enumerate(scene.panels):
        details = f" {panel.shape_text}"
        if isinstance(panel, ImagePanel):
            body = _decode_on_white(panel.png)
        else:
            squares = {square for owner, square in highlighted if owner == panel_index}
            body = _draw_table(panel, squares, stack_planes)
            if panel.window:
                body = _add_window_info(body, panel.window)
            details += "".join(f" [{badge}]" for badge in panel.badges)
        tiles.append(_add_heading(body, panel.name, details))
    return tiles


def _add_heading(body: Image.Image, name: str, details: str) -> Image.Image:
    font = monospace_font(HEADING_FONT_SIZE)
    heading_width = _text_width(name + details, HEADING_FONT_SIZE) + HEADING_PADDING
    tile = Image.new("RGB", (max(body.width, heading_width), HEADING_HEIGHT + body.height), "white")
    draw = ImageDraw.Draw(tile)
    draw.text((0, 0), name, TEXT_COLOUR, monospace_font(HEADING_FONT_SIZE, bold=True))
    draw.text((font.getlength(name), 0), details, MUTED_TEXT_COLOUR, font)
    tile.paste(body, (0, HEADING_HEIGHT))
    return tile


def _add_window_info(table: Image.Image, window: WindowInfo) -> Image.Image:
    """Put the window's index above `table`, and its summary and its overviews below."""
    index_text = f"window {window.index_text}"
    overview_widths = [
        max(overview.width, _text_width(overview.label, OVERVIEW_FONT_SIZE)) + OVERVIEW_GAP
        for overview in window.overviews
    ]
    width = max(
        table.width,
        sum(overview_widths),
        _text_width(index_text, LABEL_FONT_SIZE),
        _text_width(window.summary, LABEL_FONT_SIZE),
    )
    summary_top = WINDOW_INDEX_HEIGHT + table.height + GAP_ABOVE_SUMMARY
    overviews_top = summary_top + SUMMARY_HEIGHT
    overviews_bottom = overviews_top + max(overview.height for overview in window.overviews)
    height = overviews_bottom + GAP_ABOVE_OVERVIEW_LABEL + OVERVIEW_LABEL_HEIGHT

    image = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(image)
    label_font = monospace_font(LABEL_FONT_SIZE)
    overview_font = monospace_font(OVERVIEW_FONT_SIZE)
    draw.text((0, 0), index_text, MUTED_TEXT_COLOUR, label_font)
    image.paste(table, (0, WINDOW_INDEX_HEIGHT))
    draw.text((0, summary_top), window.summary, MUTED_TEXT_COLOUR, label_font)
    left = 0
    for overview, overview_width in zip(window.overviews, overview_widths):
        image.paste(_decode_on_white(overview.png), (left, overviews_top))
        label_top = overviews_top + overview.height + GAP_ABOVE_OVERVIEW_LABEL
        draw.text((left, label_top), overview.label, MUTED_TEXT_COLOUR, overview_font)
        left += overview_width
    return image


def _draw_table(grid: Grid, highlighted: set[int], stack_planes: bool) -> Image.Image:
    rows = table_rows(grid, stack_planes)
    widths = _column_widths(grid, rows)
    heights = [_row_height(row) for row in rows]
    image = Image.new("RGB", (sum(widths) + 1, sum(heights) + 1), "white")
    draw = ImageDraw.Draw(image, "RGBA")
    top = 0
    for row, height in zip(rows, heights):
        column = 0
        left = 0
        for entry in row:
            width = sum(widths[column : column + entry.span])
            box = (left, top, left + width - ENTRY_SPACING - 1, top + height - ENTRY_SPACING - 1)
            if entry.kind == "square":
                is_highlighted = entry.square_index in highlighted
                _draw_square(draw, grid.squares[entry.square_index], box, is_highlighted)
            else:
                _draw_label(draw, entry, box)
            column += entry.span
            left += width
        top += height
    return image


def _column_widths(grid: Grid, rows: list[TableRow]) -> list[int]:
    if not rows:
        return []
    longest_value = max(_text_width(square.text, SQUARE_FONT_SIZE) for square in grid.squares)
    square_width = max(MIN_SQUARE_WIDTH, longest_value + SQUARE_PADDING)
    ruler_width = MIN_RULER_WIDTH
    if grid.window:  # The row and column numbers of a large tensor can have many digits.
        numbers = [entry.text for row in rows for entry in row]
        number_width = max(_text_width(text, RULER_FONT_SIZE) for text in numbers) + LABEL_PADDING
        square_width = max(square_width, number_width)
        ruler_width = max(ruler_width, number_width)
    longest_label = max(_text_width(row[0].text, LABEL_FONT_SIZE) for row in rows if row)
    width_of_kind = {
        "square": square_width,
        "gap": GAP_COLUMN_WIDTH,
        "ruler": ruler_width,
        "label": longest_label + LABEL_PADDING,
    }
    first_row_of_squares = next(row for row in rows if has_squares(row))
    return [width_of_kind[entry.kind] for entry in first_row_of_squares]


def _row_height(row: TableRow) -> int:
    if not row:
        return GAP_ROW_HEIGHT
    return SQUARE_ROW_HEIGHT if has_squares(row) else LABEL_ROW_HEIGHT


def _draw_label(draw: ImageDraw.ImageDraw, entry: TableEntry, box: PixelBox) -> None:
    size = RULER_FONT_SIZE if entry.kind == "ruler" else LABEL_FONT_SIZE
    _draw_centred_text(draw, _centre(box), entry.text, MUTED_TEXT_COLOUR, size, bold=False)


def _draw_square(
    draw: ImageDraw.ImageDraw, square: Square, box: PixelBox, is_highlighted: bool
) -> None:
    red, green, blue, opacity = square.background
    draw.rounded_rectangle(box, SQUARE_CORNER_RADIUS, fill=(red, green, blue, int(255 * opacity)))
    if is_highlighted:
        draw.rounded_rectangle(
            box, SQUARE_CORNER_RADIUS, outline=TEXT_COLOUR, width=HIGHLIGHT_LINE_WIDTH
        )
    centre = _centre(box)
    colour = MUTED_TEXT_COLOUR if square.mark == "faint" else TEXT_COLOUR
    _draw_centred_text(draw, centre, square.text, colour, SQUARE_FONT_SIZE, bold=is_highlighted)
    if square.mark == "lost":
        left, _, right, _ = box
        _, middle = centre
        ends = (left + CROSS_OUT_INSET, middle, right - CROSS_OUT_INSET, middle)
        draw.line(ends, WRONG_RGB, CROSS_OUT_LINE_WIDTH)


def _centre(box: PixelBox) -> tuple[float, float]:
    left, top, right, bottom = box
    return (left + right + 1) / 2, (top + bottom + 1) / 2


def _draw_centred_text(
    draw: ImageDraw.ImageDraw,
    centre: tuple[float, float],
    text: str,
    colour: str,
    size: int,
    bold: bool,
) -> None:
    """Build `text` from cached glyphs, since `draw.text` would take most of a picture's time."""
    if not text:
        return
    bitmap = Image.fromarray(np.hstack([_glyph(character, size, bold) for character in text]))
    centre_x, centre_y = centre
    left = int(centre_x - bitmap.width / 2 + 0.5)
    top = int(centre_y + 0.5) - size
    draw.bitmap((left, top), bitmap, colour)


@cache
def _glyph(character: str, size: int, bold: bool) -> NDArray[np.uint8]:
    """Return the bitmap of one character. It is `2 * size` high, and centred vertically."""
    font = monospace_font(size, bold)
    image = Image.new("L", (round(font.getlength(character)), 2 * size))
    ImageDraw.Draw(image).text((0, size), character, fill=255, font=font, anchor="lm")
    return np.asarray(image)


def _text_width(text: str, size: int) -> int:
    return int(monospace_font(size).getlength(text))


def _decode_on_white(png: bytes) -> Image.Image:
    image = Image.open(BytesIO(png)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
