"""Load the lessons' own solutions as functions."""

import statistics
from pathlib import Path
from typing import Any

import torch
from nbformat import NotebookNode

from checks.handout.blanks import ANSWER_SUFFIX
from checks.judging.exercise import Function
from maintainers.build import lesson_sources
from maintainers.notebooks import solutions_notebook


def answers(notebook: NotebookNode) -> dict[str, Function]:
    """Run the notebook's answer cells, and return the functions that they define, by exercise."""
    namespace: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "statistics": statistics}
    names = []
    for cell in notebook.cells:
        if cell.id.endswith(ANSWER_SUFFIX):
            exec(cell.source, namespace)
            names.append(cell.id.removesuffix(ANSWER_SUFFIX))
    return {name: namespace[name] for name in names}


def solutions(root: Path) -> dict[str, Function]:
    """Return the solution of every exercise in the repository at `root`, by exercise."""
    functions: dict[str, Function] = {}
    for source in lesson_sources(root):
        functions |= answers(solutions_notebook(source))
    return functions
