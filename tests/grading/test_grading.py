import errno
import json
import os
import re
import signal
import sys
import threading
import time
import zipfile
from unittest.mock import patch

import psutil
import pytest

from checks import progress, verify
from checks.catalog import built_in
from checks.grading import grade as grading
from checks.grading import launcher, marking, supervisor
from checks.grading.outcome import Outcome
from checks.grading.supervisor import WorkerLost
from checks.runtime.snippet import Snippet
from tests.commands import run
from tests.grading.odd_class import CASES
from tests.grading.students import (
    RIGHT,
    WRONG,
    answer,
    gradebook,
    graded,
    notebook_of,
    totals,
    worked,
    write,
    zipped,
)

SUMS, START = "04_index_add_pitfalls", "00_start_here"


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
    start = "\ufeffstudent,last_column,total,notes,late,id,reason\r\n'=José,1,1,,,,\r\n"
    assert (marked[0] / "grades.csv").read_bytes().startswith(start.encode())


def test_feedback_has_the_card_escaped_and_needs_no_other_file(marked):
    page = (marked[0] / "feedback/wrong _b_.html").read_text("utf-8")
    assert "wrong &lt;b&gt;" in page and "&lt;script&gt;" in page and "seed 5" in page
    assert "Reproduce this case" in page and 'aria-label="expected"' in page
    assert not re.search(r"<script|<link|src=|href=\"[^#]", page)


def test_the_report_counts_mistakes_and_links_every_page(marked):
    report = (marked[0] / "report.html").read_text("utf-8")
    assert "<code>last_column</code>: 2 students <small>last_row<" in report and "23%" in report
    assert 'href="feedback/forged.html#last_column"' in report
    assert len(set(re.findall(r'href="feedback/([^"#]*)"', report))) == 13
    assert (
        report.index("Needs a decision") < report.index("truncated") < report.index("teach again")
    )


DISASTERS = {
    "while True: pass": "timed out",
    "import time; time.sleep(600)": "timed out",
    "import os; os._exit(0)": "crashed",
    "raise KeyboardInterrupt": "crashed",
    "raise ValueError('bad \\udcff')": "raised an error",
    "torch.manual_seed = torch.stack = torch.Tensor.reshape = 0": "wrong",
    "import os\n    for n in range(3, 9):\n        try: os.write(n, b'\\0' * 7 + b'\\1x')"
    "\n        except OSError: pass": "crashed",
    "raise SystemExit": "raised an error",
    "input()": "raised an error",
    "torch.ones(10**9)": "out of memory",
    "return (": "syntax error",
}


@pytest.mark.parametrize("confine", [True, False])
def test_a_disaster_costs_one_exercise_and_leaves_no_process(confine, tmp_path):
    sleeper = "import time; time.sleep(600)  # " + tmp_path.name + str(time.time())
    orphan = (
        "import os, subprocess, sys; "
        f"subprocess.Popen([sys.executable, '-c', {sleeper!r}], start_new_session=True); "
        "os._exit(1)"
    )
    disasters = DISASTERS | {orphan: "raised an error" if confine else "crashed"}
    right = worked(SUMS)["cells"]
    after = next(cell["source"] for cell in right if cell["id"] == "confusion_matrix-answer")
    files = {
        f"{n:02}/a.ipynb": notebook_of(f"def segment_sum(values, ids, size):\n    {line}", after)
        for n, line in enumerate(disasters)
    }
    rows = graded(
        write(tmp_path / "in", files),
        tmp_path / "out",
        "04",
        seconds=1.5,
        megabytes=500,
        confine=confine,
    )
    for row, state in zip(rows.values(), disasters.values(), strict=True):
        assert (row["segment_sum"], row["confusion_matrix"]) == ("0", "1")
        assert state == "wrong" or row["notes"].startswith(f"{state}: segment_sum |")
    assert not [p for p in psutil.process_iter(["cmdline"]) if sleeper in (p.info["cmdline"] or ())]


def test_a_module_that_two_notebooks_write_is_imported_again(tmp_path):
    def notebook(k, *cells):
        return notebook_of(f"%%writefile mine.py\nK = {k}", "from mine import K", *cells)

    files = {
        "ann/a.ipynb": notebook(0, WRONG),
        "ann/b.ipynb": notebook(-1, RIGHT.replace("-1", "K")),
    }
    with patch.object(marking._StudentMarking, "_give_second_chance"):
        assert totals(graded(write(tmp_path / "in", files), tmp_path / "out")) == {"ann": "1"}


def test_an_answer_that_spoils_torch_does_not_make_a_later_one_wrong(tmp_path):
    spoiler = (
        "def segment_sum(values, ids, size):\n    torch.bincount = lambda x, **_: x\n    return ids"
    )
    victim = (
        "def confusion_matrix(truth, guess, n):\n"
        "    return torch.bincount(truth * n + guess, minlength=n * n).resize_(n, n)"
    )
    notebook = worked(SUMS, segment_sum=spoiler, confusion_matrix=victim)
    row = graded(write(tmp_path / "in", {"ann/a.ipynb": notebook}), tmp_path / "out", "04")["ann"]
    assert (row["segment_sum"], row["confusion_matrix"]) == ("0", "1")


