"""The process in which a student's code runs. It replies to the requests in `messages.py`."""

import gc
import os
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NoReturn

import psutil

from checks.grading import import_stubs
from checks.grading.confinement import confine, prepare_confinement
from checks.grading.kernel import NOTEBOOK_SEED, Kernel
from checks.grading.messages import (
    CellFinished,
    CellRequest,
    CheckCalled,
    DescribeRequest,
    ObserveReply,
    ObserveRequest,
    RestartRequest,
    ResumeRequest,
    RunRequest,
    SelectReply,
    SelectRequest,
    SourceRequest,
    StartReply,
    StartRequest,
    max_reply_bytes,
    receive,
    send,
)
from checks.grading.processes import WORKER_TAG_VARIABLE, kill_worker_processes
from checks.judging.exercise import Function
from checks.judging.verdict import VerdictStatus
from checks.runner import meter, serialization
from checks.runner.answer_call import failure_of
from checks.runner.evidence_probes import load_feedback_modules
from checks.runner.local import LocalRunner
from checks.runner.probes import CallResult
from checks.runtime.isolation import standard_torch_state

STDIN_FD = 0
STDOUT_FD = 1
STDERR_FD = 2


def main(socket_fd: str = "") -> None:
    """Fork a worker for each pair of pipes that arrives on the socket.

    Without a socket, this process is itself a worker, and its pipes are stdin and stdout.
    """
    import_stubs.install()
    kernel = Kernel()
    if not socket_fd:
        _run_worker(kernel, os.dup(STDIN_FD), os.dup(STDOUT_FD))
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
                    _run_worker(kernel, *pipes)
            for pipe in pipes:
                os.close(pipe)
    for orphan in psutil.Process().children():
        kill_worker_processes(orphan.pid, "-")
    os._exit(0)


def _receive_pipes(grader: socket.socket) -> list[int]:
    """Wait for the file descriptors of two pipes. The list is empty once the grader has ended."""
    _, descriptors, _, _ = socket.recv_fds(grader, bufsize=1, maxfds=2)
    return descriptors


def _run_worker(kernel: Kernel, request_fd: int, reply_fd: int) -> NoReturn:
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
            _Server(kernel, requests, replies).serve(start.scratch_folder)
    finally:
        os._exit(0)


def _start(request: StartRequest) -> StartReply:
    """Make the scratch folder this process's home, and then confine the process."""
    folder = request.scratch_folder
    for variable in ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP", WORKER_TAG_VARIABLE):
        os.environ[variable] = folder
    os.chdir(folder)
    tempfile.tempdir = folder
    sys.path += ["", folder]
    sys.dont_write_bytecode = True
    unenforced_limits = confine(Path(folder), request.max_memory_bytes, request.secret_folders)
    return StartReply(os.getpid(), unenforced_limits)


class _Server:
    """Replies to the grader's requests. While a cell is inside `check`, it does so from there."""

    def __init__(self, kernel: Kernel, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._kernel = kernel
        self._requests = requests
        self._replies = replies
        self._runner = LocalRunner(print)  # A placeholder, until an answer is selected.

    def serve(self, folder: str) -> NoReturn:
        import_stubs.send_checks_to(self._check)
        while True:
            error = None
            match self._next_cell_request():
                case RestartRequest(script_name):
                    self._kernel.restart(folder, script_name)
                case RunRequest(code, number):
                    error = self._kernel.run(code, number)
            finished = CellFinished(None if error is None else failure_of(error))
            send(self._replies, serialization.encode(finished))

    def _check(self, exercise: str, answer: Function, is_named: bool) -> VerdictStatus:
        """Let the grader judge `answer`, and return the status that it gives."""
        try:
            self._runner = LocalRunner(answer, cpu_time=True)
            send(self._replies, serialization.encode(CheckCalled(exercise, is_named)))
            request = self._next_cell_request()
            assert isinstance(request, ResumeRequest)
            return request.status
        except BaseException:
            # The cell would catch this error and go on, while the grader waits for its reply.
            os._exit(0)

    def _next_cell_request(self) -> CellRequest:
        """Reply to requests about the answer, until another kind of request arrives."""
        # As in `check`, the notebook's torch settings do not apply to the answer.
        with standard_torch_state(NOTEBOOK_SEED):
            while True:
                request = serialization.decode(receive(self._requests), exactly=True)
                if isinstance(request, CellRequest):
                    return request
                send(self._replies, self._reply_to(request))

    def _reply_to(self, request: object) -> bytes:
        match request:
            case SelectRequest(name):
                answer: Any = self._kernel.namespace.get(name)
                self._runner = LocalRunner(answer, cpu_time=True)
                return serialization.encode(SelectReply(callable(answer)))
            case DescribeRequest(argument_count, keywords):
                return serialization.encode(self._runner.describe(argument_count, keywords))
            case SourceRequest():
                return serialization.encode(self._runner.source())
            case ObserveRequest():
                return _observe(self._runner, request)
        raise TypeError(f"A {type(request).__name__} is not a request.")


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
