"""Get the code of each cell of a notebook or a script, however it was saved."""

import re
from collections.abc import Iterable

from checks.handout.notebook_files import NotebookJson, notebook_text, recover_cells

#: The line with which jupytext, VS Code or nbconvert begins a cell in a script.
CELL_MARKER = re.compile(r"^# ?(?:%%(?:[ \t].*)?|In ?\[[ \d*]*\]:)$", re.M)
#: Colab's export comments out the whole of a cell that begins with a magic.
COMMENTED_OUT_CELL = re.compile(r"^# Commented out IPython magic.*\n(# %%\w.*\n(?:#.*\n)*)", re.M)


def looks_like_a_notebook(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a notebook, whatever its name is."""
    text = notebook_text(start).lstrip()
    return text.startswith("{") and bool(re.search(r'"(cells|nbformat|worksheets)"\s*:', text))


def script_cells(text: str) -> list[str]:
    """Split a script into cells at the markers that a notebook's export leaves in it."""
    script = COMMENTED_OUT_CELL.sub(_uncomment_cell, _normalize(text) + "\n")
    return CELL_MARKER.split(script)


def _uncomment_cell(block: re.Match[str]) -> str:
    code = re.sub(r"(?m)^# ?", "", block[1])
    return f"# %%\n{code}# %%\n"


def notebook_cells(text: str) -> tuple[list[str], bool]:
    """Return the code of each complete code cell, and whether the file is undamaged."""
    cells, is_undamaged = recover_cells(text)
    return _code_in(cells), is_undamaged


def code_cells(notebook: NotebookJson) -> list[str]:
    """Return the code of each code cell in one of the course's own notebooks."""
    return _code_in(notebook["cells"])


def _code_in(cells: Iterable[object]) -> list[str]:
    code = []
    for cell in cells:
        if isinstance(cell, dict) and cell.get("cell_type") == "code":
            # Before version 4 of the format, a cell's code was under "input".
            source = cell.get("source", cell.get("input")) or ""
            lines = source if isinstance(source, list) else [source]
            code.append(_normalize("".join(map(str, lines))))
    return code


def _normalize(code: str) -> str:
    """Replace what UTF-8 cannot encode, use Unix line ends, and remove byte order marks."""
    code = code.encode(errors="replace").decode()
    return re.sub(r"\r+\n?", "\n", code).replace("\ufeff", "")
