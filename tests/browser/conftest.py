from pathlib import Path

import nbformat
import pytest

from maintainers.build import sources
from maintainers.notebooks import learner_notebook, solutions_notebook
from tests.browser.lab import Notebook, chromium, server

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def open_notebook(tmp_path_factory):
    """Opens freshly made notebooks, and the stored solutions, from a scratch folder."""
    root = tmp_path_factory.mktemp("course")
    for source in sources(ROOT):
        fresh = learner_notebook(solutions_notebook(source))
        nbformat.write(fresh, root / f"{source.stem}.ipynb")
        (root / f"solved_{source.stem}.ipynb").write_bytes(
            source.with_suffix(".ipynb").read_bytes()
        )
    with server(root) as address, chromium() as browser:
        yield lambda name: Notebook(browser, address, f"{name}.ipynb")
