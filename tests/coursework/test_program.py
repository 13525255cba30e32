"""Which of a notebook's statements are run for an answer."""

import pytest

from checks.coursework.program import Program
from checks.coursework.worker import _define

F = "def f():\n    return K"
STUB = "def f():\n    # Your code here\n    raise NotImplementedError"

#: After each of these, `f()` gives 1. `boom()` must never be run.
NOTEBOOKS = {
    "a constant above": ["K = 1\nboom()", F],
    "a constant below": [F, "K = 1"],
    "the last constant": ["K = boom()", F, "K = 1"],
    "the last definition": ["def f(): return 2", "def f(): return 1"],
    "a stub left below": ["def f(): return 1", STUB],
    "a broken try below": ["def f(): return 1", "def f(:"],
    "a chain": ["A = 0", "K = A + 1", "A = 7", F],
    "a chain with its cells moved": ["K = A + 1", F, "A = 0"],
    "a value made by a helper": ["B = 1", "def g(): return B", "K = g()", "B = 2", F],
    "a rebinding from itself": ["K = 0", "K = K + 1", F],
    "an augmented assignment": ["K = 0", "K += 1", F],
    "a list that is filled": ["L = []", "for n in [1]:\n    L.append(n)", "def f(): return L[0]"],
    "a dict that is filled": ["D = {}\nD['k'] = 1", "def f(): return D['k']"],
    "a global set by a call": ["def s():\n    global K\n    K = 1", "s()", F],
    "a branch not taken": ["K = 1", "if False:\n    K = 2", F],
    "a local with a global's name": ["x = boom()", "def f():\n    x = 1\n    return x"],
    "a comprehension's variable": ["K = 1", "[boom() for K in [2]]", F],
    "a default argument": ["K = 1", "def f(k=K): return k", "K = 2"],
    "a lambda": ["f = lambda: 1"],
    "an alias": ["def mine(): return 1", "f = mine"],
    "a decorator": ["import functools", "@functools.cache\ndef f(): return 1"],
    "a class": ["class A:\n    k = K\n    def get(self): return self.k", "K = 1\nf = A().get"],
    "a star import": ["from math import *", "def f(): return floor(1.5)"],
    "a submodule": ["import os.path\nimport os", "def f(): return int(os.path.isabs(os.getcwd()))"],
    "a guarded import": ["try:\n    import absent as K\nexcept ImportError:\n    K = 1", F],
    "a call on a module": ["import time\ntime.sleep(boom())", "def f(): return int(bool(time))"],
    "a deleted import": ["def f(): return int(F.relu(torch.tensor(1)))"],
    "magics": ["%matplotlib inline\n!pip install x\nK = 1\nf?", "%%time\n" + F],
    "a magic in a script": [f"get_ipython().run_cell_magic('explain', '', {F!r})", "K = 1"],
    "a shell cell": ["K = 1", "%%bash\nK=2", F],
    "a typo in the same cell": [f"def g(:\n    pass\nK = 1\n{F}\nx = = 2"],
    "a cell split in a function": ["def f():\n    k = 1", "    return k"],
    "an indented cell": ["  def f():\n      return 1"],
    "one line": ["K = 1; boom()", F],
    "a name that a lesson's demonstration takes": [
        "def weights(): return 1",
        "def f(): return weights()",
        "weights = torch.tensor([0.5, 2.0, 1.0])",
    ],
    "a lesson's own constant": ["B, C, H, W = 2, 3, 4, 5", "def f(): return C - B"],
}


@pytest.mark.parametrize("cells", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_an_answer_gets_what_it_needs_and_nothing_else(cells):
    names = {"boom": lambda: pytest.fail("This statement should not have been run.")}
    assert _define("f", Program(cells).needed_by("f"), names) == []
    assert names["f"]() == 1


def test_a_stub_and_a_syntax_error_are_told_from_an_attempt():
    assert Program([STUB]).mentions("f") and not Program([STUB]).attempts("f")
    assert "`return (`" in Program([STUB, "def f():\n    return ("]).syntax_error("f")
    assert not Program(["'def f(): pass'", "# def f():"]).mentions("f")
