"""Pictures and the grader's pages can be read in a light or a dark theme, and on a phone."""

import pytest
import torch

from checks import benchmark, check, practice, predict, show
from checks.display.chart import timings_formats
from checks.display.check import NotYet
from checks.lessons.gathering.widgets import pixel_picker
from tests.browser.accessibility import serious_findings
from tests.grading.classes import HALF, Homework, canvas
from tests.grading.students import RIGHT, WRONG, notebook_of
from tests.judging.answers import define_answer

#: The background and the text of a page that holds pictures.
THEMES = {"light": ("#fff", "#000"), "dark": ("#131416", "#cfd0d0")}
#: Contrast depends only on the theme, and scrolling only on the width, so two views cover all four.
VIEWS = {"light": 1280, "dark": 390}
LONG_NAME = "wolfeschlegelsteinhausenbergerdorffmaximiliane"
ODD_ANSWER = f"{RIGHT}  # my grandmother's parrot would pick the final column {'=' * 60}"
WORK = {
    f"{LONG_NAME}_1_10_homework_two_final_version_really_final_v2_copy.ipynb": [
        "def last_column(x):\n    n = x.shape[1] - 2\n    return x[:, n]",
        "def channel(images, c):\n    return images.flatten(1).repeat(1, 3)[:, c : c + 24]",
    ],
    "ann_2_20_a.ipynb": [ODD_ANSWER, "def channel(images, c):\n    return images[:, 99]"],
    "bo_LATE_3_30_a.ipynb": [ODD_ANSWER, "def channel(images, c):\n    return images[:, 99]"],
    "cy_4_40_a.ipynb": [HALF, f"def channel(images, c):\n    return {'very_long_name_' * 6}"],
    "stranger_9_90_a.ipynb": [WRONG],
}


@pytest.fixture
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def assert_accessible(page, path):
    """Check the page at each width and in each theme, with every fold open."""
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    for theme, width in VIEWS.items():
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") == width, path.name
        page.emulate_media(color_scheme=theme)
        assert serious_findings(page) == [], (path.name, theme)
    assert errors == []


def test_the_class_report_and_the_feedback_pages(page, tmp_path):
    homework = Homework(tmp_path)
    roster = canvas((LONG_NAME.title(), 1), ("Ann", 2), ("Bo", 3), ("Cy", 4), ("Di", 5))
    homework.grade({name: notebook_of(*cells) for name, cells in WORK.items()}, roster)
    long_label, ann = (
        next(label for label in homework.totals if name in label.lower())
        for name in (LONG_NAME, "ann")
    )
    homework.edit(long_label, channel="3", reason="https://example.org/" + "appeal" * 12)
    homework.grade({f"{LONG_NAME}_1_11_a.ipynb": notebook_of(HALF)}, roster)

    report = homework.out / "report.html"
    for heading in ("Likely copying", "Marks that have changed", "Overridden"):
        assert heading in report.read_text("utf-8")
    assert_accessible(page, report)
    for label in (long_label, ann):
        assert_accessible(page, homework.out / f"feedback/{label}.html")


def test_pictures_in_a_page_without_jupyter(page, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide = torch.arange(100, 114).reshape(1, 14)
    show("wide[:, index]", wide=wide, index=torch.arange(7))
    show("large[5, ::2].sum(0)", large=torch.zeros(9, 40, 50), steps=True)
    predict("wide[0, -1]", wide=wide)
    practice()
    pixel_picker().publish()
    with pytest.raises(NotYet):
        check("last_column", define_answer("last_column", "return x[:, 0]"))
    timings = benchmark({"copy": torch.clone}, lambda length: (torch.ones(length),), [10])
    outputs = [bundle.get("text/html", "") for bundle in (*shown, timings_formats(timings)[0])]

    themes = "".join(
        f"@media (prefers-color-scheme: {theme}) {{ body {{ background: {back}; color: {text} }} }}"
        for theme, (back, text) in THEMES.items()
    )
    head = f'<html lang="en"><meta charset="utf-8"><title>Pictures</title><style>{themes}</style>'
    (tmp_path / "pictures.html").write_text(f"<!doctype html>{head}{''.join(outputs)}", "utf-8")
    assert_accessible(page, tmp_path / "pictures.html")
    page.get_by_role("gridcell", name="101").first.hover()
    assert "wide[0, 1]" in page.locator(".checks-caption").first.inner_text()
    assert page.locator(".checks-run-note").first.inner_text().startswith("Run this cell to")
