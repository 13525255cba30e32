"""The faults that must turn `make test` red, run under nbval with the project's own settings."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

ROOT = Path(__file__).parents[1]


def failed_cells(folder, cells, *flags):
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    nbformat.write(new_notebook(cells=cells), folder / "lesson.ipynb")
    command = [sys.executable, "-m", "pytest", "-q", "-rf", "--color=no", *flags, "lesson.ipynb"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
    assert run.returncode == 1, run.stdout + run.stderr
    return [n for n in range(len(cells)) if f"FAILED lesson.ipynb::Cell {n}" in run.stdout]


def test_a_wrong_answer_and_a_vanished_pitfall_fail_even_when_lax(tmp_path):
    sources = [
        "from checks import check, raises",
        "check('last_column', lambda x: x[:, -1])",
        "check('last_column', lambda x: x[:, 0])",
        "with raises(IndexError): [][0]",
        "with raises(IndexError): [1][0]",
    ]
    assert failed_cells(tmp_path, [*map(new_code_cell, sources)], "--nbval-lax") == [2, 4]


def test_a_changed_output_fails(tmp_path):
    stored = [new_output("stream", text="1\n")]
    cells = [new_code_cell(f"print({n})", execution_count=n, outputs=stored) for n in (1, 2)]
    assert failed_cells(tmp_path, cells, "--nbval") == [1]


@pytest.mark.parametrize(
    "source, tags",
    [
        ("while True: pass", []),
        ("while True: pass", ["raises-exception"]),
        ("try:\n    __import__('time').sleep(60)\nexcept BaseException: pass", []),
    ],
    ids=["plain", "expected to raise", "swallows the interrupt"],
)
def test_a_hung_cell_fails(tmp_path, source, tags):
    cells = [new_code_cell(source, metadata={"tags": tags})]
    assert failed_cells(tmp_path, cells, "--nbval-lax", "--nbval-cell-timeout=1") == [0]
