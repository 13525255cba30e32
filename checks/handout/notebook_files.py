"""Read and write notebook files. The grader, `update` and the build all read them here.

There are two ways to read a notebook. `read_notebook` gives all of it or nothing, and is for a
caller that may overwrite the file. `recover_cells` gives as much as it can, and is for the grader.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:
    from nbformat import NotebookNode

#: Reading a file raises one of these errors if it is not JSON, or is not structured as a notebook.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
#: The start of a JSON object whose first key is one that a cell has.
_CELL_START = re.compile(r'\{\s*"(cell_type|id|metadata|source|execution_count)"\s*:')


class CellJson(TypedDict):
    """A cell that the course made, as plain JSON data."""

    id: str
    cell_type: str
    metadata: dict[str, object]
    source: str
    execution_count: NotRequired[None]
    outputs: NotRequired[list[object]]


class NotebookJson(TypedDict):
    """A notebook that the course made, as plain JSON data."""

    cells: list[CellJson]
    #: The course's own entries are under "tensor_course": "made" is a digest of the cells as they
    #: were built, and "colab" is the URL from which a Colab notebook installs the course.
    metadata: dict[str, dict[str, str]]
    nbformat: int
    nbformat_minor: int


def read_notebook(path: Path, *, upgrade: bool = False) -> "NotebookNode | None":
    """Read a whole notebook in version 4 of the format, or return None if that is not possible.

    With `upgrade`, a notebook in an older version is converted, and nbformat logs anything that
    does not match its schema. Without it, the cells and their ids stay exactly as they were saved.
    """
    # nbformat is slow to import, and the grader does not need it.
    import nbformat

    try:
        data = path.read_bytes()
        if upgrade:
            return nbformat.reads(data, as_version=4)
        notebook = nbformat.reader.reads(data)
        is_usable = notebook.nbformat == 4 and all(map(_has_type_and_source, notebook.cells))
        return notebook if is_usable else None
    except (OSError, nbformat.ValidationError, *_MALFORMED):
        return None


def _has_type_and_source(cell: "NotebookNode") -> bool:
    return isinstance(cell.cell_type, str) and isinstance(cell.source, str)


def notebook_text(data: bytes) -> str:
    """Decode a notebook's bytes. A damaged byte spoils one character, and not the whole file."""
    return data.decode(json.detect_encoding(data), "replace")


def recover_cells(text: str) -> tuple[list[object], bool]:
    """Return a notebook's cells, unchecked, and whether the file is undamaged.

    From a damaged file, the cells that are still complete are returned. nbformat is too strict for
    this job: it rejects files whose code is perfectly readable.
    """
    try:
        notebook = json.loads(text, strict=False)
        # Before version 4 of the format, the cells were inside a worksheet.
        holder = notebook if "cells" in notebook else notebook["worksheets"][0]
        return list(holder["cells"]), True
    except _MALFORMED:
        return _complete_cells(text), False


def _complete_cells(text: str) -> list[object]:
    """Find each JSON object in `text` that starts like a cell and can be parsed to its end."""
    decoder = json.JSONDecoder(strict=False)
    cells = []
    offset = 0
    while start := _CELL_START.search(text, offset):
        try:
            cell, offset = decoder.raw_decode(text, start.start())
            cells.append(cell)
        except (ValueError, RecursionError):
            offset = start.end()
    return cells


def notebook_bytes(notebook: Mapping[str, object]) -> bytes:
    """Return the contents of the `.ipynb` file for `notebook`."""
    text = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")
