"""`update`, on notebooks as release 0.1.0 made them."""

import json
import os
import shutil

import nbformat
import pytest

from checks.catalog import built_in
from checks.handout import updating
from checks.handout.blanks import blank_notebook, blank_notebooks, cell_digest, cell_history
from checks.handout.release import release
from tests.grading.students import ROOT, as_bytes, write

NAME = "03_gather_4d"
ANSWER = "def unravel(flat, width):\n    return flat // width, flat % width  # café"


def own(source, kind="code"):
    made = nbformat.v4.new_code_cell if kind == "code" else nbformat.v4.new_markdown_cell
    return made(source)


@pytest.fixture
def worked():
    notebook = nbformat.read(ROOT / f"tests/released/notebooks/{NAME}.ipynb", 4)
    cells = notebook.cells
    answer = next(cell for cell in cells if cell.id == "unravel-answer")
    answer.source, answer.execution_count = ANSWER, 7
    cells.insert(cells.index(answer) + 1, own("unravel(torch.tensor([7]), 5)"))
    cells.insert(2, own("after the imports"))
    cells.insert(0, own("My name", "markdown"))
    cells.append(own("The end", "markdown"))
    return notebook


def updated(folder, notebook, name=f"{NAME}.ipynb"):
    write(folder, {name: notebook})
    said = "\n".join(line for _, line in updating.update(folder))
    after = nbformat.read(folder / name, 4)
    nbformat.validate(after)
    return after, [cell.source for cell in after.cells], said


def without_ids(notebook):
    for cell in notebook.cells:
        del cell["id"]
        cell.metadata = {}
    return notebook | {"nbformat_minor": 0, "metadata": {}}


def with_new_ids(notebook):
    for cell in notebook.cells:
        cell.id = os.urandom(6).hex()
    return notebook


def from_windows(notebook):
    return "\ufeff" + json.dumps(notebook, indent=1).replace("\n", "\r\n")


@pytest.mark.parametrize("saved", [dict, without_ids, with_new_ids, from_windows])
@pytest.mark.parametrize("name", [f"{NAME}.ipynb", "Copy of gathering (1).ipynb"])
def test_answers_and_added_cells_are_carried_into_the_corrected_lesson(
    worked, saved, name, tmp_path
):
    old = as_bytes(saved(worked))
    after, sources, said = updated(tmp_path, old, name)
    fresh = [cell["source"] for cell in blank_notebook(NAME, ())["cells"]]
    mine = ["My name", "after the imports", ANSWER, "unravel(torch.tensor([7]), 5)", "The end"]
    assert [each for each in sources if each not in fresh] == mine
    assert len(sources) == len(fresh) + 4 and "explanation=" not in "".join(sources)
    assert sources.index(mine[1]) == 3 and sources.index(mine[3]) == sources.index(ANSWER) + 1
    assert after.cells[sources.index(ANSWER)].execution_count == 7
    assert "1 of your answers, and 4 of your own cells" in said and "corrected cell" in said

    files = {path: path.read_bytes() for path in tmp_path.rglob("*.ipynb")}
    assert old in files.values() and len(files) == 2
    assert [line for _, line in updating.update(tmp_path)] == [f"{name} is up to date."]
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*.ipynb")}


def test_edited_copied_and_moved_cells_are_kept(worked, tmp_path):
    imports = next(cell for cell in worked.cells if cell.source.startswith("import torch"))
    imports.source += "\nimport math"
    same = next(cell for cell in worked.cells if cell.source.startswith("image = 10"))
    same.source += "\nimage"
    worked.cells += [own('check("unravel")'), own("def unravel(flat, width): ...")]
    moved = next(cell for cell in worked.cells if cell.id == "last_token-answer")
    moved.source = "last_token = None"
    worked.cells.remove(moved)
    worked.cells.insert(0, moved)
    _, sources, said = updated(tmp_path, worked)
    assert "hint" in sources[sources.index(imports.source) - 1] and "You had edited 1" in said
    assert [each for each in sources if each.startswith("image = 10")] == [same.source]
    assert sources.count('check("unravel")') == 2 and sources[-1].endswith("...")
    assert sources[sources.index(moved.source) + 1] == 'check("last_token")'


