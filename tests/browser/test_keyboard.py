"""A lesson worked with no mouse, and opened again the next day."""

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def lesson(open_notebook):
    notebook = open_notebook("03_gather_4d")
    for text in ("import torch", "image = 10"):
        notebook.go_to(text)
        notebook.command("notebook:run-cell")
    yield notebook
    notebook.close()


def wait_for_cell(lesson, number):
    lesson.page.wait_for_function(
        "n => jupyterapp.shell.currentWidget.content.activeCell.node === document.activeElement"
        " && jupyterapp.shell.currentWidget.content.activeCellIndex === n",
        arg=number,
    )


def tab_to(lesson, target):
    for _ in range(8):
        lesson.page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail("Tab does not get there.")


def test_a_guess_is_typed_straight_after_running_and_waits_for_enter(lesson):
    keys, before = lesson.page.keyboard, lesson.sources()
    number, cell = lesson.go_to("image[rows, cols].shape"), lesson.cell("image[rows, cols].shape")
    keys.press("Shift+Enter")
    expect(cell.get_by_placeholder("a number")).to_be_focused()
    keys.type("(3")
    expect(cell.locator(".checks-frame").get_by_placeholder("a number")).to_have_value("(3")
    keys.press("Escape")
    wait_for_cell(lesson, number)
    tab_to(lesson, cell.get_by_placeholder("a number"))
    expect(cell).not_to_contain_text("three pixels")
    keys.press("End")
    keys.type(",)\n")
    expect(cell.get_by_role("status")).to_have_text("Yes. It gives:")
    expect(cell).to_contain_text("three pixels, not a 3 by 3 block.")
    keys.press("Shift+Enter")
    wait_for_cell(lesson, number + 1)
    expect(cell.get_by_role("status")).to_have_text("Yes. It gives:")
    assert lesson.sources() == before


def test_keys_on_a_dropdown_choose_an_option_and_leave_the_notebook_alone(lesson):
    keys, before = lesson.page.keyboard, lesson.sources()
    number, cell = lesson.go_to("widgets.out_of_range"), lesson.cell("widgets.out_of_range")
    keys.press("Control+Enter")
    menu = cell.get_by_role("combobox", name="policy")
    expect(menu).to_be_visible()
    tab_to(lesson, menu)
    keys.press("ArrowDown")
    expect(cell).to_contain_text("flat % 20")
    keys.press("x")
    expect(menu).to_be_focused()
    tab_to(lesson, cell.get_by_role("slider"))
    keys.press("ArrowRight")
    expect(cell).to_contain_text("Flat index 21")
    keys.press("Shift+Enter")
    wait_for_cell(lesson, number + 1)
    assert lesson.sources() == before


def test_a_hint_opens_by_keyboard(lesson):
    lesson.go_to("def unravel")
    lesson.command("notebook:run-cell")
    lesson.go_to('check("unravel")')
    lesson.page.keyboard.press("Control+Enter")
    cell = lesson.cell('check("unravel")')
    expect(cell).to_contain_text("not started")
    tab_to(lesson, cell.get_by_text("Hint 1 of"))
    lesson.page.keyboard.press("Enter")
    expect(cell.get_by_text("Hint 2 of")).to_be_visible()


def test_a_reopened_notebook_shows_stills_and_no_error(open_notebook):
    first = open_notebook("04_index_add_pitfalls")
    first.run_all()
    expect(first.cell("widgets.break_the_call").get_by_role("slider").first).to_be_attached()
    first.command("docmanager:save")
    first.close()
    again = open_notebook("04_index_add_pitfalls")
    again.go_to("widgets.step_through")
    cell = again.cell("widgets.step_through")
    expect(cell.get_by_text("Run this cell to get its controls.")).to_be_visible()
    expect(cell.get_by_text("model not found")).to_be_attached()
    expect(again.page.get_by_text("model not found").locator("visible=true")).to_have_count(0)
    cell.get_by_role("grid", name="values").get_by_role("gridcell").first.hover()
    expect(cell.locator(".checks-caption")).to_contain_text("is overwritten at by_plus_equals[2]")
    again.close()
