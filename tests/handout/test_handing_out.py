"""`release`, `start`, and what they are made from."""

import ast
import json
import re
import tomllib
import zipfile

import nbformat
import pytest

from checks.catalog import built_in
from checks.grading.cells import code_cells
from checks.handout.blanks import BLANKS_FILE, blank_notebooks
from checks.handout.cheatsheet import cheat_sheet
from checks.handout.release import release
from checks.handout.start import copy_course
from maintainers.derived import fresh_blanks
from maintainers.notebooks import SOLUTION_BLOCK
from tests.grading.students import ROOT


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    return release(tmp_path_factory.mktemp("out"), built_in())


def test_the_packaged_notebooks_match_the_source():
    assert BLANKS_FILE.read_text("utf-8") == fresh_blanks(ROOT), "Run `make notebooks`."


def test_the_zip_is_the_folder_and_has_no_solutions_or_tests(handout):
    folder, archive = handout
    assert {path.name for path in folder.iterdir()} == {
        *("README.md", "cheatsheet.md", "checks", "environment.yml", "notebooks", "pyproject.toml"),
        *("glossary.md", "tensor_course_pytest.py"),
    }
    packed = {name for name in zipfile.ZipFile(archive).namelist() if not name.endswith("/")}
    files = (path for path in folder.rglob("*") if path.is_file())
    assert packed == {path.relative_to(folder.parent).as_posix() for path in files}
    assert not [name for name in packed if re.search("/(solutions|tests|__pycache__)/", name)]


def test_no_answer_is_in_the_handouts_notebooks(handout):
    notebooks = [nbformat.read(path, 4) for path in handout[0].glob("notebooks/*.ipynb")]
    text = " ".join(" ".join(cell.source.split()) for each in notebooks for cell in each.cells)
    secrets = [
        "\n".join(block[0].splitlines()[1:-1])
        for source in ROOT.glob("solutions/*.py")
        for block in SOLUTION_BLOCK.finditer(source.read_text("utf-8"))
    ]
    assert len(notebooks) == len(built_in().lessons) and len(secrets) >= len(built_in().exercises)
    for path in ROOT.glob("tests/bank/*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef) and node.decorator_list:
                secrets.append(ast.unparse(node.body))
                assert f"def {node.name}(" not in text
    # Lesson 00 shows two wrong answers on purpose.
    shown = re.findall(r"def \w+_try\(x\): (.*?) with raises", text)
    found = {flat for each in secrets if (flat := " ".join(each.split())) in text}
    assert [each for each in found if not any(each in demo for demo in shown)] == []
    assert not any(cell.get("outputs") for each in notebooks for cell in each.cells)


def test_the_handout_installs_as_the_project_does(handout):
    ours, theirs = (
        tomllib.loads((root / "pyproject.toml").read_text("utf-8")) for root in (ROOT, handout[0])
    )
    assert theirs["tool"]["setuptools"] == ours["tool"]["setuptools"]
    assert theirs["project"]["scripts"] == ours["project"]["scripts"]
    assert len(theirs["project"]["dependencies"]) == len(ours["project"]["dependencies"])


def test_some_lessons_have_no_links_to_the_others(tmp_path):
    folder, _ = release(tmp_path, built_in().select_lessons("4,03"))
    texts = {path.name: path.read_text("utf-8") for path in folder.glob("notebooks/*")}
    assert sorted(texts) == ["03_gather_4d.ipynb", "04_index_add_pitfalls.ipynb"]
    links = re.findall(r"\]\((\w+\.ipynb)", "".join(texts.values()))
    assert links == ["04_index_add_pitfalls.ipynb"]
    assert code_cells(json.loads(texts["03_gather_4d.ipynb"])) == code_cells(
        blank_notebooks()["03_gather_4d"]
    )


def test_release_writes_over_nothing(tmp_path):
    (tmp_path / "tensor-course.zip").write_text("mine")
    with pytest.raises(ValueError, match="exists, and is left as it is"):
        release(tmp_path, built_in())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_start_writes_over_nothing(tmp_path):
    (tmp_path / "03_gather_4d.ipynb").write_text("mine")
    written, kept = copy_course(tmp_path)
    assert len(written) == len(built_in().lessons) + 1 and kept == ["03_gather_4d.ipynb"]
    assert {"cheatsheet.md", "glossary.md"} <= {*written}
    assert (tmp_path / "03_gather_4d.ipynb").read_text() == "mine"
    nbformat.validate(nbformat.read(tmp_path / "08_capstones.ipynb", 4))


def test_the_cheat_sheet_reports_what_torch_does():
    sheet = cheat_sheet()
    assert (
        "`x[i] += new` | in place | **only one value remains** | counts from the end | error"
        in sheet
    )
    assert "`x.index_add_(0, i, new)` | in place | all values are added | error | error" in sheet
    assert "`x.reshape(-1)` (view), `x.T.reshape(-1)` (copy)" in sheet
    stored = (ROOT / "docs/cheatsheet.md").read_text("utf-8")
    if sheet.splitlines()[2] == stored.splitlines()[2]:
        assert sheet == stored, "Run `make notebooks`."
