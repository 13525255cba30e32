"""The process in which a student's code runs."""

import __future__

import json
import linecache
import multiprocessing
import os
import re
import sys
import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
import torch

from checks.catalog import exercise_named, verify
from checks.display.card import verdict_html
from checks.grading.find_answers import Try
from checks.grading.outcome import Outcome, state_of
from checks.grading.processes import MARK, stop_marked
from checks.running.frames import error_text
from checks.running.isolation import quietly, torch_state_kept


def serve(
    tries: Sequence[Try], seed: int, most_bytes: int, folder: Path, results: Connection
) -> None:
    """Send an empty message when ready, and then each try's outcome as JSON."""
    _move_in(folder, most_bytes)
    results.send_bytes(b"")
    for each in tries:
        os.chdir(folder)
        results.send_bytes(json.dumps(asdict(_judge(each.exercise, each.code, seed))).encode())
    # The grader stops this process while it can still see whatever it has started.
    threading.Event().wait()


def _move_in(folder: Path, most_bytes: int) -> None:
    # Marks must not depend on whether the instructor has a GPU.
    os.environ.update(
        {
            MARK: str(folder),
            "CUDA_VISIBLE_DEVICES": "-1",
            "CHECKS_DEVICE": "cpu",
            "MPLBACKEND": "Agg",
        }
    )
    torch.set_num_threads(1)
    sys.path.append(str(folder))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    if sys.platform != "win32":
        os.setsid()
    if sys.platform == "linux":
        import resource

        # This refuses one huge request outright. Elsewhere the grader's watch has to catch it.
        most = psutil.Process().memory_info().data + most_bytes
        if not 0 <= resource.getrlimit(resource.RLIMIT_DATA)[1] < most:
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_end_with_the_grader, args=[folder], daemon=True).start()


def _end_with_the_grader(folder: Path) -> None:
    if grader := multiprocessing.parent_process():
        grader.join()
        stop_marked(os.getpid(), str(folder))
        os._exit(1)


def _judge(name: str, code: Sequence[str], seed: int) -> Outcome:
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    with quietly(), torch_state_kept():
        torch.manual_seed(0)
        errors = _define(name, code, names)
    if not callable(names.get(name)):
        if (
            not any(re.search(rf"\b(def|import)\b.*\b{name}\b", each) for each in code)
            or not errors
        ):
            return Outcome("missing", f"`{name}` is not a function.")
        return Outcome("raised an error", f"`{name}` could not be defined: {error_text(errors[0])}")
    verdict = verify(name, names[name], seed)
    if errors and not verdict.passed:
        note = f"A line that it relies on raised {error_text(errors[0])}"
        verdict = replace(verdict, message=f"{verdict.message} {note}")
    card = verdict_html(verdict, exercise_named(name).hints)
    return Outcome(state_of(verdict), verdict.message, verdict.mistake, card)


def _define(name: str, code: Sequence[str], names: dict[str, Any]) -> list[BaseException]:
    """Run the statements, and give the errors that remain."""
    errors: dict[int, BaseException] = {}
    waiting = list(range(len(code)))
    while waiting:
        for place in waiting:
            before = names.get(name)
            file, text = f"<{name} {place}>.py", code[place] + "\n"
            linecache.cache[file] = len(text), None, text.splitlines(True), file
            try:
                # Annotations are not evaluated, so they may name what is not installed here.
                exec(compile(text, file, "exec", __future__.annotations.compiler_flag, True), names)
                errors.pop(place, None)
            except (Exception, SystemExit) as error:
                errors[place] = error
            if callable(before) and not callable(names.get(name)):
                names[name] = before
        # Cells may have been moved, so what lacked a name is tried again while others succeed.
        again = [place for place in waiting if isinstance(errors.get(place), NameError)]
        waiting = again if len(again) < len(waiting) else []
    return list(errors.values())
