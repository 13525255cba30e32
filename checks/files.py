"""Find the course's files, and write and remove files safely."""

import errno
import os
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
