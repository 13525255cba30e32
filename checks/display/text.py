"""Render a scene as plain text, and as the text alternative of its PNG."""

import numpy as np

from checks.display.layout import has_squares, table_rows
from checks.display.scene import Grid, Scene

#: A text alternative lists a grid's values only if there are at most this many.
MAX_ALT_VALUES = 36
#: The words that follow a value in a text alternative, in place of the way that it is drawn.
MARK_WORDS = {"wrong": " (wrong)", "lost": " (crossed out)"}


def join_nonempty(*texts: str) -> str:
    """Put each text on a new line, and leave out the empty ones."""
    return "\n".join(text for text in texts if text)


def grid_text(grid: Grid) -> str:
    """Return a heading and rows of values. `*` follows a wrong value, and `|` separates planes."""
    texts = [
        f"{square.text}*" if square.mark == "wrong" else square.text for square in grid.squares
    ]
    width = max(map(len, texts), default=0)
    lines = [_heading(grid)]
    if grid.window is not None:
        lines.append(f"  window {grid.window.index_text}")
    for row in table_rows(grid):
        if not row:
            lines.append("")
        elif has_squares(row):
            parts = []
            for entry in row:
                if entry.kind == "square":
                    parts.append(texts[entry.square_index].rjust(width))
                elif entry.kind == "gap":
                    parts.append("|")
            lines.append(f"  {' '.join(parts)}".rstrip())
    return "\n".join(lines)


def _heading(grid: Grid) -> str:
    badges = [f"[{badge}]" for badge in grid.badges]
    heading = " ".join([grid.name, grid.shape_text, *badges])
    if grid.window is not None and grid.window.summary:
        return f"{heading}, {grid.window.summary}"
    return heading


def scene_text(scene: Scene, with_example: bool = False) -> str:
    """Return the whole scene. `with_example` adds the sources of one element."""
    panels = [
        grid_text(panel) if isinstance(panel, Grid) else f"{panel.name} {panel.shape_text}"
        for panel in scene.panels
    ]
    # The values in a window say little by themselves, so a caption always explains one of them.
    caption = example_caption(scene) if with_example or scene.has_windows else ""
    return join_nonempty(scene.code, *panels, scene.error, *scene.notes, caption)


def example_caption(scene: Scene) -> str:
    """Return the caption that says where one element of the result came from, or ""."""
    example = scene.example_square
    return example.caption if example else ""


def scene_alt(scene: Scene) -> str:
    """Describe the PNG of a scene in one paragraph, for a reader who cannot see it."""
    code = "; ".join(line.strip() for line in scene.code.splitlines() if line.strip())
    parts = [f"A picture of {code}" if code else "A picture of tensors"]
    if scene.current_step:
        parts.append(f"This is step {scene.current_step} of {len(scene.steps)}")
    for panel in scene.panels:
        parts.append(_grid_alt(panel) if isinstance(panel, Grid) else f"{panel.name}: {panel.alt}")
    parts += [scene.error, *scene.notes]
    if caption := example_caption(scene):
        parts.append(f"One element is highlighted: {caption}")
    sentences = [part if part.endswith((".", "?")) else f"{part}." for part in parts if part]
    return " ".join(" ".join(sentences).replace("`", "").split())


def _grid_alt(grid: Grid) -> str:
    """Return the heading, and the values as nested lists if there are only a few."""
    if not 0 < len(grid.squares) <= MAX_ALT_VALUES or grid.window is not None:
        return _heading(grid)
    texts = [(square.text or "blank") + MARK_WORDS.get(square.mark, "") for square in grid.squares]
    return f"{_heading(grid)}: {_nested_text(np.reshape(texts, grid.shape).tolist())}"


def _nested_text(texts: str | list) -> str:
    return texts if isinstance(texts, str) else f"[{', '.join(map(_nested_text, texts))}]"
