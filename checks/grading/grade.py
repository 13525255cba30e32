"""`tensor-course grade`: from a download to marks, feedback and a class report."""

import json
import platform
import re
import secrets
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import checks
from checks.catalog import Lesson
from checks.files import write_whole
from checks.grading import reports
from checks.grading.downloads import Submission, submissions
from checks.grading.find_answers import find_work
from checks.grading.outcome import Outcome
from checks.grading.supervisor import Limits, outcomes

#: The version of the layout of run.json, and of the saved marks.
FORMAT = 1
RECORD, GRADEBOOK, REPORT, FEEDBACK, SAVED = (
    "run.json",
    "grades.csv",
    "report.html",
    "feedback",
    ".saved",
)


@dataclass(frozen=True)
class Summary:
    rows: list[reports.Row]
    seed: int
    #: Where the earlier gradebook went, if it held something that the new one does not.
    set_aside: Path | None


def grade(
    source: Path,
    out: Path,
    lessons: Sequence[Lesson],
    seed: int | None,
    jobs: int,
    limits: Limits,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    earlier = _earlier_record(source, out)
    if seed is None:
        # Learners see seed 0.
        seed = earlier.get("seed", 1 + secrets.randbelow(10**9))
    record = {
        "format": FORMAT,
        "seed": seed,
        "lessons": [lesson.number for lesson in lessons],
        "limits": asdict(limits),
        "versions": _versions(),
    }
    with tempfile.TemporaryDirectory(prefix="submissions", ignore_cleanup_errors=True) as scratch:
        everyone = submissions(source, Path(scratch))
        _write_json(out / RECORD, record | {"gradebook": earlier.get("gradebook")})
        stop, pool = Event(), ThreadPoolExecutor(jobs)
        try:
            progress(0, len(everyone))
            futures = [
                pool.submit(_mark, submission, out / FEEDBACK / page, lessons, record, stop)
                for submission, page in zip(everyone, _page_names(everyone))
            ]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress(done, len(everyone))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    rows = [future.result() for future in futures]
    book = reports.gradebook(rows, lessons)
    set_aside = _keep_earlier(out / GRADEBOOK, earlier.get("gradebook"), book)
    write_whole(out / REPORT, reports.class_report(rows, lessons, record).encode())
    write_whole(out / GRADEBOOK, book)
    _write_json(out / RECORD, record | {"gradebook": _digest(book)})
    return Summary(rows, seed, set_aside)


def _earlier_record(source: Path, out: Path) -> dict[str, Any]:
    if out.resolve().is_relative_to(source.resolve()):
        raise ValueError(
            f"{out} is inside the submissions, which are never changed. Choose another --out."
        )
    try:
        record = json.loads((out / RECORD).read_bytes())
        if isinstance(record["seed"], int) and "versions" in record:
            return dict(record)
    except (OSError, ValueError, LookupError, TypeError):
        pass
    for name in (RECORD, GRADEBOOK, REPORT, FEEDBACK):
        if (out / name).exists():
            raise ValueError(f"{out / name} is not from an earlier run. Choose another --out.")
    return {}


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:24]


def _versions() -> dict[str, str]:
    sources = sorted(Path(checks.__file__).parent.rglob("*.py"))
    return {
        **{name: version(name) for name in ("tensor-course", "torch", "numpy")},
        "python": platform.python_version(),
        "checker": _digest(b"".join(path.read_bytes() for path in sources))[:12],
    }


def _write_json(path: Path, data: Any) -> None:
    write_whole(path, json.dumps(data, indent=1).encode() + b"\n")


def _page_names(everyone: list[Submission]) -> list[str]:
    """File names that every system accepts, and that differ by more than case."""
    names: dict[str, str] = {}
    for submission in everyone:
        stem = name = re.sub(r"[^\w ()',-]", "_", submission.student)[:60].strip() or "_"
        number = 1
        while name.casefold() in names:
            number += 1
            name = f"{stem} ({number})"
        names[name.casefold()] = f"{name}.html"
    return list(names.values())


def _mark(
    submission: Submission,
    page: Path,
    lessons: Sequence[Lesson],
    record: dict[str, Any],
    stop: Event,
) -> reports.Row:
    """Mark one student, unless this very code was marked on these terms, and write their page."""
    with tempfile.TemporaryDirectory(prefix="unpacked", ignore_cleanup_errors=True) as scratch:
        work = find_work(submission.paths, lessons, Path(scratch))
    key = _digest(json.dumps([submission.student, asdict(work), record]).encode())
    saved = page.parents[1] / SAVED / f"{key}.json"
    try:
        marked = {name: Outcome(**each) for name, each in json.loads(saved.read_bytes()).items()}
    except (OSError, ValueError):
        marked = outcomes(work, record["seed"], Limits(**record["limits"]), stop)
        _write_json(saved, {name: asdict(each) for name, each in marked.items()})
    row = reports.Row(
        submission.student, marked, work.notes_given(marked, lessons), f"{FEEDBACK}/{page.name}"
    )
    write_whole(page, reports.feedback_page(row, lessons, record).encode())
    # The cards are large, and keeping a whole class's would let memory grow with it.
    return replace(
        row, outcomes={name: replace(each, card="", code="") for name, each in marked.items()}
    )


def _keep_earlier(gradebook: Path, digest: str | None, new: bytes) -> Path | None:
    """Set a gradebook aside if it was edited, or has a student or an exercise that `new` lacks."""
    old = gradebook.read_bytes() if gradebook.exists() else new
    if old == new or (_digest(old) == digest and reports.labels(old) <= reports.labels(new)):
        return None
    names = (gradebook.with_stem(f"{gradebook.stem}-earlier-{number}") for number in count(1))
    return gradebook.rename(next(name for name in names if not name.exists()))
