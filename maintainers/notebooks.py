"""Make a lesson's two notebooks from its one source."""

import ast
import re
from collections import Counter
from copy import deepcopy
from hashlib import sha256
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from checks.handout.blanks import MARK_SCHEME, PLACEHOLDER
from maintainers.expanding import expanded

SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?^ *### END SOLUTION$", re.M | re.S)
CHECK = re.compile(r'check\("(\w+)"\)')
#: The tag of a cell that discusses an answer, and so is left out of the learner's notebook.
WHY = "why"
#: The tag of a cell that has a solution to be blanked out, and earns no mark.
UNMARKED = "unmarked"
#: A folded cell shows its first line.
FOLDED = "# Run this cell for a question. It is folded because it also holds the answer."


def fingerprint(notebook: NotebookNode) -> str:
    """Changes with anything that a person could have typed, and not with running cells."""
    typed = [(cell.cell_type, cell.source) for cell in notebook.cells if cell.source.strip()]
    return sha256(repr(typed).encode()).hexdigest()[:16]


def _finished(cells: list[NotebookNode]) -> NotebookNode:
    notebook = nbformat.v4.new_notebook(cells=cells)
    notebook.metadata = nbformat.from_dict(
        {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
            "language_info": {"name": "python"},
            "tensor_course": {"made": fingerprint(notebook)},
        }
    )
    return notebook


def _role(cell: NotebookNode, exercise: str) -> tuple[str, str] | None:
    """The exercise that a cell belongs to and what it is there, given the latest exercise."""
    if cell.cell_type == "code" and "SOLUTION" in cell.source:
        defined = re.findall(r"^def (\w+)", cell.source, re.M)
        if not defined or "SOLUTION" in SOLUTION.sub("", cell.source):
            raise ValueError(f"This answer needs a function and paired markers:\n{cell.source}")
        return defined[-1], UNMARKED if UNMARKED in cell.metadata.get("tags", []) else "answer"
    if cell.cell_type == "code" and (checked := CHECK.fullmatch(cell.source)):
        return checked[1], "check"
    return (exercise, WHY) if WHY in cell.metadata.get("tags", []) else None


def solutions_notebook(source: Path) -> NotebookNode:
    """The whole lesson, not yet run, with stable cell ids and nbgrader's metadata."""
    cells, seen, exercise = jupytext.read(source, fmt="py:percent").cells, Counter[str](), ""
    for cell in cells:
        tags = cell.metadata.get("tags", [])
        if "raises-exception" in tags:
            raise ValueError(
                f"{source.name}: nbval can pass a raises-exception cell that hangs or does not "
                "raise. Use `with raises(...)`."
            )
        cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
        if cell.cell_type == "markdown":
            cell.source = expanded(cell.source)
        cell.id = sha256(cell.source.encode()).hexdigest()[:10]
        if cell.cell_type == "code" and re.search(r"^predict\(", cell.source, re.M):
            cell.source = f"{FOLDED}\n{cell.source}"
            cell.metadata.jupyter = nbformat.from_dict({"source_hidden": True})
        if role := _role(cell, exercise):
            exercise, kind = role
            cell.id = cell.id if kind == UNMARKED else f"{exercise}-{kind}"
            cell.metadata.nbgrader = _nbgrader(cell.id, kind)
            if kind == WHY:
                # nbgrader removes a mark scheme from what it hands out.
                cell.source = f"{MARK_SCHEME}\n{cell.source}\n\n<!-- END MARK SCHEME -->"
        seen[cell.id] += 1
        if seen[cell.id] > 1:
            if role:
                raise ValueError(f"{source.name} has two {role[1]} cells for {role[0]}.")
            cell.id += f"-{seen[cell.id]}"
    return _finished(cells)


def _nbgrader(cell_id: str, kind: str) -> NotebookNode:
    points = {"check": {"points": 1}, WHY: {"points": 0}}.get(kind, {})
    roles = {"solution": not points, "grade": kind == "check", "task": kind == WHY}
    fixed = {"grade_id": cell_id, "locked": bool(points), "schema_version": 3}
    return nbformat.from_dict(fixed | roles | points)


def without_explanation(source: str) -> tuple[str, str]:
    """A prediction's cell as the learner gets it, and the explanation that was taken out."""
    source = source.removeprefix(f"{FOLDED}\n")
    found = [
        n
        for n in ast.walk(ast.parse(source))
        if isinstance(n, ast.keyword) and n.arg == "explanation"
    ]
    if not found:
        return source, ""
    spelt = re.escape(ast.get_source_segment(source, found[0]) or "")
    return re.sub(rf",\s*{spelt}", "", source), ast.literal_eval(found[0].value)


def learner_notebook(solutions: NotebookNode) -> NotebookNode:
    """The lesson with a stub for every answer, and nothing that discusses one."""
    cells = [deepcopy(cell) for cell in solutions.cells if WHY not in cell.metadata.get("tags", [])]
    for cell in cells:
        if cell.cell_type == "code":
            stub = "\n".join(rf"\1{line}" for line in PLACEHOLDER)
            cell.source = SOLUTION.sub(stub, cell.source)
            cell.outputs, cell.execution_count = [], None
            if cell.source.startswith(FOLDED):
                cell.source, _ = without_explanation(cell.source)
                del cell.metadata["jupyter"]
    return _finished(cells)
