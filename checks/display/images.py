"""The font and the file format of every image that is drawn with Pillow."""

from functools import cache
from io import BytesIO
from pathlib import Path

import matplotlib
from PIL import Image, ImageFont

#: From 0 (fastest) to 9 (smallest file).
PNG_COMPRESSION_LEVEL = 4


@cache
def monospace_font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Load DejaVu Sans Mono, which comes with matplotlib."""
    name = "DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf"
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def encode_png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_level=PNG_COMPRESSION_LEVEL)
    return buffer.getvalue()
