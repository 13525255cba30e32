import ast
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import checks

PACKAGE = Path(checks.__file__).parent
NOTEBOOK_LIBRARIES = ["IPython", "ipywidgets", "matplotlib", "jinja2", "PIL"]
NOTEBOOK_LIBRARIES += ["nbformat", "networkx", "psutil", "rich", "typer"]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_importing_the_package_loads_no_torch():
    assert python("import sys, checks; print('torch' in sys.modules)").stdout == "False\n"


def test_importing_benchmark_is_silent_on_a_cuda_build_with_no_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    run = python("""
import torch
torch.cuda._is_compiled, torch.version.cuda = lambda: True, "13.0"
torch.cuda.is_available = lambda: False
from checks import benchmark
from torch.utils import cpp_extension
print(cpp_extension.CUDA_HOME)
""")
    assert (run.stdout.strip(), run.stderr) == (str(tmp_path), "")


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


ENGINES = {"runtime", "runner", "repair", "judging", "tracing", "pitfalls", "timing"}
ENGINES |= {"practising"}
CORE = {*ENGINES, "catalog", "assignment", "files"}
MAY_IMPORT = {
    **{engine: {"runtime"} for engine in ENGINES},
    "runner": {"runtime", "pitfalls", "tracing"},
    "judging": {"runtime", "runner", "repair"},
    "lessons": ENGINES,
    "files": set(),
    "catalog": {*ENGINES, "lessons"},
    "assignment": CORE,
    "bench": CORE,
    "display": CORE,
    "widgets": {*CORE, "display", "lessons"},
    "handout": CORE,
    "grading": {*CORE, "display", "handout"},
    "quizzing": {*CORE, "display", "grading"},
    "commands": {*CORE, "bench", "handout", "grading", "quizzing"},
    "cli": {"commands", "files"},
    "coursework": {"cli"},
}


def test_imports_run_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = path.relative_to(PACKAGE).with_suffix("").parts[0]
        layer = "widgets" if path.name == "widgets.py" else layer
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [each.name for n in nodes if isinstance(n, ast.Import) for each in n.names]
        ours = {module.split(".")[1] for module in modules if module.startswith("checks.")}
        assert ours <= {layer, *MAY_IMPORT[layer]}, path
        if layer in {*CORE, "lessons", "bench"}:
            assert not {module.split(".")[0] for module in modules} & {*NOTEBOOK_LIBRARIES}, path


def test_no_two_types_have_one_name():
    """A type is a class, or an alias: a top-level name in CamelCase."""
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            match node:
                case ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                    if re.match(r"_?[A-Z]+[a-z]", name):
                        homes[name.lstrip("_")].append(path.name)
    assert "Verdict" in homes and "RuleResult" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_torchs_private_names_are_in_one_module():
    ours = re.compile(r"\b(self|sys|os|cls|traced|again|\))?\._[a-zA-Z]\w*")
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "runtime/torch_private.py"}:
        found = [each[0] for each in ours.finditer(path.read_text("utf-8")) if not each[1]]
        assert set(found) <= {"._fields", "._replace", "._ipython_display_"}, path


def test_a_private_name_that_is_gone_costs_only_its_own_feature():
    run = python("""
import torch
del torch._C._autograd._get_sequence_nr, torch._tensor_str.PRINT_OPTS
del torch.utils._python_dispatch.TorchDispatchMode
from checks import explain, verify
print(verify("last_column", lambda x: x[:, -1]).status, end=" ")
print(len(explain("x[5]", x=torch.ones(2)).findings))
""")
    assert run.stdout == "passed 1\n"


def test_bench_works_with_only_torch_and_numpy():
    run = python(f"""
import os, runpy, sys
sys.modules.update(dict.fromkeys({NOTEBOOK_LIBRARIES}))
from checks.catalog import built_in
assert sum(len(lesson.benchmarks) for lesson in built_in().lessons) > 8
os.environ["CHECKS_QUICK"], sys.argv[1:] = "1", ["--lessons", "02"]
runpy.run_module("checks.bench", run_name="__main__")
""")
    assert "02_indexing_vs_stack: three_ways" in run.stdout and "torch: " in run.stdout


def test_every_public_name_exists():
    assert [getattr(checks, name).__name__ for name in checks.__all__] == checks.__all__
