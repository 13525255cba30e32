"""Make a lesson's solutions notebook and its learner's notebook from its one source file."""

import ast
import re
from collections import Counter
from copy import deepcopy
from enum import StrEnum
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import jupytext
import nbformat
from nbformat import NotebookNode

from checks.handout.blanks import MARK_SCHEME, PLACEHOLDER_LINES
from maintainers.expanding import expand_markdown
from maintainers.slide_tags import is_slide_only, without_tags

#: The lines of an answer, with their markers. The first group is their indentation.
SOLUTION_BLOCK = re.compile(r"^( *)### BEGIN SOLUTION\n.*?^ *### END SOLUTION$", re.M | re.S)
#: The whole of a cell that checks an answer. The first group is the exercise's name.
CHECK_CALL = re.compile(r'check\("(\w+)"\)')
#: The start of a prediction, anywhere in a cell.
PREDICT_CALL = re.compile(r"^predict\(", re.M)
#: The first line of a prediction's cell in a solutions notebook. It shows when the cell is folded.
PREDICTION_HEADER = "# Run this cell for a question. It is folded because it also holds the answer."
#: The lengths of digests, in hexadecimal digits. `update` knows the course's ids by their length.
CELL_ID_LENGTH = 10
FINGERPRINT_LENGTH = 16


class CellRole(StrEnum):
    """What a cell is for in an exercise. In the source, WHY and UNMARKED are given as tags."""

    ANSWER = "answer"
    CHECK = "check"
    #: The cell discusses an answer, and so is left out of the learner's notebook.
    WHY = "why"
    #: The cell has a solution to be blanked out, but earns no mark.
    UNMARKED = "unmarked"


class ExerciseCell(NamedTuple):
    """The exercise that a cell belongs to, and the cell's role in it."""

    exercise: str
    role: CellRole


def fingerprint(notebook: NotebookNode) -> str:
    """Return a digest of all that a person could have typed. Running cells does not change it."""
    typed = [(cell.cell_type, cell.source) for cell in notebook.cells if cell.source.strip()]
    return sha256(repr(typed).encode()).hexdigest()[:FINGERPRINT_LENGTH]


def solutions_notebook(source: Path, *, with_slides: bool = False) -> NotebookNode:
    """Return the whole lesson, not yet run, with stable cell ids and nbgrader's metadata.

    `with_slides` keeps the cells that are only for the slides. It also keeps each cell's source
    with its slide tags, as `metadata.tagged_source`.
    """
    cells = jupytext.read(source, fmt="py:percent").cells
    cells = [cell for cell in cells if with_slides or not is_slide_only(cell)]
    id_counts: Counter[str] = Counter()
    latest_exercise = ""
    for cell in cells:
        if "raises-exception" in _tags(cell):
            raise ValueError(
                f"{source.name}: nbval can pass a raises-exception cell that hangs or does not "
                "raise. Use `with raises(...)`."
            )
        tagged_source = cell.source
        _prepare_cell(cell)
        if with_slides:
            cell.metadata.tagged_source = tagged_source
        part = _classify(cell, latest_exercise)
        if part:
            latest_exercise = part.exercise
            _mark_for_nbgrader(cell, part)
        id_counts[cell.id] += 1
        if id_counts[cell.id] > 1:
            if part:
                raise ValueError(f"{source.name} has two {part.role} cells for {part.exercise}.")
            cell.id += f"-{id_counts[cell.id]}"
    return _new_notebook(cells)


def learner_notebook(solutions: NotebookNode) -> NotebookNode:
    """Return the lesson with a stub for every answer, and with nothing that discusses an answer."""
    # `\1` gives each line of the stub the indentation of the solution that it replaces.
    stub = "\n".join(rf"\1{line}" for line in PLACEHOLDER_LINES)
    cells = [deepcopy(cell) for cell in solutions.cells if CellRole.WHY not in _tags(cell)]
    for cell in cells:
        if cell.cell_type == "code":
            cell.source = SOLUTION_BLOCK.sub(stub, cell.source)
            cell.outputs = []
            cell.execution_count = None
            if cell.source.startswith(PREDICTION_HEADER):
                cell.source, _ = split_explanation(cell.source)
                del cell.metadata["jupyter"]
    return _new_notebook(cells)


