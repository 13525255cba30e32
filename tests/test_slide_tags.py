import ast
from pathlib import Path

import pytest

from maintainers.build import lesson_sources
from maintainers.notebooks import solutions_notebook
from maintainers.slide_tags import SlidePart, is_slide_only, slide_parts, wrong_options

SOURCES = lesson_sources(Path(__file__).parents[1])


def test_a_tag_in_markdown_reaches_to_an_empty_line_or_the_next_tag():
    text = "Notes.\n\n@slide One\n- a\n@slide Two\n- b\n\nNotes.\n\n@next\n```\nx\n\ny\n```\nNotes."
    assert slide_parts(text, is_code=False) == [
        SlidePart("slide", "One", "- a\n"),
        SlidePart("slide", "Two", "- b"),
        SlidePart("next", "", "```\nx\n\ny\n```"),
    ]


def test_a_tag_in_code_takes_the_whole_cell_and_a_decorator_is_no_tag():
    code = "@torch.no_grad()\ndef f():\n\n    pass"
    source = f"# @slide Title\n# @wrong [1] | `a | b` is a sum.\n{code}"
    assert slide_parts(source, is_code=True) == [SlidePart("slide", "Title", code)]
    assert wrong_options(source) == {"[1]": "`a | b` is a sum."}


@pytest.mark.parametrize("tag", ["@slide", "@add Title", "@wrong 3"])
def test_an_incomplete_tag_is_refused(tag):
    with pytest.raises(ValueError, match=tag.split()[0]):
        slide_parts(f"# {tag}\nx", is_code=True)
        wrong_options(f"# {tag}\nx")


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_cells_for_slides_cannot_change_the_lesson(source):
    cells = solutions_notebook(source, with_slides=True).cells
    code = [cell for cell in cells if cell.cell_type == "code"]

    def names(cell):
        tree = ast.parse(cell.source.removeprefix("%%explain"))
        return [node for node in ast.walk(tree) if isinstance(node, ast.Name)]

    used = {name.id for cell in code if not is_slide_only(cell) for name in names(cell)}
    on_slides = [name for cell in code if is_slide_only(cell) for name in names(cell)]
    assert {name.id for name in on_slides if isinstance(name.ctx, ast.Store)} & used == set()
