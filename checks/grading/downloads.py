"""Tell from a download's file names who handed in what, and when."""

import os
import re
import tempfile
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import permutations
from pathlib import Path

from checks.grading.archives import MAX_CLASS_BYTES, Refused, is_litter, unpack
from checks.handout.blanks import blanks

#: How each system names what was handed in. The first that fits counts.
SYSTEMS = {
    "moodle": r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]*_?(?P<file>.*)",
    "blackboard": r"(?P<name>.+?)_attempt_(?P<time>\d{4}(-\d\d){5})(\.txt|_(?P<file>.+))",
    "brightspace": r"(?P<id>\d+)-\d+ ?- (?P<name>.+?) ?- "
    r"(?P<time>[^-]*\d{4}[^-]*?)( - (?P<file>.+))?",
    "anonymous": r"(?P<late>LATE_)?(?P<name>anon_[^_]+)_(?P<upload>\d+)_(?P<file>.+)",
    "canvas": r"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>\d+)_"
    r"((?P<upload>\d+)_|(?=(text|link)\.html$))(?P<file>.+)",
}
TIMES = ("%Y-%m-%d-%H-%M-%S", "%b %d, %Y %I%M %p", "%B %d, %Y %I%M %p", "%d %B %Y %I%M %p")
#: Names that a student gives their own files, and that no student has.
OF_A_STUDENT = re.compile(
    r"(notebooks|tensor-course|assignment\.ipynb)\b|0\d(_[a-z]|$)|lesson", re.I
)
NAMELESS = "(no name)"
LOOSE = (".ipynb", ".py", ".zip", ".rar", ".7z", ".gz", ".tgz", ".tar")
MAX_WRAPPERS = 5


@dataclass(frozen=True)
class Piece:
    """A file, folder or zip, with what its name says."""

    path: Path
    name: str
    id: str = ""
    system: str = ""
    #: The file's name before the system added to it.
    file: str = ""
    late: bool = False
    #: In ISO form, where the system gives it.
    time: str = ""
    #: Canvas numbers its uploads in the order that they came.
    upload: int = 0


@dataclass(frozen=True)
class Submission:
    student: str
    pieces: tuple[Piece, ...]
    #: Files that were damaged in the class's own zip.
    damaged: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.pieces[0].name

    @property
    def id(self) -> str:
        return self.pieces[0].id


def submissions(source: Path, scratch: Path) -> list[Submission]:
    """Everybody in a folder or a zip, by name. A zip is unpacked into `scratch`."""
    _refuse_absent(source)
    opener = _Opener(scratch)
    if source.is_dir():
        entries = opener.entries(source, from_zip=False)
    elif source.suffix.lower() in (".ipynb", ".py"):
        entries = [source]
    else:
        entries = opener.entries(opener.unpacked(source), from_zip=True)
    owned: dict[tuple[str, str], list[Piece]] = defaultdict(list)
    for piece in _with_usernames(list(filter(None, map(_piece, entries)))):
        owned[("", piece.id) if piece.id else (piece.name, "")].append(piece)
    if not owned:
        raise ValueError(f"{source} holds no student's folder, zip, notebook or .py file.")
    groups, notes = _joined(list(owned.values()))
    namesakes = Counter(pieces[0].name for pieces in groups)
    found = (
        Submission(
            student_name(first.name, first.id, namesakes[first.name] > 1),
            (first, *rest),
            tuple(
                d for d in opener.damaged if any(d.is_relative_to(p.path) for p in (first, *rest))
            ),
            tuple(notes[first]),
        )
        for first, *rest in groups
    )
    return sorted(found, key=lambda each: (each.student.casefold(), each.student))


def one_submission(source: Path, student: str) -> Submission:
    _refuse_absent(source)
    return Submission(student, (Piece(source, student),))


def _refuse_absent(source: Path) -> None:
    if not source.exists():
        raise ValueError(f"There is no folder or zip at {source}.")


def student_name(name: str, number: str, has_namesake: bool) -> str:
    return f"{name} ({number})" if number and has_namesake else name


def readable(name: str) -> str:
    """A file name as text that can be stored, with its accents in one form."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def original_name(name: str) -> str:
    """A file's name without what the system put before it."""
    piece = _exported(Path(name), is_folder=False)
    return piece.file if piece and piece.file else name


