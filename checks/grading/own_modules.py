"""The student's own files that their code may import or `%run`, by path in the scratch folder."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile

from checks.grading.names import original_file_name
from checks.grading.outline import FileOutline
from checks.grading.submitted_code import CodeFile
from checks.handout.own_exercises import HANDOUT_EXERCISES_HEADER, new_cell

#: A file with a longer path is not made available.
MAX_PATH_BYTES = 200
RUN_NOTEBOOK = re.compile(r"^%run .*?([\w-]+\.ipynb)", re.M)


def modules_in(file: CodeFile, outline: FileOutline) -> dict[str, str]:
    """Return the modules that a file writes with `%%writefile`, and itself if it is a .py file."""
    modules = dict(outline.written_modules)
    if file.script:
        modules |= dict.fromkeys(_import_paths(file.label), file.script)
    return {
        path: text
        for path, text in modules.items()
        if _fits(path) and not text.startswith(HANDOUT_EXERCISES_HEADER)
    }


def notebooks_to_run(files: Sequence[CodeFile]) -> dict[str, str]:
    """Return the code cells, as a notebook, of each file that a `%run` line names."""
    named = {name for file in files for cell in file.cells for name in RUN_NOTEBOOK.findall(cell)}
    notebooks = {}
    for file in files:
        name = _students_file_name(file.label)
        if name in named and _fits(name):
            cells = [new_cell(f"cell-{number}", code) for number, code in enumerate(file.cells)]
            notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
            notebooks[name] = json.dumps(notebook)
    return notebooks


def _fits(path: str) -> bool:
    return len(path.encode()) <= MAX_PATH_BYTES


def _students_file_name(label: str) -> str:
    """Remove the folders, and what a course system or a browser added to the name."""
    name = original_file_name(label.rpartition("/")[2])
    return re.sub(r"( ?\(\d+\)|-\d+)(?=\.\w+$)", "", name)


def _import_paths(label: str) -> list[str]:
    """Return the paths at which an `import` may look for a script.

    For "my work/tools/util (1).py", they are "util.py" and "tools/util.py".
    """
    name = _students_file_name(label)
    if not name.removesuffix(".py").isidentifier():
        return []
    paths = [name]
    for package in takewhile(str.isidentifier, reversed(label.split("/")[:-1])):
        paths.append(f"{package}/{paths[-1]}")
    return paths
