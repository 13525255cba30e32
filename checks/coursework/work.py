"""Find one student's answers among whatever they handed in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from checks.catalog import Lesson
from checks.coursework import archives, cells
from checks.coursework.blanks import blanks
from checks.coursework.outcome import Outcome
from checks.coursework.program import Program
from checks.coursework.roster import original_name, readable

MOST_NESTED_ZIPS = 3
MOST_CODE = 2_000_000
RULE = "most exercises attempted, then highest copy number, then latest saved"
#: In a copy of the whole project, these hold the course's answers and not the student's.
COURSE_FOLDERS = {"solutions", "tests", "benchmarks", "docs", "build"}


@dataclass(frozen=True)
class File:
    label: str
    program: Program
    saved: float

    @property
    def copy_number(self) -> int:
        """Browsers add " (1)" to a second download, and Canvas "-1" to a second upload."""
        number = re.search(r"(?:\((\d+)\)|-(\d{1,2}))\.\w+$", self.label)
        return int(number[1] or number[2]) if number else 0


@dataclass
class Work:
    #: For each exercise, the statements to run, or its outcome if there is nothing to run.
    answers: dict[str, list[str] | Outcome] = field(default_factory=dict)
    #: The file that each answer came from.
    origins: dict[str, str] = field(default_factory=dict)
    #: The student's own modules, which an answer may import.
    modules: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_work(paths: Sequence[Path], lessons: Sequence[Lesson], scratch: Path) -> Work:
    finder = _Finder(scratch)
    files = [
        file for path in paths for file in finder.files(path, "" if path.is_dir() else path.name)
    ]
    work = finder.work
    if not files and finder.ignored:
        work.notes.append(f"Not a notebook, .py file or zip: {', '.join(finder.ignored[:5])}")
    for lesson in lessons:
        _choose(lesson, files, finder.damaged, work)
    return work


def _choose(lesson: Lesson, files: list[File], damaged: list[str], work: Work) -> None:
    names = list(lesson.exercises)

    def rank(file: File) -> tuple[int, int, float, str]:
        return sum(map(file.program.attempts, names)), file.copy_number, file.saved, file.label

    versions = [file for file in files if any(map(file.program.mentions, names))]
    versions.sort(key=rank, reverse=True)
    # A damaged file may have held any lesson, unless its name says which.
    lost = [label for label in damaged if _lessons_named(label) in ([], [lesson.notebook])]
    for name in names:
        file = next((file for file in versions if file.program.attempts(name)), None)
        if file is not None:
            error, work.origins[name] = file.program.syntax_error(name), file.label
            broken = Outcome("syntax error", f"The definition does not compile: {error}.")
            work.answers[name] = broken if error else file.program.needed_by(name)
        elif any(file.program.mentions(name) for file in versions):
            work.answers[name] = Outcome("not started", "The stub is as it was handed out.")
        elif lost:
            work.answers[name] = Outcome("unreadable", f"It may be in {lost[0]}, which is damaged.")
        else:
            work.answers[name] = Outcome("missing", f"No function called `{name}` was found.")
    if len(versions) > 1:
        first, *others = (file.label for file in versions)
        borrowed = [
            f"; {n} is from {work.origins[n]}" for n in names if work.origins.get(n, first) != first
        ]
        work.notes.append(
            f"Lesson {lesson.number} is in several files: chose {first} over {', '.join(others)} "
            f"({RULE}){''.join(borrowed)}"
        )


def _lessons_named(label: str) -> list[str]:
    return [notebook for notebook in blanks() if notebook in label]


class _Finder:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.work = scratch, Work()
        self.damaged: list[str] = []
        self.ignored: list[str] = []
        self._zips, self._room = 0, archives.MOST_STUDENT_BYTES

    def files(self, path: Path, label: str, depth: int = 0) -> Iterator[File]:
        label = readable(label)
        try:
            if path.is_dir():
                yield from self._folder(path, label, depth)
            elif not path.is_file():
                self.ignored.append(label)
            elif path.suffix.lower() == ".zip":
                yield from self._archive(path, label, depth)
            else:
                yield from self._file(path, label)
        except OSError as error:
            self._damage(label or path.name, f"could not be opened ({error.strerror})")

    def _damage(self, label: str, what: str) -> None:
        self.damaged.append(label)
        self.work.notes.append(f"{label} {what}")

    def _folder(self, folder: Path, label: str, depth: int) -> Iterator[File]:
        in_course = (folder / "notebooks").is_dir() and (folder / "Makefile").exists()
        for path in sorted(folder.iterdir()):
            name = f"{label}/{path.name}".removeprefix("/")
            ours = path.name == "checks" or (in_course and path.name in COURSE_FOLDERS)
            ours |= (path / "pyvenv.cfg").exists()
            if ours or archives.is_litter(path.name):
                continue
            if path.is_symlink():
                self.work.notes.append(f"{readable(name)} is a link, and was not followed")
            else:
                yield from self.files(path, name, depth)

    def _archive(self, path: Path, label: str, depth: int) -> Iterator[File]:
        self._zips += 1
        folder = self.scratch / f"zip{self._zips}"
        try:
            if depth >= MOST_NESTED_ZIPS:
                raise archives.Refused(f"is inside {depth} other zips")
            written, damaged = archives.unpack(path, folder, self._room)
        except archives.Refused as refusal:
            self._damage(label, f"was refused: it {refusal}")
            return
        self._room -= written
        for name in damaged:
            self._damage(f"{label}/{name}", "could not be unpacked")
        yield from self._folder(folder, label, depth + 1)

    def _file(self, path: Path, label: str) -> Iterator[File]:
        suffix, about = path.suffix.lower(), path.stat()
        with path.open("rb") as opened:
            is_notebook = cells.looks_like_a_notebook(opened.read(4096))
        if not is_notebook and suffix not in (".ipynb", ".py"):
            self.ignored.append(label)
            return
        if about.st_size > archives.MOST_FILE_BYTES:
            self._damage(label, f"is larger than {archives.MOST_FILE_BYTES // 10**6} MB")
            return
        text = cells.decoded(path.read_bytes())
        if is_notebook or (suffix == ".ipynb" and not re.search(r"^def \w+\(", text, re.M)):
            code, whole = cells.notebook_cells(text)
            if not whole:
                read = f"its first {len(code)} code cells were" if code else "none of it could be"
                self._damage(label, f"is truncated or damaged: {read} read")
        else:
            code = cells.script_cells(text)
        if sum(map(len, code)) > MOST_CODE:
            self._damage(label, f"has more than {MOST_CODE:,} characters of code")
            return
        if suffix == ".py" and not is_notebook:
            self.work.modules[original_name(path.name)] = text
        yield File(label, Program(code), about.st_mtime)
