"""Tell from a download's file names who handed in what."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from checks.coursework.archives import MOST_CLASS_BYTES, Refused, is_litter, unpack
from checks.coursework.blanks import blanks

MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]*_?(?P<file>.*)")
CANVAS = re.compile(r"(?P<name>.+?)(_LATE|_late)?_(?P<id>\d+)_\d+_(?P<file>.+)")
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
    root = source if source.is_dir() else _unpacked(source, scratch / "class")
    owned: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in _children(root):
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


def _unpacked(archive: Path, root: Path) -> Path:
    try:
        unpack(archive, root, MOST_CLASS_BYTES)
    except Refused as refusal:
        raise ValueError(f"{archive} {refusal}, so nothing was graded.") from None
    # Zipping a folder puts everything one level down.
    while len(only := _children(root)) == 1 and only[0].is_dir() and _holds_a_class(only[0]):
        root = only[0]
    return root


def _holds_a_class(folder: Path) -> bool:
    children = _children(folder)
    if MOODLE.fullmatch(folder.name) or (folder / "notebooks").is_dir():
        return False
    loose = [path for path in children if path.suffix in (".ipynb", ".py")]
    owners = {_owner(path) for path in loose}
    named = len(owners) > 1 and (NAMELESS, "") not in owners
    return named or (bool(children) and all(map(_exported, loose)))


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
