"""A widget's controls are shown only while a kernel answers them."""

import pytest
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

expect.set_options(timeout=20_000)
SOURCES = (
    "from checks import predict\nfrom checks.lessons.views import widgets",
    "widgets.slice_builder()",
    'predict("torch.arange(3).sum()")',
)


@pytest.fixture
def running(open_notebook, request):
    notebook = open_notebook(request.node.name, [new_code_cell(each) for each in SOURCES])
    notebook.run_all()
    expect_controls(notebook)
    return notebook


def expect_controls(notebook):
    expect(notebook.page.get_by_role("slider").first).to_be_visible()
    expect(notebook.page.get_by_role("button", name="It raises an error")).to_be_visible()
    expect(notebook.page.get_by_text("Run this cell to")).to_have_count(0)


def expect_stills(notebook):
    for purpose in ("get its controls", "check your guess"):
        expect(notebook.page.get_by_text(f"Run this cell to {purpose}.")).to_be_visible()
    expect(notebook.page.get_by_role("slider")).to_have_count(0)
    expect(notebook.page.get_by_role("button", name="It raises an error")).to_have_count(0)
    picture = notebook.cell("slice_builder").locator(".checks-still")
    picture.get_by_role("gridcell").last.hover()
    expect(picture.locator(".checks-caption")).to_contain_text("result[")


def test_after_a_restart(running):
    running.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect_stills(running)
    running.run_all()
    expect_controls(running)
    running.close()


def test_reopened_with_saved_widget_state(running, open_notebook, request):
    toggle = "@jupyter-widgets/jupyterlab-manager:saveWidgetState"
    running.command(toggle)
    running.command("docmanager:save")
    running.page.wait_for_function("jupyterapp.shell.currentWidget.model.getMetadata('widgets')")
    running.command("docmanager:save")
    running.command(toggle)
    running.close()
    again = open_notebook(f"{request.node.name}/{request.node.name}")
    expect(again.page.locator(".widget-slider").first).to_be_attached()
    expect_stills(again)
    again.run_all()
    expect_controls(again)
    again.close()


def test_numbers_take_the_colour_of_the_text_around_them(running):
    """VS Code's widgets set this variable to black, even in a dark theme."""
    running.theme("Dark")
    running.page.add_style_tag(content=".checks-frame { --jp-content-font-color1: black }")
    number = running.page.get_by_role("gridcell").first
    expect(number).to_have_css("color", "rgb(255, 255, 255)")
    running.theme("Light")
    running.close()
