"""Which of a notebook's statements are run for an answer."""

import re

import pytest
from checks.grading.slicing import ProgramSlicer

from checks.grading.worker import define

LESSON = "05_slice_replacement"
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
    "a half-edited stub below": ["def f(): return 1", STUB.replace("# Your", "print(2)  #")],
    "a variable of the same name": ["def f(): return 1", "for f in boom(): pass", "f = 0"],
    "its own result under its name": ["def f(): return 1", "f = f()"],
    "a wrapper under its name": ["def f(): return 0", "f = (lambda g: lambda: g() + 1)(f)"],
    "an annotation": ["def f(x: Absent = 1): return x"],
    "a timed line": ["%time K = 1", F],
    "a typo under the function": ["def f():\n    return 1\n\nprint(f("],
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


def last_slice(cells):
    """The last definition, with its helpers as they stand at the end."""
    slices = ProgramSlicer(cells).program_slices("f", LESSON)
    own = [[code for code in each if re.search(r"\bf\b", code)] for each in slices]
    return [each for each, its in zip(slices, own) if its == own[0]][-1]


@pytest.mark.parametrize("cells", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_an_answer_gets_what_it_needs_and_nothing_else(cells):
    names = {"boom": lambda: pytest.fail("This statement should not have been run.")}
    assert define("f", last_slice(cells), names) == []
    assert names["f"]() == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["K = 1", F, "K = 2"],
        ["def g(): return 1", "def f(): return g()", "def g(): return 2"],
        [F, "K = 1", "check('f')", "K = 2"],
        ["def f(): return max(0, 1)", "max = 2"],
        ["def f(): return int(F.relu(torch.tensor(1)))", "N, F = 2, 3"],
    ],
)
def test_a_name_that_is_used_again_below_gives_a_slice_as_at_the_check(cells):
    at_check, at_end = ProgramSlicer(cells).program_slices("f", LESSON)
    names = {}
    assert define("f", at_check, names) == [] and names["f"]() == 1 and cells[-1] in at_end


def test_a_stub_and_a_syntax_error_are_told_from_an_attempt():
    assert ProgramSlicer([STUB]).has_stub("f") and not ProgramSlicer([STUB]).program_slices("f")
    assert "`return (`" in ProgramSlicer([STUB, "def f():\n    return ("]).syntax_error("f")
    assert not ProgramSlicer(["'def f(): pass'", "# def f():", "f = 3"]).program_slices("f")
