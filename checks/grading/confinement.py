"""Have the Linux kernel confine this process: Landlock for files, and seccomp for the rest."""

import errno
import os
import site
import socket
import stat
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy
import psutil
import torch

import checks

if TYPE_CHECKING:
    from pyseccomp import SyscallFilter

MAX_WRITTEN_FILE_BYTES = 100_000_000
MAX_OPEN_FILES = 256
#: The id of the user `nobody`, and of that user's group.
NOBODY_ID = 65534
#: The flag with which the system call `clone` starts a thread, and not a process.
CLONE_THREAD = 0x10000
#: The bits of a socket's type that are not flags.
SOCKET_TYPE_MASK = 0xF
#: The first version of Landlock that controls who may truncate a file. It came with Linux 6.2.
TRUNCATE_ABI = 3

# What the instructor is told about each limit that cannot be enforced.
FILES_WARNING = "Students' code can read and change your files"
NETWORK_WARNING = "Students' code can use the network"
PROCESSES_WARNING = (
    "Students' code can start programs, signal yours, and change a file's permissions"
)
TRUNCATE_WARNING = "Students' code can empty your files, since Linux is older than 6.2"
MEMORY_WARNING = "Memory and file sizes are watched ten times a second, and not capped"

#: The system calls that Python and torch need. None of them reaches another process or the network,
#: or changes a file in a way that Landlock does not control. That is why `truncate` is missing, and
#: `openat2`, whose flags seccomp cannot read. `ftruncate` needs a file that is open for writing.
ALLOWED_SYSTEM_CALLS = """
    read readv pread64 write writev pwrite64 close close_range lseek dup dup2 dup3 pipe pipe2 stat
    lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents64 getcwd chdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate
    fsync fdatasync flock umask mmap munmap mremap mprotect madvise brk membarrier futex
    set_robust_list rseq sched_yield sched_getaffinity getcpu rt_sigaction rt_sigprocmask
    rt_sigreturn sigaltstack restart_syscall nanosleep clock_nanosleep clock_gettime clock_getres
    gettimeofday time times getrusage getrlimit sysinfo uname getrandom getpid gettid getppid getuid
    geteuid getgid getegid poll ppoll select pselect6 exit exit_group
    epoll_create1 epoll_ctl epoll_wait epoll_pwait getsockname recvfrom sendto alarm setitimer
""".split()
#: The system calls that may open a file, with the index of the argument that holds the flags.
OPEN_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
#: These are F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_GETLK, F_SETLK and F_DUPFD_CLOEXEC. F_SETOWN is
#: left out, because it could be used to signal another process.
ALLOWED_FCNTL_COMMANDS = (0, 1, 2, 3, 5, 6, 1030)
READABLE_SYSTEM_PATHS = """
    /usr/lib /usr/lib64 /lib /lib64 /etc/ld.so.cache /etc/localtime /usr/share/zoneinfo /dev/urandom
    /proc/cpuinfo /sys/devices/system/cpu
""".split()


def prepare_confinement() -> None:
    """Do the slow part of `confine` once, before any worker is forked.

    Errors are ignored here, because the same errors occur again in `confine`, which reports them.
    """
    with suppress(Exception):
        import_module("py_landlock")
    with suppress(Exception):
        _seccomp_filter()


def confine(scratch: Path, max_bytes: int, secrets: list[str] | None) -> list[str]:
    """Confine this process permanently. Return a warning for each limit that is not enforced.

    The process may then write only in `scratch`, and allocate `max_bytes` more memory. Outside
    `scratch`, it may read only the libraries. `secrets` lists folders that it may not read, even if
    they are inside a library's folder. If `secrets` is None, only the resource limits are set.
    """
    if sys.platform != "linux":
        risks = [FILES_WARNING, NETWORK_WARNING, PROCESSES_WARNING, MEMORY_WARNING]
        return [f"{risk}: only Linux is confined." for risk in risks]
    _set_resource_limits(max_bytes)
    if secrets is None:
        risks = [FILES_WARNING, NETWORK_WARNING, PROCESSES_WARNING]
        return [f"{risk}: confinement is turned off." for risk in risks]

    warnings = []
    risks_without_seccomp = [NETWORK_WARNING, PROCESSES_WARNING]
    try:
        abi = _restrict_files(scratch, [Path(secret).resolve() for secret in secrets])
        if abi < TRUNCATE_ABI:
            risks_without_seccomp.append(TRUNCATE_WARNING)
    except Exception as error:
        risk = FILES_WARNING
        if _become_nobody(scratch):
            risk = risk.replace("your files", "any file that every user can")
        warnings.append(f"{risk}: Landlock is not available ({error}).")
    try:
        _seccomp_filter().load()
    except Exception as error:
        for risk in risks_without_seccomp:
            warnings.append(f"{risk}: seccomp is not available ({error}).")
    return warnings


def _set_resource_limits(max_bytes: int) -> None:
    import resource

    limits = {
        # Each thread's stack counts as data, so this limits the number of threads too.
        resource.RLIMIT_DATA: psutil.Process().memory_info().data + max_bytes,
        resource.RLIMIT_FSIZE: MAX_WRITTEN_FILE_BYTES,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
    }
    for kind, limit in limits.items():
        _, hard_limit = resource.getrlimit(kind)
        # A negative value means that there is no limit.
        is_already_stricter = 0 <= hard_limit < limit
        if not is_already_stricter:
            resource.setrlimit(kind, (limit, limit))


