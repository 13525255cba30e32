"""The process in which a student's code runs. It is given inputs, and sends back observations."""

import __future__

import gc
import linecache
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import psutil
import torch

from checks.grading import import_stubs
from checks.grading.confinement import confine, prepare
from checks.grading.messages import receive, send
from checks.grading.processes import MARK, stop_marked
from checks.runner import meter, serialization
from checks.runner.local import LocalRunner, failure_of
from checks.runner.protocol import Failure
from checks.runtime.isolation import answering, quietly, torch_state_kept


def main(channel: str = "") -> None:
    """Fork a worker for each pair of pipes that comes over `channel`. Without one, be a worker."""
    import_stubs.install()
    if not channel:
        _serve(os.dup(0), os.dup(1))
    prepare()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    with socket.socket(fileno=int(channel)) as grader:
        while pipes := socket.recv_fds(grader, 1, 2)[1]:
            with suppress(OSError):
                if os.fork() == 0:
                    grader.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.setsid()
                    _serve(*pipes)
            for each in pipes:
                os.close(each)
    for orphan in psutil.Process().children():
        stop_marked(orphan.pid, "-")
    os._exit(0)


def _serve(inward: int, outward: int) -> NoReturn:
    try:
        requests, replies = open(inward, "rb"), open(outward, "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        gaps = _move_in(*serialization.decoded(receive(requests)))
        send(replies, serialization.encoded((os.getpid(), gaps)))
        runner = LocalRunner(print)
        with meter.threads_traced():
            while True:
                verb, most_bytes, *arguments = serialization.decoded(
                    receive(requests), exactly=True
                )
                if verb == "define":
                    function, failures = _defined(*arguments)
                    runner = LocalRunner(function, own_time=True)
                    reply: Any = (callable(function), failures)
                else:
                    reply = getattr(runner, verb)(*arguments)
                data = serialization.encoded(reply)
                if len(data) > most_bytes:
                    data = serialization.encoded(
                        [replace(r, returned="a huge tensor") for r in reply]
                    )
                send(replies, data)
    finally:
        os._exit(0)


def _move_in(folder: str, most_bytes: int, secrets: list[str] | None) -> list[str]:
    homes = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP", MARK)
    os.environ.update(dict.fromkeys(homes, folder))
    os.chdir(folder)
    sys.path.append(folder)
    sys.dont_write_bytecode = True
    return confine(Path(folder), most_bytes, secrets)


def _defined(name: str, code: Sequence[str]) -> tuple[Any, list[Failure]]:
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    os.chdir(os.environ[MARK])
    torch.default_generator.manual_seed(0)
    with quietly(), torch_state_kept(), answering():
        errors = define(name, code, names)
    return names.get(name), [*map(failure_of, errors)]


def define(name: str, code: Sequence[str], names: dict[str, Any]) -> list[BaseException]:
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
            except BaseException as error:
                errors[place] = error
            if callable(before) and not callable(names.get(name)):
                names[name] = before
        # Cells may have been moved, so what lacked a name is tried again while others succeed.
        again = [place for place in waiting if isinstance(errors.get(place), NameError)]
        waiting = again if len(again) < len(waiting) else []
    return list(errors.values())
