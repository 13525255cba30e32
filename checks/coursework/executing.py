"""Run a solutions notebook, and keep outputs that read well without a kernel."""

import os
from pathlib import Path

from nbclient import NotebookClient
from nbformat import NotebookNode

WIDGET = "application/vnd.jupyter.widget-view+json"
CELL_SECONDS = 180


def execute(notebook: NotebookNode, folder: Path) -> None:
    """Fill in the outputs. A failing cell, an unanswered exercise or a warning is an error."""
    metadata = dict(notebook.metadata)
    client = NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(folder)}},
    )
    client.execute(env={**os.environ, "CHECKS_STRICT": "1", "CHECKS_QUICK": "0"})
    notebook.metadata.update(metadata, language_info={"name": "python"})
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise ValueError(f"This cell wrote to stderr:\n{cell.source}\n{output.text}")
            # A saved widget reopens as "model not found", in place of its still picture.
            output.get("data", {}).pop(WIDGET, None)
