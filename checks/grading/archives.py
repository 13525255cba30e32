"""Unpack a zip that cannot be trusted, within limits on its size and its paths."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from checks.files import BACKUP_FOLDER, is_disk_error
from checks.grading.names import CODE_SUFFIXES

MEGABYTE = 10**6
#: For the zip of a whole class.
MAX_CLASS_ENTRIES = 200_000
MAX_CLASS_BYTES = 4000 * MEGABYTE
#: For one zip from a student.
MAX_STUDENT_ENTRIES = 20_000
#: For all of one student's zips together.
MAX_STUDENT_BYTES = 500 * MEGABYTE
#: For one file that is not a zip.
MAX_FILE_BYTES = 100 * MEGABYTE

#: Code that is deeper than this is not read.
MAX_FOLDER_DEPTH = 50
#: A path with more parts than this is shortened. The shortened path is still deeper than
#: `MAX_FOLDER_DEPTH`, so the student still gets a note about it when their code is read.
MAX_PATH_PARTS = MAX_FOLDER_DEPTH + 5
#: A name of this many bytes or more is shortened to its start and its end.
LONG_NAME_BYTES = 240
KEPT_START_BYTES = 200
KEPT_END_BYTES = 30

#: The bit in a zip entry's flags which says that its name is in UTF-8.
UTF8_NAME_FLAG = 0x800
COPY_BLOCK_BYTES = 2**20
TOOL_FOLDERS = {"__MACOSX", "__pycache__", "venv", "site-packages", "node_modules", BACKUP_FOLDER}


class ArchiveError(ValueError):
    """An archive cannot be unpacked.

    The message, such as "is damaged", is written to follow the archive's name in a sentence.
    """


@dataclass(frozen=True)
class UnpackResult:
    bytes_written: int
    #: The files that are empty or incomplete, because they could not be unpacked.
    damaged: list[Path]


class _ZipMember(NamedTuple):
    entry: zipfile.ZipInfo
    #: Where it is written, relative to the target folder.
    path: PurePosixPath


def is_tool_file(name: str) -> bool:
    """Return whether a tool made this file or folder, as Jupyter makes `.ipynb_checkpoints`."""
    return name in TOOL_FOLDERS or name.startswith(".") or name.endswith(".egg-info")


def unpack(archive: Path, folder: Path, max_bytes: int, whole_class: bool = False) -> UnpackResult:
    """Unpack `archive` into `folder`, or raise `ArchiveError`.

    If `whole_class` is True, the archive holds every student's files. It is then not rejected
    because one student sent an unsafe file name or a file that is too large.
    """
    damaged = []
    try:
        with zipfile.ZipFile(archive) as opened:
            members = _select_members(opened.infolist(), whole_class)
            _check_limits(members, max_bytes, whole_class)
            folder.mkdir(parents=True)
            for entry, path in members:
                if damaged_path := _extract(opened, entry, folder / path):
                    damaged.append(damaged_path)
    except ArchiveError:
        raise
    except Exception as error:
        if is_disk_error(error):
            raise
        raise ArchiveError("is damaged, or is not a zip") from error
    return UnpackResult(_unpacked_size(members), damaged)


def _select_members(entries: list[zipfile.ZipInfo], whole_class: bool) -> list[_ZipMember]:
    """Leave out the files that tools made, and give each other entry a path that is safe."""
    members = []
    for entry in entries:
        path = PurePosixPath(_entry_name(entry).replace("\\", "/"))
        if _escapes_folder(path, whole_class):
            raise ArchiveError(f"has a path that leads out of it ({entry.filename[:80]!r})")
        from_a_tool = any(is_tool_file(part) for part in path.parts if part != "..")
        if path.parts and not from_a_tool:
            safe_parts = [_safe_name(part) for part in path.parts[:MAX_PATH_PARTS]]
            members.append(_ZipMember(entry, PurePosixPath(*safe_parts)))
    return members


def _escapes_folder(path: PurePosixPath, whole_class: bool) -> bool:
    # In a class's archive, only the first part of a path is tested. A student may have chosen the
    # other parts, so `_safe_name` makes them safe, and the archive is not rejected.
    parts = path.parts[:1] if whole_class else path.parts
    has_drive = any(PureWindowsPath(part).drive for part in parts)
    return path.is_absolute() or ".." in parts or has_drive


def _check_limits(members: list[_ZipMember], max_bytes: int, whole_class: bool) -> None:
    max_entries = MAX_CLASS_ENTRIES if whole_class else MAX_STUDENT_ENTRIES
    if len(members) > max_entries:
        raise ArchiveError(f"has more than {max_entries:,} entries")
    if _unpacked_size(members) > max_bytes:
        raise ArchiveError(f"would unpack to more than {max_bytes // MEGABYTE:,} MB")
    if whole_class:
        return
    for entry, path in members:
        if _is_too_large(entry) and path.suffix.lower() in CODE_SUFFIXES:
            raise ArchiveError(
                f"has a notebook of more than {MAX_FILE_BYTES // MEGABYTE} MB ({path.name})"
            )


def _safe_name(name: str) -> str:
    """Return a name that every file system accepts, and that is not ".."."""
    name = re.sub(r'^\.\.$|[:*?"<>|\x00-\x1f]', "_", name)
    encoded = name.encode(errors="replace")
    if len(encoded) < LONG_NAME_BYTES:
        return name
    return (encoded[:KEPT_START_BYTES] + encoded[-KEPT_END_BYTES:]).decode(errors="ignore")


def _is_too_large(entry: zipfile.ZipInfo) -> bool:
    is_zip = entry.filename.lower().endswith(".zip")
    return entry.file_size > (MAX_CLASS_BYTES if is_zip else MAX_FILE_BYTES)


def _unpacked_size(members: list[_ZipMember]) -> int:
    """Return the bytes that will be written. A file that is too large is left empty."""
    return sum(entry.file_size for entry, _ in members if not _is_too_large(entry))


def _entry_name(entry: zipfile.ZipInfo) -> str:
    if entry.flag_bits & UTF8_NAME_FLAG:
        return entry.filename
    # macOS writes names in UTF-8 without setting the flag, so `zipfile` decodes them as cp437.
    try:
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def _extract(opened: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> Path | None:
    """Write one entry to `target`. Return the file's path if it is damaged, or else None."""
    try:
        if entry.filename.endswith(("/", "\\")):
            target.mkdir(parents=True, exist_ok=True)
            return None
        target.parent.mkdir(parents=True, exist_ok=True)
        # A zip may hold one name twice. Names may also collide if the file system ignores case.
        while target.exists():
            target = target.with_stem(f"{target.stem} (2)")
        # A file is created even for a large video or a damaged entry, because its name may be the
        # only sign that its student submitted something.
        target.touch()
        if _is_too_large(entry):
            return target if target.suffix.lower() in CODE_SUFFIXES else None
        with target.open("wb") as file, opened.open(entry) as packed:
            # An entry that is larger than it claims is cut off there, and fails its checksum.
            while block := packed.read(COPY_BLOCK_BYTES):
                file.write(block)
    except Exception as error:  # Each kind of compression has errors of its own.
        if is_disk_error(error):
            raise
        return target
    return None
