"""Choices are buttons, and they work by keyboard."""

from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from checks import question

expect.set_options(timeout=20_000)
#: Only questions with the answer "No".
SEEDS = [seed for seed in range(30) if not question("views", seed, kind="memory").answer][:6]
SETUP = f"""\
import checks.display.practice as drill
from checks import practice, predict, question
drill.next_question = lambda answers, *_: question("views", {SEEDS}[len(answers)], kind="memory")
"""


def started(open_notebook, name, code):
    notebook = open_notebook(name, [new_code_cell(each) for each in (SETUP, code, "'after'")])
    notebook.go_to("import checks")
    notebook.command("notebook:run-cell")
    notebook.go_to(code)
    notebook.page.keyboard.press("Shift+Enter")
    cell = notebook.cell(code)
    expect(cell.locator(".checks-frame").get_by_role("textbox")).to_be_focused()
    return notebook, cell, notebook.page.keyboard


def test_a_phrase_is_not_marked_and_the_error_button_is(open_notebook):
    notebook, cell, keys = started(open_notebook, "raising", 'predict("torch.arange(3)[7]")')
    keys.type("error, shapes don't match\n")
    expect(cell.get_by_role("status")).to_contain_text("That was not marked")
    expect(cell).not_to_contain_text("IndexError")
    keys.press("Tab")
    keys.press("Tab")
    expect(cell.get_by_role("button", name="It raises an error")).to_be_focused()
    keys.press("Space")
    expect(cell.get_by_role("status")).to_have_text("Yes. It gives:")
    notebook.close()


def test_yes_or_no_by_keyboard_and_the_box_gets_the_focus_after_every_question(open_notebook):
    notebook, cell, keys = started(open_notebook, "sharing", 'practice("views")')
    keys.type("no it's a copy\n")
    expect(cell.get_by_role("status")).to_contain_text("Press Yes or No.")
    for answered in range(1, len(SEEDS)):
        for _ in ("Check", "Yes", "No"):
            keys.press("Tab")
        keys.press("Enter")
        expect(cell.get_by_role("row", name="views")).to_contain_text(f"{answered} of {answered}")
        expect(cell.get_by_role("button", name="Next question")).to_be_focused()
        keys.press("Enter")
        expect(cell.get_by_role("textbox", name="Your guess")).to_be_focused()
    notebook.close()