def split_explanation(source: str) -> tuple[str, str]:
    """Split a prediction's cell into the code that the learner gets, and its explanation."""
    source = source.removeprefix(f"{PREDICTION_HEADER}\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword) and node.arg == "explanation":
            argument = re.escape(ast.get_source_segment(source, node) or "")
            return re.sub(rf",\s*{argument}", "", source), ast.literal_eval(node.value)
    return source, ""


def _tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def _prepare_cell(cell: NotebookNode) -> None:
    """Keep only the cell's tags, expand its Markdown, give it an id, and fold a prediction."""
    tags = _tags(cell)
    cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
    cell.source = without_tags(cell.source)
    if cell.cell_type == "markdown":
        cell.source = expand_markdown(cell.source)
    cell.id = sha256(cell.source.encode()).hexdigest()[:CELL_ID_LENGTH]
    if cell.cell_type == "code" and PREDICT_CALL.search(cell.source):
        cell.source = f"{PREDICTION_HEADER}\n{cell.source}"
        cell.metadata.jupyter = nbformat.from_dict({"source_hidden": True})


def _classify(cell: NotebookNode, latest_exercise: str) -> ExerciseCell | None:
    """Return the cell's exercise and role, or None if the cell is not part of an exercise."""
    is_code = cell.cell_type == "code"
    if is_code and "SOLUTION" in cell.source:
        functions = re.findall(r"^def (\w+)", cell.source, re.M)
        if not functions or "SOLUTION" in SOLUTION_BLOCK.sub("", cell.source):
            raise ValueError(f"This answer needs a function and paired markers:\n{cell.source}")
        role = CellRole.UNMARKED if CellRole.UNMARKED in _tags(cell) else CellRole.ANSWER
        return ExerciseCell(functions[-1], role)
    check_call = CHECK_CALL.fullmatch(cell.source)
    if is_code and check_call:
        return ExerciseCell(check_call[1], CellRole.CHECK)
    if CellRole.WHY in _tags(cell):
        return ExerciseCell(latest_exercise, CellRole.WHY)
    return None


def _mark_for_nbgrader(cell: NotebookNode, part: ExerciseCell) -> None:
    """Give a cell of an exercise its id, and the metadata that tells nbgrader its role."""
    if part.role != CellRole.UNMARKED:
        cell.id = f"{part.exercise}-{part.role}"
    is_solution = part.role in (CellRole.ANSWER, CellRole.UNMARKED)
    cell.metadata.nbgrader = nbformat.from_dict(
        {
            "grade_id": cell.id,
            "locked": not is_solution,
            "schema_version": 3,
            "solution": is_solution,
            "grade": part.role == CellRole.CHECK,
            "task": part.role == CellRole.WHY,
        }
    )
    if part.role == CellRole.CHECK:
        cell.metadata.nbgrader.points = 1
    elif part.role == CellRole.WHY:
        cell.metadata.nbgrader.points = 0
        # nbgrader removes a mark scheme from what it hands out.
        cell.source = f"{MARK_SCHEME}\n{cell.source}\n\n<!-- END MARK SCHEME -->"


def _new_notebook(cells: list[NotebookNode]) -> NotebookNode:
    """Return a notebook of these cells, with their fingerprint recorded in its metadata."""
    notebook = nbformat.v4.new_notebook(cells=cells)
    notebook.metadata = nbformat.from_dict(
        {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
            "language_info": {"name": "python"},
            "tensor_course": {"made": fingerprint(notebook)},
        }
    )
    return notebook
