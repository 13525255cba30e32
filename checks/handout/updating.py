"""`tensor-course update`: give a learner the corrected notebooks, and keep their work."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import nbformat
from nbformat import NotebookNode

from checks.files import BACKUP_FOLDER, notebooks_folder, write_atomically
from checks.handout.blanks import (
    ANSWER_SUFFIX,
    MARK_SCHEME,
    blank_notebook,
    blank_notebooks,
    cell_digest,
    cell_history,
)
from checks.handout.colab import colab_notebook
from checks.handout.merging import merge_work, stub_corrections
from checks.handout.notebook_files import notebook_bytes, read_notebook
from checks.handout.pages import CHEAT_SHEET, GLOSSARY, glossary


class UpdateReport(NamedTuple):
    """What `update` did with one file."""

    succeeded: bool
    message: str


def update(folder: Path) -> Iterator[UpdateReport]:
    """Bring each lesson's notebook in `folder` up to date, and yield a report on it."""
    root = notebooks_folder(folder)
    notebooks = {path: read_notebook(path) for path in sorted(root.glob("*.ipynb"))}
    lessons = {
        path: _identify_lesson(path, notebook) for path, notebook in notebooks.items() if notebook
    }
    if all(notebooks.values()) and not any(lessons.values()):
        raise ValueError(f"{root.resolve()} holds none of the course's notebooks.")
    neighbours = {path.stem for path in notebooks}
    for path, notebook in notebooks.items():
        lesson = lessons.get(path)
        if notebook is None:
            message = f"{path.name} cannot be read as a notebook, and was left alone."
            yield UpdateReport(False, message)
        elif lesson and _is_solutions_notebook(notebook, lesson):
            message = f"{path.name} holds the course's worked answers, and was left alone."
            yield UpdateReport(True, message)
        elif lesson:
            yield UpdateReport(True, _update_notebook(path, notebook, lesson, neighbours))

    # The lessons mention the glossary, and a folder from release 0.1 or 0.2 has none.
    cheat_sheet = _find_cheat_sheet(root)
    if cheat_sheet and not os.path.lexists(cheat_sheet.with_name(GLOSSARY)):
        write_atomically(cheat_sheet.with_name(GLOSSARY), glossary())
        yield UpdateReport(True, f"{GLOSSARY} was added, beside {CHEAT_SHEET}.")


def _find_cheat_sheet(root: Path) -> Path | None:
    for folder in (root, root.resolve().parent):
        if (folder / CHEAT_SHEET).is_file():
            return folder / CHEAT_SHEET
    return None


def _identify_lesson(path: Path, notebook: NotebookNode) -> str | None:
    """Return the name of the lesson that `notebook` is a copy of, or None.

    A download may have been renamed, so a notebook that has more than half of a lesson's cells is
    accepted under any name. Otherwise it needs the lesson's file name, and one of its cells.
    """
    digests = {cell_digest(cell.source) for cell in notebook.cells}
    shared_cells = Counter(
        {name: len(digests & set(cell_history()[name])) for name in blank_notebooks()}
    )
    [(closest, count)] = shared_cells.most_common(1)
    if count > len(blank_notebooks()[closest]["cells"]) / 2:
        return closest
    return path.stem if shared_cells[path.stem] else None


def _is_solutions_notebook(notebook: NotebookNode, lesson: str) -> bool:
    """Whether `notebook` has a discussion of an answer for every exercise of the lesson.

    The answers themselves prove nothing, because a learner may paste them from `solutions/`.
    """
    exercises = [
        cell for cell in blank_notebooks()[lesson]["cells"] if cell["id"].endswith(ANSWER_SUFFIX)
    ]
    discussions = [cell for cell in notebook.cells if MARK_SCHEME in cell.source]
    return len(discussions) >= len(exercises)


def _update_notebook(path: Path, old: NotebookNode, lesson: str, neighbours: set[str]) -> str:
    """Rewrite the notebook at `path` if its lesson has changed. Return the learner's message."""
    up_to_date = f"{path.name} is up to date."
    course_metadata = old.metadata.get("tensor_course", {})
    if "colab" in course_metadata:
        fresh_json = colab_notebook(lesson, course_metadata["colab"])
    else:
        fresh_json = blank_notebook(lesson, neighbours)
    fresh = nbformat.v4.to_notebook_json(fresh_json)
    if course_metadata.get("made") == fresh.metadata.tensor_course.made:
        return up_to_date

    merged, changes = merge_work(old, fresh, set(cell_history()[lesson]))
    corrections = list(stub_corrections(merged, fresh))
    same_text = [cell.source for cell in merged.cells] == [cell.source for cell in old.cells]
    if same_text and not corrections:
        return up_to_date

    backup = _back_up(path)
    write_atomically(path, notebook_bytes(json.loads(nbformat.v4.writes(merged))))
    heading = f"{path.name} was updated. The old file is {BACKUP_FOLDER}/{backup.name}."
    return "\n  ".join([heading, *changes, *corrections])


def _back_up(path: Path) -> Path:
    """Copy the file to the first free name in the backup folder, and return the copy's path."""
    data = path.read_bytes()
    number = 1
    while True:
        backup = path.parent / BACKUP_FOLDER / f"{path.stem}-{number}.ipynb"
        # A run that was killed may have made an identical copy already.
        if not backup.exists() or backup.read_bytes() == data:
            write_atomically(backup, data)
            return backup
        number += 1
