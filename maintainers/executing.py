"""Run a solutions notebook, and keep only the outputs that can be read without a kernel."""

import os
import re
from pathlib import Path

from nbclient import NotebookClient
from nbformat import NotebookNode
from traitlets.config import Config

#: The MIME type of a widget's output, which shows nothing without a kernel.
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
#: The parts of an HTML output that are of use only in a running notebook.
INTERACTIVE_HTML = re.compile(r'<script>.*</script>| data-still="\w+"', re.S)
MAX_CELL_SECONDS = 180


def execute(notebook: NotebookNode, folder: Path) -> None:
    """Run `notebook` in `folder`, and keep its outputs in the form that is stored."""
    run_cells(notebook, folder)
    for cell in notebook.cells:
        if "outputs" in cell:
            _make_outputs_static(cell)


def run_cells(notebook: NotebookNode, folder: Path, config: Config | None = None) -> None:
    """Run `notebook` in `folder`, and fill in its outputs.

    A cell that fails, an exercise with no answer, or a warning raises an error.
    """
    metadata = dict(notebook.metadata)
    client = NotebookClient(
        notebook,
        config=config or Config(),
        timeout=MAX_CELL_SECONDS,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(folder)}},
    )
    client.execute(env={**os.environ, "CHECKS_STRICT": "1", "CHECKS_QUICK": "0"})
    # The kernel has added the details of this machine's Python to the metadata.
    notebook.metadata.update(metadata, language_info={"name": "python"})
    for cell in notebook.cells:
        if "outputs" in cell:
            _require_no_stderr(cell)


def _require_no_stderr(cell: NotebookNode) -> None:
    for output in cell.outputs:
        if output.get("name") == "stderr":
            raise ValueError(f"This cell wrote to stderr:\n{cell.source}\n{output.text}")


def _make_outputs_static(cell: NotebookNode) -> None:
    cell.outputs = [
        output for output in cell.outputs if WIDGET_MIME_TYPE not in output.get("data", {})
    ]
    for output in cell.outputs:
        data = output.get("data", {})
        # GitHub and untrusted notebooks run no scripts and drop styles, so they get the PNG.
        if "image/png" in data:
            data.pop("text/html", None)
        elif "text/html" in data:
            data["text/html"] = INTERACTIVE_HTML.sub("", data["text/html"])
