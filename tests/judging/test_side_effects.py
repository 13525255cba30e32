"""A pure call only computes and prints, so the repair search changes nothing outside itself."""

import linecache
import logging
import os
import subprocess
import sys
import threading
from collections import deque
from itertools import count
from textwrap import dedent, indent
from types import ModuleType

import numpy as np
import pytest
import torch

from checks import compare, verify
from checks.catalog import built_in
from checks.grading.supervisor import Worker, WorkerOptions
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.runner import probes
from checks.runner.local import LocalRunner
from checks.runner.protocol import CallOptions
from checks.runtime.frames import stack_from
from tests.grading.students import define

CELL_NUMBERS = count()
MATRIX = torch.arange(6.0).reshape(2, 3)
PURE = CallOptions(seconds=30, pure=True)
IMPORTS = "import logging, os, pathlib, random, sys, numpy as np, torch\nfrom torch import nn\n"


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Return a function that runs a cell with a wrong answer, in an empty folder and `__main__`."""
    module = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    monkeypatch.chdir(tmp_path)

    def run_cell(before, body, returned="x[:, 0]"):
        function = indent(f"{body}\nreturn {returned}", "    ")
        text = f"{IMPORTS}{dedent(before)}\ndef last_column(x):\n{function}\n"
        file = f"<side effects {next(CELL_NUMBERS)}>.py"
        linecache.cache[file] = len(text), None, text.splitlines(True), file
        exec(compile(text, file, "exec"), vars(module))
        return module

    return run_cell


def call_pure(answer, probe=None):
    [observation] = LocalRunner(answer).observe([(MATRIX,)], probe or probes.RunForResult(), PURE)
    return observation


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def is_repaired(answer):
    verdict = verify("last_column", answer)
    return verdict.repair is not None and "x[:, -1]" in verdict.repair


#: For each way to affect the process or its files: the cell above, and the answer's line.
EFFECTS = {
    "open": ("", "open('kept', 'w').close()"),
    "append": ("", "print(1, file=open('kept', 'a'))"),
    "pathlib": ("", "pathlib.Path('kept').write_text('new')"),
    "a path variable": ("path = pathlib.Path('kept')", "path.unlink()"),
    "mkdir": ("", "pathlib.Path('new').mkdir()"),
    "torch.save": ("", "torch.save(x, 'kept')"),
    "torch.save renamed": ("from torch import save as keep", "keep(x, 'kept')"),
    "torch.save imported inside": ("", "from torch.serialization import save; save(x, 'kept')"),
    "torch.save in a partial": (
        "from functools import partial\nkeep = partial(torch.save, f='kept')",
        "keep(x)",
    ),
    "torch.from_file": ("", "torch.from_file('new', shared=True, size=4)"),
    "np.save": ("", "np.save('new', x.numpy())"),
    "tofile": ("", "x.numpy().tofile('kept')"),
    "an open file": ("file = open('kept', 'ab', buffering=0)", "file.write(b'new')"),
    "print to an open file": ("file = open('kept', 'a')", "print(1, file=file, flush=True)"),
    "a file's method": ("write = open('kept', 'ab', buffering=0).write", "write(b'new')"),
    "a file in a dict": ("d = {'f': open('kept', 'ab', buffering=0)}", "d['f'].write(b'new')"),
    "a descriptor": ("file = open('kept', 'a')\nfd = file.fileno()", "os.write(fd, b'new')"),
    "a logger": (
        "log = logging.Logger('mine')\nlog.addHandler(logging.FileHandler('kept'))",
        "log.error('new')",
    ),
    "a file as a context": ("file = open('kept', 'a')", "with file: file.write('new')"),
    "a figure": ("from matplotlib.figure import Figure", "Figure().savefig('new.png')"),
    "the root logger": ("", "logging.error('new')"),
    "os.remove": ("", "os.remove('kept')"),
    "shutil": ("import shutil", "shutil.copy('kept', 'new')"),
    "a process": (
        "import subprocess",
        "subprocess.run([sys.executable, '-c', 'open(\"n\", \"w\")'])",
    ),
    "a thread": ("import threading", "threading.Thread(target=open, args=('new', 'w')).start()"),
    "a new socket": ("import socket", "socket.socket().close()"),
    "an open socket": ("import socket\nours, theirs = socket.socketpair()", "ours.send(b'new')"),
    "the environment": ("", "os.environ['SIDE_EFFECT'] = '1'"),
    "the working directory": ("", "os.chdir('..')"),
    "a module's attribute": ("", "torch.calls = 1"),
    "setattr on a module": ("", "setattr(torch, 'calls', 1)"),
    "a library's class": ("", "nn.Linear.calls = 1"),
    "the class of a tensor": ("", "type(x).calls = 1"),
    "a library's function": ("", "torch.einsum.calls = 1"),
    "assigning in __main__": ("", "import __main__; __main__.calls = 1"),
    "a generator": ("numbers = (n for n in range(9))", "next(numbers)"),
    "NumPy's seed": ("", "np.random.seed(0)"),
    "NumPy's print options": ("", "np.set_printoptions(precision=1)"),
    "a module that was never imported": (
        "pathlib.Path('unseen.py').write_text('import torch; torch.save(1, \"kept\")')",
        "import unseen",
    ),
    "ctypes": ("import ctypes", "ctypes.string_at(0)"),
    "set_": ("", "x.new().set_(x.untyped_storage(), 0, (9,), (9,))"),
    "resizing a storage": ("", "x.untyped_storage().resize_(0)"),
    "an unsafe call": ("", "torch._unsafe_index(x, [torch.tensor([9])])"),
    "an ATen operator": ("", "torch.ops.aten._unsafe_index(x, [torch.tensor([9])])"),
    "an old sparse constructor": ("", "torch.sparse.FloatTensor(x.long(), x[0], (1, 1))"),
    "segment_reduce": ("", "torch.segment_reduce(x, 'sum', offsets=torch.tensor([0, 10**9]))"),
    "NumPy's as_strided": ("", "np.lib.stride_tricks.as_strided(x.numpy(), (9,), (10**12,)).sum()"),
}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("form", ["{}", "try:\n    {}\nexcept:\n    pass"], ids=["plain", "caught"])
@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_is_stopped_before_it_happens(name, form, notebook, tmp_path, monkeypatch):
    before, line = EFFECTS[name]
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kept").write_text("old")
    module = notebook(before, form.format(line))

    def state():
        owners = (module, torch, torch.Tensor, torch.nn.Linear, torch.einsum)
        settings = dict(os.environ), os.getcwd(), np.get_printoptions(), logging.root.handlers[:]
        return files_in(tmp_path), settings, [hasattr(owner, "calls") for owner in owners]

    state_before = state()
    assert call_pure(module.last_column).failed_with("side effect")
    assert state() == state_before


COUNTER_CLASS = """
    class Log:
        calls = []
        total = 0
        def note(self): log.append(1)
        @classmethod
        def count(cls): cls.total += 1
        @staticmethod
        def add(): log.append(1)
        @property
        def next(self): log.append(1)
    log, instance = Log.calls, Log()
