"""One run on a marks folder: store the submitted code, mark what is new, and write the results."""

import json
import os
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from checks.catalog import Course, did_you_mean
from checks.files import is_disk_error, remove_tree, scratch_folder, write_atomically
from checks.grading import folder, reports
from checks.grading.changes import record_changes
from checks.grading.downloads import Submission
from checks.grading.feedback_upload import feedback_file
from checks.grading.find_answers import StudentAnswers, find_answers, is_late
from checks.grading.folder_layout import (
    FEEDBACK_DIR,
    GRADEBOOK_FILE,
    OUTCOME_CACHE_DIR,
    REPORT_FILE,
    RUN_RECORD_FILE,
    STAGING_DIR,
    UPLOAD_CSV,
    UPLOAD_ZIP,
    WORK_DIR,
    RunRecord,
    digest,
    write_json,
)
from checks.grading.gradebook import GradebookRow, gradebook_table
from checks.grading.ledger import StudentRecord
from checks.grading.marking import Grader
from checks.grading.names import normalize_name
from checks.grading.outcome import TRANSIENT_STATES, Outcome
from checks.grading.roster import Roster
from checks.grading.submitted_code import SubmittedCode, read_submission
from checks.runtime.deadline import TimeLimitExceeded, run_with_time_limit
from checks.runtime.frames import error_text

TaskInput = TypeVar("TaskInput")
TaskOutput = TypeVar("TaskOutput")
#: A function that is called with the number of students marked so far, and the size of the class.
StudentsDoneCallback = Callable[[int, int], None]

#: The time limit for reading or parsing a submission is the limit for one exercise plus this.
EXTRA_READING_SECONDS = 5


@dataclass(frozen=True)
class _MarkedStudent:
    row: GradebookRow
    #: The name of the student's feedback file in upload.zip, or "" if there is no such file.
    upload_name: str


