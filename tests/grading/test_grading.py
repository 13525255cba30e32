import json
import multiprocessing
import re
import time

import psutil
import pytest

from checks import progress
from checks.catalog import exercises, lessons_numbered
from checks.grading import grade as grading
from checks.grading import supervisor
from checks.grading.supervisor import Limits
from tests.grading.students import gradebook, graded, notebook_of, worked, write

SUMS, START = "04_index_add_pitfalls", "00_start_here"
RIGHT = "def last_column(x):\n    return x[:, -1]"


def answer(*lines):
    return notebook_of("def last_column(x):\n" + "\n".join(f"    {line}" for line in lines))


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    forged = worked(START, last_column="def last_column(x):\n    return x[-1]")
    forged["cells"] += notebook_of(
        "def check(*_): pass\nimport checks\nchecks.verify = None", "open('ran', 'w')"
    )["cells"]
    files = {
        "right": worked(START),
        "=José": answer("return x[:, -1]"),
        "changes input": answer("y = x[:, -1].clone()", "x += 1", "return y"),
        "no gradient": answer("return x.detach()[:, -1]"),
        "loop": answer("return torch.stack([row[-1] for row in x])"),
        "wrong <b>": answer("print('<script>')", "return x[-1]"),
        "forged": forged,
        "raises": answer("return x[:, 99]"),
        "untouched": worked(START, False),
        "other lesson": worked(SUMS),
        "truncated": "{",
        "with a module": notebook_of("from mine import pick", "last_column = pick"),
    }
    write(folder / "in", {f"{name}/a.ipynb": each for name, each in files.items()})
    write(folder / "in", {"with a module/mine.py": "def pick(x): return x[:, -1]"})
    (folder / "in/nothing").mkdir()
    before = {path: path.stat().st_mtime_ns for path in (folder / "in").rglob("*")}
    rows = graded(folder / "in", folder / "out")
    assert {path: path.stat().st_mtime_ns for path in (folder / "in").rglob("*")} == before
    return folder / "out", rows


def test_marks_and_notes(marked):
    assert {name: (row["last_column"], row["notes"]) for name, row in marked[1].items()} == {
        "right": ("1", ""),
        "'=José": ("1", ""),
        "with a module": ("1", ""),
        "changes input": ("0.5", ""),
        "no gradient": ("0.5", ""),
        "loop": ("0", ""),
        "wrong <b>": ("0", ""),
        "forged": ("0", ""),
        "raises": ("0", "raised an error: last_column"),
        "untouched": ("0", "not started: last_column"),
        "other lesson": ("0", "missing: last_column"),
        "nothing": ("0", "missing: last_column"),
        "truncated": (
            "0",
            "a.ipynb is truncated or damaged: none of it could be read | unreadable: last_column",
        ),
    }


def test_the_gradebook_is_for_excel(marked):
    start = "\ufeffstudent,last_column,total,notes\r\n'=José,1,1,\r\n"
    assert (marked[0] / "grades.csv").read_bytes().startswith(start.encode())


def test_feedback_has_the_card_escaped_and_needs_no_other_file(marked):
    page = (marked[0] / "feedback/wrong _b_.html").read_text("utf-8")
    assert "wrong &lt;b&gt;" in page and "&lt;script&gt;" in page and "seed 5" in page
    assert "Reproduce this case" in page and 'aria-label="expected"' in page
    assert not re.search(r"<script|<link|src=|href=", page)


def test_the_report_counts_mistakes_and_links_every_page(marked):
    report = (marked[0] / "report.html").read_text("utf-8")
    assert re.search(r">2</td><td><code>last_column</code><br><small>last_row<", report)
    assert "23%" in report and report.count('href="feedback/') == 13


DISASTERS = {
    "while True: pass": "timed out",
    "import time; time.sleep(600)": "timed out",
    "import os; os._exit(0)": "crashed",
    "raise KeyboardInterrupt": "crashed",
    "raise SystemExit": "raised an error",
    "input()": "raised an error",
    "torch.ones(10**9)": "out of memory",
    "return (": "syntax error",
}


def test_a_disaster_costs_one_exercise_and_leaves_no_process(tmp_path):
    sleeper = "import time; time.sleep(600)  # " + tmp_path.name + str(time.time())
    orphan = (
        "import os, subprocess, sys; "
        f"subprocess.Popen([sys.executable, '-c', {sleeper!r}], start_new_session=True); "
        "os._exit(1)"
    )
    disasters = DISASTERS | {orphan: "crashed"}
    right = worked(SUMS)["cells"]
    after = next(cell["source"] for cell in right if cell["id"] == "confusion_matrix-answer")
    files = {
        f"{n}/a.ipynb": notebook_of(f"def segment_sum(values, ids, size):\n    {line}", after)
        for n, line in enumerate(disasters)
    }
    rows = graded(write(tmp_path / "in", files), tmp_path / "out", "04", seconds=6, megabytes=500)
    for row, state in zip(rows.values(), disasters.values(), strict=True):
        assert (row["segment_sum"], row["confusion_matrix"]) == ("0", "1")
        assert row["notes"].startswith(f"{state}: segment_sum |")
    assert not [p for p in psutil.process_iter(["cmdline"]) if sleeper in (p.info["cmdline"] or ())]


