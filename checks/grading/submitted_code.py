"""Read the code out of the files, folders and zips that one student submitted."""

import json
import re
import zipfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from importlib.util import decode_source
from pathlib import Path

from checks.files import is_disk_error
from checks.grading import archives, cells
from checks.grading.downloads import Submission
from checks.grading.names import CODE_SUFFIXES, SubmittedItem, normalize_name
from checks.grading.outline import FileOutline
from checks.handout.notebook_files import notebook_text
from checks.handout.own_exercises import HANDOUT_EXERCISES_HEADER

MAX_ZIP_DEPTH = 3
MAX_ZIPS_PER_STUDENT = 200
#: These two limits count characters.
MAX_CODE_PER_FILE = 2_000_000
MAX_CODE_PER_STUDENT = 5 * MAX_CODE_PER_FILE
#: How much of a file is read to decide whether it is a notebook.
NOTEBOOK_PROBE_BYTES = 4096
#: How many ignored files are named in the note for a submission that has no code.
MAX_IGNORED_FILES_NAMED = 5
#: In a note, a label of this many characters or more is cut to `SHORTENED_LABEL_LENGTH`.
LONG_LABEL_LENGTH = 200
SHORTENED_LABEL_LENGTH = 60
#: In a copy of the whole project, these hold the course's answers and not the student's.
COURSE_FOLDERS = {"solutions", "tests", "benchmarks", "docs", "build", "maintainers"}


@dataclass
class CodeFile:
    """One notebook or script. The names of the fields are keys in stored JSON."""

    #: Its path within the submission, as the feedback shows it.
    label: str
    cells: list[str]
    #: The whole text of a .py file, which another file may import.
    script: str = ""
    #: These three come from the `SubmittedItem` that held the file.
    late: bool = False
    time: str = ""
    upload: int = 0

    @property
    def script_name(self) -> str:
        """The name of a .py file without its folders, or "" for a notebook."""
        return self.label.rpartition("/")[2] if self.script else ""

    def outline(self) -> FileOutline:
        return FileOutline(self.cells, is_script=bool(self.script))


