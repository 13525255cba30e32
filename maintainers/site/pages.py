"""Write the lessons and the docs as the Markdown that Sphinx builds."""

import posixpath
import re
from pathlib import Path

import torch
from nbformat import NotebookNode

from checks.display import markup
from checks.display.show import scene_from_code
from checks.practising.topics import TOPICS
from maintainers.notebooks import PREDICT_CALL
from maintainers.site.lesson import PublicLesson
from maintainers.site.markup import outputs_html, render
from maintainers.slide_tags import is_slide_only

#: A link, not an image, whose target is a file of the repository.
RELATIVE_LINK = re.compile(
    r"(?<!!)\[(?P<text>(?:[^\[\]`]|`[^`]*`)+)\]\((?P<path>[\w./-]+)(?P<anchor>#[\w-]+)?\)"
)
#: These sections of the README are for readers who do not have the site.
PREVIEW_SECTION = re.compile(r"^## (A look inside|Lessons)\n.*?(?=^## )", re.M | re.S)
PRACTICE_CALL = re.compile(r'practice\("(\w+)"\)')


def index_page(lessons: list[PublicLesson]) -> str:
    tensors = {"x": torch.arange(12).reshape(3, 4), "index": torch.tensor([[3, 0], [1, 1], [0, 2]])}
    scene = scene_from_code({"result": "x.gather(1, index)"}, tensors)
    return render("index.md", lessons=lessons, picture=markup.render("scene", scene=scene))


def readme_page(readme: str) -> str:
    return relink(PREVIEW_SECTION.sub("", readme), ".")


def lesson_page(lesson: PublicLesson) -> str:
    blocks = []
    for cell in lesson.cells:
        if is_slide_only(cell):
            continue
        blocks.append(cell.source if cell.cell_type == "markdown" else _code_cell(cell))
    title, _, text = relink("\n\n".join(blocks), "notebooks").partition("\n")
    note = "This page is for reading. To run the cells and check your answers, "
    note += "[install the course](README.md)."
    if lesson.has_lecture:
        note += f' This lesson also has <a href="slides/{lesson.name}.html">slides</a>.'
    return f"{title}\n\n{{.reading-note}}\n{note}\n{text}\n"


def _code_cell(cell: NotebookNode) -> str:
    practice = PRACTICE_CALL.fullmatch(cell.source)
    if practice and practice[1] in TOPICS:
        return f"On this site, use the [multiple-choice questions](#practice-{practice[1]})."
    blocks = []
    # A prediction's output shows its code.
    if not PREDICT_CALL.match(cell.source):
        blocks.append(f"````python\n{cell.source}\n````")
    if html := outputs_html(cell, "page"):
        blocks.append(f'````{{raw}} html\n<div class="output">{html}</div>\n````')
    return "\n\n".join(blocks)


def relink(markdown: str, folder: str) -> str:
    """Point the links of a file in the repository's `folder` at the pages of the site.

    A link to a file that is not on the site, such as a solutions notebook, becomes plain text.
    """

    def replace(link: re.Match[str]) -> str:
        target = Path(posixpath.normpath(f"{folder}/{link['path']}"))
        if target.parent.name == "notebooks":
            page = f"{target.stem}.md"
        elif target.suffix == ".md" and target.parent.name in ("", "docs"):
            page = target.as_posix()
        else:
            return link["text"]
        # Jupyter keeps the capitals of a heading in its anchor, and Sphinx does not.
        anchor = (link["anchor"] or "").lower()
        return f"[{link['text']}](/{page}{anchor})"

    return RELATIVE_LINK.sub(replace, markdown)
