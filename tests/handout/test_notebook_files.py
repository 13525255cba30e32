"""The reader that the grader, `update` and the build share."""

import json
import subprocess
import sys

import nbformat
import pytest

from checks.grading.cells import read_notebook_text
from checks.handout.notebook_files import notebook_text, read_notebook
from tests.grading.odd_class import CUT, GOOD, MERGED, RIGHT


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ipynb"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_every_way_of_reading_takes_the_encodings_of_json(encoding, path):
    path.write_bytes(GOOD.encode(encoding))
    code, is_undamaged, _ = read_notebook_text(notebook_text(path.read_bytes()))
    assert is_undamaged and code[1] == RIGHT
    for upgrade in (False, True):
        assert [cell.source for cell in read_notebook(path, upgrade=upgrade).cells] == code


@pytest.mark.parametrize("text", [CUT, MERGED], ids=["truncated", "merge conflict"])
def test_only_the_grader_reads_a_damaged_file(text, path):
    path.write_text(text)
    assert read_notebook(path) is None and read_notebook(path, upgrade=True) is None
    code, is_undamaged, _ = read_notebook_text(text)
    assert RIGHT in code and not is_undamaged


@pytest.mark.parametrize("text", ["", "[]", "[" * 5000, '{"cells": 3, "nbformat": 4}'], ids=len)
def test_a_file_that_is_no_notebook_raises_nothing(text, path):
    path.write_text(text)
    assert read_notebook(path) is None and read_notebook(path, upgrade=True) is None
    assert read_notebook_text(text) == ([], False, [])


def test_an_older_format_is_converted_only_on_request(path):
    sheet = nbformat.v3.new_worksheet(cells=[nbformat.v3.new_code_cell("x = 1")])
    path.write_text(nbformat.v3.writes_json(nbformat.v3.new_notebook(worksheets=[sheet])))
    assert read_notebook(path) is None
    assert read_notebook(path, upgrade=True).cells[0].source == "x = 1"
    assert read_notebook_text(path.read_text()) == (["x = 1"], True, [])


def test_missing_ids_are_not_filled_in(path):
    path.write_text(json.dumps(json.loads(GOOD) | {"nbformat_minor": 5}))
    assert not any("id" in cell for cell in read_notebook(path).cells)


def test_the_graders_reader_does_not_import_nbformat():
    code = "import sys, checks.grading.cells; sys.exit('nbformat' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
