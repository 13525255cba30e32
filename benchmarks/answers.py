"""The lessons' own solutions, as functions."""

import statistics
from pathlib import Path
from typing import Any

import torch

from checks.judging.exercise import Function
from maintainers.build import sources
from maintainers.notebooks import solutions_notebook


def solutions(root: Path) -> dict[str, Function]:
    scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "statistics": statistics}
    names = []
    for source in sources(root):
        for cell in solutions_notebook(source).cells:
            if cell.id.endswith("-answer"):
                exec(cell.source, scope)
                names.append(cell.id.removesuffix("-answer"))
    return {name: scope[name] for name in names}
