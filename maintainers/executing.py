"""Run a solutions notebook, and keep outputs that read well without a kernel."""

import os
import re
from pathlib import Path

from nbclient import NotebookClient
from nbformat import NotebookNode

WIDGET = "application/vnd.jupyter.widget-view+json"
LIVE_PARTS = re.compile(r'<script>.*</script>| data-still="\w+"', re.S)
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
        if "outputs" in cell:
            cell.outputs = [each for each in cell.outputs if WIDGET not in each.get("data", {})]
        for data in (output.data for output in cell.get("outputs", []) if "data" in output):
            # GitHub and untrusted notebooks run no script and drop styles, so they get the PNG.
            if "image/png" in data:
                data.pop("text/html", None)
            elif "text/html" in data:
                data["text/html"] = LIVE_PARTS.sub("", data["text/html"])