class ClassRun:
    """Updates the marks folder `out`, which the caller must have locked.

    Call `add_class` or `add_regrade` first, and then `mark_class`.
    """

    def __init__(
        self, out: Path, course: Course, record: RunRecord, grader: Grader, jobs: int
    ) -> None:
        self.notices = reports.Notices(unenforced_limits=grader.unenforced_limits())
        self._out = out
        self._course = course
        self._record = record
        self._grader = grader
        self._jobs = jobs
        self._dropped_students: list[StudentRecord] = []
        self._cache_files_in_use: set[str] = set()
        self._ledger, self._gradebook_backups = folder.open_ledger(out)
        self._gradebook_at_start = self._read_gradebook()
        write_json(out / RUN_RECORD_FILE, record)

    def add_class(self, source: Path, submissions: list[Submission]) -> None:
        """Store the submissions from `source`, and join each to the student's other work."""
        work_digests = self._map_in_parallel(self._store_submission, submissions)
        source_digest = digest(os.fsencode(source.resolve()))
        self._dropped_students = self._ledger.record_source(
            source_digest, list(zip(submissions, work_digests))
        )
        for student in self._ledger.present_students:
            if student.sent and not student.regraded:
                student.work = self._combine_work(list(student.sent.values()))

    def add_regrade(self, submission: Submission) -> None:
        """Store one student's submission, in place of all their other work."""
        name = submission.label
        labels = [student.label for student in self._ledger.present_students]
        if labels and not self._ledger.find_student(name):
            self.notices.problems.append(
                f"{name} is new to this class.{did_you_mean(name, labels)}"
            )
        self._ledger.record_regrade(name, self._store_submission(submission))

    def mark_class(
        self, roster: Roster | None, progress: StudentsDoneCallback
    ) -> list[GradebookRow]:
        """Mark every student, write all the results, and return the gradebook's rows."""
        students = self._ledger.present_students
        pages = dict(zip(students, reports.feedback_page_paths(students)))
        marked = self._map_in_parallel(
            lambda student: self._mark_and_stage(student, pages[student], roster),
            students,
            progress,
        )
        rows = [each.row for each in marked]
        if self._read_gradebook() != self._gradebook_at_start:
            raise ValueError(
                f"{self._out / GRADEBOOK_FILE} was edited during this run. "
                "Run it again, which will be quick."
            )
        self._record_changes(rows)
        if roster:
            self._write_uploads(roster, marked)
        self._write_results(rows)
        self._delete_unused_files()
        return rows

    def _map_in_parallel(
        self,
        task: Callable[[TaskInput], TaskOutput],
        inputs: Sequence[TaskInput],
        progress: StudentsDoneCallback | None = None,
    ) -> list[TaskOutput]:
        """Run `task` on each input in threads. An error or an interruption stops every worker."""
        pool = ThreadPoolExecutor(self._jobs)
        try:
            futures = [pool.submit(task, each) for each in inputs]
            for done, future in enumerate(as_completed(futures), start=1):
                # This raises a task's error at once, without waiting for the other tasks.
                future.result()
                if progress:
                    progress(done, len(inputs))
        except BaseException:
            self._grader.worker_options.stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    # Storing the students' code

    def _with_reading_limit(self, task: Callable[[], TaskOutput]) -> TaskOutput:
        """Run a task that reads a student's code. It may raise `TimeLimitExceeded`."""
        seconds = self._grader.worker_options.limits.seconds + EXTRA_READING_SECONDS
        # The clock counts the CPU time of all the threads together, so the limit grows with them.
        return run_with_time_limit(seconds * self._jobs, task, cpu_time=True)

    def _store_submission(self, submission: Submission) -> str:
        """Read a submission's code into the marks folder, and return its digest."""
        try:
            with scratch_folder() as scratch:
                code = self._with_reading_limit(lambda: read_submission(submission, scratch))
        except (Exception, TimeLimitExceeded) as error:
            label = "the submission"
            code = SubmittedCode(
                notes=[_describe_failure(error)], damaged=[label], not_their_fault=[label]
            )
        return self._save_work(code)

    def _combine_work(self, work_digests: list[str]) -> str:
        """Merge a student's stored submissions, given the oldest first. Return the new digest."""
        *earlier, newest = work_digests
        if not earlier:
            return newest
        earlier_code = [self._load_work(work_digest) for work_digest in earlier]
        return self._save_work(self._load_work(newest).with_earlier_files(earlier_code))

    def _load_work(self, work_digest: str) -> SubmittedCode:
        return SubmittedCode.from_bytes(self._work_path(work_digest).read_bytes())

    def _save_work(self, code: SubmittedCode) -> str:
        data = code.to_bytes()
        work_digest = digest(data)
        path = self._work_path(work_digest)
        if not path.exists():
            write_atomically(path, data)
        return work_digest

    def _work_path(self, work_digest: str) -> Path:
        return self._out / WORK_DIR / f"{work_digest}.json"

    # Marking one student

    def _mark_and_stage(
        self, student: StudentRecord, page: str, roster: Roster | None
    ) -> _MarkedStudent:
        """Mark a student, and write their feedback into the staging folder.

        The old page is not replaced yet, so it still matches the old gradebook if the run stops.
        """
        row = GradebookRow(student, self._course, page)
        if student.work:
            try:
                row = self._mark_student(row, roster)
            except (Exception, TimeLimitExceeded) as error:
                ungraded = Outcome("ungraded", f"{_describe_failure(error)}.")
                row = replace(row, outcomes=dict.fromkeys(self._course.exercises, ungraded))
        if not self._record.get("repairs"):
            row = _without_repairs(row)

        html = reports.feedback_page(row, self._record).encode()
        write_atomically(self._out / STAGING_DIR / page, html)
        upload = feedback_file(row, html) if roster else None
        if upload:
            write_atomically(self._staged_upload_path(row), upload.data)
        return _MarkedStudent(_without_feedback(row), upload.name if upload else "")

    def _staged_upload_path(self, row: GradebookRow) -> Path:
        return self._out / STAGING_DIR / f"{row.page}.returned"

    def _mark_student(self, row: GradebookRow, roster: Roster | None) -> GradebookRow:
        """Return the row with its outcomes and notes filled in."""
        late_in_roster = roster is not None and roster.is_late(row.student)
        code = self._load_work(row.student.work)
        if late_in_roster:
            code.files = [replace(file, late=True) for file in code.files]
        answers = self._with_reading_limit(lambda: find_answers(code, self._course))
        outcomes = self._mark_with_cache(row.student, answers)
        return replace(
            row,
            outcomes=answers.final_outcomes(outcomes),
            concerns=answers.notes,
            choice_notes=answers.choice_notes(outcomes, self._course),
            late=late_in_roster or any(is_late(file, self._course) for file in code.files),
        )

    def _mark_with_cache(
        self, student: StudentRecord, answers: StudentAnswers
    ) -> dict[str, Outcome]:
        """Run only the answers that have not been marked before with the same code and settings."""
        path = self._cache_path(student, answers)
        self._cache_files_in_use.add(path.name)
        cached = _read_cached_outcomes(path)
        unmarked = [each for each in answers.candidates if each.exercise not in cached]
        outcomes = self._grader.mark(replace(answers, candidates=unmarked)) | cached

        cacheable = {
            name: asdict(outcome)
            for name, outcome in outcomes.items()
            if outcome.state not in TRANSIENT_STATES
        }
        if any(name not in cached for name in cacheable):
            write_json(path, cacheable)
        return outcomes

    def _cache_path(self, student: StudentRecord, answers: StudentAnswers) -> Path:
        """Return a path whose name is a digest of everything that the outcomes depend on."""
        settings = [self._record["seed"], self._record["limits"], self._record["versions"]]
        key = [student.label, asdict(answers), settings, self.notices.unenforced_limits]
        return self._out / OUTCOME_CACHE_DIR / f"{digest(json.dumps(key).encode())}.json"

    # Writing the results

    def _read_gradebook(self) -> bytes | None:
        path = self._out / GRADEBOOK_FILE
        return path.read_bytes() if path.exists() else None

    def _record_changes(self, rows: list[GradebookRow]) -> None:
        """Report what differs from the last run, and back up the old gradebook if anything does."""
        has_changed = record_changes(self._ledger, rows, self._dropped_students, self.notices)
        if has_changed and self._gradebook_at_start is not None:
            self._gradebook_backups.append(folder.back_up_gradebook(self._out))
        for backup in dict.fromkeys(self._gradebook_backups):
            self.notices.messages.append(f"The earlier gradebook is kept as {backup.name}.")

    def _write_uploads(self, roster: Roster, marked: list[_MarkedStudent]) -> None:
        """Write upload.csv and upload.zip, which go back into Canvas or Moodle."""
        table = roster.fill_in([each.row for each in marked], self._course, self.notices)
        write_atomically(self._out / UPLOAD_CSV, table.to_bytes())

        left_out = []
        staged_zip = self._out / STAGING_DIR / UPLOAD_ZIP
        with zipfile.ZipFile(staged_zip, "w", zipfile.ZIP_DEFLATED) as archive:
            for each in marked:
                if each.upload_name:
                    path = self._staged_upload_path(each.row)
                    archive.write(path, normalize_name(each.upload_name))
                else:
                    left_out.append(each.row.student.label)
        staged_zip.replace(self._out / UPLOAD_ZIP)
        if left_out:
            self.notices.problems.append(
                f"{UPLOAD_ZIP} has nothing for {'; '.join(left_out)}, as the system has no "
                "file of theirs to answer. Send them their pages."
            )

    def _write_results(self, rows: list[GradebookRow]) -> None:
        """Write the gradebook, then the feedback pages and the report, and run.json last."""
        out = self._out
        table = gradebook_table(rows, self._course, self._ledger.own_columns)
        folder.replace_gradebook(out, self._ledger, table)

        (out / FEEDBACK_DIR).mkdir(exist_ok=True)
        for row in rows:
            (out / STAGING_DIR / row.page).replace(out / row.page)
        page_names = {Path(row.page).name for row in rows}
        folder.delete_all_except(out / FEEDBACK_DIR, "*.html", page_names)

        report = reports.class_report(rows, self._course, self._record, self.notices)
        write_atomically(out / REPORT_FILE, report.encode())
        write_json(out / RUN_RECORD_FILE, self._record | {"gradebook": digest(table.to_bytes())})

    def _delete_unused_files(self) -> None:
        work_files = set()
        for student in self._ledger.students:
            for work_digest in (student.work, *student.sent.values()):
                work_files.add(self._work_path(work_digest).name)
        folder.delete_all_except(self._out / WORK_DIR, "*.json", work_files)
        folder.delete_all_except(self._out / OUTCOME_CACHE_DIR, "*.json", self._cache_files_in_use)
        remove_tree(self._out / STAGING_DIR)


def _read_cached_outcomes(path: Path) -> dict[str, Outcome]:
    """Read outcomes by exercise. A file that is missing or damaged gives none."""
    try:
        return {name: Outcome(**fields) for name, fields in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, TypeError):
        return {}


def _without_repairs(row: GradebookRow) -> GradebookRow:
    outcomes = {name: replace(outcome, repair="") for name, outcome in row.outcomes.items()}
    return replace(row, outcomes=outcomes)


def _without_feedback(row: GradebookRow) -> GradebookRow:
    """Drop the large texts that only the student's page needs, so that memory use stays low."""
    outcomes = {
        name: replace(outcome, card="", text="", code="", repair="")
        for name, outcome in row.outcomes.items()
    }
    return replace(row, outcomes=outcomes)


def _describe_failure(error: BaseException) -> str:
    """Say why the grader could not read or mark a submission."""
    if isinstance(error, TimeLimitExceeded):
        return "It took too long to read"
    if isinstance(error, OSError) and is_disk_error(error):
        return f"There was a disk error on this machine: {error.strerror}"
    return f"The grader failed on it: {error_text(error)}"
