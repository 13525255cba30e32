"""Start the worker processes, in which students' code runs.

Workers are forked from a fork server. That process has imported torch, but it holds nothing of the
lessons, the assignment or the instructor's environment. A fork of the grader would hold all three.

This module does not import torch, so the server can be started before the grader imports it.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import checks

CAN_FORK = sys.platform != "win32"
#: The environment variables that Python and torch need in order to load.
INHERITED_VARIABLES = (
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PYTHONHOME",
    "SYSTEMROOT",
    "KMP_AFFINITY",
)
WORKER_ENVIRONMENT = {
    # Marks must not depend on the instructor's GPU or compiler. The GPUs are hidden with "-1",
    # because Windows ignores an empty value.
    "CUDA_VISIBLE_DEVICES": "-1",
    "TORCHDYNAMO_DISABLE": "1",
    # A forked process hangs if torch has already used its thread pool in the parent.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # glibc fills new memory with one byte, so that `torch.empty` gives the same values every time.
    "MALLOC_PERTURB_": "192",
    # Even without confinement, a cell that runs pip must not change the instructor's packages.
    "PIP_DRY_RUN": "1",
    "PIP_NO_INDEX": "1",
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "USER": "student",
    "USERNAME": "student",
}
#: The program of a new process. Its first argument is `sys.path`, and `main` gets the others.
STARTUP_CODE = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from checks.grading.worker import main; main(*sys.argv[2:])"
)


@dataclass(frozen=True)
class _ForkServer:
    process: subprocess.Popen[bytes]
    #: The server forks a worker for each pair of pipes that is sent over this socket.
    channel: socket.socket


_server_lock = threading.Lock()
_server: _ForkServer | None = None


def _start_python(
    arguments: Sequence[str], stdio: int, pass_fds: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Run `worker.main(*arguments)` in a new Python, with `stdio` as its stdin and stdout."""
    # The current folder may hold students' files, so nothing is imported from it.
    import_paths = [path for path in sys.path if path and Path(path) != Path.cwd()]
    import_paths.append(str(Path(checks.__file__).parents[1]))
    inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    inherited["PATH"] = os.defpath if CAN_FORK else os.environ.get("PATH", "")
    return subprocess.Popen(
        [sys.executable, "-P", "-c", STARTUP_CODE, json.dumps(import_paths), *arguments],
        env=inherited | WORKER_ENVIRONMENT,
        stdin=stdio,
        stdout=stdio,
        stderr=subprocess.DEVNULL,
        pass_fds=pass_fds,
        start_new_session=True,
    )


def start_fork_server() -> None:
    """Start the fork server if it is not running. It exits when this process does."""
    global _server
    with _server_lock:
        is_running = _server is not None and _server.process.poll() is None
        if CAN_FORK and not is_running:
            our_end, server_end = socket.socketpair()
            with server_end:
                descriptor = server_end.fileno()
                process = _start_python([str(descriptor)], subprocess.DEVNULL, [descriptor])
                _server = _ForkServer(process, our_end)


def start_worker() -> tuple[IO[bytes], IO[bytes]]:
    """Start a worker, and return the pipe for requests to it and the pipe for its replies.

    The worker's first reply holds its process id.
    """
    if not CAN_FORK:
        process = _start_python([], subprocess.PIPE)
        assert process.stdin and process.stdout
        return process.stdin, process.stdout
    start_fork_server()
    worker_input, our_output = os.pipe()
    our_input, worker_output = os.pipe()
    requests = open(our_output, "wb")
    replies = open(our_input, "rb")
    try:
        with _server_lock:
            assert _server
            # Descriptors can only be sent along with at least one byte of data.
            socket.send_fds(_server.channel, [b"."], [worker_input, worker_output])
    finally:
        os.close(worker_input)
        os.close(worker_output)
    return requests, replies