def _library_paths() -> set[Path]:
    """Return the files and folders that Python, torch and `checks` need to read."""
    paths = [*READABLE_SYSTEM_PATHS, *site.getsitepackages(), sysconfig.get_path("stdlib")]
    paths += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    paths += [os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)]
    paths += [*checks.__path__, *torch.__path__, *numpy.__path__]
    paths += os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return {Path(path).resolve() for path in paths if os.path.isabs(path) and os.path.exists(path)}


def _paths_excluding(path: Path, secrets: list[Path]) -> Iterator[Path]:
    """Yield paths that cover everything under `path` except `secrets`.

    A Landlock rule can allow a path, but cannot deny one. So if a folder holds a secret, everything
    else in that folder has to be allowed separately.
    """
    if not any(secret.is_relative_to(path) for secret in secrets):
        yield path
    elif path not in secrets:
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _paths_excluding(child, secrets)


def _restrict_files(scratch: Path, secrets: list[Path]) -> int:
    """Apply Landlock's rules, and return the version of Landlock that the kernel has."""
    from py_landlock import AccessFs, Landlock

    lessons = Path(checks.__file__).resolve().parent / "lessons"
    rules = Landlock(strict=False)
    libraries = _library_paths()
    hidden = [lessons, *(secret for secret in secrets if secret not in libraries)]
    for library in libraries:
        hidden_inside = [path for path in hidden if path.is_relative_to(library)]
        rules.add_path_rule(*_paths_excluding(library, hidden_inside), access=AccessFs.READ_FILE)
    # An import must list the folders that it searches, so the libraries' folders may be listed.
    # The folder that contains `checks` gets no rule of its own: in a checkout, it has `solutions/`.
    library_folders = [library for library in libraries if library.is_dir()]
    rules.add_path_rule(*library_folders, access=AccessFs.READ_DIR)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    rules.allow_read("/proc/self").allow_read_write(scratch).apply()
    return rules.abi_version


def _become_nobody(scratch: Path) -> bool:
    """Switch from root to the user `nobody`, and return whether that worked.

    This is the fallback when Landlock is not available. It works only if every user may enter the
    folders that hold Python, torch, `checks` and `scratch`.
    """
    folders = list(scratch.parents)
    for module_file in (os.__file__, torch.__file__, checks.__file__):
        folders += Path(module_file).resolve().parents
    is_root = os.getuid() == 0
    if not is_root or not all(folder.stat().st_mode & stat.S_IXOTH for folder in folders):
        return False
    with suppress(OSError):
        for path in (scratch, *scratch.rglob("*")):
            os.chown(path, NOBODY_ID, NOBODY_ID)
        os.setgroups([])
        os.setgid(NOBODY_ID)
        os.setuid(NOBODY_ID)
    return os.getuid() == NOBODY_ID


@cache
def _seccomp_filter() -> "SyscallFilter":
    """Build the seccomp filter. A system call that has no rule in it fails with EPERM."""
    import termios

    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NE, Arg, SyscallFilter

    rules = SyscallFilter(ERRNO(errno.EPERM))

    def add_rule(action: int, system_call: str, *conditions: Arg) -> None:
        with suppress(OSError):  # This processor has no such call, or libseccomp is older.
            rules.add_rule(action, system_call, *conditions)

    for system_call in ALLOWED_SYSTEM_CALLS:
        add_rule(ALLOW, system_call)
    # Before `TRUNCATE_ABI`, Landlock checks only whether a file is opened to read or to write. So
    # O_TRUNC is allowed only together with writing. Do not simply exclude O_RDONLY: there is a
    # fourth mode, which neither reads nor writes, and Landlock allows it for every file.
    for system_call, flags in OPEN_FLAGS_ARGUMENT.items():
        add_rule(ALLOW, system_call, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            add_rule(ALLOW, system_call, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode))
    for command in ALLOWED_FCNTL_COMMANDS:
        add_rule(ALLOW, "fcntl", Arg(1, EQ, command))
    # A thread may be started, but not a process.
    add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, CLONE_THREAD, CLONE_THREAD))
    # A resource limit may be read, but not set: the pointer to the new limit must be null.
    add_rule(ALLOW, "prlimit64", Arg(2, EQ, 0))
    # `asyncio` wakes itself through two sockets that are joined to each other. Such a pair cannot
    # be given another address, and no other socket can be made.
    is_stream = Arg(1, MASKED_EQ, SOCKET_TYPE_MASK, socket.SOCK_STREAM)
    add_rule(ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), is_stream)
    add_rule(ALLOW, "ioctl", Arg(1, EQ, termios.FIONBIO))
    # These two calls fail as if they were not supported, so the C library manages without them.
    add_rule(ERRNO(errno.ENOSYS), "clone3")
    add_rule(ERRNO(errno.ENOTTY), "ioctl", Arg(1, NE, termios.FIONBIO))
    return rules
