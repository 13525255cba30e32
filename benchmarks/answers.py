"""The lessons' own solutions, as functions."""

import statistics
from pathlib import Path
from typing import Any

import torch
from nbformat import NotebookNode

from checks.judging.exercise import Function
from maintainers.build import sources
from maintainers.notebooks import solutions_notebook


def answers(notebook: NotebookNode) -> dict[str, Function]:
    """The functions that the notebook's answer cells define, by exercise."""
    scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "statistics": statistics}
    names = []
    for cell in notebook.cells:
        if cell.id.endswith("-answer"):
            exec(cell.source, scope)
            names.append(cell.id.removesuffix("-answer"))
    return {name: scope[name] for name in names}


def solutions(root: Path) -> dict[str, Function]:
    notebooks = map(solutions_notebook, sources(root))
    return {name: each for notebook in notebooks for name, each in answers(notebook).items()}
