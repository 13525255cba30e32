"""Notebooks that stand alone. `make test-colab` runs this on Colab's package versions."""

import ast
import json
import os
import subprocess
import sys
import sysconfig
import tomllib
import venv

import nbformat
import pytest
from packaging.requirements import Requirement

from checks.catalog import built_in
from checks.handout.release import release
from tests.grading.students import ROOT

PINS = dict(
    line.split("==")
    for line in (ROOT / "maintainers/colab.txt").read_text().split()
    if "==" in line
)
RUN_ALL = """
import importlib.util, sys, nbformat, nbclient
assert not importlib.util.find_spec("checks")
notebook = nbformat.reads(sys.stdin.read(), 4)
nbclient.NotebookClient(notebook, timeout=120).execute()
print(notebook.cells[-1].outputs[0].data["text/plain"])
"""


def test_our_requirements_accept_colabs_versions_and_any_later_torch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert [name for name in needs.keys() & PINS if PINS[name] not in needs[name]] == []
    assert "99.0" in needs["torch"]


def test_the_package_imports_at_its_top_level_only_what_colab_has():
    # Jinja, its MarkupSafe and nbformat come with Colab's `notebook`.
    there = {*PINS, *sys.stdlib_module_names, "checks", "IPython", "PIL", "jinja2", "nbformat"}
    there.add("markupsafe")
    for path in (ROOT / "checks").rglob("*.py"):
        body = ast.parse(path.read_bytes()).body
        modules = [node.module for node in body if isinstance(node, ast.ImportFrom)]
        modules += [each.name for n in body if isinstance(n, ast.Import) for each in n.names]
        assert {module.split(".")[0] for module in modules} <= there, path


@pytest.mark.parametrize("from_url", [False, True])
def test_a_notebook_sets_itself_up_with_nothing_beside_it(from_url, tmp_path):
    url = (tmp_path / "out/tensor-course.zip").as_uri() * from_url
    folder, _ = release(tmp_path / "out", built_in().select_lessons("00"), url)
    notebook = nbformat.read(folder / "notebooks/00_start_here.ipynb", 4)
    nbformat.validate(notebook)
    assert ".ipynb" not in "".join(cell.source for cell in notebook.cells)
    answer = next(cell for cell in notebook.cells if cell.id == "last_column-answer")
    answer.source = "def last_column(x):\n    return x[:, -1]"

    # The new environment borrows this one's libraries, and not its link to the checkout.
    venv.create(tmp_path / "env")
    (tmp_path / "content").mkdir()
    home = sysconfig.get_path("purelib", vars={"base": tmp_path / "env"})
    (tmp_path / home / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    scripts = tmp_path / "env/bin"
    done = subprocess.run(
        [scripts / "python", "-c", RUN_ALL],
        input=json.dumps(notebook),
        cwd=tmp_path / "content",
        env=os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    assert "1 of 1 pass" in done.stdout and "run in this session" in done.stdout, done.stderr


def test_a_url_must_be_one(tmp_path):
    with pytest.raises(ValueError, match="is not a URL"):
        release(tmp_path, built_in().select_lessons("00"), "--index-url=x")
