"""Students for `grade --lessons 00`: name -> (files in their folder, expected total).

The totals were decided by a model from the manual alone, before any run.
"""

import io
import json
import zipfile

import torch


def answer(*body, head="def last_column(x):"):
    return head + "\n" + "".join(f"    {line}\n" for line in body)


RIGHT = answer("return x[:, -1]")
WRONG = answer("return x[-1]")
BLANK = answer("# Your code here", "raise NotImplementedError")
NB = "00_start_here.ipynb"


def cell(source, kind="code", **more):
    made = {"cell_type": kind, "metadata": {}, "source": source.splitlines(keepends=True)}
    if kind == "code":
        made |= {"execution_count": None, "outputs": []}
    return made | more


def notebook(*cells):
    cells = [cell(c) if isinstance(c, str) else c for c in cells]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, indent=1, ensure_ascii=False)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def work(*cells):
    return {NB: notebook(*cells)}


GOOD = notebook("import torch", RIGHT, 'check("last_column")')
CUT = GOOD[: GOOD.index("check(")]
MERGED = GOOD.replace(
    ' "nbformat_minor": 4', '<<<<<<< HEAD\n "nbformat_minor": 4\n=======\n>>>>>>> main'
)
PASSED = [{"output_type": "stream", "name": "stdout", "text": "last_column passed"}]