def test_a_cell_that_crashes_in_one_file_still_runs_in_another(tmp_path):
    files = {
        "ann/a.ipynb": notebook_of("import os\nmain = os.abort", "K = main()", WRONG),
        "ann/b.ipynb": notebook_of("main = lambda: -1", "K = main()", RIGHT.replace("-1", "K")),
    }
    assert totals(graded(write(tmp_path / "in", files), tmp_path / "out")) == {"ann": "1"}


def test_every_solution_earns_its_mark(tmp_path):
    files = {f"ann/{each.notebook}.ipynb": worked(each.notebook) for each in built_in().lessons}
    row = graded(write(tmp_path / "in", files), tmp_path / "out", None, seed=None)["ann"]
    assert (row["total"], row["notes"]) == (str(len(built_in().exercises)), "")
    assert json.loads((tmp_path / "out/run.json").read_bytes())["seed"] != 0


def test_grading_works_without_fork(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "CAN_FORK", False)
    assert (
        graded(write(tmp_path / "in", {"ann/a.py": RIGHT}), tmp_path / "out")["ann"]["total"] == "1"
    )


def test_an_interrupted_run_resumes_with_its_seed_and_writes_no_gradebook(tmp_path, monkeypatch):
    source = write(tmp_path / "in", {f"{n}/a.py": RIGHT for n in range(4)})
    out, real, seeds = tmp_path / "out", marking.Grader.mark, []

    def counted(grader, answers):
        if not answers.candidates:
            return real(grader, answers)
        if len(seeds) == 2 and not resumed:
            raise KeyboardInterrupt
        seeds.append(grader.suites["last_column"].seed)
        return real(grader, answers)

    monkeypatch.setattr(marking.Grader, "mark", counted)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        grading.grade(grading.GradingOptions(source, out, "00"))
    assert not (out / "grades.csv").exists()
    resumed = True
    assert [row["total"] for row in graded(source, out, seed=None).values()] == ["1"] * 4
    assert len(seeds) == 4 and len(set(seeds)) == 1

    write(source, {"0/a.py": RIGHT.replace("-1", "0")})
    assert graded(source, out, seed=None)["0"]["total"] == "0" and len(seeds) == 5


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


def test_the_best_definition_counts_with_a_note(tmp_path):
    files = {
        "scratch/a.ipynb": notebook_of(RIGHT, "check('last_column')", WRONG),
        "mended/a.ipynb": notebook_of(WRONG, RIGHT),
        "lambda/a.py": f"{RIGHT}\nlast_column = lambda x: x",
    }
    for row in graded(write(tmp_path / "in", files), tmp_path / "out").values():
        assert row["total"] == "1" and row["notes"].startswith("Defined more than once")


def test_only_the_lessons_own_imports_are_supplied(tmp_path):
    files = {"ann/a.ipynb": worked(START, last_column=RIGHT.replace("x[", "F.pad(x, (0, 0))["))}
    row = graded(write(tmp_path / "in", files), tmp_path / "out")["ann"]
    assert (row["total"], row["notes"]) == ("0", "raised an error: last_column")


def test_borrowing_earns_nothing_and_showing_costs_nothing(tmp_path):
    timings = "checks.lessons.gathering.timings"
    own = "return images.flatten(2).gather(2, flat[:, None].expand(-1, images.shape[1], -1))"
    start = "def gather_pixels(images, flat):\n    "
    borrowed = [
        f"from {timings} import by_gather as gather_pixels",
        f"from checks.lessons.gathering import timings\n{start}"
        "return timings.by_gather(images, flat)",
        f"{start}import {timings}\n    {own}",
        f"import importlib\n{start}return importlib.import_module("
        f"'{timings}'[:6] + '{timings[6:]}').by_gather(images, flat)",
        f"from checks.catalog import built_in\n{start}"
        "return built_in().exercise('gather_pixels')(images, flat)",
    ]
    innocent = [
        f"from checks.lessons.gathering import timings\n{start}{own}",
        f"from checks import show\n{start}show('x[0]', x=images)\n    {own}",
        f"{start}print(flat.tolist())\n    for row in images:\n        print(row)\n    {own}",
    ]
    files = {f"{n}/a.py": code for n, code in enumerate(borrowed + innocent)}
    rows = graded(write(tmp_path / "in", files), tmp_path / "out", "03")
    for row, code in zip(rows.values(), files.values(), strict=True):
        Snippet(code).run_in(names := {})
        verdict = verify("gather_pixels", names["gather_pixels"])
        assert (row["gather_pixels"] == "1") == verdict.passed == (code in innocent), code
        flagged = "borrowed: gather_pixels" in row["notes"]
        assert flagged == (verdict.mistake == "borrowed_code") == (code in borrowed), code
    assert "Borrowed from" in (tmp_path / "out/report.html").read_text("utf-8")


def spoilt(data, marker):
    at = data.index(marker)
    return data[:at] + bytes(byte ^ 0xFF for byte in data[at : at + 4]) + data[at + 4 :]