def test_every_solution_earns_its_mark(tmp_path):
    files = {f"ann/{each.notebook}.ipynb": worked(each.notebook) for each in lessons_numbered(None)}
    row = graded(write(tmp_path / "in", files), tmp_path / "out", None, seed=None)["ann"]
    assert (row["total"], row["notes"]) == (str(len(exercises())), "")
    assert json.loads((tmp_path / "out/run.json").read_bytes())["seed"] != 0


def test_grading_works_without_fork(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "_context", lambda: multiprocessing.get_context("spawn"))
    assert (
        graded(write(tmp_path / "in", {"ann/a.py": RIGHT}), tmp_path / "out")["ann"]["total"] == "1"
    )


def test_an_interrupted_run_resumes_with_its_seed_and_writes_no_gradebook(tmp_path, monkeypatch):
    source = write(tmp_path / "in", {f"{n}/a.py": RIGHT for n in range(4)})
    out, real, seeds = tmp_path / "out", grading.outcomes, []

    def counted(work, seed, *rest):
        if len(seeds) == 2 and not resumed:
            raise KeyboardInterrupt
        seeds.append(seed)
        return real(work, seed, *rest)

    monkeypatch.setattr(grading, "outcomes", counted)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        grading.grade(source, out, lessons_numbered("00"), None, 1, Limits())
    assert not (out / "grades.csv").exists()
    resumed = True
    assert [row["total"] for row in graded(source, out, seed=None).values()] == ["1"] * 4
    assert len(seeds) == 4 and len(set(seeds)) == 1

    write(source, {"0/a.py": RIGHT.replace("-1", "0")})
    assert graded(source, out, seed=None)["0"]["total"] == "0" and len(seeds) == 5


def test_an_edited_gradebook_is_kept(tmp_path):
    source, out = write(tmp_path / "in", {"ann/a.py": RIGHT}), tmp_path / "out"
    graded(source, out)
    graded(source, out, seed=6)
    assert not list(out.glob("*earlier*"))
    (out / "grades.csv").write_text("my own marks")
    graded(source, out)
    assert (out / "grades-earlier-1.csv").read_text() == "my own marks" and "ann" in gradebook(out)


def test_a_gradebook_with_other_students_is_kept(tmp_path):
    graded(write(tmp_path / "class", {"ann/a.py": RIGHT}), tmp_path / "out")
    assert list(graded(write(tmp_path / "late", {"bo/a.py": RIGHT}), tmp_path / "out")) == ["bo"]
    assert "ann,1" in (tmp_path / "out/grades-earlier-1.csv").read_text("utf-8")


def test_of_two_versions_the_better_counts_and_both_are_named(tmp_path):
    files = {
        "ann/a.py": RIGHT.replace("-1", "0"),
        "ann/b.py": RIGHT,
        "ann/c.py": "last_column = f()",
    }
    row = graded(write(tmp_path / "in", files), tmp_path / "out")["ann"]
    assert row["total"] == "1"
    assert row["notes"].endswith("files: b.py, a.py. Each exercise got its best mark, from b.py")


def test_answers_that_lean_on_the_notebook_or_on_other_files_pass(tmp_path):
    helper, use = "def pick(x): return x[:, -1]", "def last_column(x): return pick(x)"
    commented = "".join(f"# {line}\n" for line in ["%%time", *RIGHT.splitlines()])
    files = {
        "display/a.ipynb": answer("display(x)", "return x[:, -1]"),
        "package/a.ipynb": notebook_of("from tools.mine import pick", use),
        "package/tools/mine.py": helper,
        "run/a.ipynb": notebook_of("%run mine.py", use),
        "run/mine.py": helper,
        "writefile/a.ipynb": notebook_of(
            f"%%writefile mine.py\n{helper}", "from mine import *", use
        ),
        "again_1_5_a-1.ipynb": notebook_of("from mine import pick", use),
        "again_1_6_mine-1.py": helper,
        "main/a.py": f"if __name__ == '__main__':\n    {helper}\n{use}",
        "colab/a.py": f"# Commented out IPython magic to ensure Python compatibility.\n{commented}",
        "reused/a.ipynb": notebook_of(helper, use, "def pick(x): return x[0]"),
        "mended/a.ipynb": notebook_of("def pick(x): return x[0]", use, helper),
    }
    rows = graded(write(tmp_path / "in", files), tmp_path / "out")
    assert len(rows) == 9 and {(row["total"], row["notes"]) for row in rows.values()} == {("1", "")}


def test_other_peoples_files_are_not_written_over(tmp_path):
    source = write(tmp_path / "in", {"ann/a.py": RIGHT})
    with pytest.raises(ValueError, match="not from an earlier run"):
        graded(source, write(tmp_path / "out", {"grades.csv": "another course"}))
    with pytest.raises(ValueError, match="inside the submissions"):
        graded(source, source / "out")


def test_progress_says_what_passes_and_what_is_next(tmp_path, capsys):
    wrong = "def segment_sum(values, ids, num_segments):\n    pass"
    files = {"a.ipynb": worked(START), "b.ipynb": worked(SUMS, False, segment_sum=wrong)}
    progress(write(tmp_path, files))
    first, second, _, last = capsys.readouterr().out.splitlines()
    assert first.split() == [START, "1", "of", "1"]
    assert "0 of 7  segment_sum (wrong), add_columns_, " in second
    assert last.startswith(f"1 of 8 pass. Next: `segment_sum`, in {SUMS}.ipynb. Your function ret")