@dataclass
class SubmittedCode:
    """All that marking needs from a submission, so that it can be marked again without the files.

    The names of the fields are keys in stored JSON.
    """

    files: list[CodeFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The labels of the files that could not be read completely.
    damaged: list[str] = field(default_factory=list)
    #: The labels in `damaged` whose damage was caused by the download or by this machine.
    not_their_fault: list[str] = field(default_factory=list)
    #: The exercises for which a saved card says "passed". The ledger keeps these. They are not
    #: stored with the code, since a notebook that is saved with other outputs is not new work.
    saved_passes: set[str] = field(default_factory=set)

    def with_earlier_files(self, earlier: Iterable["SubmittedCode"]) -> "SubmittedCode":
        """Return a copy that also has the files of the student's earlier submissions.

        The notes on damage in the earlier submissions are left out, because that damage has already
        been reported or fixed.
        """
        files = list(self.files)
        for submission in earlier:
            files += [file for file in submission.files if file not in self.files]
        return replace(self, files=files)

    def to_bytes(self) -> bytes:
        fields = asdict(self)
        del fields["saved_passes"]
        return json.dumps(fields).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "SubmittedCode":
        fields = json.loads(data)
        fields["files"] = [CodeFile(**file) for file in fields["files"]]
        return cls(**fields)


def read_submission(submission: Submission, scratch: Path) -> SubmittedCode:
    """Read all the code in a submission, and unpack its zips into `scratch`.

    A problem with a file becomes a note. If this machine's disk fails, `OSError` is raised.
    """
    reader = _SubmissionReader(scratch, set(submission.damaged))
    for item in submission.items:
        is_receipt = item.system == "blackboard" and not item.original_name
        if not is_receipt:
            reader.read_item(item)
    code = reader.code
    if not code.files and reader.ignored:
        names = ", ".join(reader.ignored[:MAX_IGNORED_FILES_NAMED])
        code.notes.append(f"Not a notebook, .py file or zip: {names}")
    code.notes += submission.notes
    return code


def _starts_like_a_notebook(path: Path) -> bool:
    with path.open("rb") as file:
        return cells.looks_like_a_notebook(file.read(NOTEBOOK_PROBE_BYTES))


def _is_zip(path: Path) -> bool:
    """Return whether a file is a zip, even a damaged one.

    The suffix is not enough, because people rename a file so that an upload form accepts it.
    """
    is_notebook = _starts_like_a_notebook(path)
    return zipfile.is_zipfile(path) or (path.suffix.lower() == ".zip" and not is_notebook)


def _is_course_code(path: Path, in_project_root: bool) -> bool:
    """Return whether `path` is a copy of a part of the course, and so not the student's work."""
    if in_project_root and path.name in COURSE_FOLDERS:
        return True
    if path.name == "checks":
        return not any(path.glob("*.ipynb"))
    return path.name == "build" and (path / "lib/checks").exists()


class _SubmissionReader:
    """Walks through one student's files, and collects their code in `code`.

    In every method, `label` is the path that the feedback shows, and `zip_depth` is the number of
    zips that the path is inside.
    """

    #: The item that is being read.
    _item: SubmittedItem

    def __init__(self, scratch: Path, damaged_in_download: set[Path]) -> None:
        self.code = SubmittedCode()
        #: The labels of the files that are not code.
        self.ignored: list[str] = []
        self._scratch = scratch
        self._damaged_in_download = damaged_in_download
        self._zip_count = 0
        self._unpacked_bytes_left = archives.MAX_STUDENT_BYTES
        self._characters_left = MAX_CODE_PER_STUDENT

    def read_item(self, item: SubmittedItem) -> None:
        self._item = item
        # A folder's name is left out of the labels, unless that name holds a submission time.
        label = "" if item.path.is_dir() and not item.time else item.path.name
        self._read_path(item.path, label, zip_depth=0)

    def _read_path(self, path: Path, label: str, zip_depth: int) -> None:
        label = normalize_name(label)
        try:
            if path in self._damaged_in_download:
                problem = "is damaged in the download, or too large"
                self._note_damage(label, problem, students_fault=False)
            elif path.is_dir():
                self._read_folder(path, label, zip_depth)
            elif not path.is_file():
                self.ignored.append(label)
            elif path.suffix.lower() in (".zip", ".ipynb") and _is_zip(path):
                self._read_zip(path, label, zip_depth)
            else:
                self._read_file(path, label)
        except OSError as error:
            if is_disk_error(error):
                raise
            problem = f"could not be opened ({error.strerror})"
            self._note_damage(label or path.name, problem, students_fault=False)

    def _note_damage(self, label: str, problem: str, students_fault: bool = True) -> None:
        self.code.damaged.append(label)
        if not students_fault:
            self.code.not_their_fault.append(label)
        if len(label) >= LONG_LABEL_LENGTH:
            label = label[:SHORTENED_LABEL_LENGTH] + "…"
        self.code.notes.append(f"{label} {problem}")

    def _read_folder(self, folder: Path, label: str, zip_depth: int) -> None:
        if label.count("/") >= archives.MAX_FOLDER_DEPTH:
            self._note_damage(label, f"is more than {archives.MAX_FOLDER_DEPTH} folders deep")
            return
        is_project_root = (folder / "notebooks").is_dir() and (folder / "Makefile").exists()
        for path in sorted(folder.iterdir()):
            if _is_course_code(path, is_project_root) or archives.is_tool_file(path.name):
                continue
            child_label = f"{label}/{path.name}".removeprefix("/")
            if path.is_symlink():
                note = f"{normalize_name(child_label)} is a link, and was not followed"
                self.code.notes.append(note)
                continue
            is_virtual_environment = (path / "pyvenv.cfg").exists()
            if not is_virtual_environment:
                self._read_path(path, child_label, zip_depth)

    def _read_zip(self, path: Path, label: str, zip_depth: int) -> None:
        self._zip_count += 1
        folder = self._scratch / f"zip{self._zip_count}"
        try:
            if zip_depth >= MAX_ZIP_DEPTH or self._zip_count > MAX_ZIPS_PER_STUDENT:
                raise archives.ArchiveError(f"is inside {zip_depth} other zips, or among too many")
            unpacked = archives.unpack(path, folder, self._unpacked_bytes_left)
        except archives.ArchiveError as error:
            self._note_damage(label, f"was refused: it {error}")
            return
        self._unpacked_bytes_left -= unpacked.bytes_written
        for damaged in unpacked.damaged:
            damaged_label = f"{label}/{normalize_name(damaged.name)}"
            self._note_damage(damaged_label, "is damaged, and could not be unpacked")
        self._read_folder(folder, label, zip_depth + 1)

    def _read_file(self, path: Path, label: str) -> None:
        suffix = path.suffix.lower()
        is_notebook = _starts_like_a_notebook(path)
        if not (is_notebook or suffix in CODE_SUFFIXES or label.endswith(".py.txt")):
            self.ignored.append(label)
            return
        if path.stat().st_size > archives.MAX_FILE_BYTES:
            megabytes = archives.MAX_FILE_BYTES // archives.MEGABYTE
            self._note_damage(label, f"is larger than {megabytes} MB")
            return
        data = path.read_bytes()
        if suffix == ".ipynb" and not is_notebook:
            # It is a damaged notebook, unless a `def` shows that it is a renamed script.
            is_notebook = not re.search(rb"^def \w+\(", data, re.M)
        if is_notebook:
            self._read_notebook(data, label)
        else:
            self._read_script(data, label, importable=suffix == ".py")

    def _read_notebook(self, data: bytes, label: str) -> None:
        code_cells, is_intact, saved_passes = cells.read_notebook_text(notebook_text(data))
        if not is_intact:
            if code_cells:
                recovered = f"its {len(code_cells)} whole code cells were read"
            else:
                recovered = "none of it could be read"
            self._note_damage(label, f"is truncated or damaged: {recovered}")
        if self._check_size(code_cells, label):
            self._add_file(CodeFile(label, code_cells))
            self.code.saved_passes.update(saved_passes)

    def _read_script(self, data: bytes, label: str, importable: bool) -> None:
        try:
            script = decode_source(data)
        except (SyntaxError, ValueError, LookupError):
            problem = "is not UTF-8 and has no coding line that fits, so Python cannot read it"
            self._note_damage(label, problem)
            return
        code_cells = cells.script_cells(script)
        is_from_handout = script.startswith(HANDOUT_EXERCISES_HEADER)
        if self._check_size(code_cells, label) and not is_from_handout:
            self._add_file(CodeFile(label, code_cells, script if importable else ""))

    def _check_size(self, code_cells: list[str], label: str) -> bool:
        """Return whether a file's code is within the limits. If it is not, add a note."""
        size = sum(map(len, code_cells))
        if size > MAX_CODE_PER_FILE:
            limit = f"{MAX_CODE_PER_FILE:,} characters of code for one file"
        elif size > self._characters_left:
            limit = f"{MAX_CODE_PER_STUDENT:,} characters of code for one student"
        else:
            return True
        self._note_damage(label, f"is beyond the limit of {limit}")
        return False

    def _add_file(self, file: CodeFile) -> None:
        self._characters_left -= sum(map(len, file.cells))
        item = self._item
        file = replace(file, late=item.late, time=item.time, upload=item.upload_number)
        self.code.files.append(file)
