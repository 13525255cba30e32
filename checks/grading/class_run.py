"""One run on a marks folder: store the submitted code, mark what is new, and write the results."""

import os
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from checks.catalog import Course, did_you_mean
from checks.files import is_disk_error, remove_tree, scratch_folder, write_atomically
from checks.grading import folder, reports
from checks.grading.changes import (
    record_changes,
    report_owners,
    report_removed_work,
    report_unreadable_times,
)
from checks.grading.copying import likely_copying
from checks.grading.downloads import Submission
from checks.grading.feedback_upload import feedback_file
from checks.grading.find_answers import find_answers
from checks.grading.folder_layout import (
    FEEDBACK_DIR,
    GRADEBOOK_FILE,
    REPORT_FILE,
    RUN_RECORD_FILE,
    STAGING_DIR,
    UPLOAD_CSV,
    UPLOAD_ZIP,
    RunRecord,
    digest,
    write_json,
)
from checks.grading.gradebook import GradebookRow, gradebook_table
from checks.grading.lateness import is_late_upload, mark_with_late_policy, record_late_uploads
from checks.grading.ledger import StudentRecord
from checks.grading.marking import Grader
from checks.grading.names import normalize_name
from checks.grading.outcome import Outcome
from checks.grading.outcome_cache import OutcomeCache
from checks.grading.owners import assign_owners, describe_doubtful_matches, find_student
from checks.grading.roster import Roster
from checks.grading.submitted_code import SubmittedCode, read_submission
from checks.grading.uploads import fill_in
from checks.grading.work_store import WorkStore
from checks.runtime.deadline import TimeLimitExceeded, run_with_time_limit
from checks.runtime.frames import error_text

TaskInput = TypeVar("TaskInput")
TaskOutput = TypeVar("TaskOutput")
#: A function that is called with the number of students marked so far, and the size of the class.
StudentsDoneCallback = Callable[[int, int], None]

#: The time limit for reading or parsing a submission is the limit for one exercise plus this.
EXTRA_READING_SECONDS = 5


