"""Run a lesson, and keep what may be published: the learner's cells, with their outputs."""

import re
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode
from traitlets.config import Config

from maintainers.executing import run_cells
from maintainers.notebooks import PREDICT_CALL, learner_notebook, solutions_notebook
from maintainers.slide_tags import wrong_options

#: These cells are not run. They report on a learner's own work, or they draw a timing chart.
SKIPPED_CELL = re.compile(r"(check|practice|progress)\(|compare\(\s*\w+_mended|benchmark\(")
KERNEL_SETUP = f"""\
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from maintainers.site.vote import with_vote
"""


@dataclass(frozen=True)
class PublicLesson:
    """A lesson that has been run. Its exercises are stubs, and nothing discusses their answers."""

    #: The name of its file, with no extension.
    name: str
    #: The cells, including those that are only for the slides.
    cells: list[NotebookNode]

    @property
    def title(self) -> str:
        return self.cells[0].source.splitlines()[0].removeprefix("# ")

    @property
    def has_lecture(self) -> bool:
        return any("@slide" in cell.metadata.tagged_source for cell in self.cells)


def run_lesson(source: Path) -> PublicLesson:
    """Run the lesson with its worked answers, because some pictures need them.

    The outputs of the timing cells come from the stored solutions notebook, so that the
    site does not depend on how busy the machine was.
    """
    solutions = solutions_notebook(source, with_slides=True)
    timings = [cell.id for cell in solutions.cells if "timing" in cell.metadata.get("tags", [])]
    outputs = _run(solutions) | _stored_outputs(source, timings)
    cells = learner_notebook(solutions).cells
    for cell in cells:
        if cell.cell_type == "code":
            cell.outputs = outputs.get(cell.id, [])
    return PublicLesson(source.stem, cells)


def _run(solutions: NotebookNode) -> dict[str, list[NotebookNode]]:
    """Return the outputs of the code cells, by cell id."""
    cells = [nbformat.v4.new_code_cell(KERNEL_SETUP)]
    for cell in deepcopy(solutions.cells):
        if cell.cell_type != "code" or SKIPPED_CELL.match(cell.source):
            continue
        if options := wrong_options(cell.metadata.tagged_source):
            start = PREDICT_CALL.split(cell.source, maxsplit=1)
            cell.source = f"with_vote({options!r})(".join(start)
        cells.append(cell)
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=solutions.metadata)
    with TemporaryDirectory() as folder:
        # Two kernels that start together can pick the same port, so use socket files.
        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        run_cells(notebook, Path(folder), config)
    return {cell.id: cell.outputs for cell in notebook.cells}


def _stored_outputs(source: Path, ids: list[str]) -> dict[str, list[NotebookNode]]:
    stored = nbformat.read(source.with_suffix(".ipynb"), as_version=4)
    outputs = {cell.id: cell.outputs for cell in stored.cells if cell.get("id") in ids}
    if len(outputs) < len(ids):
        raise ValueError(f"{source.stem}.ipynb is older than its source. Run `make notebooks`.")
    return outputs