def test_no_students_files_can_stop_the_class(tmp_path):
    with zipfile.ZipFile(tmp_path / "lzma.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("a.py", RIGHT * 50)
    data = (tmp_path / "lzma.zip").read_bytes()
    files = {
        "lzma/a.zip": spoilt(data, data[45:52]),
        "deep/a.zip": zipped({"d/" * 600 + "a.py": RIGHT}),
        "long/a.ipynb": notebook_of(f"%%writefile {'m' * 300}.py\nK = 1", RIGHT),
        "nested/a.py": "x = " + "(" * 5000 + "\n" + RIGHT,
        "right/a.py": RIGHT,
    }
    rows = graded(write(tmp_path / "in", files), tmp_path / "out")
    assert totals(rows) == {"deep": "0", "long": "1", "lzma": "0", "nested": "1", "right": "1"}
    for name, words in {"deep": "folders deep", "lzma": "damaged"}.items():
        assert words in rows[name]["notes"]


def test_damage_in_the_class_zip_is_not_the_students_zero(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("ann_1_5_a.py", f"{RIGHT}  # here")
        archive.writestr("bo_2_6_a:" + "b" * 300 + ".py", RIGHT)
    (tmp_path / "in.zip").write_bytes(spoilt((tmp_path / "in.zip").read_bytes(), b"here"))
    status, _, error = run("grade", tmp_path / "in.zip", "--out", tmp_path / "o", "--lessons", "00")
    rows = gradebook(tmp_path / "o")
    assert status == 1 and "damaged" in error and totals(rows) == {"ann": "", "bo": "1"}
    assert "ungraded: last_column" in rows["ann"]["notes"]


@pytest.mark.parametrize(
    "target, error, words",
    [
        ("checks.grading.answer_outcomes.judge", ZeroDivisionError(), "The checker failed"),
        ("checks.grading.archives._extract", OSError(errno.ENOSPC, "No space"), "disk error"),
        ("checks.grading.class_run.find_answers", KeyError(), "The grader failed"),
    ],
)
def test_our_own_fault_is_ungraded_until_a_later_run(target, error, words, tmp_path):
    source = write(tmp_path / "in", {"ann/a.zip": zipped({"a.py": RIGHT})})
    command = "grade", source, "--out", tmp_path / "out", "--lessons", "00"
    with patch(target, side_effect=error):
        status, _, said = run(*command)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert status == 1 and words in said and report.index(words) < report.index("teach again")
    assert totals(gradebook(tmp_path / "out")) == {"ann": ""}
    assert run(*command)[0] == 0 and totals(gradebook(tmp_path / "out")) == {"ann": "1"}


def test_time_without_a_processor_is_not_the_answers(tmp_path, monkeypatch):
    real = supervisor.Worker.run_cell

    def starved(worker, *arguments):
        os.kill(worker._process.pid, signal.SIGSTOP)
        threading.Timer(2, os.kill, [worker._process.pid, signal.SIGCONT]).start()
        return real(worker, *arguments)

    monkeypatch.setattr(supervisor.Worker, "run_cell", starved)
    rows = graded(write(tmp_path / "in", {"ann/a.py": RIGHT}), tmp_path / "out", seconds=1)
    assert totals(rows) == {"ann": "1"}


def test_a_time_out_is_tried_again_and_never_saved(tmp_path):
    source, late = write(tmp_path / "in", {"ann/a.py": RIGHT}), WorkerLost(Outcome("timed out", ""))
    with patch.object(supervisor.Worker, "describe", side_effect=late) as describe:
        assert totals(graded(source, tmp_path / "out")) == {"ann": "0"} and describe.call_count == 3
    assert totals(graded(source, tmp_path / "out")) == {"ann": "1"}


def test_a_second_run_is_refused_and_sigterm_leaves_nothing(tmp_path):
    source = write(tmp_path / "in", {"ann/a.zip": zipped({"a.ipynb": answer("while True: pass")})})
    (scratch := tmp_path / "scratch").mkdir()
    command = ["grade", source, "--out", tmp_path / "out", "--lessons", "00"]
    program = [sys.executable, "-c", "from checks.cli import main; main()"]
    with psutil.Popen([*program, *command], env=os.environ | {"TMPDIR": str(scratch)}) as first:
        while first.poll() is None and not list((tmp_path / "out/.saved/work").glob("*.json")):
            time.sleep(0.05)
        assert "Another run" in run(*command)[2]
        family = first.children(recursive=True)
        first.terminate()
    assert first.returncode == 130 and not list(scratch.iterdir())
    alive = psutil.wait_procs(family, 10)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def test_a_class_that_was_written_from_the_manual_alone(tmp_path, monkeypatch):
    # A worker counts this limit in processor time, so a busy machine does not use it up.
    monkeypatch.setattr("checks.judging.attempt.MAX_CALL_SECONDS", 1)
    for name, (files, _) in CASES.items():
        write(tmp_path / "in" / name, files).mkdir(exist_ok=True)
    rows = graded(tmp_path / "in", tmp_path / "out", seconds=6)
    marks = {name.lstrip("'"): float(total) for name, total in totals(rows).items()}
    assert marks == {name: total for name, (_, total) in CASES.items()}
