"""Have the Linux kernel confine this process: Landlock for files, and seccomp for the rest."""

import errno
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy
import psutil
import torch

import checks

MAX_FILE_BYTES = 100_000_000
NOBODY = 65534
CLONE_THREAD = 0x10000

FILES = "Students' code can read and change your files"
NETWORK = "Students' code can use the network"
PROCESSES = "Students' code can start programs, signal yours, and change a file's permissions"
MEMORY = "Memory and file sizes are watched ten times a second, and not capped"

#: What Python and torch need of the kernel. Nothing here reaches another process or the network,
#: or changes a file in a way that Landlock does not govern.
SYSTEM_CALLS = """
    read readv pread64 write writev pwrite64 open openat close close_range lseek dup dup2 dup3 pipe
    pipe2 stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink
    readlinkat getdents64 getcwd chdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    ftruncate fsync fdatasync flock umask mmap munmap mremap mprotect madvise brk membarrier futex
    set_robust_list rseq sched_yield sched_getaffinity getcpu rt_sigaction rt_sigprocmask
    rt_sigreturn sigaltstack restart_syscall nanosleep clock_nanosleep clock_gettime clock_getres
    gettimeofday time times getrusage getrlimit sysinfo uname getrandom getpid gettid getppid getuid
    geteuid getgid getegid poll ppoll select pselect6 exit exit_group
""".split()
#: F_DUPFD, F_GETFD, F_SETFD, F_GETFL and F_DUPFD_CLOEXEC. F_SETOWN could signal another process.
FCNTL = (0, 1, 2, 3, 1030)
SYSTEM = """
    /usr/lib /usr/lib64 /lib /lib64 /etc/ld.so.cache /etc/localtime /usr/share/zoneinfo /dev/urandom
    /proc/cpuinfo /sys/devices/system/cpu
""".split()


def prepare() -> None:
    """Do the slow part once, before any fork."""
    with suppress(Exception):
        import_module("py_landlock")
    with suppress(Exception):
        _filter()


def confine(scratch: Path, most_bytes: int, secrets: list[str] | None) -> list[str]:
    """Give the limits that cannot be enforced. Without `secrets`, only sizes are limited."""
    if sys.platform != "linux":
        return [f"{gap}: only Linux is confined." for gap in (FILES, NETWORK, PROCESSES, MEMORY)]
    _limit_sizes(most_bytes)
    if secrets is None:
        return [f"{gap}: confinement is turned off." for gap in (FILES, NETWORK, PROCESSES)]
    gaps = []
    try:
        _limit_files(scratch, [Path(each).resolve() for each in secrets])
    except Exception as error:
        whose = "any file that every user can" if _become_nobody(scratch) else "your files"
        gaps += [f"{FILES.replace('your files', whose)}: Landlock is not available ({error})."]
    try:
        _filter().load()
    except Exception as error:
        gaps += [f"{gap}: seccomp is not available ({error})." for gap in (NETWORK, PROCESSES)]
    return gaps


def _limit_sizes(most_bytes: int) -> None:
    import resource

    # Each thread's stack counts as data, so this bounds their number too.
    data = psutil.Process().memory_info().data + most_bytes
    limits = {resource.RLIMIT_DATA: data, resource.RLIMIT_FSIZE: MAX_FILE_BYTES}
    for kind, most in (limits | {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: 256}).items():
        if not 0 <= resource.getrlimit(kind)[1] < most:
            resource.setrlimit(kind, (most, most))


def _libraries() -> set[Path]:
    found = [*SYSTEM, *site.getsitepackages(), sysconfig.get_path("stdlib"), *checks.__path__]
    found += [each for each in sys.path if each.endswith(("site-packages", "dist-packages"))]
    found += [os.path.join(each, "lib") for each in (sys.prefix, sys.base_prefix)]
    found += [*torch.__path__, *numpy.__path__, *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    return {Path(each).resolve() for each in found if os.path.isabs(each) and os.path.exists(each)}


def _without(path: Path, secrets: list[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder that holds a secret is allowed piece by piece."""
    if not any(secret.is_relative_to(path) for secret in secrets):
        yield path
    elif path not in secrets:
        for child in (child for child in path.iterdir() if not child.is_symlink()):
            yield from _without(child, secrets)


def _limit_files(scratch: Path, secrets: list[Path]) -> None:
    from py_landlock import AccessFs, Landlock

    package, rules = Path(checks.__file__).resolve().parent, Landlock(strict=False)
    libraries = _libraries()
    secrets = [package / "lessons", *(each for each in secrets if each not in libraries)]
    for library in libraries:
        near = [each for each in secrets if each.is_relative_to(library)]
        rules.add_path_rule(*_without(library, near), access=AccessFs.READ_FILE)
    # An import lists the folders that it searches. The checkout round `checks` is not one of them.
    rules.add_path_rule(*filter(Path.is_dir, libraries), access=AccessFs.READ_DIR)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    rules.allow_read("/proc/self").allow_read_write(scratch).apply()


def _become_nobody(scratch: Path) -> bool:
    """Root can at least give up being root, if Python can be read by everybody."""
    needed = (Path(each).resolve() for each in (os.__file__, torch.__file__, checks.__file__))
    folders = [*scratch.parents, *(folder for path in needed for folder in path.parents)]
    if os.getuid() or not all(folder.stat().st_mode & 1 for folder in folders):
        return False
    with suppress(OSError):
        for path in (scratch, *scratch.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    return os.getuid() == NOBODY


@cache
def _filter() -> Any:
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg, SyscallFilter

    rules = SyscallFilter(ERRNO(errno.EPERM))
    allowed: list[tuple[Any, ...]] = [(ALLOW, name) for name in SYSTEM_CALLS]
    allowed += [(ALLOW, "fcntl", Arg(1, EQ, command)) for command in FCNTL]
    # A thread may be started, and a limit read. These two errors make the C library try again.
    allowed += [(ALLOW, "clone", Arg(0, MASKED_EQ, CLONE_THREAD, CLONE_THREAD))]
    allowed += [(ALLOW, "prlimit64", Arg(2, EQ, 0))]
    allowed += [(ERRNO(errno.ENOSYS), "clone3"), (ERRNO(errno.ENOTTY), "ioctl")]
    for rule in allowed:
        with suppress(OSError):  # This processor has no such call, or libseccomp is older.
            rules.add_rule(*rule)
    return rules
