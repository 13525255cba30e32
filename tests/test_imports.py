import ast
import subprocess
import sys
from pathlib import Path

import pytest

import checks

PACKAGE = Path(checks.__file__).parent
NOTEBOOK_LIBRARIES = ["IPython", "ipywidgets", "anywidget", "matplotlib", "jinja2", "PIL"]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_importing_the_package_loads_no_torch():
    assert python("import sys, checks; print('torch' in sys.modules)").stdout == "False\n"


def test_the_engines_work_with_only_torch_and_numpy():
    run = python(f"""
import sys
sys.modules.update(dict.fromkeys({NOTEBOOK_LIBRARIES}))
import torch
from checks import benchmark, explain, trace, verify
print(verify("last_column", lambda x: x[:, -1]).status, trace("x[1]", x=torch.ones(2)).sources(()))
print(len(benchmark({{"copy": torch.clone}}, lambda n: torch.ones(n), [1]).measurements))
print(len(explain("x[5]", x=torch.ones(2)).findings))
""")
    assert (run.stdout, run.stderr) == ("passed {('x', (1,)): 1.0}\n1\n1\n", "")


@pytest.mark.parametrize("engine", ["running", "judging", "tracing", "pitfalls", "timing"])
def test_an_engine_knows_no_lesson_and_no_display(engine):
    imported = {
        node.module
        for path in (PACKAGE / engine).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("checks")
    }
    allowed = {engine, "running", *["pitfalls"] * (engine == "judging")}
    assert {module.split(".")[1] for module in imported} <= allowed


def test_every_public_name_exists():
    assert [getattr(checks, name).__name__ for name in checks.__all__] == checks.__all__
