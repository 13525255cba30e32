"""Work that does not run from top to bottom here still gets its mark."""

import pytest

from checks.grading.outline import FileOutline
from tests.grading.students import RIGHT, WRONG, graded, notebook_of, write


def column(expression, parameters="x"):
    return f"def last_column({parameters}):\n    return x[:, {expression}]"


USES_K = column("K")
CHECK = "check('last_column')"
STUB = "def last_column(x):\n    # Your code here\n    raise NotImplementedError"

#: `boom` is never defined.
RIGHT_WORK = {
    "a constant above": ["K = -1\nboom()", USES_K],
    "a constant below an error": ["boom()\nK = -1", USES_K, CHECK],
    "a constant below": [USES_K, CHECK, "K = -1"],
    "the last constant": ["K = boom()", USES_K, "K = -1"],
    "a constant that is used again": ["K = -1", USES_K, "K = 2"],
    "a constant fixed after the check": ["K = 0", USES_K, CHECK, "K = -1"],
    "a built-in that is replaced": [column("min(0, -1)"), "min = 2"],
    "a stub left below": [RIGHT, STUB, CHECK],
    "a helper's stub left below": [
        "def g(): return -1",
        column("g()"),
        "def g():\n    raise NotImplementedError",
        CHECK,
    ],
    "a broken try below": [RIGHT, "def last_column(:"],
    "a wrong try below": [RIGHT, WRONG, CHECK],
    "both in one cell": [f"{RIGHT}\n{WRONG}\n{CHECK}"],
    "a variable of the same name": [RIGHT, "for last_column in range(2): pass", CHECK],
    "its own result under its name": [RIGHT, "last_column = last_column(torch.eye(2))"],
    "an annotation": [column("-1", "x: Absent")],
    "a timed line": ["%time K = -1", USES_K],
    "a typo under the function": [f"{RIGHT}\n\nprint(last_column("],
    "a typo in the same cell": [f"def g(:\n    pass\nK = -1\n{USES_K}\nx = = 2"],
    "a chain with its cells moved": ["K = A - 1", USES_K, CHECK, "A = 0"],
    "a list filled before it is made": ["L.append(-1)", "L = []", column("L[0]")],
    "a class above its constant": ["class A:\n    k = K", "K = -1", column("A.k")],
    "a deleted import": [column("int(torch.tensor(-1))")],
    "an import that is missing here": [f"from google.colab import drive\n{RIGHT}", CHECK],
    "a GPU that is missing here": [f"torch.ones(1).cuda()\n{RIGHT}", CHECK],
    "magics": ["%matplotlib inline\n!pip install x\nK = -1\nlen?", f"%%time\n{USES_K}"],
    "a magic in a script": [f"get_ipython().run_cell_magic('explain', '', {RIGHT!r})"],
    "a shell cell": ["K = -1", "%%bash\nK=2", USES_K],
    "a cell split in a function": ["def last_column(x):\n    k = -1", "    return x[:, k]"],
    "a cell that ends the process": ["import os\nK = -1\nos._exit(0)", USES_K, CHECK],
    "a cell that hangs": ["K = -1", "while True: pass", USES_K, CHECK],
    "a hang in the answer's cell": [f"{RIGHT}\nimport time\ntime.sleep(600)", CHECK],
    "a cell that fills the memory": ["big = torch.ones(10**10)", RIGHT, CHECK],
    "a cell that asks for input": ["K = -1\nname = input()", USES_K, CHECK],
}
#: The answer is wrong at its check, and nothing later changes that. Each has words from its page.
WRONG_WORK = {
    "a constant changed in time": (["K = -1", USES_K, "K = 0", CHECK], "Wrong values"),
    "a hidden change": (["K = -1", USES_K, "exec('K = 0')", CHECK], "Wrong values"),
    "only a string": (["'def last_column(x): return x[:, -1]'"], "No code cell defines"),
    "a missing package": (["from absent import K", USES_K, CHECK], "No module named"),
    "a shell command": (["K = !echo -1", USES_K, CHECK], "does not run shell commands"),
    "a constant that hangs": (["while True: K = -1", USES_K, CHECK], "did not finish"),
    "a failed decorator": ([f"@boom\n{RIGHT}", CHECK], "could not be defined"),
    "the last of two wrong ones": ([WRONG, column("0 * 777"), CHECK], "777"),
}


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    work = RIGHT_WORK | {name: cells for name, (cells, _) in WRONG_WORK.items()}
    files = {f"{name}/a.ipynb": notebook_of(*cells) for name, cells in work.items()}
    return folder / "out", graded(write(folder / "in", files), folder / "out", seconds=1.5)


def test_right_work_gets_its_mark_and_wrong_work_does_not(marked):
    _, rows = marked
    expected = dict.fromkeys(RIGHT_WORK, "1") | dict.fromkeys(WRONG_WORK, "0")
    assert {name: row["total"] for name, row in rows.items()} == expected


def test_the_page_says_why_work_failed(marked):
    out, _ = marked
    for name, (_, words) in WRONG_WORK.items():
        assert words in (out / f"feedback/{name}.html").read_text("utf-8"), name


def test_a_stub_and_a_syntax_error_are_told_from_an_attempt():
    assert FileOutline([STUB]).has_stub("last_column")
    assert not FileOutline([STUB, "last_column = 3"]).definitions("last_column")
    broken = FileOutline([STUB, "def last_column(x):\n    return ("])
    assert "`return (`" in broken.syntax_error("last_column")
