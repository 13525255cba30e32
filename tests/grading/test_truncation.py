"""No file outside the scratch folder can be emptied, whichever version of Landlock there is.

Each attempt is aimed at a file that the test has made.
"""

import json
import subprocess
import sys
from subprocess import PIPE

import pytest

from checks.grading.confinement import TRUNCATE_WARNING
from tests.grading.students import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux is confined.")

#: Each line tries to empty the file `path`. The mode `O_ACCMODE` neither reads nor writes.
ATTEMPTS = {
    "read": "os.open(path, os.O_RDONLY | os.O_TRUNC)",
    "no access": "os.open(path, os.O_ACCMODE | os.O_TRUNC)",
    "create": "os.open(path, os.O_RDONLY | os.O_CREAT | os.O_TRUNC)",
    "write": "open(path, 'w')",
    "update": "open(path, 'w+')",
    "descriptor": "os.open(f'/proc/self/fd/{os.open(path, os.O_PATH)}', os.O_TRUNC)",
    "truncate": "os.truncate(path, 0)",
    "ftruncate": "os.ftruncate(os.open(path, os.O_RDONLY), 0)",
    "creat": "libc.creat(path.encode(), 0o644)",
    "open": "libc.syscall(number_of('open'), path.encode(), os.O_TRUNC)",
    "openat2": "libc.syscall(number_of('openat2'), 0, path.encode(), OPEN_HOW, 24)",
}
PROGRAM = """
import contextlib, ctypes, json, os, pathlib, struct, sys
import py_landlock.landlock, pyseccomp
from checks.grading import confinement

def number_of(system_call):
    return pyseccomp.resolve_syscall(pyseccomp.system_arch(), system_call)

libc = ctypes.CDLL(None)
OPEN_HOW = struct.pack("3Q", os.O_TRUNC, 0, 0)
attempts = json.loads(sys.argv[1])
# Confinement is permanent, so each request gets a process of its own.
for request in sys.stdin:
    if os.fork() == 0:
        break
    if os.wait()[1]:
        sys.exit("The confined process failed.")
else:
    sys.exit()

root, abi, has_seccomp = json.loads(request)
py_landlock.landlock.get_abi_version = lambda: abi
if not has_seccomp:
    sys.modules["pyseccomp"] = None
confinement.READABLE_SYSTEM_PATHS.append(f"{root}/library")

warnings = confinement.confine(pathlib.Path(root, "scratch"), 10**9, [])
for folder in ("library", "private"):
    for name, line in attempts.items():
        path = f"{root}/{folder}/{name}"
        with contextlib.suppress(OSError):
            exec(line)
for mode in ("w", "w+"):
    open(f"{root}/scratch/{mode}", mode).close()
assert open(f"{root}/library/write").read() == "text"
print(json.dumps(warnings), flush=True)
os._exit(0)
"""


@pytest.fixture(scope="module")
def program():
    command = [sys.executable, "-c", PROGRAM, json.dumps(ATTEMPTS)]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        yield process


def try_to_empty_files(program, root, abi, has_seccomp):
    """Return the paths of the files that were emptied, and the warnings of `confine`."""
    import py_landlock

    try:
        if py_landlock.get_abi_version() < abi:
            pytest.skip("This kernel's Landlock is older.")
    except py_landlock.LandlockError:
        pytest.skip("This kernel has no Landlock.")
    paths = [f"{folder}/{name}" for folder in ("library", "private") for name in ATTEMPTS]
    paths += ["scratch/w", "scratch/w+"]
    write(root, dict.fromkeys(paths, "text"))
    print(json.dumps([str(root), abi, has_seccomp]), file=program.stdin, flush=True)
    warnings = json.loads(program.stdout.readline())
    return {path for path in paths if not (root / path).read_text()}, warnings


@pytest.mark.parametrize("abi", [1, 2, 3])
def test_only_the_scratch_folders_files_can_be_emptied(abi, program, tmp_path):
    emptied, warnings = try_to_empty_files(program, tmp_path, abi, has_seccomp=True)
    assert emptied == {"scratch/w", "scratch/w+"} and not warnings


@pytest.mark.parametrize("abi, has_gap", [(2, True), (3, False)])
def test_without_seccomp_the_gap_is_reported_if_there_is_one(abi, has_gap, program, tmp_path):
    emptied, warnings = try_to_empty_files(program, tmp_path, abi, has_seccomp=False)
    assert ({"library/read", "private/no access", "private/truncate"} <= emptied) == has_gap
    assert (emptied != {"scratch/w", "scratch/w+"}) == has_gap
    assert any(warning.startswith(TRUNCATE_WARNING) for warning in warnings) == has_gap