def spellings(name: str) -> set[str]:
    """Every way of running a name's words together. Canvas writes Ann Lée as "leeann"."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    words = re.findall(r"[^\W_]+", bare.casefold())
    return set(map("".join, permutations(words) if len(words) <= 5 else [words])) - {""}


def _exported(path: Path, is_folder: bool) -> Piece | None:
    for system in ("moodle", "brightspace") if is_folder else SYSTEMS:
        if found := re.fullmatch(SYSTEMS[system], readable(path.name)):
            part = defaultdict(str, found.groupdict(""))
            kind = "canvas" if system == "anonymous" else system
            when = _time(part["time"]), int(part["upload"] or 0)
            return Piece(
                path,
                part["name"] or part["id"],
                part["id"],
                kind,
                part["file"],
                bool(part["late"]),
                *when,
            )
    return None


def _time(text: str) -> str:
    for form in TIMES if text else ():
        with suppress(ValueError):
            return datetime.strptime(text.strip(), form).isoformat()
    return ""


def _piece(path: Path) -> Piece | None:
    if exported := _exported(path, path.is_dir()):
        return exported
    if path.is_dir():
        return Piece(path, readable(path.name))
    if path.suffix.lower() not in LOOSE:
        return None
    name = re.sub(rf"{'|'.join(blanks())}| ?\(\d+\)$", "", readable(path.stem))
    return Piece(path, (name if name == readable(path.stem) else name.strip(" _-")) or NAMELESS)


def _with_usernames(pieces: list[Piece]) -> Iterable[Piece]:
    """Blackboard runs the assignment's name into the username, and both may hold underscores."""
    names = {piece.name for piece in pieces if piece.system == "blackboard"}
    shared = os.path.commonprefix(list(names)).rpartition("_")[0]
    usernames = {name: name.removeprefix(f"{shared}_") for name in names}
    for receipt in (each for each in pieces if each.system == "blackboard" and not each.file):
        with suppress(OSError), receipt.path.open(encoding="utf-8", errors="replace") as file:
            said = re.search(r"\(([^()]+)\)\s*$", file.readline(500))
            if said and receipt.name.endswith(f"_{said[1]}"):
                usernames[receipt.name] = said[1]
    for piece in pieces:
        name = usernames.get(piece.name) if piece.system == "blackboard" else None
        yield replace(piece, name=name, id=name) if name else piece


def _joined(groups: list[list[Piece]]) -> tuple[list[list[Piece]], dict[Piece, list[str]]]:
    """Put work that was sent by other means with that of the one student whom it names."""
    exported, kept = [each for each in groups if each[0].system], []
    known = [spellings(each[0].name) | {each[0].id} for each in exported]
    notes: dict[Piece, list[str]] = defaultdict(list)
    for pieces in (each for each in groups if not each[0].system):
        name = pieces[0].name
        numbered = [each for each in exported if each[0].id in re.findall(r"\d+", name)]
        forms = spellings(re.sub(r"\d+", "", name)) | spellings(name)
        owners = [each for each, theirs in zip(exported, known) if theirs & forms]
        owners = [each for each in owners if each in numbered] or owners
        if len(owners) == 1:
            owners[0] += pieces
            continue
        kept.append(pieces)
        if owners:
            ids = " or ".join(each[0].id for each in owners)
            notes[pieces[0]].append(
                f"This may be the work of student {ids}. Add the id to its name"
            )
    return exported + kept, notes


class _Opener:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.damaged: list[Path] = []

    def unpacked(self, archive: Path) -> Path:
        root = Path(tempfile.mkdtemp(dir=self.scratch), "class")
        try:
            self.damaged += unpack(archive, root, MAX_CLASS_BYTES, of_a_class=True)[1]
        except Refused as refusal:
            raise ValueError(f"{archive} {refusal}, so nothing was graded.") from None
        return root

    def entries(self, root: Path, from_zip: bool, depth: int = 0) -> list[Path]:
        """The students' files and folders, with any that stands for a whole class opened."""
        owned = [path for path in _children(root) if _piece(path)]
        if depth >= MAX_WRAPPERS:
            return owned
        if len(owned) == 1 and owned[0].is_dir() and _wraps_a_class(owned[0], from_zip):
            return self.entries(owned[0], from_zip, depth + 1)
        entries = []
        for path in owned:
            if _is_a_download(path):
                entries += self.entries(
                    path if path.is_dir() else self.unpacked(path), True, depth + 1
                )
            else:
                entries.append(path)
        return entries


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_litter(path.name))


def _is_a_download(path: Path) -> bool:
    """Whether a folder or a zip holds a system's files for more than one student.

    What a student handed in never is, or they could pass files off as a classmate's.
    """
    if _exported(path, path.is_dir()):
        return False
    try:
        if path.is_dir():
            names = [child.name for child in _children(path)]
        else:
            with zipfile.ZipFile(path) as archive:
                names = [part for name in archive.namelist() for part in name.split("/")[:2]]
    except Exception:  # It is taken for a student's, and they get a note on the damage.
        return False
    found = filter(None, (_exported(Path(name), is_folder=False) for name in names))
    return len({(each.name, each.id) for each in found if not is_litter(each.name)}) > 1


def _wraps_a_class(folder: Path, from_zip: bool) -> bool:
    """Zipping or unzipping a folder puts everything one level down. So does having one student."""
    pieces = list(filter(None, map(_piece, _children(folder))))
    if _exported(folder, True) or any(OF_A_STUDENT.match(each.path.name) for each in pieces):
        return False
    owners = {(each.name, each.id) for each in pieces}
    if any(each.path.suffix in (".ipynb", ".py") and not each.system for each in pieces):
        return from_zip and len(owners) > 1
    return len(owners) > (0 if from_zip else 1)
