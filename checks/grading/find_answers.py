"""Find one student's answers among whatever they handed in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

from checks.catalog import Lesson, exercises
from checks.grading import archives, cells
from checks.grading.downloads import original_name, readable
from checks.grading.outcome import Outcome
from checks.grading.program import Program
from checks.handout.blanks import blanks

MOST_NESTED_ZIPS = 3
MOST_CODE = 2_000_000
#: In a copy of the whole project, these hold the course's answers and not the student's.
COURSE_FOLDERS = {"solutions", "tests", "benchmarks", "docs", "build"}


@dataclass(frozen=True)
class File:
    label: str
    program: Program


@dataclass(frozen=True)
class Try:
    """One reading of one file's answer to an exercise."""

    exercise: str
    origin: str
    code: list[str]

    @property
    def is_def(self) -> bool:
        """Whether it is surely a function, and not perhaps a variable that took the name."""
        return any(f"def {self.exercise}(" in each for each in self.code)


@dataclass
class Work:
    tries: list[Try] = field(default_factory=list)
    #: For each exercise, the outcome that stands if none of its tries defines a function.
    otherwise: dict[str, Outcome] = field(default_factory=dict)
    #: For each lesson's number, the files that hold a stub or a broken definition from it.
    versions: dict[str, list[str]] = field(default_factory=dict)
    #: The student's own modules, which an answer may import, by path.
    modules: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def notes_given(self, marked: Mapping[str, Outcome], lessons: Sequence[Lesson]) -> list[str]:
        """The notes on the files, with one for each lesson that is in several."""
        notes = list(self.notes)
        for lesson in lessons:
            names = lesson.exercises
            chosen = dict.fromkeys(filter(None, (marked[name].origin for name in names)))
            rivals = [each.origin for each in self.tries if each.exercise in names and each.is_def]
            files = dict.fromkeys([*chosen, *rivals, *self.versions[lesson.number]])
            if len(files) > 1:
                notes.append(
                    f"Lesson {lesson.number} is in several files: {', '.join(files)}. "
                    f"Each exercise got its best mark, from {' or '.join(chosen) or 'none of them'}"
                )
        return notes


def find_work(paths: Sequence[Path], lessons: Sequence[Lesson], scratch: Path) -> Work:
    finder = _Finder(scratch)
    files = [f for path in paths for f in finder.files(path, "" if path.is_dir() else path.name)]
    work = finder.work
    if not files and finder.ignored:
        work.notes.append(f"Not a notebook, .py file or zip: {', '.join(finder.ignored[:5])}")
    for lesson in lessons:
        # Between equal marks the first try counts, so the lesson's own notebook goes first.
        files.sort(key=lambda file: (lesson.notebook not in file.label, file.label))
        # A damaged file may have held any lesson, unless its name says which.
        lost = [each for each in finder.damaged if _lessons_named(each) in ([], [lesson.notebook])]
        for name in lesson.exercises:
            for file in files:
                work.tries += [Try(name, file.label, code) for code in file.program.readings(name)]
            work.otherwise[name] = _unanswered(name, files, lost)
        work.versions[lesson.number] = [
            file.label
            for file in files
            if any(
                file.program.has_stub(n) or file.program.syntax_error(n) for n in lesson.exercises
            )
        ]
    return work


def _unanswered(name: str, files: list[File], lost: list[str]) -> Outcome:
    for file in files:
        if error := file.program.syntax_error(name):
            return Outcome("syntax error", f"It does not compile: {error}.", origin=file.label)
    if any(file.program.has_stub(name) for file in files):
        return Outcome("not started", "It still ends in `raise NotImplementedError`.")
    if lost:
        return Outcome("unreadable", f"It may be in {lost[0]}, which is damaged.")
    others = {each for file in files for each in file.program.functions} - exercises().keys()
    near = [
        f" Is `{each}` a misspelling?" for each in get_close_matches(name, sorted(others), 1, 0.8)
    ]
    return Outcome("missing", f"No code cell defines a function called `{name}`.{''.join(near)}")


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
        if not is_notebook and suffix not in (".ipynb", ".py") and not label.endswith(".py.txt"):
            self.ignored.append(label)
            return
        if about.st_size > archives.MOST_FILE_BYTES:
            self._damage(label, f"is larger than {archives.MOST_FILE_BYTES // 10**6} MB")
            return
        text = cells.decoded(path.read_bytes())
        if is_notebook or (suffix == ".ipynb" and not re.search(r"^def \w+\(", text, re.M)):
            code, whole = cells.notebook_cells(text)
            if not whole:
                read = f"its {len(code)} whole code cells were" if code else "none of it could be"
                self._damage(label, f"is truncated or damaged: {read} read")
        else:
            code = cells.script_cells(text)
        if sum(map(len, code)) > MOST_CODE:
            self._damage(label, f"has more than {MOST_CODE:,} characters of code")
            return
        program = Program(code)
        self.work.modules |= program.written
        if suffix == ".py" and not is_notebook:
            self.work.modules |= dict.fromkeys(_import_paths(label), text)
        yield File(label, program)


def _import_paths(label: str) -> list[str]:
    """Where an `import` may look for a file, which may have been renamed on its way here."""
    *folders, name = label.split("/")
    name = re.sub(r"( ?\(\d+\)|-\d+)(?=\.py$)", "", original_name(name))
    packages = list(takewhile(str.isidentifier, reversed(folders)))
    return ["/".join([*reversed(packages[:depth]), name]) for depth in range(len(packages) + 1)]
