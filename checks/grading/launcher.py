"""Start the processes in which students' code runs. This imports no torch, so it can go first.

They are forked from a server that has imported torch and nothing of the lessons, the assignment or
the instructor's environment. A fork of the grader itself would hold all three.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO

import checks

CAN_FORK = sys.platform != "win32"
#: What Python and torch need in order to load.
INHERITED = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT", "KMP_AFFINITY")
SETTINGS = {
    # Marks must not depend on the instructor's GPU or compiler. Windows ignores an empty list.
    "CUDA_VISIBLE_DEVICES": "-1",
    "TORCHDYNAMO_DISABLE": "1",
    # A fork hangs once torch has used its threads.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    **dict.fromkeys(("USER", "USERNAME"), "student"),
}
BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from checks.grading.worker import main; main(*sys.argv[2:])"
)

_lock = threading.Lock()
_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None


def _python(*arguments: str, **options: object) -> subprocess.Popen[bytes]:
    # The current folder may hold students' files.
    paths = [each for each in sys.path if each and Path(each) != Path.cwd()]
    paths.append(str(Path(checks.__file__).parents[1]))
    kept = {name: os.environ[name] for name in INHERITED if name in os.environ}
    kept["PATH"] = os.defpath if CAN_FORK else os.environ.get("PATH", "")
    return subprocess.Popen(  # type: ignore[call-overload]
        [sys.executable, "-P", "-c", BOOT, json.dumps(paths), *arguments],
        env=kept | SETTINGS,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        **options,
    )


def warm_up() -> None:
    """Start the server if it is not running. It ends when this process does."""
    global _server
    with _lock:
        if CAN_FORK and (_server is None or _server[0].poll() is not None):
            ours, theirs = socket.socketpair()
            with theirs:
                number = theirs.fileno()
                quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
                _server = _python(str(number), pass_fds=[number], **quiet), ours


def launch() -> tuple[IO[bytes], IO[bytes]]:
    """A new process, as the pipe to it and the pipe from it. Its first message is its id."""
    if not CAN_FORK:
        process = _python(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdin and process.stdout
        return process.stdin, process.stdout
    warm_up()
    (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
    pipes = open(our_out, "wb"), open(our_in, "rb")
    try:
        with _lock:
            assert _server
            socket.send_fds(_server[1], [b"."], [their_in, their_out])
    finally:
        os.close(their_in)
        os.close(their_out)
    return pipes
