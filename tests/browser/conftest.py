from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_notebook

from maintainers.build import lesson_sources
from maintainers.notebooks import learner_notebook, solutions_notebook
from tests.browser.lab import Notebook, server

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def open_notebook(tmp_path_factory, browser):
    """Opens freshly made notebooks, and the stored solutions, from a scratch folder."""
    root = tmp_path_factory.mktemp("course")
    for source in lesson_sources(ROOT):
        fresh = learner_notebook(solutions_notebook(source))
        nbformat.write(fresh, root / f"{source.stem}.ipynb")
        (root / f"solved_{source.stem}.ipynb").write_bytes(
            source.with_suffix(".ipynb").read_bytes()
        )
    with server(root) as address:

        def opened(name, cells=None):
            """With `cells`, a notebook of just those, in a folder of its own."""
            if cells:
                name, kernel = f"{name}/{name}", {"kernelspec": fresh.metadata.kernelspec}
                (root / name).parent.mkdir(exist_ok=True)
                nbformat.write(new_notebook(cells=cells, metadata=kernel), root / f"{name}.ipynb")
            return Notebook(browser, address, f"{name}.ipynb")

        yield opened
