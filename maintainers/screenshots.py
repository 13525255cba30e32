"""Take the README's pictures. Run `make site` first. This needs Chromium."""

import runpy
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from playwright.sync_api import Browser, Page
from torch import Tensor

from checks import exercise, verify
from checks.display.card import verdict_html
from tests.browser.lab import chromium

ROOT = Path(__file__).parents[1]
SITE = ROOT / "build" / "site"
IMAGES = ROOT / "docs" / "images"


# The README is on the site, so its card must not be about one of the course's exercises.
@exercise(inputs={"x": "N D", "steps": "= 1"})
def rotate_rows(x: Tensor, steps: int) -> Tensor:
    """Move each row down by `steps` rows. The last rows come back at the top."""
    result = x.new_zeros(x.shape)
    for row in range(len(x)):
        result[(row + steps) % len(x)] = x[row]
    return result


WRONG_ANSWER = """\
def rotate_rows(x, steps):
    rows = torch.arange(len(x))
    source = (rows + steps) % len(x)
    return x[source]
"""


def _card_html() -> str:
    """Judge the answer from a file of its own, so that its lines are numbered from 1."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "answer.py")
        path.write_text(WRONG_ANSWER)
        answer = runpy.run_path(str(path), {"torch": torch})["rotate_rows"]
        return verdict_html(verify(rotate_rows, answer), hints=[])


def _open(browser: Browser, name: str, width: int, height: int) -> Page:
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto((SITE / name).as_uri())
    return page


def main() -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 880, "height": 600})
        page.set_content(f'<!doctype html><body style="font-family: system-ui">{_card_html()}')
        page.locator(".checks-card").screenshot(path=IMAGES / "card.png")

        page = _open(browser, "03_gather_4d.html", 960, 450)
        page.add_style_tag(content=".back-to-top { display: none !important }")
        picture = page.locator(".checks-frame", has_text="image[rows[:, None], cols]").first
        picture.evaluate("each => each.scrollIntoView({block: 'end', behavior: 'instant'})")
        picture.locator("[data-cell]").last.hover()
        page.screenshot(path=IMAGES / "lesson.png")

        page = _open(browser, "slides/02_indexing_vs_stack.html", 960, 540)
        while not page.locator(".present .right.visible").count():
            page.keyboard.press("Space")
        page.screenshot(path=IMAGES / "slide.png", animations="disabled")

        _open(browser, "samples/report.html", 960, 540).screenshot(path=IMAGES / "report.png")


if __name__ == "__main__":
    main()
