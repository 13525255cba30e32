"""The faults that must turn `make test` red, run under nbval with the project's own settings."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

ROOT = Path(__file__).parents[1]


def failed_cells(folder, notebooks, *flags):
    """Run the notebooks, and return the numbers of the cells that fail in each."""
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    files = {f"lesson{number}.ipynb": cells for number, cells in enumerate(notebooks)}
    for name, cells in files.items():
        nbformat.write(new_notebook(cells=cells), folder / name)
    command = [sys.executable, "-m", "pytest", "-q", "-rf", "--color=no", *flags, *files]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
    assert run.returncode == 1, run.stdout + run.stderr
    return [
        [n for n in range(len(cells)) if f"FAILED {name}::Cell {n}" in run.stdout]
        for name, cells in files.items()
    ]


def test_a_wrong_answer_and_a_vanished_pitfall_fail_even_when_lax(tmp_path):
    sources = [
        "from checks import check, raises",
        "check('last_column', lambda x: x[:, -1])",
        "check('last_column', lambda x: x[:, 0])",
        "with raises(IndexError): [][0]",
        "with raises(IndexError): [1][0]",
    ]
    assert failed_cells(tmp_path, [[*map(new_code_cell, sources)]], "--nbval-lax") == [[2, 4]]


def test_a_changed_output_fails(tmp_path):
    stored = [new_output("stream", text="1\n")]
    cells = [new_code_cell(f"print({n})", execution_count=n, outputs=stored) for n in (1, 2)]
    assert failed_cells(tmp_path, [cells], "--nbval") == [[1]]


def test_a_hung_cell_fails_even_if_it_may_raise_or_swallows_the_interrupt(tmp_path):
    notebooks = [
        [new_code_cell("while True: pass")],
        [new_code_cell("while True: pass", metadata={"tags": ["raises-exception"]})],
        [new_code_cell("try:\n    __import__('time').sleep(60)\nexcept BaseException: pass")],
    ]
    assert failed_cells(tmp_path, notebooks, "--nbval-lax", "--nbval-cell-timeout=1") == [[0]] * 3
