"""Unpack a zip that somebody else made."""

import re
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath

from checks.files import EARLIER, is_disk_fault

MAX_ENTRIES, MAX_CLASS_ENTRIES = 20_000, 200_000
MAX_DEPTH = 50
MAX_FILE_BYTES = 100_000_000
#: For a whole class, and for all the archives of one student.
MAX_CLASS_BYTES, MAX_STUDENT_BYTES = 4_000_000_000, 500_000_000
LITTER = {"__MACOSX", "__pycache__", "venv", "site-packages", "node_modules", EARLIER}


class Refused(ValueError):
    """An archive is not unpacked. The message follows its name."""


def is_litter(name: str) -> bool:
    """Whether a file or folder is a tool's, such as `.ipynb_checkpoints`, and never work."""
    return name in LITTER or name.startswith(".") or name.endswith(".egg-info")


def unpack(
    archive: Path, folder: Path, most_bytes: int, of_a_class: bool = False
) -> tuple[int, list[Path]]:
    """Unpack into `folder`. Give the bytes written, and the files that are damaged.

    A class's archive is not refused for anything that one student could have named or sent.
    """
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = _checked(opened.infolist(), most_bytes, of_a_class)
            folder.mkdir(parents=True)
            damaged = [_extract(opened, entry, folder / path) for entry, path in entries]
    except Refused:
        raise
    except Exception as error:
        if is_disk_fault(error):
            raise
        raise Refused("is damaged, or is not a zip") from error
    return sum(_room_for(entry) for entry, _ in entries), list(filter(None, damaged))


def _checked(
    entries: list[zipfile.ZipInfo], most_bytes: int, of_a_class: bool
) -> list[tuple[zipfile.ZipInfo, PurePosixPath]]:
    kept = []
    for entry in entries:
        path = PurePosixPath(_name(entry).replace("\\", "/"))
        parts = path.parts[:1] if of_a_class else path.parts
        if path.is_absolute() or ".." in parts or any(PureWindowsPath(p).drive for p in parts):
            raise Refused(f"has a path that leads out of it ({entry.filename[:80]!r})")
        if path.parts and not any(is_litter(part) for part in path.parts if part != ".."):
            kept.append((entry, PurePosixPath(*map(_safe, path.parts[: MAX_DEPTH + 5]))))
    if len(kept) > (most := MAX_CLASS_ENTRIES if of_a_class else MAX_ENTRIES):
        raise Refused(f"has more than {most:,} entries")
    if sum(_room_for(entry) for entry, _ in kept) > most_bytes:
        raise Refused(f"would unpack to more than {most_bytes // 10**6:,} MB")
    for entry, path in kept if not of_a_class else ():
        if _too_large(entry) and path.suffix.lower() in (".ipynb", ".py"):
            raise Refused(f"has a notebook of more than {MAX_FILE_BYTES // 10**6} MB ({path.name})")
    return kept


def _safe(name: str) -> str:
    """A name that every file system takes."""
    name = re.sub(r'^\.\.$|[:*?"<>|\x00-\x1f]', "_", name)
    stored = name.encode(errors="replace")
    return name if len(stored) < 240 else (stored[:200] + stored[-30:]).decode(errors="ignore")


def _too_large(entry: zipfile.ZipInfo) -> bool:
    is_zip = entry.filename.lower().endswith(".zip")
    return entry.file_size > (MAX_CLASS_BYTES if is_zip else MAX_FILE_BYTES)


def _room_for(entry: zipfile.ZipInfo) -> int:
    return 0 if _too_large(entry) else entry.file_size


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the flag that says so."""
    try:
        return (
            entry.filename if entry.flag_bits & 0x800 else entry.filename.encode("cp437").decode()
        )
    except UnicodeError:
        return entry.filename


def _extract(opened: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> Path | None:
    """Give the file's path if it is damaged."""
    try:
        if entry.filename.endswith(("/", "\\")):
            target.mkdir(parents=True, exist_ok=True)
            return None
        target.parent.mkdir(parents=True, exist_ok=True)
        # A zip may hold one name twice, and so may one that is unpacked where case is ignored.
        while target.exists():
            target = target.with_stem(f"{target.stem} (2)")
        # An empty file stands for a video, or for a failure, so that its owner is still found.
        target.touch()
        if _too_large(entry):
            return target if target.suffix.lower() in (".ipynb", ".py") else None
        with target.open("wb") as file, opened.open(entry) as packed:
            # An entry that lies about its size is cut off there, and fails its checksum.
            while block := packed.read(1 << 20):
                file.write(block)
    except Exception as error:  # Each kind of compression has errors of its own.
        if is_disk_fault(error):
            raise
        return target
    return None
