"""Unpack a zip that somebody else made."""

import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from checks.files import EARLIER

MOST_ENTRIES = 20_000
MOST_FILE_BYTES = 100_000_000
#: For a whole class, and for all the archives of one student.
MOST_CLASS_BYTES, MOST_STUDENT_BYTES = 4_000_000_000, 500_000_000
LITTER = {"__MACOSX", "__pycache__", "venv", "site-packages", "node_modules", EARLIER}


class Refused(ValueError):
    """An archive is not unpacked. The message follows its name."""


def is_litter(name: str) -> bool:
    """Whether a file or folder is a tool's, such as `.ipynb_checkpoints`, and never work."""
    return name in LITTER or name.startswith(".") or name.endswith(".egg-info")


def unpack(archive: Path, folder: Path, most_bytes: int) -> tuple[int, list[str]]:
    """Unpack into `folder`. Give the bytes written, and the names of any damaged entries."""
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = _checked(opened.infolist(), most_bytes)
            folder.mkdir(parents=True)
            damaged = [
                path.name for entry, path in entries if not _extract(opened, entry, folder / path)
            ]
    except (zipfile.BadZipFile, OSError, UnicodeDecodeError, NotImplementedError) as error:
        raise Refused("is damaged, or is not a zip") from error
    return sum(entry.file_size for entry, _ in entries), damaged


def _checked(
    entries: list[zipfile.ZipInfo], most_bytes: int
) -> list[tuple[zipfile.ZipInfo, PurePosixPath]]:
    kept = []
    for entry in entries:
        path = PurePosixPath(_name(entry).replace("\\", "/"))
        if (
            path.is_absolute()
            or ".." in path.parts
            or any(PureWindowsPath(p).drive for p in path.parts)
        ):
            raise Refused(f"has a path that leads out of it ({entry.filename[:80]!r})")
        if path.parts and not any(map(is_litter, path.parts)):
            kept.append((entry, path))
    if len(kept) > MOST_ENTRIES:
        raise Refused(f"has more than {MOST_ENTRIES:,} entries")
    if sum(entry.file_size for entry, _ in kept) > most_bytes:
        raise Refused(f"would unpack to more than {most_bytes // 10**6:,} MB")
    for entry, path in kept:
        if entry.file_size > MOST_FILE_BYTES and path.suffix.lower() in (".ipynb", ".py"):
            raise Refused(
                f"has a notebook of more than {MOST_FILE_BYTES // 10**6} MB ({path.name})"
            )
    return kept


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the flag that says so."""
    try:
        return (
            entry.filename if entry.flag_bits & 0x800 else entry.filename.encode("cp437").decode()
        )
    except UnicodeError:
        return entry.filename


def _extract(opened: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> bool:
    try:
        if entry.filename.endswith(("/", "\\")):
            target.mkdir(parents=True, exist_ok=True)
            return True
        target.parent.mkdir(parents=True, exist_ok=True)
        # A zip may hold one name twice, and so may one that is unpacked where case is ignored.
        while target.exists():
            target = target.with_stem(f"{target.stem} (2)")
        # An empty file stands for a video, or for a failure, so that its owner is still found.
        target.touch()
        if entry.file_size > MOST_FILE_BYTES and target.suffix.lower() != ".zip":
            return True
        with target.open("wb") as file, opened.open(entry) as packed:
            # An entry that lies about its size is cut off there, and fails its checksum.
            while block := packed.read(1 << 20):
                file.write(block)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError):
        return False
    return True
