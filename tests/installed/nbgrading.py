"""Drive nbgrader as an instructor would."""

import shutil
import subprocess
import sys

import nbformat


def nbgrader(course, *arguments):
    command = [sys.executable, "-m", "nbgrader", *arguments]
    run = subprocess.run(command, cwd=course, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def set_up(course, sources):
    (course / "source/course").mkdir(parents=True)
    for source in sources:
        shutil.copy(source, course / "source/course")
    nbgrader(course, "generate_assignment", "course")


def hand_in(course, student, answers):
    folder = course / "submitted" / student / "course"
    folder.mkdir(parents=True)
    for path in (course / "release/course").glob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            if cell.id.endswith("-answer"):
                cell.source = answers.get(cell.id.removesuffix("-answer"), cell.source)
        nbformat.write(notebook, folder / path.name)
