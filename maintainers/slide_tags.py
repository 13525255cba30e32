"""The tags in a lesson's source that say what is on its slides. docs/maintaining.md lists them."""

import re
from dataclasses import dataclass
from typing import Literal, cast

from nbformat import NotebookNode

#: A tag has a line of its own. In a code cell, that line is a comment.
TAG_LINE = re.compile(r"^(?:# )?@(slide|add|next|wrong)\b *(.*)\n", re.M)
#: In Markdown, a tag applies to the text as far as an empty line or the end of a fenced block.
TAGGED_TEXT = re.compile(r"```.*?^```|.*?(?=\n\n|\Z)", re.M | re.S)

#: "slide" starts a slide. "add" adds to it, and "next" adds to it on the next key press.
Placement = Literal["slide", "add", "next"]


@dataclass(frozen=True)
class SlidePart:
    """A code cell, or a piece of a Markdown cell, that is shown on a slide."""

    placement: Placement
    #: The title of the slide that this part starts.
    title: str
    text: str


def is_slide_only(cell: NotebookNode) -> bool:
    """Whether the cell is left out of the notebooks and of the lesson's page."""
    return "slide-only" in cell.metadata.get("tags", [])


def without_tags(source: str) -> str:
    return TAG_LINE.sub("", source)


def slide_parts(source: str, is_code: bool) -> list[SlidePart]:
    """Return the parts of a cell that its tags put on slides."""
    parts = []
    _, *pieces = TAG_LINE.split(source)
    for name, title, text in zip(pieces[::3], pieces[1::3], pieces[2::3]):
        if name == "wrong":
            continue
        if (name == "slide") != bool(title):
            raise ValueError(f"@slide needs a title, and @add and @next take none:\n{source}")
        shown = without_tags(source) if is_code else TAGGED_TEXT.findall(text)[0]
        parts.append(SlidePart(cast(Placement, name), title, shown))
    return parts


def wrong_options(source: str) -> dict[str, str]:
    """Return the wrong options of a prediction's vote, each with the misconception behind it."""
    options = {}
    for name, text in TAG_LINE.findall(source):
        if name == "wrong":
            option, _, misconception = text.partition(" | ")
            if not misconception:
                raise ValueError(f"Write `@wrong OPTION | MISCONCEPTION`, and not `@wrong {text}`.")
            options[option] = misconception
    return options
