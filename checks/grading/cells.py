"""Get the code of each cell of a notebook or a script, however it was saved."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from checks.handout.notebook_files import NotebookJson, notebook_text, recover_cells

#: The line with which jupytext, VS Code or nbconvert begins a cell in a script.
CELL_MARKER = re.compile(r"^# ?(?:%%(?:[ \t].*)?|In ?\[[ \d*]*\]:)$", re.M)
#: Colab's export comments out the whole of a cell that begins with a magic.
COMMENTED_OUT_CELL = re.compile(r"^# Commented out IPython magic.*\n(# %%\w.*\n(?:#.*\n)*)", re.M)
#: The first line of the card that `check` shows for a right answer, in every release.
PASSED_CARD = re.compile(r"^(\w{1,100}): passed\.$", re.M)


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


class NotebookContents(NamedTuple):
    #: The code of each complete code cell.
    code: list[str]
    is_undamaged: bool
    #: The exercises for which a saved card says "passed".
    saved_passes: list[str]


def read_notebook_text(text: str) -> NotebookContents:
    cells, is_undamaged = recover_cells(text)
    return NotebookContents(_code_in(cells), is_undamaged, _saved_passes_in(cells))


def _saved_passes_in(cells: Iterable[object]) -> list[str]:
    names = set()
    for cell in cells:
        outputs = cell.get("outputs") if isinstance(cell, dict) else None
        if not isinstance(outputs, list):
            continue
        for output in outputs:
            match output:
                case {"data": {"text/plain": text}} | {"text": text}:
                    names.update(PASSED_CARD.findall(_joined(text)))
    return sorted(names)


def _joined(text: object) -> str:
    """A notebook stores a text either as one string or as a list of lines."""
    return "".join(map(str, text)) if isinstance(text, list) else str(text)


def code_cells(notebook: NotebookJson) -> list[str]:
    """Return the code of each code cell in one of the course's own notebooks."""
    return _code_in(notebook["cells"])


def _code_in(cells: Iterable[object]) -> list[str]:
    code = []
    for cell in cells:
        if isinstance(cell, dict) and cell.get("cell_type") == "code":
            # Before version 4 of the format, a cell's code was under "input".
            source = cell.get("source", cell.get("input")) or ""
            code.append(_normalize(_joined(source)))
    return code


def _normalize(code: str) -> str:
    """Replace what UTF-8 cannot encode, use Unix line ends, and remove byte order marks."""
    code = code.encode(errors="replace").decode()
    return re.sub(r"\r+\n?", "\n", code).replace("\ufeff", "")
