"""Made-up submissions, built from the lessons' own notebooks."""

import copy
import csv
import io
import json
import zipfile
from pathlib import Path

from checks.grading.grade import GradingOptions, grade
from checks.handout.blanks import blank_notebooks

ROOT = Path(__file__).parents[2]


def solved_cells(notebook):
    cells = json.loads((ROOT / "solutions" / f"{notebook}.ipynb").read_bytes())["cells"]
    answers = (cell for cell in cells if cell["id"].endswith("-answer"))
    return {cell["id"].removesuffix("-answer"): "".join(cell["source"]) for cell in answers}


def worked(notebook, solved=True, **answers):
    """The learner's notebook as JSON data, with the solutions or `answers` typed in."""
    answers = (solved_cells(notebook) if solved else {}) | answers
    data = copy.deepcopy(blank_notebooks()[notebook])
    for cell in data["cells"]:
        if cell["id"].endswith("-answer"):
            cell["source"] = answers.get(cell["id"].removesuffix("-answer"), cell["source"])
    return data


def notebook_of(*cells):
    code = [{"cell_type": "code", "source": cell, "metadata": {}} for cell in cells]
    return {"cells": code, "nbformat": 4}


def as_bytes(content):
    if isinstance(content, dict):
        content = json.dumps(content, indent=1)
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def gradebook(out):
    with open(out / "grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def graded(source, out, lessons="00", seed=5, **options):
    grade(GradingOptions(source, out, lessons, seed=seed, jobs=2, **options))
    return gradebook(out)


RIGHT = "def last_column(x):\n    return x[:, -1]"
WRONG = "def last_column(x):\n    return x[-1]"


def answer(*lines):
    return notebook_of("def last_column(x):\n" + "\n".join(f"    {line}" for line in lines))


def totals(rows):
    return {name: row["total"] for name, row in rows.items()}


def define(worker, name, cells):
    """Run the cells in a worker, and make `name` its answer."""
    worker.restart()
    assert [worker.run_cell(cell, 1, on_check=None) for cell in cells] == [None] * len(cells)
    assert worker.select(name)
