"""`make test-gpu`: run the GPU tests and the lessons' timing cells, and write one report.

It needs only torch and NumPy, and no network. Each part has a process of its own, since one bad
index ends a process's use of the GPU.
"""

import argparse
import ast
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from checks import Timings
from checks.runtime.gpu import find_gpu_problem
from checks.timing.device import device_name, pick_device

REPOSITORY = Path(__file__).parents[1]
#: The time limits for the whole report, and for each of its parts.
MAX_REPORT_SECONDS = 460
MAX_PART_SECONDS = 150
#: A part gets this long if the report's time has already run out.
MIN_PART_SECONDS = 0.01
#: How much more GPU memory may be reserved after a benchmark than before it. This is not 0, because
#: cuBLAS never releases its workspace.
MAX_RETAINED_BYTES = 10**8
#: Names that a lesson imports for its notebook's output. No timing cell needs them.
NOTEBOOK_ONLY_IMPORTS = {
    "check",
    "hint",
    "playground",
    "practice",
    "predict",
    "progress",
    "raises",
    "show",
    "widgets",
}


class PartResult(NamedTuple):
    """The outcome of one part of the report: the GPU tests, or one lesson."""

    passed: bool
    output: str


def lessons() -> list[Path]:
    """Return the source of each lesson that has a cell with the tag "timing"."""
    sources = sorted((REPOSITORY / "solutions").glob("[0-9][0-9]_*.py"))
    return [source for source in sources if '"timing"' in source.read_text("utf-8")]


def _statements_to_run(source: Path) -> Iterator[tuple[ast.stmt, bool]]:
    """Yield the statements of the lesson's imports, answers and timing cells.

    Each comes with whether it is from a timing cell. For an import, that is always False.
    """
    for cell in re.split(r"^(?=# %%)", source.read_text("utf-8"), flags=re.M):
        header, _, _ = cell.partition("\n")
        is_timing_cell = '"timing"' in header
        for node in ast.parse(cell).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                node.names = [each for each in node.names if each.name not in NOTEBOOK_ONLY_IMPORTS]
                if node.names:
                    yield node, False
            elif is_timing_cell or "### BEGIN SOLUTION" in cell:
                yield node, is_timing_cell


def run_lesson(source: Path, device: torch.device) -> Iterator[str]:
    """Run the lesson's timing cells and print their results. Yield a line for each problem."""
    namespace: dict[str, Any] = {}
    on_cuda = device.type == "cuda"
    for node, in_timing_cell in _statements_to_run(source):
        if not (in_timing_cell and isinstance(node, ast.Expr)):
            exec(compile(ast.Module([node], []), source.name, "exec"), namespace)
            continue
        if on_cuda:
            torch.cuda.empty_cache()
            reserved_before = torch.cuda.memory_reserved(device)
        timings = eval(compile(ast.Expression(node.value), source.name, "eval"), namespace)
        if not isinstance(timings, Timings):
            continue
        call = ast.unparse(node)
        print(f"{call}\n{timings}\n", flush=True)
        for note in timings.notes:
            if _is_a_problem(note):
                yield f"{call}: {note}"
        if on_cuda:
            retained = torch.cuda.memory_reserved(device) - reserved_before
            if retained > MAX_RETAINED_BYTES:
                yield f"{call} did not release {retained:,} bytes of GPU memory."


def _is_a_problem(note: str) -> bool:
    """Whether a benchmark's note says that something was not timed on the GPU, but should be."""
    was_skipped = "not timed" in note or "CPU was used" in note
    return was_skipped and "does not run on MPS" not in note


def _run_part(arguments: list[str], device: torch.device, deadline: float) -> PartResult:
    """Run `python -m` with these arguments, and stop it at the deadline or at its own limit."""
    environment = os.environ | {"CHECKS_DEVICE": str(device), "PYTHONIOENCODING": "utf-8"}
    seconds = max(min(MAX_PART_SECONDS, deadline - time.monotonic()), MIN_PART_SECONDS)
    try:
        process = subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=REPOSITORY,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
        )
        passed = process.returncode == 0
        output = process.stdout
    except subprocess.TimeoutExpired as timeout:
        passed = False
        output = (timeout.stdout or b"") + f"\nStopped after {seconds:.0f} s.".encode()
    return PartResult(passed, output.decode(errors="replace").strip())


def report(device: torch.device, sources: list[Path]) -> tuple[str, list[str]]:
    """Run the GPU tests and these lessons. Return the report, and the failed parts' titles."""
    deadline = time.monotonic() + MAX_REPORT_SECONDS
    parts = {"tests": ["unittest", "-v", "tests.gpu.test_cuda"]}
    for source in sources:
        parts[source.stem] = ["maintainers.gpu_report", "--lesson", str(source)]
    failed = []
    sections = []
    for title, arguments in parts.items():
        result = _run_part(arguments, device, deadline)
        print(f"{title}: {'passed' if result.passed else 'FAILED'}", flush=True)
        sections.append(f"## {title}\n\n```text\n{result.output}\n```")
        if not result.passed:
            failed.append(title)
    paragraphs = [
        "# The course on a GPU",
        f"{device_name(device)}, torch {torch.__version__}, CUDA {torch.version.cuda}, "
        f"Python {platform.python_version()}, {platform.platform()}.",
        f"Failures: {', '.join(failed) or 'none'}.",
        *sections,
    ]
    return "\n\n".join(paragraphs) + "\n", failed


def main() -> None:
    parser = argparse.ArgumentParser("python -m maintainers.gpu_report", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"), help="the report")
    parser.add_argument("--lesson", type=Path, help="print one lesson's timings, and no report")
    options = parser.parse_args()
    device = pick_device()
    if options.lesson:
        problems = list(run_lesson(options.lesson, device))
        sys.exit("\n".join(problems) if problems else 0)
    if device.type == "cpu":
        sys.exit(f"There is no GPU for torch {torch.__version__} to use, so nothing was tested.")
    if gpu_problem := find_gpu_problem(device):
        sys.exit(f"{gpu_problem.removesuffix('so the CPU was used.')}so nothing was tested.")
    # Either of these would make the benchmarks run only their smallest sizes.
    for name in ("CHECKS_QUICK", "NBGRADER_EXECUTION"):
        os.environ.pop(name, None)
    text, failed = report(device, lessons())
    options.out.write_text(text, "utf-8")
    print(f"The report is in {options.out}.")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
