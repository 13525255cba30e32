"""Open and lock a marks folder, and replace its files in a way that loses no edit."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import checks
from checks.catalog import Course
from checks.files import write_atomically
from checks.grading.edited_sheet import EditedSheet
from checks.grading.folder_layout import (
    FEEDBACK_DIR,
    GRADEBOOK_FILE,
    LEDGER_FILE,
    LOCK_FILE,
    REPORT_FILE,
    RUN_RECORD_FILE,
    SAVED_DIR,
    UPLOAD_CSV,
    UPLOAD_ZIP,
    WORKBOOK_FILE,
    RunRecord,
    digest,
)
from checks.grading.gradebook_edits import GradebookEditor, cells_by_student
from checks.grading.ledger import Ledger
from checks.grading.migration import ledger_from_pages
from checks.grading.reports import Notices
from checks.grading.sheets import CsvTable, is_workbook

#: How many digits of the source's digest serve as the checker's version.
CHECKER_VERSION_LENGTH = 12


def read_last_record(source: Path, out: Path) -> RunRecord:
    """Return the settings of the last run into `out`, or an empty record if it is a new folder.

    Raise `ValueError` if a run would write into the submissions, or over files that are not ours.
    """
    if out.resolve().is_relative_to(source.resolve()):
        raise ValueError(
            f"{out} is inside the submissions, which are never changed. Choose another --out."
        )
    with suppress(OSError, ValueError, LookupError, TypeError):
        record: RunRecord = json.loads((out / RUN_RECORD_FILE).read_bytes())
        if isinstance(record["seed"], int) and "versions" in record:
            return record
    outputs = (RUN_RECORD_FILE, GRADEBOOK_FILE, REPORT_FILE, FEEDBACK_DIR, UPLOAD_CSV, UPLOAD_ZIP)
    for name in outputs:
        if (out / name).exists():
            raise ValueError(f"{out / name} is not from an earlier run. Choose another --out.")
    return {}


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other runs out of a marks folder. Raise `ValueError` if one is using it already."""
    from filelock import FileLock, Timeout

    (out / SAVED_DIR).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another run is marking into {out}. Wait for it to end.") from None
    with lock:
        yield


def current_versions(course: Course) -> dict[str, str]:
    """Return the version of everything that a mark depends on.

    The checker's version is a digest of its source, and of the assignment's own exercises.
    """
    sources = sorted(Path(checks.__file__).parent.rglob("*.py"))
    if course.file:
        sources += course.file.parent.glob("exercises.py")
    source_digest = digest(b"".join(path.read_bytes() for path in sources))
    versions = {package: version(package) for package in ("tensor-course", "torch", "numpy")}
    versions["python"] = platform.python_version()
    versions["checker"] = source_digest[:CHECKER_VERSION_LENGTH]
    return versions


def open_ledger(out: Path, notices: Notices) -> Ledger:
    """Load or create the ledger, and apply the instructor's edits in the gradebook to it.

    grades.csv is backed up if the folder has no ledger, as in release 0.1, or if it holds anything
    that the next grades.csv will not.
    """
    gradebook = out / GRADEBOOK_FILE
    workbook = out / WORKBOOK_FILE
    if (out / LEDGER_FILE).exists():
        ledger = Ledger.load(out)
    elif gradebook.exists():
        back_up_gradebook(out, notices)
        migrated = ledger_from_pages(out)
        if migrated is None:
            gradebook.unlink()
        ledger = migrated or Ledger()
    else:
        ledger = Ledger()

    editor = GradebookEditor(ledger)
    if gradebook.exists():
        sheet = editor.apply_gradebook(gradebook)
        if sheet.set_aside or is_workbook(gradebook.read_bytes()):
            _report_set_aside(sheet, back_up_gradebook(out, notices), notices)
    if workbook.exists() and ledger.written:
        sheet = editor.apply_workbook(workbook, _is_older(workbook, out / REPORT_FILE))
        _report_set_aside(sheet, workbook, notices)
        notices.messages.append(
            f"Your edits in {WORKBOOK_FILE} are read, but that file is never updated. The current "
            f"marks are in {GRADEBOOK_FILE}."
        )
    notices.problems += editor.messages
    return ledger


def _is_older(path: Path, other: Path) -> bool:
    return other.exists() and path.stat().st_mtime < other.stat().st_mtime


def _report_set_aside(sheet: EditedSheet, kept_in: Path, notices: Notices) -> None:
    for text in sheet.set_aside:
        notices.problems.append(
            f"Not counted from {sheet.path.name}: {text}. It is kept in {kept_in.name}."
        )


def back_up_gradebook(out: Path, notices: Notices) -> Path:
    """Copy grades.csv to a numbered file, and return its path. An identical backup is reused."""
    data = (out / GRADEBOOK_FILE).read_bytes()
    suffix = ".xlsx" if is_workbook(data) else ".csv"
    number = 1
    while True:
        backup = out / f"grades-earlier-{number}{suffix}"
        if not backup.exists() or backup.read_bytes() == data:
            break
        number += 1
    write_atomically(backup, data)
    message = f"The earlier gradebook is kept as {backup.name}."
    if message not in notices.messages:
        notices.messages.append(message)
    return backup


def replace_gradebook(out: Path, ledger: Ledger, table: CsvTable) -> None:
    """Write a new grades.csv, and save the ledger.

    The ledger holds both versions while the file is replaced. So if this is interrupted, the next
    run recognises whichever version it finds, and does not mistake its cells for edits.
    """
    new_cells = cells_by_student(table)
    ledger.written.append(new_cells)
    ledger.save(out)
    write_atomically(out / GRADEBOOK_FILE, table.to_bytes())
    ledger.written = [new_cells]
    ledger.save(out)


def delete_all_except(folder: Path, pattern: str, names: set[str]) -> None:
    """Delete the files in `folder` that match `pattern`, unless they are among `names`."""
    # Some file systems ignore case.
    kept = {name.casefold() for name in names}
    for path in folder.glob(pattern):
        if path.name.casefold() not in kept:
            path.unlink()