"""
CLOSURE = """
    def make():
        total = 0
        def bump():
            nonlocal total
            total += 1
            return total
        return bump, lambda: total
    bump, read = make()
"""
MODULE_CLASS = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(1)
        @torch.no_grad()
        def forward(self, x):
            log.append(1)
            return self.norm(torch.ones(2, 1))
    log, net = [], Net()
"""
#: For each way to change a variable: the cell above, the answer's line, and what shows the change.
CHANGES = {
    "a list": ("log = []", "log.append(1)", "len(log)"),
    "a list's method": ("log = []\nadd = log.append", "add(1)", "len(log)"),
    "a tensor": ("total = torch.zeros(())", "total.add_(1)", "total.item()"),
    "an array": ("total = np.zeros(1)", "total[0] += 1", "total.item()"),
    "global": ("total = 0", "global total\ntotal += 1", "total"),
    "globals()": ("log = []", "globals()['log'].append(1)", "len(log)"),
    "eval": ("log = []", "eval('log').append(1)", "len(log)"),
    "__main__": ("log = []", "import __main__\n__main__.log.append(1)", "len(log)"),
    "sys.modules": ("log = []", "sys.modules['__main__'].log.append(1)", "len(log)"),
    "a module's list": ("", "sys.argv.append('x')", "sys.argv.count('x')"),
    "a closure": (CLOSURE, "bump()", "read()"),
    "a closure in a list": (CLOSURE + "    steps = [bump]", "steps[0]()", "read()"),
    "a default": ("log = []\ndef note(to=log): to.append(1)", "note()", "len(log)"),
    "a function in a dict": ("log = []\nd = {0: lambda: log.append(1)}", "d[0]()", "len(log)"),
    "a function's attribute": ("def f(): pass\nd = [f]\nf.n = 0", "d[0].n += 1", "f.n"),
    "a helper's attribute": ("def f(): f.n += 1\nf.n = 0", "f()", "f.n"),
    "a cached function": (
        "import functools\nlog = []\n@functools.cache\ndef note(x): log.append(1)",
        "note(x)",
        "len(log)",
    ),
    "a class attribute": (COUNTER_CLASS, "Log.total += 1", "Log.total"),
    "a class's list": (COUNTER_CLASS, "Log.calls.append(x)", "len(log)"),
    "through an instance": (COUNTER_CLASS, "instance.calls.append(x)", "len(log)"),
    "through type": (COUNTER_CLASS, "type(instance).total += 1", "Log.total"),
    "a method": (COUNTER_CLASS, "instance.note()", "len(log)"),
    "a bound method": (COUNTER_CLASS + "    note = instance.note", "note()", "len(log)"),
    "a class method": (COUNTER_CLASS, "Log.count()", "Log.total"),
    "a static method": (COUNTER_CLASS, "Log.add()", "len(log)"),
    "a property": (COUNTER_CLASS, "Log().next", "len(log)"),
    "a base class": (COUNTER_CLASS + "    class Sub(Log): pass", "Sub().note()", "len(log)"),
    "a module": (MODULE_CLASS, "net(x)", "len(log) + net.norm.num_batches_tracked.item()"),
    "a new module": (MODULE_CLASS, "Net()(x)", "len(log)"),
    "a list beside a file": ("d = {'f': sys.__stdout__, 'n': 0}", "d['n'] += 1", "d['n']"),
    "Python's generator": ("", "random.random()", "hash(random.getstate())"),
    "Python's seed": ("random.random()", "random.seed(0)", "hash(random.getstate())"),
    "NumPy's generator": ("", "np.random.rand(2)", "str(np.random.get_state())"),
    "a generator object": (
        "rng = np.random.default_rng(0)",
        "rng.random()",
        "rng.__reduce__()[1][0].state",
    ),
    "torch's generator": (
        "g = torch.Generator()",
        "torch.rand(1, generator=g)",
        "g.get_state().tolist()",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reaches_only_a_copy_so_the_answer_is_searched(name, notebook, monkeypatch):
    before, line, reading = CHANGES[name]
    monkeypatch.setattr(sys, "argv", [])
    module = notebook(before, line)
    value_before = eval(reading, vars(module))
    assert call_pure(module.last_column).failure is None
    assert eval(reading, vars(module)) == value_before
    assert is_repaired(module.last_column)
    assert eval(reading, vars(module)) != value_before


AUTOGRAD_FUNCTION = """
    class Same(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x): return x.clone()
        @staticmethod
        def backward(ctx, grad): return grad
"""
RECORDS = """
    import dataclasses, enum, typing
    @dataclasses.dataclass(frozen=True)
    class Config:
        size: int = 1
    class Pair(typing.NamedTuple):
        first: int
    class Side(enum.Enum):
        LEFT = 1
    config, pair, side = Config(), Pair(1), Side.LEFT
"""
#: For each kind of harmless code: the cell above the answer, and the answer's line.
HARMLESS = {
    "names that look like effects": ("def save(x): pass", "pos = open_ = x; pos.sum(); save(x)"),
    "a comment": ("", "# os.remove(), torch.save(x), open(f), sparse_ and ctypes."),
    "a line that never runs": ("", "if x.ndim == 9: torch.save(x, 'new')"),
    "an unused file": ("file = sys.__stdout__", "unused = file"),
    "printing": ("", "print(x); print(x, file=sys.stderr); sys.stdout.write('a')"),
    "show": ("from checks import show", "show(x)"),
    "a warning": ("import warnings", "warnings.warn('a')"),
    "reading files": (
        "torch.save(torch.ones(1), 'kept')",
        "torch.load('kept'); open('kept').close()",
    ),
    "reading the process": ("", "os.getpid(), os.environ.get('A'), os.path.join('a', 'b')"),
    "imports": ("", "import math, torch.nn.functional as F; y = F.relu(x * math.pi)"),
    "isinstance": ("", "assert isinstance(x, torch.Tensor) and x.dtype != torch.cfloat"),
    "NumPy": ("", "np.add.at(np.zeros(2), np.r_[0, 1], np.sum(np.ones(2, np.float32)))"),
    "vmap": ("double = torch.vmap(lambda row: row * 2)", "double(x); torch.vmap(torch.sum)(x)"),
    "a layer": ("", "nn.Linear(2, 2)(torch.ones(2))"),
    "a seed": ("", "torch.manual_seed(0)"),
    "an autograd function": (AUTOGRAD_FUNCTION, "x = Same.apply(x)"),
    "records": (RECORDS, "assert dataclasses.replace(config).size == pair.first == Pair(1)[0]"),
    "a generic class": (
        "from typing import AnyStr, Generic\nclass A(Generic[AnyStr]): pass",
        "A()",
    ),
    "an enum": (RECORDS, "assert side is Side.LEFT and side.value == 1"),
    "a sparse tensor": ("", "torch.sparse_coo_tensor([[0]], [1.0], (2,)).to_dense()"),
    "a method that is named set_": ("class A:\n    def set_(self): pass", "A().set_()"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_code_that_only_computes_and_prints_is_searched(name, notebook):
    module = notebook(*HARMLESS[name])
    assert call_pure(module.last_column).failure is None
    assert is_repaired(module.last_column)


def test_the_first_seed_after_dynamo_is_imported_is_no_side_effect(notebook):
    module = notebook("import torch._dynamo", "torch.manual_seed(0)")
    vars(torch.manual_seed.__wrapped__).pop("__dynamo_disable", None)
    assert call_pure(module.last_column).failure is None


def test_the_search_does_not_overwrite_the_file_of_another_run(notebook, tmp_path):
    helper = "def dump(x, n):\n    torch.save(x, f'run{n}.pt')"
    (tmp_path / "run1.pt").write_text("a week of training")
    verdict = verify("last_column", notebook(helper, "dump(x, 0)").last_column)
    assert verdict.broken == ("values",)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run0.pt", "run1.pt"]
    assert (tmp_path / "run1.pt").read_text() == "a week of training"


def test_an_edit_that_reaches_an_effect_is_stopped(notebook, tmp_path):
    module = notebook("", "if x.ndim == 1:\n    torch.save(x, 'new')")
    assert is_repaired(module.last_column) and not files_in(tmp_path)


@pytest.mark.parametrize("option", ["", ", check_invariants=False"])
def test_an_index_outside_a_sparse_tensor_is_an_error(option, notebook):
    line = f"torch.sparse_coo_tensor([[10**9]], [1.0], (2,){option}).to_dense()"
    assert "size is inconsistent" in call_pure(notebook("", line).last_column).failure.text


def test_the_search_of_compare_changes_no_constant_argument(notebook, monkeypatch):
    module = notebook("def fast(x, log):\n    log.extend([0])\n    return x[:, 0]", "")

    def run_compare():
        log = deque()
        verdict = compare(module.fast, lambda x, log: x[:, -1], x="N D", log=log)
        return len(log), verdict.repair is not None

    calls, is_searched = run_compare()
    monkeypatch.setattr("checks.judging.repair_search.ranked_edits", lambda *_: [])
    assert is_searched and run_compare() == (calls, False)


@pytest.mark.parametrize(
    "probe",
    [
        probes.ComputeGradients(),
        probes.CountSteps(),
        probes.SimulateDevice(),
        probes.FindSynchronization(),
        probes.ExplainCall(),
    ],
    ids=lambda probe: type(probe).__name__,
)
def test_every_probe_is_guarded_and_measures_the_same(probe, notebook, tmp_path):
    saving = notebook("", "torch.save(x, 'new')").last_column
    assert call_pure(saving, probe).failed_with("side effect") and not files_in(tmp_path)
    answer = notebook("", "x = torch.nn.functional.pad(x, (0, 1))", "x[:, 7 - len(x)]").last_column
    [ordinary] = LocalRunner(answer).observe([(MATRIX,)], probe, CallOptions())
    pure = call_pure(answer, probe)
    assert pure.failure.text == ordinary.failure.text
    assert repr(pure.result) == repr(ordinary.result)


@pytest.mark.parametrize(
    "owner, line", [(torch.Tensor, "x.note()"), (torch.nn.Module, "nn.ReLU().note()")]
)
def test_a_method_that_was_added_to_torch_is_not_called(owner, line, notebook, monkeypatch):
    module = notebook("log = []\ndef note(self): log.append(1)", line)
    monkeypatch.setattr(owner, "note", module.note, raising=False)
    assert call_pure(module.last_column).failed_with("side effect") and not module.log


def test_explain_can_read_the_code_of_a_pure_call_and_of_its_helper(notebook):
    module = notebook("def count(x):\n    x[[0, 0]] += 1", "count(x)\nx.add(1)")
    causes = call_pure(module.last_column, probes.ExplainCall()).result.causes
    assert {cause.rule for cause in causes} == {"repeats_are_added_once", "result_is_thrown_away"}


def test_a_function_without_source_is_not_called():
    log = []
    assert call_pure(eval("lambda x: log.append(1)", {"log": log})).failed_with("side effect")
    assert not log


def test_another_thread_may_write_during_a_pure_call(notebook, tmp_path):
    waiting = "while not os.path.exists('written'):\n    pass"
    module = notebook("", waiting)
    caller = threading.get_ident()

    def write_once_the_call_runs():
        running = []
        while "<edit 0>" not in running:
            stack = stack_from(sys._current_frames()[caller])
            running = [frame.f_code.co_filename for frame in stack]
        (tmp_path / "written").touch()

    thread = threading.Thread(target=write_once_the_call_runs, daemon=True)
    thread.start()
    assert call_pure(module.last_column).failure is None
    thread.join()


def test_the_graders_worker_stops_an_effect_and_still_searches():
    worker = Worker({}, WorkerOptions())
    answer = "def last_column(x):\n    {}\n    return x[:, 0]"
    try:
        define(worker, "last_column", ["import torch", answer.format("torch.save(x, 'new')")])
        [observation] = worker.observe([(MATRIX,)], probes.RunForResult(), PURE)
        assert observation.failed_with("side effect")
        define(worker, "last_column", ["log = []", answer.format("log.append(x); print(x)")])
        assert judge(Suite(built_in().exercise("last_column"), 0), worker).repair
    finally:
        worker.close()


FIRST_USE = """
import sys, torch
from checks import verify
from checks.runner.local import LocalRunner
from checks.runner.probes import RunForResult
from checks.runner.protocol import CallOptions
from checks.runtime.frames import stack_from

def answer(x):
    print(x)
    torch.optim.Adam
    torch.empty(2, device="meta") + 1
    return x[:, -1]

hooks = []
sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(event))
print(verify("last_column", lambda x: x[:, -1]).status, len(hooks))
modules = len(sys.modules)
[call] = LocalRunner(answer).observe([(torch.ones(2, 2),)], RunForResult(), CallOptions(pure=True))
print(call.failure, len(hooks), len(sys.modules) > modules)
"""


def test_nothing_is_installed_before_a_pure_call_and_torch_may_import_in_one(tmp_path):
    script = tmp_path / "first_use.py"
    script.write_text(FIRST_USE)
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert run.stdout == "passed 0\nNone 1 True\n", run.stderr
