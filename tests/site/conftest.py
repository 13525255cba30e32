import shutil
from pathlib import Path

import pytest

from tests.site.built import BUILT


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A copy of the site in another folder, as an instructor would publish it."""
    assert (BUILT / "index.html").exists(), "Run `make site` first."
    return Path(shutil.copytree(BUILT, tmp_path_factory.mktemp("web") / "course files"))


@pytest.fixture
def visit(browser, site):
    """Opens a page offline. The test fails if a script fails, or if a file is not in the site."""
    problems, pages = [], []

    def note_request(request):
        if not request.url.startswith((site.as_uri(), "data:")):
            problems.append(f"loads {request.url}")

    def opened(name, width=1280, theme="light"):
        viewport = {"width": width, "height": 720}
        page = browser.new_page(viewport=viewport, color_scheme=theme, offline=True)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", note_request)
        page.on("requestfailed", lambda request: problems.append(f"lacks {request.url}"))
        page.goto(f"{site.as_uri()}/{name}")
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.context.close()
    assert problems == []
