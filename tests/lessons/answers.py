"""The worked answers, as functions."""

import statistics
from functools import cache
from pathlib import Path

import torch

from maintainers.build import sources
from maintainers.notebooks import solutions_notebook

ROOT = Path(__file__).parents[2]
solved = cache(solutions_notebook)


def answers(notebook):
    """The functions that the notebook's answer cells define, by exercise."""
    scope, names = {"torch": torch, "F": torch.nn.functional, "statistics": statistics}, []
    for cell in notebook.cells:
        if cell.id.endswith("-answer"):
            exec(cell.source, scope)
            names.append(cell.id.removesuffix("-answer"))
    return {name: scope[name] for name in names}


@cache
def worked_answers():
    return {name: each for path in sources(ROOT) for name, each in answers(solved(path)).items()}
