"""`tensor-course update`: corrected lessons, with the learner's work carried over."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import nbformat

from checks.files import EARLIER, notebooks_folder, write_whole
from checks.handout import colab
from checks.handout.blanks import MARK_SCHEME, blank, blanks, cell_digest, history, notebook_bytes
from checks.handout.merging import merged, stub_corrections
from checks.handout.pages import CHEAT_SHEET, GLOSSARY, glossary


def update(folder: Path) -> Iterator[tuple[bool, str]]:
    """Bring each lesson in `folder` up to date. Give whether all is well with it, and a line."""
    root = notebooks_folder(folder)
    found = {path: _read(path) for path in sorted(root.glob("*.ipynb"))}
    lessons = {path: _lesson_of(path, notebook) for path, notebook in found.items() if notebook}
    if all(found.values()) and not any(lessons.values()):
        raise ValueError(f"{root.resolve()} holds none of the course's notebooks.")
    for path, notebook in found.items():
        if notebook is None:
            yield False, f"{path.name} cannot be read as a notebook, and was left alone."
        elif (name := lessons[path]) and _is_solutions(notebook, name):
            yield True, f"{path.name} holds the course's worked answers, and was left alone."
        elif name:
            yield True, _update(path, notebook, name, {each.stem for each in found})
    # The lessons mention the glossary, and a folder from release 0.1 or 0.2 has none.
    sheets = (home / CHEAT_SHEET for home in (root, root.resolve().parent))
    sheet = next(filter(Path.is_file, sheets), None)
    if sheet and not os.path.lexists(sheet.with_name(GLOSSARY)):
        write_whole(sheet.with_name(GLOSSARY), glossary())
        yield True, f"{GLOSSARY} was added, beside {CHEAT_SHEET}."


def _read(path: Path) -> Any:
    try:
        notebook = json.loads(path.read_bytes())
        notebook = nbformat.v4.to_notebook_json(notebook)
        typed = all(isinstance(each.source + each.cell_type, str) for each in notebook.cells)
        return notebook if typed and notebook.nbformat == 4 else None
    except (OSError, ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return None


def _lesson_of(path: Path, notebook: Any) -> str | None:
    """By its cells, since a download may have been renamed. A few copied ones make no lesson."""
    digests = {cell_digest(cell) for cell in notebook.cells}
    shared = Counter({name: len(digests & {*history()[name]}) for name in blanks()})
    [(name, cells)] = shared.most_common(1)
    if 2 * cells > len(blanks()[name]["cells"]):
        return name
    return path.stem if shared[path.stem] else None


def _is_solutions(notebook: Any, name: str) -> bool:
    """A learner may paste an answer from `solutions/`, but not every discussion of one as well."""
    exercises = sum(cell["id"].endswith("-answer") for cell in blanks()[name]["cells"])
    return sum(MARK_SCHEME in cell.source for cell in notebook.cells) >= exercises


def _update(path: Path, old: Any, name: str, neighbours: set[str]) -> str:
    ours = old.metadata.get("tensor_course", {})
    made = colab.notebook(name, ours["colab"]) if "colab" in ours else blank(name, neighbours)
    fresh = nbformat.v4.to_notebook_json(made)
    if ours.get("made") == fresh.metadata.tensor_course.made:
        return f"{path.name} is up to date."
    notebook, changes = merged(old, fresh, {*history()[name]})
    corrections = list(stub_corrections(notebook, fresh))
    same = [cell.source for cell in notebook.cells] == [cell.source for cell in old.cells]
    if same and not corrections:
        return f"{path.name} is up to date."
    kept = _keep(path)
    write_whole(path, notebook_bytes(json.loads(nbformat.v4.writes(notebook))))
    lines = [f"{path.name} was updated. The old file is {EARLIER}/{kept.name}.", *changes]
    lines += corrections
    return "\n  ".join(lines)


def _keep(path: Path) -> Path:
    """A run that was killed may have made this very copy already."""
    data = path.read_bytes()
    copies = (path.parent / EARLIER / f"{path.stem}-{number}.ipynb" for number in count(1))
    copy = next(each for each in copies if not each.exists() or each.read_bytes() == data)
    write_whole(copy, data)
    return copy