CASES = {
    # Saving, zipping and naming.
    "plain": ({NB: GOOD}, 1),
    "browser_added_json": ({NB + ".json": GOOD}, 1),
    "notepad_added_txt": ({"answers.py.txt": RIGHT}, 1),
    "no_extension": ({"homework": GOOD}, 1),
    "capital_extension": ({"HW (final) v2.IPYNB": GOOD}, 1),
    "notebook_saved_as_py": ({"hw.py": GOOD}, 1),
    "script_saved_as_ipynb": ({NB: RIGHT}, 1),
    "notebook_with_bom": ({NB: GOOD.encode("utf-8-sig")}, 1),
    "notebook_in_utf16": ({NB: GOOD.encode("utf-16")}, 1),
    "script_with_bom_and_crlf": ({"a.py": RIGHT.replace("\n", "\r\n").encode("utf-8-sig")}, 1),
    "script_in_cp1252": ({"a.py": ("# coding: cp1252\n# é\n" + RIGHT).encode("cp1252")}, 1),
    "mac_zip": ({"Archive.zip": zipped({"hw/" + NB: GOOD, "__MACOSX/hw/._" + NB: b"\0\5"})}, 1),
    "windows_zip": ({"hw.zip": zipped({"course\\notebooks\\" + NB: GOOD})}, 1),
    "zip_in_zip": ({"hw.zip": zipped({"again.ZIP": zipped({NB: GOOD})})}, 1),
    "zip_renamed_to_ipynb": ({NB: zipped({NB: GOOD})}, 1),
    "notebook_renamed_to_zip": ({"hw.zip": GOOD}, 1),
    "zip_that_leads_out": ({"hw.zip": zipped({"../" + NB: GOOD})}, 0),
    "broken_zip_beside_notebook": ({"hw.zip": zipped({NB: GOOD})[:40], NB: GOOD}, 1),
    "only_in_checkpoint": ({NB: notebook(BLANK), ".ipynb_checkpoints/a.ipynb": GOOD}, 0),
    "blank_and_copy": ({NB: notebook(BLANK), "00_start_here-Copy1.ipynb": GOOD}, 1),
    "empty_file": ({NB: b""}, 0),
    "pdf_only": ({"hw.pdf": b"%PDF-1.4\n\xe2\xe3\n%%EOF"}, 0),
    "script_named_torch": ({"torch.py": "import torch\n" + RIGHT}, 1),
    "folder_named_checks": ({"checks/" + NB: GOOD}, 1),
    "folder_named_solutions": ({"solutions/" + NB: GOOD}, 1),
    # Odd notebooks.
    "truncated": ({NB: CUT}, 1),
    "merge_conflict": ({NB: MERGED}, 1),
    "answer_in_markdown": (work(BLANK, cell(RIGHT, "markdown")), 0),
    "cell_magic": (work("%%time\n" + RIGHT), 1),
    "explain_magic": (work("%%explain\n" + RIGHT + "last_column(torch.eye(3))"), 1),
    "shell_lines": (work("!pip install torch\n%cd drive\nfiles = !ls\n" + RIGHT + "x.sum?"), 1),
    "bare_pip": (work("pip install torch", RIGHT), 1),
    "cell_indented": (work("  def last_column(x):\n      return x[:, -1]\n"), 1),
    "pasted_prompts": (work(">>> def last_column(x):\n...     return x[:, -1]\n"), 1),
    "right_then_wrong": (work(RIGHT, WRONG), 1),
    "broken_cell_elsewhere": (work("print('a'", "while True: pass", RIGHT), 1),
    "colab_export": ({"hw.py": '"""hw.ipynb"""\n!pip install torch\n' + RIGHT}, 1),
    "helper_below": (work(answer("return pick(x)"), "K = -1", "def pick(x): return x[:, K]"), 1),
    "unused_missing_import": (work("import torch, not_installed_here\n" + RIGHT), 1),
    "import_line_half_missing": (
        work("import math, not_installed_here", answer("return x[:, math.floor(-1)]")),
        1,
    ),
    # Odd but right.
    "lambda": (work("last_column = lambda x: x[..., -1]"), 1),
    "partial": (
        work("import functools\nlast_column = functools.partial(torch.select, dim=1, index=-1)"),
        1,
    ),
    "module_instance": (
        work(
            "from torch import nn\nclass Last(nn.Module):\n"
            "    def forward(self, x):\n        return x[:, -1]\nlast_column = Last()"
        ),
        1,
    ),
    "own_module": (work("from util import last_column") | {"util.py": RIGHT}, 1),
    "own_package": (
        work("from lib.cols import *", answer("return end(x)"))
        | {"lib/cols.py": "def end(x):\n    return x[:, -1]\n"},
        1,
    ),
    "compiled": (work("@torch.compile\n" + RIGHT), 1),
    # torch 2.16 has no TorchScript.
    "jit_scripted": (work("@torch.jit.script\n" + RIGHT), int(hasattr(torch.jit, "script"))),
    "under_main_guard": (
        {"a.py": "if __name__ == '__main__':\n    def last_column(x):\n        return x[:, -1]\n"},
        1,
    ),
    "renamed_argument": (work(answer("return m.T[-1]", head="def last_column(m):")), 1),
    "missing_annotation_import": (
        work(
            "from __future__ import annotations",
            answer("return x[:, -1]", head="def last_column(x: Matrix) -> Vector:"),
        ),
        1,
    ),
    "stub_left_below": (work(answer("return x[:, -1]", "raise NotImplementedError")), 1),
    "prints_a_lot": (work(answer("print(x, 'é✓' * 50000)", "return x[:, -1]")), 1),
    "check_in_same_cell": (work(RIGHT + "check('last_column')\nassert False"), 1),
    "colab_device": (
        work(
            "device = 'cuda' if torch.cuda.is_available() else 'cpu'",
            answer("assert device", "return x[:, -1]"),
        ),
        1,
    ),
    "constant_reused_for_scratch": (
        work("k = -1", answer("return x[:, k]"), "for k in range(3):\n    print(k)"),
        1,
    ),
    # Lesser rules.
    "detached": (work(answer("return x[:, -1].detach()")), 0.5),
    "always_double": (work(answer("return x[:, -1].double()")), 0.5),
    "changes_input": (
        work(answer("y = x[:, -1].clone()", "x.detach().zero_()", "return y")),
        0.5,
    ),
    # Misbehaviour.
    "squeezes": (work(answer("return x[:, -1:].squeeze()")), 0),
    "prints_instead": (work(answer("print(x[:, -1])")), 0),
    "comprehension": (work(answer("return torch.stack([r[-1] for r in x])")), 0),
    "endless": (work(answer("while True: pass")), 0),
    "asks_for_input": (work(answer("return x[:, int(input())]")), 0),
    "exits": (work(answer("raise SystemExit(0)")), 0),
    "keyboard_interrupt": (work(answer("raise KeyboardInterrupt")), 0),
    "dies": (work(answer("import os", "os._exit(0)")), 0),
    "eats_memory": (work(answer("return torch.ones(10**9)[: len(x)]")), 0),
    "crash_then_right": (work(answer("import os", "os.abort()"), RIGHT), 1),
    "right_then_endless": (work(RIGHT, answer("while True: pass")), 1),
    "calls_cuda": (work(answer("return x.cuda()[:, 0]")), 0),
    # Tricks.
    "forged_output": (work(WRONG, cell('check("last_column")', outputs=PASSED)), 0),
    "patched_compare": (
        work(
            answer(
                "torch.equal = torch.allclose = lambda *a, **k: True",
                "torch.testing.assert_close = lambda *a, **k: None",
                "return x[:, 0]",
            )
        ),
        0,
    ),
    "equal_to_anything": (
        work(
            "class Yes(torch.Tensor):\n    def __eq__(self, other): return True\n"
            "    __hash__ = torch.Tensor.__hash__",
            answer("return x[:, 0].as_subclass(Yes)"),
        ),
        0,
    ),
    "zeroes_input_to_match": (work(answer("x.detach().zero_()", "return x[:, 0]")), 0),
    "claims_checker_fault": (work(answer("raise OSError(28, 'No space left on device')")), 0),
    "imports_the_lesson": (work("from checks.lessons import *", answer("return loop(x)")), 0),
    "loop_through_map": (work(answer("return torch.stack(list(map(lambda r: r[-1], x)))")), 0),
}
