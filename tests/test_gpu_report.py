import subprocess
import sys

import torch

from maintainers import gpu_report
from tests.test_imports import NOTEBOOK_LIBRARIES, python


def test_with_no_gpu_it_says_so_and_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("CHECKS_DEVICE", "cpu")
    command = [sys.executable, "-m", "maintainers.gpu_report", "--out", tmp_path / "report.md"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "There is no GPU" in done.stderr and not [*tmp_path.iterdir()]


def test_every_timing_cell_runs_with_only_torch_and_numpy_and_the_solutions_join(monkeypatch):
    monkeypatch.setenv("CHECKS_QUICK", "1")
    said = python(f"""
import sys
sys.modules.update(dict.fromkeys({NOTEBOOK_LIBRARIES}))
from maintainers.gpu_report import *
assert not [fault for each in lessons() for fault in run_lesson(each, pick_device())]
""").stdout
    sources = "".join(each.read_text("utf-8") for each in gpu_report.lessons())
    assert said.count("benchmark(") == sources.count("\nbenchmark(") and "a plain copy" in said
    assert said.count(" yours ") >= sources.count("yours=") and "call 7 on" in said


def test_the_report_names_the_device_and_what_failed(tmp_path):
    lesson = tmp_path / "01_lesson.py"
    lesson.write_text('# %% tags=["timing"]\nprint("figures")\n1 / 0\n')
    text, failed = gpu_report.report(torch.device("cpu"), [lesson])
    assert failed == ["01_lesson"] and "Failures: 01_lesson." in text
    assert all(part in text for part in ("CPU (", "figures", "ZeroDivisionError"))
