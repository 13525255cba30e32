"""The process in which a student's code runs. It replies to the requests in `messages.py`."""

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
from typing import IO, Any, NoReturn

import psutil
import torch

from checks.grading import import_stubs
from checks.grading.confinement import confine, prepare_confinement
from checks.grading.messages import (
    DefineReply,
    DefineRequest,
    DescribeRequest,
    ObserveReply,
    ObserveRequest,
    SourceRequest,
    StartReply,
    StartRequest,
    max_reply_bytes,
    receive,
    send,
)
from checks.grading.processes import WORKER_TAG_VARIABLE, kill_worker_processes
from checks.runner import meter, serialization
from checks.runner.answer_call import failure_of
from checks.runner.evidence_probes import load_feedback_modules
from checks.runner.local import LocalRunner
from checks.runner.probes import CallResult
from checks.runner.protocol import Failure
from checks.runtime.isolation import capture_output, preserve_torch_state, running_an_answer

STDIN_FD = 0
STDOUT_FD = 1
STDERR_FD = 2


def main(socket_fd: str = "") -> None:
    """Fork a worker for each pair of pipes that arrives on the socket.

    Without a socket, this process is itself a worker, and its pipes are stdin and stdout.
    """
    import_stubs.install()
    if not socket_fd:
        _run_worker(os.dup(STDIN_FD), os.dup(STDOUT_FD))
    prepare_confinement()
    load_feedback_modules()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    with socket.socket(fileno=int(socket_fd)) as grader:
        while pipes := _receive_pipes(grader):
            with suppress(OSError):
                if os.fork() == 0:
                    grader.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.setsid()
                    _run_worker(*pipes)
            for pipe in pipes:
                os.close(pipe)
    for orphan in psutil.Process().children():
        kill_worker_processes(orphan.pid, "-")
    os._exit(0)


def _receive_pipes(grader: socket.socket) -> list[int]:
    """Wait for the file descriptors of two pipes. The list is empty once the grader has ended."""
    _, descriptors, _, _ = socket.recv_fds(grader, bufsize=1, maxfds=2)
    return descriptors


def _run_worker(request_fd: int, reply_fd: int) -> NoReturn:
    """Confine this process, and serve requests. Exit on any error, such as a closed pipe."""
    try:
        requests = open(request_fd, "rb")
        replies = open(reply_fd, "wb")
        null_fd = os.open(os.devnull, os.O_RDWR)
        for standard_fd in (STDIN_FD, STDOUT_FD, STDERR_FD):
            os.dup2(null_fd, standard_fd)
        start = serialization.decode(receive(requests))
        assert isinstance(start, StartRequest)
        send(replies, serialization.encode(_start(start)))
        with meter.trace_new_threads():
            _serve(requests, replies)
    finally:
        os._exit(0)


def _start(request: StartRequest) -> StartReply:
    """Make the scratch folder this process's home, and then confine the process."""
    folder = request.scratch_folder
    for variable in ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP", WORKER_TAG_VARIABLE):
        os.environ[variable] = folder
    os.chdir(folder)
    sys.path.append(folder)
    sys.dont_write_bytecode = True
    unenforced_limits = confine(Path(folder), request.max_memory_bytes, request.secret_folders)
    return StartReply(os.getpid(), unenforced_limits)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    runner = LocalRunner(print)  # A placeholder, until an answer is defined.
    while True:
        request = serialization.decode(receive(requests), exactly=True)
        match request:
            case DefineRequest(name, statements):
                answer, failures = _define_answer(name, statements)
                runner = LocalRunner(answer, cpu_time=True)
                reply = serialization.encode(DefineReply(callable(answer), failures))
            case DescribeRequest(argument_count, keywords):
                reply = serialization.encode(runner.describe(argument_count, keywords))
            case SourceRequest():
                reply = serialization.encode(runner.source())
            case ObserveRequest():
                reply = _observe(runner, request)
            case _:
                raise TypeError(f"A {type(request).__name__} is not a request.")
        send(replies, reply)


def _observe(runner: LocalRunner, request: ObserveRequest) -> bytes:
    """Return the encoded reply. If it is too long, "a huge tensor" replaces each returned value."""
    observations = runner.observe(request.calls, request.probe, request.options)
    reply = serialization.encode(ObserveReply(observations))
    if len(reply) <= max_reply_bytes(request) or request.probe.result_type is not CallResult:
        return reply
    shortened = [
        replace(observation, result=replace(observation.result, returned="a huge tensor"))
        for observation in observations
    ]
    return serialization.encode(ObserveReply(shortened))


def _define_answer(name: str, statements: Sequence[str]) -> tuple[Any, list[Failure]]:
    """Run the statements in a new namespace. Return the value of `name`, and the failures."""
    namespace: dict[str, Any] = {"__name__": "__main__", "display": print}
    os.chdir(os.environ[WORKER_TAG_VARIABLE])
    torch.default_generator.manual_seed(0)
    with capture_output(), preserve_torch_state(), running_an_answer():
        errors = define(name, statements, namespace)
    return namespace.get(name), [failure_of(error) for error in errors]


def define(name: str, statements: Sequence[str], namespace: dict[str, Any]) -> list[BaseException]:
    """Run the statements that define the function `name`, and return the errors that remain.

    A notebook's cells may have been moved. So the statements that raised a `NameError` are run
    again after the others. This is repeated until their number stops falling.
    """
    errors: dict[int, BaseException] = {}
    pending = list(range(len(statements)))
    while pending:
        for number in pending:
            previous = namespace.get(name)
            try:
                _run_statement(statements[number], f"<{name} {number}>.py", namespace)
                errors.pop(number, None)
            except BaseException as error:
                errors[number] = error
            # If this statement replaced the answer with a value that is not callable, undo that.
            if callable(previous) and not callable(namespace.get(name)):
                namespace[name] = previous
        to_retry = [number for number in pending if isinstance(errors.get(number), NameError)]
        pending = to_retry if len(to_retry) < len(pending) else []
    return list(errors.values())


def _run_statement(statement: str, filename: str, namespace: dict[str, Any]) -> None:
    text = statement + "\n"
    # Tracebacks and `source_of` find the code here, since the file does not exist.
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    # Annotations are not evaluated, so they may name what is not installed here.
    flags = __future__.annotations.compiler_flag
    exec(compile(text, filename, "exec", flags, dont_inherit=True), namespace)
