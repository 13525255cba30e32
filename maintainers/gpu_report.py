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
from typing import Any

import torch

from checks import Timings
from checks.runtime.gpu import trouble_with
from checks.timing.device import device_name, pick_device

ROOT = Path(__file__).parents[1]
SECONDS, PART_SECONDS = 460, 150
#: What a lesson imports to draw with. No timing cell needs these.
DRAWING = set("check hint playground practice predict progress raises show widgets".split())


def lessons() -> list[Path]:
    sources = sorted((ROOT / "solutions").glob("[0-9][0-9]_*.py"))
    return [source for source in sources if '"timing"' in source.read_text("utf-8")]


def _statements(source: Path) -> Iterator[tuple[ast.stmt, bool]]:
    """The lesson's imports, answers and timing cells, and whether each is of a timing cell."""
    for cell in re.split(r"^(?=# %%)", source.read_text("utf-8"), flags=re.M):
        timing = '"timing"' in cell.partition("\n")[0]
        for node in ast.parse(cell).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                node.names = [each for each in node.names if each.name not in DRAWING]
                yield from [(node, False)] * bool(node.names)
            elif timing or "### BEGIN SOLUTION" in cell:
                yield node, timing


def run_lesson(source: Path, device: torch.device) -> Iterator[str]:
    """Print what the timing cells give, and yield what is wrong with it."""
    names: dict[str, Any] = {}
    for node, timing in _statements(source):
        if not (timing and isinstance(node, ast.Expr)):
            exec(compile(ast.Module([node], []), source.name, "exec"), names)
            continue
        cuda = device.type == "cuda"
        if cuda:
            torch.cuda.empty_cache()
            held = torch.cuda.memory_reserved(device)
        timings = eval(compile(ast.Expression(node.value), source.name, "eval"), names)
        if not isinstance(timings, Timings):
            continue
        race = ast.unparse(node)
        print(f"{race}\n{timings}\n", flush=True)
        lost = [note for note in timings.notes if re.search("not timed|CPU was used", note)]
        yield from (f"{race}: {note}" for note in lost if "does not run on MPS" not in note)
        # cuBLAS keeps a workspace of its own for good.
        if cuda and (kept := torch.cuda.memory_reserved(device) - held) > 10**8:
            yield f"{race} kept {kept:,} bytes."


def _part(title: str, arguments: list[str], device: torch.device, end: float) -> tuple[bool, str]:
    variables = os.environ | {"CHECKS_DEVICE": str(device), "PYTHONIOENCODING": "utf-8"}
    seconds = max(min(PART_SECONDS, end - time.monotonic()), 0.01)
    try:
        done = subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=ROOT,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
        )
        passed, output = done.returncode == 0, done.stdout
    except subprocess.TimeoutExpired as late:
        passed, output = False, (late.stdout or b"") + f"\nStopped after {seconds:.0f} s.".encode()
    print(f"{title}: {'passed' if passed else 'FAILED'}", flush=True)
    return passed, output.decode(errors="replace").strip()


def report(device: torch.device, sources: list[Path]) -> tuple[str, list[str]]:
    """The report, and the parts that failed."""
    end = time.monotonic() + SECONDS
    parts = {"tests": ["unittest", "-v", "tests.gpu.test_cuda"]}
    parts |= {each.stem: ["maintainers.gpu_report", "--lesson", str(each)] for each in sources}
    results = {title: _part(title, arguments, device, end) for title, arguments in parts.items()}
    failed = [title for title, (passed, _) in results.items() if not passed]
    lines = [
        "# The course on a GPU",
        f"{device_name(device)}, torch {torch.__version__}, CUDA {torch.version.cuda}, "
        f"Python {platform.python_version()}, {platform.platform()}.",
        f"Failures: {', '.join(failed) or 'none'}.",
        *(f"## {title}\n\n```text\n{output}\n```" for title, (_, output) in results.items()),
    ]
    return "\n\n".join(lines) + "\n", failed


def main() -> None:
    parser = argparse.ArgumentParser("python -m maintainers.gpu_report", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"), help="the report")
    parser.add_argument("--lesson", type=Path, help="print one lesson's timings, and no report")
    options = parser.parse_args()
    device = pick_device()
    if options.lesson:
        sys.exit("\n".join(run_lesson(options.lesson, device)) or 0)
    if device.type == "cpu":
        sys.exit(f"There is no GPU for torch {torch.__version__} to use, so nothing was tested.")
    if trouble := trouble_with(device):
        sys.exit(f"{trouble.removesuffix('so the CPU was used.')}so nothing was tested.")
    for name in ("CHECKS_QUICK", "NBGRADER_EXECUTION"):
        os.environ.pop(name, None)
    text, failed = report(device, lessons())
    options.out.write_text(text, "utf-8")
    print(f"The report is in {options.out}.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
