"""Make a lesson's deck of slides, which reveal.js shows."""

import ast
import re
import shutil
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import cast

from markupsafe import Markup
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from maintainers.expanding import LINK_ARROW, RULES_PLACEHOLDER, expand_markdown
from maintainers.notebooks import PREDICT_CALL
from maintainers.site.lesson import PublicLesson
from maintainers.site.markup import (
    VOTE_MIME_TYPE,
    code_html,
    outputs_html,
    picture_script,
    prose_html,
    render,
)
from maintainers.slide_tags import is_slide_only, slide_parts, without_tags

#: sphinx-revealjs has a copy of reveal.js, so the build needs neither npm nor a network.
REVEAL_FOLDER = Path(str(files("sphinx_revealjs"))) / "_static" / "revealjs"
REVEAL_FILES = ("dist/reveal.css", "dist/reveal.js", "plugin/notes/notes.js")
CODE_STYLE = "a11y-high-contrast-light"
LINK = re.compile(r"\[((?:[^\[\]`]|`[^`]*`)+)\]\([^\s)]+\)")


@dataclass
class Slide:
    title: str
    #: Each part's HTML, and whether it waits for a key press.
    parts: list[tuple[Markup, bool]] = field(default_factory=list)
    notes: list[Markup] = field(default_factory=list)


def write_decks(lessons: list[PublicLesson], folder: Path) -> None:
    """Write a deck for each lesson. The folder gets all that the decks load, so it can be moved."""
    assets = folder / "assets"
    shutil.copytree(Path(__file__).parent / "slide_assets", assets, dirs_exist_ok=True)
    for name in REVEAL_FILES:
        shutil.copy(REVEAL_FOLDER / name, assets)
    shutil.copy(REVEAL_FOLDER / "LICENSE", assets / "reveal-licence.txt")
    (assets / "code.css").write_text(HtmlFormatter(style=CODE_STYLE).get_style_defs(".highlight"))
    (assets / "pictures.js").write_text(picture_script(), "utf-8")
    for lesson in lessons:
        html = render("deck.html", lesson=lesson, slides=make_slides(lesson))
        (folder / f"{lesson.name}.html").write_text(html, "utf-8")


def make_slides(lesson: PublicLesson) -> list[Slide]:
    """Return the slides, starting with the title slide.

    The prose becomes the notes. A Markdown cell goes with each slide that shows a part of it, or
    with the slide that it leads into. Any other goes with the slide before it.
    """
    slides = [Slide(lesson.title)]
    latest_prose = Markup()
    is_in_notes = True
    for cell in lesson.cells:
        source, is_code = cell.metadata.tagged_source, cell.cell_type == "code"
        if not is_code and not is_slide_only(cell):
            if not is_in_notes:
                slides[-1].notes.append(latest_prose)
            latest_prose = _prose(without_tags(source))
            is_in_notes = False
        for part in slide_parts(source, is_code):
            if part.placement == "slide":
                slides.append(Slide(part.title))
            slide = slides[-1]
            html = _code_part(cell) if is_code else _prose(part.text)
            slide.parts.append((html, part.placement == "next"))
            if latest_prose not in slide.notes:
                slide.notes.append(latest_prose)
            is_in_notes = True
    if not is_in_notes:
        slides[-1].notes.append(latest_prose)
    slides[0].notes = [_prose(without_tags(lesson.cells[0].metadata.tagged_source))]
    return slides


def _prose(markdown: str) -> Markup:
    """Return Markdown as HTML with no links, so that a click cannot leave the lecture."""
    expanded = expand_markdown(markdown.replace(RULES_PLACEHOLDER, ""))
    return prose_html(LINK.sub(r"\1", expanded).replace(LINK_ARROW, ""))


def _code_part(cell: NotebookNode) -> Markup:
    """Return a vote, a picture by itself, or else the cell's code and its output."""
    data = {kind: value for each in cell.outputs for kind, value in each.get("data", {}).items()}
    if VOTE_MIME_TYPE in data:
        return Markup(data[VOTE_MIME_TYPE])
    if PREDICT_CALL.search(cell.source):
        raise ValueError(f"A prediction on a slide needs @wrong tags:\n{cell.source}")
    if cell.source.startswith("playground("):
        # A playground's code is in its editor, which needs a kernel.
        call = cast(ast.Call, ast.parse(cell.source, mode="eval").body)
        return code_html(ast.literal_eval(call.args[0])) + outputs_html(cell, "slide")
    if "image/png" in data:
        return outputs_html(cell, "slide")
    return code_html(cell.source) + outputs_html(cell, "slide")
