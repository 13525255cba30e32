"""A marks folder on disk: taking it for one run, and replacing its files without losing any."""

import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import checks
from checks.catalog import Course
from checks.files import write_whole
from checks.grading.gradebook import sheet_of, take_edits
from checks.grading.ledger import FEEDBACK, GRADEBOOK, LEDGER, RECORD, REPORT, SAVED, Ledger, digest
from checks.grading.migration import ledger_from_pages
from checks.grading.sheets import Table

UPLOAD, RETURNS, ROSTER = "upload.csv", "upload.zip", f"{SAVED}/roster.csv"


def earlier_record(source: Path, out: Path) -> dict[str, Any]:
    """The last run's settings. A folder that has other people's files in the way is refused."""
    if out.resolve().is_relative_to(source.resolve()):
        raise ValueError(
            f"{out} is inside the submissions, which are never changed. Choose another --out."
        )
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((out / RECORD).read_bytes())
        if isinstance(record["seed"], int) and "versions" in record:
            return dict(record)
    for name in (RECORD, GRADEBOOK, REPORT, FEEDBACK, UPLOAD, RETURNS):
        if (out / name).exists():
            raise ValueError(f"{out / name} is not from an earlier run. Choose another --out.")
    return {}


@contextmanager
def locked(out: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    (out / SAVED).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / SAVED / "lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another run is marking into {out}. Wait for it to end.") from None
    with lock:
        yield


def versions(course: Course) -> dict[str, str]:
    sources = sorted(Path(checks.__file__).parent.rglob("*.py"))
    own = sorted(course.file.parent.glob("exercises.py")) if course.file else []
    return {
        **{name: version(name) for name in ("tensor-course", "torch", "numpy")},
        "python": platform.python_version(),
        "checker": digest(b"".join(path.read_bytes() for path in sources + own))[:12],
    }


def opened_ledger(out: Path, kept: list[Path]) -> Ledger:
    """With the instructor's edits taken in. Any gradebook that is set aside is added to `kept`."""
    if (out / LEDGER).exists():
        ledger = Ledger.load(out)
    elif (out / GRADEBOOK).exists():
        kept.append(keep_gradebook(out))
        if (migrated := ledger_from_pages(out)) is None:
            (out / GRADEBOOK).unlink()
        ledger = migrated or Ledger()
    else:
        return Ledger()
    if (out / GRADEBOOK).exists() and not take_edits(out / GRADEBOOK, ledger):
        kept.append(keep_gradebook(out))
    return ledger


def keep_gradebook(out: Path) -> Path:
    data = (out / GRADEBOOK).read_bytes()
    names = (out / f"grades-earlier-{number}.csv" for number in count(1))
    copy = next(name for name in names if not name.exists() or name.read_bytes() == data)
    return Path(shutil.copyfile(out / GRADEBOOK, copy))


def replace_gradebook(out: Path, ledger: Ledger, table: Table) -> None:
    """Whenever this is cut short, the file is one that the ledger knows, and so shows no edits."""
    ledger.written.append(sheet_of(table))
    ledger.save(out)
    write_whole(out / GRADEBOOK, table.to_bytes())
    del ledger.written[:-1]
    ledger.save(out)


def keep_only(folder: Path, pattern: str, names: set[str]) -> None:
    # Some file systems ignore case.
    wanted = {name.casefold() for name in names}
    for path in folder.glob(pattern):
        if path.name.casefold() not in wanted:
            path.unlink()
