"""Every lesson in a real JupyterLab: Run All, then every control of every widget."""

import re
from functools import partial
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from maintainers.build import lesson_sources
from tests.browser.conftest import ROOT

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module", params=[source.stem for source in lesson_sources(ROOT)])
def lesson(request, open_notebook):
    notebook = open_notebook(request.param)
    notebook.run_all()
    last = notebook.page.locator(".jp-CodeCell").last
    # JupyterLab puts cells in the page as it finds time to.
    expect(notebook.cells).to_have_count(len(notebook.sources()), timeout=90_000)
    expect(last.locator(".jp-OutputArea-output").first).to_be_attached()
    expect(notebook.page.locator(".checks-still")).to_have_count(0)
    yield notebook
    notebook.close()


def frames(notebook, call):
    source = notebook.page.locator(".jp-InputArea-editor", has_text=call)
    found = notebook.page.locator(".jp-CodeCell", has=source).all()
    return [cell.locator(".checks-frame") for cell in found]


def drawing(frame):
    return frame.locator(".checks-picture > div").first


def changes(frame, act):
    """Do `act`, and wait until the picture has been redrawn differently."""
    look = (
        "(frame) => { const node = frame.querySelector('.checks-picture > div');"
        " return node.textContent + node.querySelector('img')?.src }"
    )
    before = frame.evaluate(look)
    act()
    frame.page.wait_for_function(
        f"([frame, before]) => ({look})(frame) !== before", arg=[frame.element_handle(), before]
    )


def test_run_all_ends_cleanly_inside_the_window_and_offline(lesson):
    page = lesson.page
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.error']")).to_have_count(0)
    too_wide = page.locator(".jp-OutputArea-output, .checks-frame, .checks-frame div").evaluate_all(
        "all => all.filter(e => getComputedStyle(e).overflowX === 'auto'"
        " && e.scrollWidth > e.clientWidth + 1).map(e => e.textContent.slice(0, 80))"
    )
    assert too_wide == [] and lesson.errors == []
    fetched = [urlparse(url) for url in lesson.requests]
    assert {url.hostname for url in fetched if url.scheme.startswith("http")} == {"127.0.0.1"}


def test_every_control_redraws_its_picture(lesson):
    widgets = frames(lesson, re.compile(r"^widgets\."))
    assert len(widgets) >= 2 or "00_start_here" in lesson.page.url
    for frame in widgets:
        expect(drawing(frame)).not_to_be_empty()
        for handle in frame.get_by_role("slider").all():
            at_top = handle.get_attribute("aria-valuenow") == handle.get_attribute("aria-valuemax")
            there, back = ("ArrowLeft", "ArrowRight") if at_top else ("ArrowRight", "ArrowLeft")
            changes(frame, partial(handle.press, there))
            changes(frame, partial(handle.press, back))
        for menu in frame.get_by_role("combobox").all():
            start = menu.evaluate("menu => menu.selectedIndex")
            others = [n for n in range(menu.locator("option").count()) if n != start]
            for number in [*others, start]:
                changes(frame, partial(menu.select_option, index=number))
        for box in frame.get_by_role("checkbox").all():
            changes(frame, box.click)
        for photo in frame.get_by_role("application").all():
            changes(frame, frame.get_by_role("button").click)
            changes(frame, partial(photo.click, position={"x": 20, "y": 12}))
            expect(frame.get_by_role("grid", name="flat").get_by_role("gridcell")).to_have_text(
                ["32"]
            )
            photo.press("ArrowDown")
            changes(frame, partial(photo.press, "Enter"))
            expect(frame.get_by_role("grid", name="flat").get_by_role("gridcell")).to_have_text(
                ["32", "62"]
            )


def test_every_control_has_a_name_for_screen_readers(lesson):
    for role in ("slider", "combobox", "checkbox", "textbox", "button", "grid"):
        controls = lesson.page.locator(".checks-frame").get_by_role(role)
        named = lesson.page.locator(".checks-frame").get_by_role(role, name=re.compile(r"\w"))
        assert named.count() == controls.count(), role


def test_the_playground_follows_the_code(lesson):
    [frame] = frames(lesson, "playground(")
    frame.get_by_role("textbox").fill("torch.arange(3)[7]")
    expect(frame.get_by_role("alert")).to_contain_text("IndexError: index 7 is out of bounds")
    frame.get_by_role("textbox").fill("torch.arange(700, 702)  # <img src=x>")
    expect(frame.get_by_role("grid", name="result").get_by_role("gridcell")).to_have_text(
        ["700", "701"]
    )
    expect(frame.locator("img, [role=alert]")).to_have_count(0)


def test_every_prediction_is_hidden_until_it_is_guessed(lesson):
    predictions = lesson.page.locator(".checks-frame", has_text="Predict.").all()
    assert len(predictions) == "".join(lesson.sources()).count("predict(") > 0
    assert "explanation=" not in "".join(lesson.sources())
    for number, frame in enumerate(predictions):
        expect(frame).not_to_contain_text("It gives")
        if number % 2:
            frame.get_by_role("button", name="Show me").click()
            expect(frame.get_by_role("status")).to_have_text("It gives:")
        else:
            frame.get_by_role("textbox").fill("-12345")
            frame.get_by_role("textbox").press("Enter")
            expect(frame.get_by_role("status")).to_have_text("Not quite. It gives:")


def test_practice_takes_a_guess_and_goes_on(lesson):
    for frame in frames(lesson, re.compile(r"^practice\(")):
        frame.get_by_role("button", name="Show me").click()
        expect(drawing(frame)).not_to_be_empty()
        frame.get_by_role("button", name="Next question").click()
        expect(frame.get_by_role("textbox")).to_be_focused()
