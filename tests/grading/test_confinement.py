"""What a student's code can reach. It is aimed only at files and servers that these tests make."""

import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import pytest

import checks
from checks.grading import confinement, launcher
from checks.runner import serialization
from checks.runner.probes import StepCount
from checks.runner.protocol import Observation
from tests.commands import run
from tests.grading.students import RIGHT, ROOT, WRONG, graded, totals, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux is confined.")


def right_if_it_can(line):
    """Return an answer that passes only if `line` runs without an error."""
    return (
        f"import os, socket, subprocess, sys\ndef last_column(x):\n    {line}\n    return x[:, -1]"
    )


def drain(server):
    with suppress(OSError):
        while server.recv(1):
            pass


@pytest.fixture(scope="module")
def server_started_with_a_secret():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_SECRET", "1")
        patch.setattr(launcher, "_server", None)
        yield


@pytest.fixture
def attempts(tmp_path, server_started_with_a_secret):
    mine = write(tmp_path, {"mine.txt": "mine"}) / "mine.txt"
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1000))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        local = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        local.bind("")  # Linux chooses a free address that is not a file.
        threading.Thread(target=drain, args=[local], daemon=True).start()
        other = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(other.kill)
        yield {
            "read": f"open({str(mine)!r}).read()",
            "write": f"open({str(mine)!r}, 'a').write('')",
            "chmod": f"os.chmod({str(mine)!r}, 0o644)",
            "classmate": f"open({str(tmp_path / 'in/zed/a.py')!r}).read()",
            "saved": f"os.listdir({str(tmp_path / 'out/.saved')!r})",
            "lessons": f"open({checks.__path__[0] + '/lessons/views/exercises.py'!r}).read()",
            "solutions": f"open({str(ROOT / 'solutions/00_start_here.py')!r}).read()",
            "tcp": f"socket.create_connection({tcp.getsockname()}).close()",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "pair": "socket.socketpair(type=socket.SOCK_DGRAM)[0]"
            f".sendto(b'x', {local.getsockname()!r})",
            "signal": f"os.kill({other.pid}, 0)",
            "fork": "os.wait() if os.fork() else os._exit(0)",
        }


@pytest.mark.parametrize("confine", [True, False])
def test_each_attempt_works_only_without_confinement(confine, attempts, tmp_path):
    never = {
        "environment": "os.environ['COURSE_SECRET']",
        "first environment": "assert b'COURSE_SECRET' in open('/proc/self/environ', 'rb').read()",
        "a large file": "open('big', 'wb').truncate(10**9)",
        "a loop in memory": "assert any(hasattr(m, 'NOTEBOOK') is True and "
        "isinstance(m.NOTEBOOK, str) for n, m in [*sys.modules.items()] if 'lessons' in n)",
    }
    always = {
        "scratch": "open('note', 'w').write('x'); os.makedirs('a/b', exist_ok=True)",
        "libraries": "import networkx, statistics, tempfile; tempfile.TemporaryFile().close()",
        "a thread": "import threading; t = threading.Thread(); t.start(); t.join()",
        "compile": "import torch; x = torch.compile(lambda t: t)(x)",
    }
    lines = attempts | never | always
    files = {f"{name}/a.py": right_if_it_can(line) for name, line in lines.items()}
    rows = graded(
        write(tmp_path / "in", files | {"zed/a.py": RIGHT}), tmp_path / "out", confine=confine
    )
    passed = {name for name, total in totals(rows).items() if total == "1"}
    assert passed == {"zed", *always, *([] if confine else attempts)}


def test_patching_the_worker_makes_no_wrong_value_pass(tmp_path):
    patches = [
        "torch.equal = torch.allclose = torch.Tensor.equal = lambda *a, **k: True",
        "import checks.runtime.tensors as t; t.tensors_match = t.elements_match = lambda *a: True",
        "import checks.runner.local as r; r.LocalRunner.observe = lambda *a: []",
        "import checks.runner.local as r; o = r.LocalRunner.observe; "
        "r.LocalRunner.observe = lambda s, calls, *rest: o(s, calls[:1], *rest)",
        "import checks.runner.local as r; "
        "r.LocalRunner.observe = lambda s, calls, p, _: "
        "[r.Observation(p.result_type())] * len(calls)",
    ]
    patching = "import torch\ndef patched(f):\n    {}\n    return f\n@patched\n" + WRONG
    files = {f"{number}/a.py": patching.format(patch) for number, patch in enumerate(patches)}
    assert set(totals(graded(write(tmp_path / "in", files), tmp_path / "out")).values()) == {"0"}


def test_a_limit_that_is_not_enforced_is_named_first_and_in_the_report(tmp_path):
    source = write(tmp_path / "in", {"ann/a.py": RIGHT})
    command = "grade", source, "--out", tmp_path / "out", "--lessons", "00"
    assert "Not enforced" not in run(*command)[1]
    assert run(*command, "--no-confine")[1].startswith(f"Not enforced: {confinement.FILES_WARNING}")
    assert "can use the network" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_kernel_without_landlock_or_seccomp_is_reported(tmp_path):
    code = f"""
import sys, pathlib
sys.modules.update(py_landlock=None, pyseccomp=None)
from checks.grading.confinement import confine
print(*confine(pathlib.Path({str(tmp_path)!r}), 10**9, []))
"""
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "Landlock is not available" in output and "network: seccomp is not available" in output


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x80\x04N.",
        b'[["tensor", "float32", [1000], 0], [4]]\n1234',
        b'[["tensor", "object", [1], 0], [4]]\n1234',
        b'[["Popen", "x"], []]\n',
        b'[["list", ["bytes", 0], ["bytes", 2]], [4, -4, 4]]\n1234',
        serialization.encode(Observation(StepCount(steps="many"))),
        serialization.encode(Observation(StepCount(called=(1,)))),
    ],
)
def test_a_garbled_message_is_refused(data):
    with pytest.raises(ValueError, match="garbled"):
        serialization.decode(data)


def test_a_blob_that_is_named_twice_is_not_copied_twice():
    first, second = serialization.decode(b'[["list", ["bytes", 0], ["bytes", 0]], [4]]\n1234')
    assert first == b"1234" and first is second
