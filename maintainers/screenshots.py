"""Take the README's pictures. Run `make site` first. This needs Chromium."""

from pathlib import Path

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


def wrong_answer(x: Tensor, steps: int) -> Tensor:
    rows = torch.arange(len(x))
    source = (rows + steps) % len(x)
    return x[source]


def _open(browser: Browser, name: str, width: int, height: int) -> Page:
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto((SITE / name).as_uri())
    return page


def main() -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 800, "height": 600})
        card = verdict_html(verify(rotate_rows, wrong_answer), hints=[])
        page.set_content(f'<!doctype html><body style="font-family: system-ui">{card}')
        page.locator(".checks-card").screenshot(path=IMAGES / "card.png")

        page = _open(browser, "03_gather_4d.html", 960, 540)
        picture = page.locator(".checks-frame").first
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
