"""Where the course's files are, and how they are written."""

import os
from pathlib import Path

import checks

NAME = "tensor-course"
#: The folder in which `update` keeps the notebooks that it replaced.
EARLIER = "before-update"


def write_whole(path: Path, data: bytes) -> None:
    """An interruption leaves the old file or the new one, and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except PermissionError as error:
        if not partial.exists():
            raise
        locked = (
            "It cannot be replaced. If it is open in Excel or elsewhere, close it and try again"
        )
        raise PermissionError(error.errno, locked, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def notebooks_folder(folder: Path) -> Path:
    """In the project or a handout, nothing outside `notebooks` is the learner's."""
    if not folder.exists():
        raise ValueError(f"There is no folder at {folder}.")
    return folder / "notebooks" if (folder / "notebooks").is_dir() else folder


def package_files() -> dict[str, bytes]:
    """This package, by path, for a handout to carry."""
    home = Path(checks.__file__).parents[1]
    paths = (
        path.relative_to(home) for path in sorted((home / "checks").rglob("*")) if path.is_file()
    )
    return {
        path.as_posix(): (home / path).read_bytes()
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }
