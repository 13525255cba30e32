"""The drill, worked by keyboard in a slow browser, and taken up again after a restart."""

import pytest
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from checks import question
from checks.practising.questions import format_answer

expect.set_options(timeout=60_000)
#: The test must know the answers, so it chooses the questions.
SETUP = """\
import checks.display.practice as drill
from checks import practice, question
drill.next_question = lambda answers, *_: question("gather", len(answers), kind="value", steps=1)
"""
ASKED = [question("gather", seed, kind="value", steps=1) for seed in range(4)]


@pytest.fixture
def open_drill(open_notebook):
    cells = [new_code_cell(source) for source in (SETUP, 'practice("gather")', "'after'")]

    def opened():
        notebook = open_notebook("drill", cells)
        notebook.go_to("import checks")
        notebook.command("notebook:run-cell")
        notebook.go_to('practice("gather")')
        return notebook, notebook.cell('practice("gather")')

    return opened


def test_a_drill_by_keyboard(open_drill):
    notebook, cell = open_drill()
    keys, before = notebook.page.keyboard, notebook.sources()
    box, status = cell.get_by_placeholder("a number"), cell.get_by_role("status")
    onward, row = cell.get_by_role("button", name="Next"), cell.get_by_role("row", name="gather")
    notebook.slow_down(6)
    keys.press("Shift+Enter")
    expect(box).to_be_focused()
    keys.type("no idea\n")
    expect(status).to_contain_text("That was not marked")
    keys.press("ControlOrMeta+a")
    keys.type(format_answer(ASKED[0].answer))
    # Both presses come before the reply.
    box.evaluate("box => { for (const _ of [1, 2]) box.closest('.checks-guess').submit() }")
    expect(status).to_contain_text("Right.")
    expect(onward).to_be_focused()
    expect(cell.get_by_role("grid", name="result")).to_be_visible()
    expect(row).to_contain_text("1 of 1")

    keys.press("Enter")
    expect(box).to_be_focused()
    expect(box).to_have_value("")
    expect(cell).to_contain_text(ASKED[1].code)
    expect(cell.get_by_role("grid", name="result")).to_have_count(0)
    keys.type(f"{format_answer(ASKED[1].misreadings[0].answer)}\n")
    expect(status).to_contain_text(ASKED[1].misreadings[0].explanation.replace("`", ""))
    expect(onward).to_be_focused()

    keys.press("Space")
    expect(box).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        keys.press(key)
    expect(status).to_have_text(f"It gives {format_answer(ASKED[2].answer)}.")
    expect(row).to_contain_text("1 of 3")
    assert notebook.sources() == before and notebook.errors == []
    notebook.slow_down(1)
    notebook.close()

    notebook, cell = open_drill()
    notebook.command("notebook:run-cell")
    expect(cell.get_by_role("row", name="gather")).to_contain_text("1 of 3")
    notebook.close()
