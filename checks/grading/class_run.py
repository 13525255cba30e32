"""One run on a marks folder: take in the work, mark what is new, and write the whole class out."""

import json
import os
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from checks.catalog import Course, nearest
from checks.files import is_disk_fault, remove_tree, scratch_folder, write_whole
from checks.grading import folder, reports
from checks.grading.changes import note_changes
from checks.grading.downloads import Submission, readable
from checks.grading.feedback_upload import returned_file
from checks.grading.find_answers import find_work, is_late
from checks.grading.gradebook import Row, gradebook
from checks.grading.ledger import (
    FEEDBACK,
    GRADEBOOK,
    MARKS,
    RECORD,
    REPORT,
    SAVED,
    WORK,
    Student,
    digest,
    write_json,
)
from checks.grading.marking import Marker
from checks.grading.outcome import MISHAPS, Outcome
from checks.grading.roster import Roster
from checks.grading.submitted_code import HandedIn, read
from checks.runtime.deadline import TooSlow, within
from checks.runtime.frames import error_text

Result = TypeVar("Result")
STAGED = f"{SAVED}/staged"
Progress = Callable[[int, int], None]


class ClassRun:
    def __init__(
        self, out: Path, course: Course, record: dict[str, Any], marker: Marker, jobs: int
    ) -> None:
        self.out, self.course, self.record, self.marker, self.jobs = (
            out,
            course,
            record,
            marker,
            jobs,
        )
        self.notices = reports.Notices(marker.gaps())
        self._kept: list[Path] = []
        self._gone: list[Student] = []
        #: The names of the saved marks that are still in use.
        self._saved: set[str] = set()
        self.ledger = folder.opened_ledger(out, self._kept)
        self._opened = self._gradebook()
        write_json(out / RECORD, record)

    def take_class(self, source: Path, found: list[Submission]) -> None:
        works = self._for_each(self._stored, found)
        place = digest(os.fsencode(source.resolve()))
        self._gone = self.ledger.take_class(place, list(zip(found, works)))
        for student in (each for each in self.ledger.present if each.sent and not each.regraded):
            *earlier, student.work = student.sent.values()
            if earlier:
                student.work = self._kept_as(
                    self._loaded(student.work).after(map(self._loaded, earlier))
                )

    def take_one(self, submission: Submission) -> None:
        labels, name = [each.label for each in self.ledger.present], submission.student
        if labels and not self.ledger.named(name):
            self.notices.problems.append(f"{name} is new to this class.{nearest(name, labels)}")
        self.ledger.take_one(name, self._stored(submission))

    def mark(self, roster: Roster | None, progress: Progress) -> list[Row]:
        out, ledger, students = self.out, self.ledger, self.ledger.present
        pages = dict(zip(students, reports.page_names(students)))
        marked = self._for_each(lambda s: self._published(s, pages[s], roster), students, progress)
        rows = [row for row, _ in marked]
        if self._gradebook() != self._opened:
            raise ValueError(
                f"{out / GRADEBOOK} was edited during this run. Run it again, which will be quick."
            )
        if note_changes(ledger, rows, self._gone, self.notices) and self._opened is not None:
            self._kept.append(folder.keep_gradebook(out))
        for name in dict.fromkeys(path.name for path in self._kept):
            self.notices.said.append(f"The earlier gradebook is kept as {name}.")
        if roster:
            self._write_uploads(roster, marked)
        table = gradebook(rows, self.course, ledger.own_columns)
        folder.replace_gradebook(out, ledger, table)
        (out / FEEDBACK).mkdir(exist_ok=True)
        for row in rows:
            (out / STAGED / row.page).replace(out / row.page)
        folder.keep_only(out / FEEDBACK, "*.html", {Path(row.page).name for row in rows})
        report = reports.class_report(rows, self.course, self.record, self.notices)
        write_whole(out / REPORT, report.encode())
        write_json(out / RECORD, self.record | {"gradebook": digest(table.to_bytes())})
        works = (each for s in ledger.students for each in (s.work, *s.sent.values()))
        folder.keep_only(out / WORK, "*.json", {f"{each}.json" for each in works})
        folder.keep_only(out / MARKS, "*.json", self._saved)
        remove_tree(out / STAGED)
        return rows

    def _gradebook(self) -> bytes | None:
        return (self.out / GRADEBOOK).read_bytes() if (self.out / GRADEBOOK).exists() else None

    def _for_each(
        self, work: Callable[[Any], Result], items: Sequence[Any], progress: Progress | None = None
    ) -> list[Result]:
        pool = ThreadPoolExecutor(self.jobs)
        try:
            futures = [pool.submit(work, each) for each in items]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                if progress:
                    progress(done, len(items))
        except BaseException:
            self.marker.terms.stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    def _stored(self, submission: Submission) -> str:
        """Read a submission into the folder, and give its digest."""
        try:
            with scratch_folder() as scratch:
                handed = within(self._reading_seconds, lambda: read(submission, scratch), True)
        except (Exception, TooSlow) as error:
            what = "the submission"
            handed = HandedIn([], [_fault(error)], [what], [what])
        return self._kept_as(handed)

    def _loaded(self, work: str) -> HandedIn:
        return HandedIn.from_bytes((self.out / WORK / f"{work}.json").read_bytes())

    def _kept_as(self, handed: HandedIn) -> str:
        data = handed.to_bytes()
        if not (path := self.out / WORK / f"{digest(data)}.json").exists():
            write_whole(path, data)
        return path.stem

    @property
    def _reading_seconds(self) -> float:
        # The clock is the whole process's, which the other students share.
        return (self.marker.terms.limits.seconds + 5) * self.jobs

    def _published(self, student: Student, page: str, roster: Roster | None) -> tuple[Row, str]:
        """Mark a student and make their page. Give their row, and the name of a file to return."""
        row = Row(student, self.course, {}, [], [], False, page)
        try:
            row = (
                self._marked(row, bool(roster and roster.is_late(student))) if student.work else row
            )
        except (Exception, TooSlow) as error:
            failed = Outcome("ungraded", f"{_fault(error)}.")
            row = replace(row, outcomes=dict.fromkeys(self.course.exercises, failed))
        if not self.record.get("repairs"):
            row = replace(row, outcomes={n: replace(o, repair="") for n, o in row.outcomes.items()})
        # Pages are staged, so that a run which is cut short leaves those that match the gradebook.
        html = reports.feedback_page(row, self.record).encode()
        write_whole(self.out / STAGED / page, html)
        name, data = (returned_file(row, html) if roster else None) or ("", b"")
        if name:
            write_whole(self.out / STAGED / f"{page}.returned", data)
        # The cards are large, and keeping a whole class's would let memory grow with it.
        light = {
            n: replace(each, card="", text="", code="", repair="")
            for n, each in row.outcomes.items()
        }
        return replace(row, outcomes=light), name

    def _marked(self, row: Row, late: bool) -> Row:
        """The answers are run, unless this very code was marked on these terms."""
        handed = self._loaded(row.student.work)
        handed.files = [replace(each, late=each.late or late) for each in handed.files]
        work = within(self._reading_seconds, lambda: find_work(handed, self.course), True)
        terms = [self.record[each] for each in ("seed", "limits", "versions")], self.notices.gaps
        key = digest(json.dumps([row.student.label, asdict(work), terms]).encode())
        saved, known = self.out / MARKS / f"{key}.json", {}
        self._saved.add(saved.name)
        with suppress(OSError, ValueError, TypeError):
            known = {name: Outcome(**each) for name, each in json.loads(saved.read_bytes()).items()}
        left = replace(work, tries=[each for each in work.tries if each.exercise not in known])
        marked = self.marker.outcomes(left) | known
        if (
            sure := {n: asdict(o) for n, o in marked.items() if o.state not in MISHAPS}
        ).keys() - known:
            write_json(saved, sure)
        late = late or any(is_late(each, self.course) for each in handed.files)
        choices = work.choices(marked, self.course)
        return replace(
            row, outcomes=work.final(marked), concerns=work.notes, choices=choices, late=late
        )

    def _write_uploads(self, roster: Roster, marked: list[tuple[Row, str]]) -> None:
        upload = roster.filled([row for row, _ in marked], self.course)
        write_whole(self.out / folder.UPLOAD, upload.data)
        self.notices.said += upload.said
        self.notices.problems += upload.problems
        with zipfile.ZipFile(
            self.out / STAGED / folder.RETURNS, "w", zipfile.ZIP_DEFLATED
        ) as packed:
            for row, name in marked:
                if name:
                    packed.write(self.out / STAGED / f"{row.page}.returned", readable(name))
        (self.out / STAGED / folder.RETURNS).replace(self.out / folder.RETURNS)
        if names := [row.student.label for row, name in marked if not name]:
            self.notices.problems.append(
                f"{folder.RETURNS} has nothing for {'; '.join(names)}, as the system has no "
                "file of theirs to answer. Send them their pages."
            )


def _fault(error: BaseException) -> str:
    if isinstance(error, TooSlow):
        return "It took too long to read"
    if is_disk_fault(error):
        return f"There was a disk error on this machine: {getattr(error, 'strerror', '')}"
    return f"The grader failed on it: {error_text(error)}"