@pytest.mark.parametrize("damage", ["", "[]", '{"cells": [', "<<<<<<< ours\n{}", '{"cells": [1]}'])
def test_an_unreadable_notebook_is_named_and_left_alone(damage, worked, tmp_path):
    mine = nbformat.v4.new_notebook(cells=worked.cells[:4])
    write(tmp_path / "notebooks", {"00.ipynb": damage, f"{NAME}.ipynb": worked, "mine.ipynb": mine})
    (bad, first), (good, second) = updating.update(tmp_path)
    assert not bad and "00.ipynb cannot be read" in first and good and "was updated" in second
    assert (tmp_path / "notebooks/00.ipynb").read_text() == damage
    assert (tmp_path / "notebooks/mine.ipynb").read_bytes() == as_bytes(mine)


@pytest.mark.parametrize("survived", [0, 1])
def test_being_killed_loses_nothing(survived, worked, tmp_path, monkeypatch):
    write(tmp_path, {f"{NAME}.ipynb": worked})
    syncs = iter([None] * survived)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(os, "fsync", lambda _: next(syncs))
        list(updating.update(tmp_path))
    assert (tmp_path / f"{NAME}.ipynb").read_bytes() == as_bytes(worked)
    assert ANSWER in updated(tmp_path, worked)[1] and len([*tmp_path.rglob("*.ipynb")]) == 2


@pytest.mark.parametrize("url", [None, "", "https://example.invalid/a.zip"])
def test_a_new_handout_is_up_to_date(url, tmp_path):
    folder, _ = release(tmp_path, built_in().select_lessons("03,04"), url)
    assert all(line.endswith("is up to date.") for _, line in updating.update(folder))


def test_the_history_has_every_cell():
    for name, notebook in blank_notebooks().items():
        digests = {cell_digest(cell["source"]) for cell in notebook["cells"]}
        assert digests <= {*cell_history()[name]}, "Run `make notebooks`."


def test_a_pasted_solution_is_an_answer_like_any_other(worked, tmp_path):
    pasted = ANSWER.replace(":\n", ":\n    ### BEGIN SOLUTION\n") + "\n    ### END SOLUTION"
    next(cell for cell in worked.cells if cell.id == "unravel-answer").source = pasted
    _, sources, said = updated(tmp_path, worked)
    assert "was updated" in said and pasted in sources


def test_a_solutions_notebook_is_named_and_left_alone(tmp_path):
    solutions = (ROOT / f"solutions/{NAME}.ipynb").read_bytes()
    write(tmp_path, {f"{NAME}.ipynb": solutions})
    [(_, said)] = updating.update(tmp_path)
    assert "worked answers, and was left alone" in said
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [solutions]


def test_a_correction_to_an_answered_stub_is_shown(worked, tmp_path):
    assert "starting code" not in updated(tmp_path / "same", worked)[2]
    # As if the old stub had named its parameter differently.
    answer = next(cell for cell in worked.cells if cell.id == "unravel-answer")
    answer.source = ANSWER.replace("width", "w")
    _, sources, said = updated(tmp_path / "corrected", worked)
    assert "Your answer to unravel was kept" in said and "def unravel(flat, width):" in said
    assert answer.source in sources


def test_the_glossary_is_added_beside_an_old_cheat_sheet_and_never_overwritten(worked, tmp_path):
    write(tmp_path, {"cheatsheet.md": "old", f"notebooks/{NAME}.ipynb": worked})
    list(updating.update(tmp_path))
    assert "advanced indexing" in (tmp_path / "glossary.md").read_text("utf-8")
    (tmp_path / "glossary.md").write_text("my notes")
    list(updating.update(tmp_path))
    assert (tmp_path / "glossary.md").read_text() == "my notes"


def test_a_note_on_a_cell_moves_with_it_when_the_lesson_is_reordered(tmp_path):
    shutil.unpack_archive(ROOT / "tests/released/0.2/notebooks.zip", tmp_path / "old")
    old = nbformat.read(tmp_path / "old/01_indexing_views_and_copies.ipynb", 4)
    at = next(n for n, cell in enumerate(old.cells) if "expand(3, 4).add_" in cell.source)
    old.cells.insert(at + 1, own("my note"))
    _, sources, _ = updated(tmp_path, old, "01.ipynb")
    assert sources[sources.index("my note") - 1] == old.cells[at].source
