"""Read the code out of whatever one student handed in."""

import json
import re
import zipfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from importlib.util import decode_source
from pathlib import Path

from checks.files import is_disk_fault
from checks.grading import archives, cells
from checks.grading.downloads import Piece, Submission, readable
from checks.handout.own_exercises import HEADER

MAX_NESTED_ZIPS = 3
MAX_CODE = 2_000_000
#: In a copy of the whole project, these hold the course's answers and not the student's.
COURSE_FOLDERS = {"solutions", "tests", "benchmarks", "docs", "build", "maintainers"}


@dataclass
class File:
    label: str
    cells: list[str]
    #: A script's whole text, which another file may import.
    script: str = ""
    late: bool = False
    time: str = ""
    upload: int = 0


@dataclass
class HandedIn:
    """All of a submission that marking needs, so that it can be marked again without the files."""

    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The files that could not be read whole.
    damaged: list[str] = field(default_factory=list)
    #: Those among them where the fault is the download's or this machine's.
    not_their_fault: list[str] = field(default_factory=list)

    def after(self, earlier: Iterable["HandedIn"]) -> "HandedIn":
        """With the files that came before. Any damage to those has been told, or made good."""
        files = list(self.files)
        files += [each for before in earlier for each in before.files if each not in files]
        return replace(self, files=files)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "HandedIn":
        parts = json.loads(data)
        return cls(**parts | {"files": [File(**each) for each in parts["files"]]})


def read(submission: Submission, scratch: Path) -> HandedIn:
    """Raises `OSError` if this machine's disk fails."""
    reader = _Reader(scratch, set(submission.damaged))
    for piece in submission.pieces:
        reader.piece = piece
        named = not piece.path.is_dir() or bool(piece.time)
        if piece.system != "blackboard" or piece.file:
            reader.visit(piece.path, piece.path.name if named else "", 0)
    found = reader.found
    if not found.files and reader.ignored:
        found.notes.append(f"Not a notebook, .py file or zip: {', '.join(reader.ignored[:5])}")
    found.notes += submission.notes
    return found


def _is_a_zip(path: Path) -> bool:
    """People rename a file to get it past an upload form."""
    with path.open("rb") as opened:
        is_notebook = cells.looks_like_a_notebook(opened.read(4096))
    return zipfile.is_zipfile(path) or (path.suffix.lower() == ".zip" and not is_notebook)


class _Reader:
    piece: Piece

    def __init__(self, scratch: Path, spoilt: set[Path]) -> None:
        self.scratch, self.spoilt, self.found = scratch, spoilt, HandedIn()
        self.ignored: list[str] = []
        self._zips, self._room, self._code = 0, archives.MAX_STUDENT_BYTES, 5 * MAX_CODE

    def visit(self, path: Path, label: str, zips: int) -> None:
        label = readable(label)
        try:
            if path in self.spoilt:
                self._damage(label, "is damaged in the download, or too large", ours=True)
            elif path.is_dir():
                self._folder(path, label, zips)
            elif not path.is_file():
                self.ignored.append(label)
            elif path.suffix.lower() in (".zip", ".ipynb") and _is_a_zip(path):
                self._archive(path, label, zips)
            else:
                self._file(path, label)
        except OSError as error:
            if is_disk_fault(error):
                raise
            self._damage(label or path.name, f"could not be opened ({error.strerror})", ours=True)

    def _damage(self, label: str, what: str, ours: bool = False) -> None:
        self.found.damaged.append(label)
        self.found.not_their_fault += [label] * ours
        self.found.notes.append(f"{label if len(label) < 200 else label[:60] + '…'} {what}")

    def _folder(self, folder: Path, label: str, zips: int) -> None:
        if label.count("/") >= archives.MAX_DEPTH:
            self._damage(label, f"is more than {archives.MAX_DEPTH} folders deep")
            return
        in_course = (folder / "notebooks").is_dir() and (folder / "Makefile").exists()
        for path in sorted(folder.iterdir()):
            name = f"{label}/{path.name}".removeprefix("/")
            ours = (path.name == "checks" and not any(path.glob("*.ipynb"))) or (
                in_course and path.name in COURSE_FOLDERS
            )
            ours |= path.name == "build" and (path / "lib/checks").exists()
            if ours or archives.is_litter(path.name):
                continue
            if path.is_symlink():
                self.found.notes.append(f"{readable(name)} is a link, and was not followed")
            elif not (path / "pyvenv.cfg").exists():
                self.visit(path, name, zips)

    def _archive(self, path: Path, label: str, zips: int) -> None:
        self._zips += 1
        folder = self.scratch / f"zip{self._zips}"
        try:
            if zips >= MAX_NESTED_ZIPS or self._zips > 200:
                raise archives.Refused(f"is inside {zips} other zips, or among too many")
            written, damaged = archives.unpack(path, folder, self._room)
        except archives.Refused as refusal:
            self._damage(label, f"was refused: it {refusal}")
            return
        self._room -= written
        for each in damaged:
            self._damage(f"{label}/{readable(each.name)}", "is damaged, and could not be unpacked")
        self._folder(folder, label, zips + 1)

    def _file(self, path: Path, label: str) -> None:
        suffix, script = path.suffix.lower(), ""
        with path.open("rb") as opened:
            is_notebook = cells.looks_like_a_notebook(opened.read(4096))
        if not is_notebook and suffix not in (".ipynb", ".py") and not label.endswith(".py.txt"):
            self.ignored.append(label)
            return
        if path.stat().st_size > archives.MAX_FILE_BYTES:
            self._damage(label, f"is larger than {archives.MAX_FILE_BYTES // 10**6} MB")
            return
        data = path.read_bytes()
        if is_notebook or (suffix == ".ipynb" and not re.search(rb"^def \w+\(", data, re.M)):
            code, whole = cells.notebook_cells(cells.notebook_text(data))
            if not whole:
                got = f"its {len(code)} whole code cells were" if code else "none of it could be"
                self._damage(label, f"is truncated or damaged: {got} read")
        else:
            try:
                script = decode_source(data)
            except (SyntaxError, ValueError, LookupError):
                self._damage(
                    label, "is not UTF-8 and has no coding line that fits, so Python cannot read it"
                )
                return
            code = cells.script_cells(script)
        size = sum(map(len, code))
        if size > min(MAX_CODE, self._code):
            self._damage(label, f"is beyond the limit of {MAX_CODE:,} characters of code")
        elif not script.startswith(HEADER):
            self._code -= size
            when = self.piece.late, self.piece.time, self.piece.upload
            self.found.files.append(File(label, code, script if suffix == ".py" else "", *when))
