"""Read the code cells of a notebook or a script, however it was saved."""

import json
import re
from typing import Any

#: How jupytext, VS Code and nbconvert begin a cell in a script.
MARKER = re.compile(r"^# ?(?:%%(?:[ \t].*)?|In ?\[[ \d*]*\]:)$", re.M)
#: Colab's export comments out the whole of a cell that begins with a magic.
COLAB = re.compile(r"^# Commented out IPython magic.*\n(# %%\w.*\n(?:#.*\n)*)", re.M)
CELL = re.compile(r'\{\s*"(cell_type|id|metadata|source|execution_count)"\s*:')


def notebook_text(data: bytes) -> str:
    """A damaged byte spoils one character, and not the file."""
    return data.decode(json.detect_encoding(data), "replace")


def looks_like_a_notebook(start: bytes) -> bool:
    text = notebook_text(start).lstrip()
    return text.startswith("{") and bool(re.search(r'"(cells|nbformat|worksheets)"\s*:', text))


def script_cells(text: str) -> list[str]:
    def restored(block: re.Match[str]) -> str:
        return f"# %%\n{re.sub(r'(?m)^# ?', '', block[1])}# %%\n"

    return MARKER.split(COLAB.sub(restored, _plain(text) + "\n"))


def notebook_cells(text: str) -> tuple[list[str], bool]:
    """The code cells, and whether the file is whole. A damaged one gives those that are intact.

    nbformat is stricter than this job can be: it refuses files whose code is perfectly readable.
    """
    try:
        return code_of(json.loads(text, strict=False)), True
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return code_of({"cells": _salvaged(text)}), False


def code_of(notebook: Any) -> list[str]:
    cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
    code = (cell for cell in cells if isinstance(cell, dict) and cell.get("cell_type") == "code")
    sources = (cell.get("source", cell.get("input")) or "" for cell in code)
    return [_plain("".join(map(str, s)) if isinstance(s, list) else str(s)) for s in sources]


def _plain(code: str) -> str:
    code = code.encode(errors="replace").decode()
    return re.sub(r"\r+\n?", "\n", code).replace("\ufeff", "")


def _salvaged(text: str) -> list[Any]:
    cells, decoder, at = [], json.JSONDecoder(strict=False), 0
    while found := CELL.search(text, at):
        try:
            cell, at = decoder.raw_decode(text, found.start())
            cells.append(cell)
        except (ValueError, RecursionError):
            at = found.end()
    return cells