@dataclass(frozen=True)
class _StoredWork:
    digest: str
    saved_passes: set[str]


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
        self,
        out: Path,
        course: Course,
        roster: Roster | None,
        record: RunRecord,
        grader: Grader,
        jobs: int,
    ) -> None:
        self.notices = reports.Notices(unenforced_limits=grader.unenforced_limits())
        self._out = out
        self._course = course
        self._record = record
        self._grader = grader
        self._jobs = jobs
        self._roster = roster
        self._dropped_students: list[StudentRecord] = []
        self._store = WorkStore(out)
        settings = [record["seed"], record["limits"], record["versions"]]
        self._cache = OutcomeCache(out, grader, [*settings, self.notices.unenforced_limits])
        self._ledger = folder.open_ledger(out, self.notices)
        self._gradebook_at_start = self._read_gradebook()
        write_json(out / RUN_RECORD_FILE, record)

    def add_class(self, source: Path, submissions: list[Submission]) -> None:
        """Store the submissions from `source`, and join each to the student's other work."""
        earlier_students = set(self._ledger.present_students)
        source_digest = digest(os.fsencode(source.resolve()))
        work = assign_owners(submissions, self._ledger, self._roster, source_digest)
        stored = dict(zip(work, self._map_in_parallel(self._store_submission, list(work.values()))))
        for student, submission in work.items():
            # A download has only the newest upload. A late one must not replace what came on time.
            is_late = is_late_upload(student, submission, self._course, self._roster)
            if is_late and self._course.attempts != "latest":
                student.keep_earlier_work(source_digest, stored[student].digest)
        report_removed_work(self._ledger, source_digest, work, self.notices)
        if self._course.due:
            report_unreadable_times(work, self.notices)
        with_digests = {student: (work[student], stored[student].digest) for student in work}
        self._dropped_students = self._ledger.record_source(source_digest, with_digests)
        for student, each in stored.items():
            student.record_saved_passes(each.digest, each.saved_passes)
        for student in self._ledger.present_students:
            if student.sent and not student.regraded:
                student.work = self._store.combine(list(student.sent.values()))
        report_owners(work, self._ledger, earlier_students, self._roster is not None, self.notices)

    def add_regrade(self, submission: Submission) -> None:
        """Store one student's submission, in place of all their other work."""
        name = submission.name
        student = find_student(name, self._ledger, self._roster)
        if student is None:
            if labels := [each.label for each in self._ledger.present_students]:
                suggestion = did_you_mean(name, labels)
                self.notices.problems.append(f"{name} is new to this class.{suggestion}")
            student = self._ledger.add_student(name)
        stored = self._store_submission(submission)
        student.work = stored.digest
        student.regraded = True
        student.record_saved_passes(stored.digest, stored.saved_passes)

    def mark_class(self, progress: StudentsDoneCallback) -> list[GradebookRow]:
        """Mark every student, write all the results, and return the gradebook's rows."""
        students = self._ledger.present_students
        self.notices.problems += describe_doubtful_matches(self._ledger, self._roster)
        if self._roster:
            for student in students:
                record_late_uploads(student, self._roster)
        pages = dict(zip(students, reports.feedback_page_paths(students)))
        marked = self._map_in_parallel(
            lambda student: self._mark_and_stage(student, pages[student]), students, progress
        )
        rows = [each.row for each in marked]
        if self._read_gradebook() != self._gradebook_at_start:
            raise ValueError(
                f"{self._out / GRADEBOOK_FILE} was edited during this run. "
                "Run it again, which will be quick."
            )
        self._record_changes(rows)
        self._look_for_copying(rows)
        if self._roster:
            self._write_uploads(self._roster, marked)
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

    def _store_submission(self, submission: Submission) -> _StoredWork:
        """Read a submission's code into the marks folder."""
        try:
            with scratch_folder() as scratch:
                code = self._with_reading_limit(lambda: read_submission(submission, scratch))
        except (Exception, TimeLimitExceeded) as error:
            label = "the submission"
            code = SubmittedCode(
                notes=[_describe_failure(error)], damaged=[label], not_their_fault=[label]
            )
        return _StoredWork(self._store.save(code), code.saved_passes)

    # Marking one student

    def _mark_and_stage(self, student: StudentRecord, page: str) -> _MarkedStudent:
        """Mark a student, and write their feedback into the staging folder.

        The old page is not replaced yet, so it still matches the old gradebook if the run stops.
        """
        row = GradebookRow(student, self._course, page)
        if student.work:
            try:
                row = self._mark_student(row)
            except (Exception, TimeLimitExceeded) as error:
                ungraded = Outcome("ungraded", f"{_describe_failure(error)}.")
                row = replace(row, outcomes=dict.fromkeys(self._course.exercises, ungraded))
        if not self._record.get("repairs"):
            row = _without_repairs(row)

        html = reports.feedback_page(row, self._record).encode()
        write_atomically(self._out / STAGING_DIR / page, html)
        upload = feedback_file(row, html) if self._roster else None
        if upload:
            write_atomically(self._staged_upload_path(row), upload.data)
        return _MarkedStudent(_without_feedback(row), upload.name if upload else "")

    def _staged_upload_path(self, row: GradebookRow) -> Path:
        return self._out / STAGING_DIR / f"{row.page}.returned"

    def _mark_student(self, row: GradebookRow) -> GradebookRow:
        """Return the row with its outcomes and notes filled in."""

        def mark(code: SubmittedCode, rules: Course) -> GradebookRow:
            answers = self._with_reading_limit(lambda: find_answers(code, rules))
            outcomes = self._cache.mark(row.student.label, answers)
            return replace(
                row,
                outcomes=answers.final_outcomes(outcomes),
                concerns=answers.notes,
                choice_notes=answers.choice_notes(outcomes, rules),
            )

        return mark_with_late_policy(row.student, self._store, self._course, mark)

    # Writing the results

    def _read_gradebook(self) -> bytes | None:
        path = self._out / GRADEBOOK_FILE
        return path.read_bytes() if path.exists() else None

    def _record_changes(self, rows: list[GradebookRow]) -> None:
        """Report what differs from the last run, and back up the old gradebook if anything does."""
        has_changed = record_changes(self._ledger, rows, self._dropped_students, self.notices)
        if has_changed and self._gradebook_at_start is not None:
            folder.back_up_gradebook(self._out, self.notices)

    def _look_for_copying(self, rows: list[GradebookRow]) -> None:
        students = [row.student for row in rows if row.student.work]
        work = ((student.label, self._store.load(student.work)) for student in students)
        outcomes = {row.student.label: row.outcomes for row in rows}
        self.notices.copying = likely_copying(work, self._course, outcomes)

    def _write_uploads(self, roster: Roster, marked: list[_MarkedStudent]) -> None:
        """Write upload.csv and upload.zip, which go back into Canvas or Moodle."""
        table = fill_in(roster, [each.row for each in marked], self._course, self.notices)
        write_atomically(self._out / UPLOAD_CSV, table.to_bytes())

        left_out = []
        staged_zip = self._out / STAGING_DIR / UPLOAD_ZIP
        with zipfile.ZipFile(staged_zip, "w", zipfile.ZIP_DEFLATED) as archive:
            for each in marked:
                if each.row.held_overrides:
                    continue
                if each.upload_name:
                    path = self._staged_upload_path(each.row)
                    archive.write(path, normalize_name(each.upload_name))
                elif each.row.has_marks:
                    left_out.append(each.row.student.label)
        staged_zip.replace(self._out / UPLOAD_ZIP)
        if left_out:
            self.notices.problems.append(
                f"{UPLOAD_ZIP} has nothing for {'; '.join(left_out)}, as the course system has "
                f"nowhere to attach it. Send them their pages, from the folder {FEEDBACK_DIR}."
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
        students = self._ledger.students
        self._store.keep_only(
            work for each in students for work in (each.work, *each.sent.values())
        )
        self._cache.delete_unused()
        remove_tree(self._out / STAGING_DIR)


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
