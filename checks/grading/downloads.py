"""Tell from a download's file names who handed in what."""

import re
import tempfile
import unicodedata
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from checks.grading.archives import MOST_CLASS_BYTES, Refused, is_litter, unpack
from checks.handout.blanks import blanks

MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]*_?(?P<file>.*)")
CANVAS = re.compile(
    r"(?P<name>.+?)(_LATE|_late)?_(?P<id>\d+)_(\d+_|(?=(text|link)\.html$))(?P<file>.+)"
)
#: Names that a student gives their own files, and that no student has.
OF_A_STUDENT = re.compile(r"(notebooks|tensor-course)\b|0\d(_[a-z]|$)|lesson", re.I)
NAMELESS = "(no name)"
LOOSE = (".ipynb", ".py", ".zip", ".rar", ".7z", ".gz", ".tgz", ".tar")


@dataclass(frozen=True)
class Submission:
    student: str
    #: Files, folders and zips.
    paths: tuple[Path, ...]


def submissions(source: Path, scratch: Path) -> list[Submission]:
    """Everybody in a folder or a zip, by name. A zip is unpacked into `scratch`."""
    if not source.exists():
        raise ValueError(f"There is no folder or zip at {source}.")
    if source.is_dir():
        entries = _entries(source, scratch, from_zip=False)
    elif source.suffix.lower() in (".ipynb", ".py"):
        entries = [source]
    else:
        entries = _entries(_unpacked(source, scratch), scratch, from_zip=True)
    owned: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in entries:
        if owner := _owner(path):
            owned[owner].append(path)
    if not owned:
        raise ValueError(f"{source} holds no student's folder, zip, notebook or .py file.")
    namesakes = Counter(name for name, _ in owned)
    found = (
        Submission(f"{name} ({number})" if number and namesakes[name] > 1 else name, tuple(paths))
        for (name, number), paths in owned.items()
    )
    return sorted(found, key=lambda each: (each.student.casefold(), each.student))


def readable(name: str) -> str:
    """A file name as text that can be stored, with its accents in one form."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def original_name(name: str) -> str:
    """A file's name without what Canvas or Moodle put before it."""
    exported = MOODLE.fullmatch(name) or CANVAS.fullmatch(name)
    return exported["file"] if exported and exported["file"] else name


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_litter(path.name))


def _unpacked(archive: Path, scratch: Path) -> Path:
    root = Path(tempfile.mkdtemp(dir=scratch), "class")
    try:
        unpack(archive, root, MOST_CLASS_BYTES)
    except Refused as refusal:
        raise ValueError(f"{archive} {refusal}, so nothing was graded.") from None
    return root


def _entries(root: Path, scratch: Path, from_zip: bool) -> list[Path]:
    """The students' files and folders, with any that stands for a whole class opened."""
    owned = [path for path in _children(root) if _owner(path)]
    if len(owned) == 1 and owned[0].is_dir() and _wraps_a_class(owned[0], from_zip):
        return _entries(owned[0], scratch, from_zip)
    entries = []
    for path in owned:
        if _is_a_download(path):
            entries += _entries(path if path.is_dir() else _unpacked(path, scratch), scratch, True)
        else:
            entries.append(path)
    return entries


def _is_a_download(path: Path) -> bool:
    """Whether a folder or a zip holds Canvas's or Moodle's files for more than one student."""
    try:
        if path.is_dir():
            names = [child.name for child in _children(path)]
        else:
            with zipfile.ZipFile(path) as archive:
                names = [part for name in archive.namelist() for part in name.split("/")[:2]]
    except (OSError, ValueError, zipfile.BadZipFile, NotImplementedError):
        return False
    found = filter(None, (MOODLE.fullmatch(name) or CANVAS.fullmatch(name) for name in names))
    return len({each["name"] for each in found if not is_litter(each["name"])}) > 1


def _wraps_a_class(folder: Path, from_zip: bool) -> bool:
    """Zipping or unzipping a folder puts everything one level down. So does having one student."""
    owners = {path: owner for path in _children(folder) if (owner := _owner(path))}
    if MOODLE.fullmatch(folder.name) or any(OF_A_STUDENT.match(path.name) for path in owners):
        return False
    if any(path.suffix in (".ipynb", ".py") and not _exported(path) for path in owners):
        return from_zip and len(set(owners.values())) > 1
    return len(set(owners.values())) > (0 if from_zip else 1)


def _exported(path: Path) -> re.Match[str] | None:
    name = readable(path.name)
    return MOODLE.fullmatch(name) or (None if path.is_dir() else CANVAS.fullmatch(name))


def _owner(path: Path) -> tuple[str, str] | None:
    """The student's name, and their number if the download gives one."""
    if exported := _exported(path):
        return exported["name"], exported["id"]
    if path.is_dir():
        return readable(path.name), ""
    if path.suffix.lower() not in LOOSE:
        return None
    name = re.sub(rf"{'|'.join(blanks())}| ?\(\d+\)$", "", readable(path.stem))
    return (name if name == readable(path.stem) else name.strip(" _-")) or NAMELESS, ""
