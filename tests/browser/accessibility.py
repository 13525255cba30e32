"""Run axe-core on a page that is open in Chromium."""

from axe_playwright_python.sync_playwright import Axe

#: With `preload`, axe-core would fetch style sheets, which a page in a folder may not do.
OPTIONS = {"resultTypes": ["violations"], "preload": False}


def serious_findings(page):
    """Return a line for each element with a serious or critical finding."""
    return [
        f"{violation['id']}: {node['html'][:160]} ({node['failureSummary']})"
        for violation in Axe().run(page, options=OPTIONS).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
