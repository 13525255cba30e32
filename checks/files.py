"""Find the course's files, and write and remove files safely."""

import errno
import filecmp
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import checks

#: The name under which pip installs the course. A handout's folder and zip have it too.
DISTRIBUTION_NAME = "tensor-course"
#: The folder in which `update` keeps the notebooks that it replaced.
BACKUP_FOLDER = "before-update"
#: While `new_files` is at work in a folder, it has a lock file and a work folder there.
LOCK_NAME = ".tensor-course.lock"
WORK_FOLDER_NAME = ".tensor-course.partial"
#: These mean a full, broken or read-only disk, too many open files, or too little memory. They are
#: given by name, because not every system has all of them.
_DISK_ERRNOS = ("ENOSPC", "EDQUOT", "EFBIG", "EIO", "EROFS", "EMFILE", "ENFILE", "ENOMEM")


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file atomically: an interruption leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{threading.get_ident()}.partial")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except PermissionError as error:
        if not temporary.exists():
            raise
        # The folder is writable, so it is the old file that could not be replaced.
        message = (
            "It cannot be replaced. If it is open in Excel or elsewhere, close it and try again"
        )
        raise PermissionError(error.errno, message, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def new_files(out: Path) -> Iterator[Path]:
    """Yield an empty folder, and then move all that was written there into `out`, or nothing.

    Only one run at a time can do this for `out`: another one gets a `ValueError`. If a run is
    killed, the next one removes what it left. At most one subfolder may be written. The caller
    checks, inside the `with` block, that `out` has nothing with the same names.
    """
    work = out / WORK_FOLDER_NAME
    staging = work / "staging"
    with _only_run_in(out):
        _undo_unfinished_move(staging, out)
        shutil.rmtree(work, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging
            # The files are copied, so that `_undo_unfinished_move` can recognize them. The
            # subfolder comes last, so it never has to be taken back.
            for staged in sorted(staging.iterdir(), key=lambda path: (path.is_dir(), path.name)):
                if staged.is_dir():
                    staged.rename(out / staged.name)
                else:
                    write_atomically(work / staged.name, staged.read_bytes())
                    (work / staged.name).rename(out / staged.name)
        finally:
            _undo_unfinished_move(staging, out)
            shutil.rmtree(work, ignore_errors=True)


def _undo_unfinished_move(staging: Path, out: Path) -> None:
    """If `out` has only some of the staged files, and nobody has changed those, remove them."""
    staged = list(staging.iterdir()) if staging.is_dir() else []
    moved = [path for path in staged if (out / path.name).exists()]
    unchanged = all(filecmp.cmp(path, out / path.name, shallow=False) for path in moved)
    if unchanged and len(moved) < len(staged):
        for path in moved:
            (out / path.name).unlink()


@contextmanager
def _only_run_in(out: Path) -> Iterator[None]:
    """Create and lock the folder `out`. If it was created here and stays empty, remove it again."""
    from filelock import FileLock, Timeout

    existed = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / LOCK_NAME).acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"Another run is writing into {out}. Wait for it to end, or choose another --out."
        ) from None
    try:
        with lock:
            try:
                yield
            finally:
                # Windows cannot remove an open file. There, filelock removes it on release.
                with suppress(OSError):
                    (out / LOCK_NAME).unlink()
    finally:
        if not existed:
            with suppress(OSError):
                out.rmdir()


def remove_tree(folder: Path) -> None:
    """Remove `folder` and all that can be removed of its contents, and ignore any errors.

    `shutil.rmtree` fails on folders that are nested a thousand deep. Here, each subfolder is first
    moved up into `folder`, so no path is ever long.
    """
    pending = [folder]
    moved = 0
    while pending:
        current = pending.pop()
        with suppress(OSError):
            current.chmod(stat.S_IRWXU)
            for path in list(current.iterdir()):
                if path.is_symlink() or not path.is_dir():
                    path.unlink()
                else:
                    moved += 1
                    path.chmod(stat.S_IRWXU)
                    pending.append(path.rename(folder / f"{folder.name}-{moved}"))
            current.rmdir()
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a temporary folder for students' files. It is removed afterwards, with `remove_tree`."""
    folder = Path(tempfile.mkdtemp(prefix="submissions"))
    try:
        yield folder
    finally:
        remove_tree(folder)


def is_disk_error(error: BaseException) -> bool:
    """Whether `error` was caused by this machine, such as by a full disk, and not by a bad file."""
    return isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _DISK_ERRNOS


def notebooks_folder(folder: Path) -> Path:
    """Return the subfolder `notebooks` if there is one, and otherwise `folder` itself.

    In the repository or a handout, nothing outside `notebooks` is the learner's work.
    """
    if not folder.exists():
        raise ValueError(f"There is no folder at {folder}.")
    return folder / "notebooks" if (folder / "notebooks").is_dir() else folder


def package_files() -> dict[str, bytes]:
    """Return the contents of this package's files, by relative path, for a handout to include."""
    root = Path(checks.__file__).parents[1]
    files = {}
    for path in [*sorted((root / "checks").rglob("*")), root / "tensor_course_pytest.py"]:
        relative = path.relative_to(root)
        is_ignored = any(part.startswith((".", "__pycache__")) for part in relative.parts)
        if path.is_file() and not is_ignored:
            files[relative.as_posix()] = path.read_bytes()
    return files
