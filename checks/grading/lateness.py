"""Decide which of a student's files are late, and which marks lose the late penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from checks.catalog import Course
from checks.grading.downloads import Submission
from checks.grading.find_answers import is_late
from checks.grading.gradebook import EXTENSION, LATE, GradebookRow
from checks.grading.ledger import StudentRecord
from checks.grading.names import parse_system_name
from checks.grading.outcome import Outcome
from checks.grading.roster import Roster
from checks.grading.submitted_code import CodeFile, SubmittedCode
from checks.grading.work_store import WorkStore

#: A function that marks some code by a course's rules, and returns the student's row for it.
MarkCode = Callable[[SubmittedCode, Course], GradebookRow]


@dataclass(frozen=True)
class _DatedWork:
    """A student's code, in which each file's `late` flag is final."""

    code: SubmittedCode
    #: The files that the student handed in. After a regrade, they are not those of `code`.
    handed_in: list[CodeFile]

    @property
    def is_late(self) -> bool:
        return any(file.late for file in self.code.files)


def record_late_uploads(student: StudentRecord, roster: Roster) -> None:
    """Remember what Moodle's worksheet says. It describes only the student's newest upload."""
    entries = roster.entries_for(student) if student.system == roster.system else []
    if not entries:
        return
    # A team is on time if one member has an extension that covers its work.
    if not all(entry.lateness for entry in entries):
        student.late_uploads = []
        return
    stored = student.sent.values()
    # Release 0.2 did not record which work is the newest upload.
    newest = [student.uploaded] if student.uploaded in stored else stored
    student.late_uploads = [each for each in stored if each in (*student.late_uploads, *newest)]


def is_late_upload(
    student: StudentRecord, submission: Submission, course: Course, roster: Roster | None
) -> bool:
    """Whether the course system says that a student's newest upload is late."""
    entries = roster.entries_for(student) if roster and submission.system == roster.system else []
    if entries and all(entry.lateness for entry in entries):
        return True
    return any(is_late(item, course) for item in submission.items)


def mark_with_late_policy(
    student: StudentRecord, store: WorkStore, course: Course, mark: MarkCode
) -> GradebookRow:
    """Mark a student's work, by the course's rules for late work and the instructor's decision."""
    work = _dated_work(student, store, course)
    # The flags have taken the deadline into account. A regrade counts even if late work does not.
    rules = replace(course, due=None)
    if student.regraded and course.attempts == "on time":
        rules = replace(rules, attempts="best")
    row = replace(mark(work.code, rules), late=work.is_late)
    if not work.is_late or not course.late_penalty or rules.attempts == "on time":
        return row

    on_time = _on_time_outcomes(row, work, rules, mark)
    outcomes = dict(row.outcomes)
    penalised = set()
    for name, outcome in row.outcomes.items():
        rival = on_time.get(name)
        if rival and student.regraded and rival.rank >= outcome.rank:
            # A regrade replaces the earlier work, so that work can only excuse it from the penalty.
            continue
        if rival and _counts_instead(rival, outcome, course.late_penalty):
            outcomes[name] = rival
        elif outcome.share:
            penalised.add(name)
    return replace(row, outcomes=outcomes, penalised=frozenset(penalised))


def _counts_instead(on_time: Outcome, with_late_files: Outcome, penalty: float) -> bool:
    """Return whether an outcome from the files that came on time earns at least as much."""
    if with_late_files.share is None:
        return on_time.share == 1
    if on_time.share is None:
        # It might have passed, so the mark is unknown.
        return True
    return on_time.share > 0 and on_time.share >= with_late_files.share * (1 - penalty)


def _on_time_outcomes(
    row: GradebookRow, work: _DatedWork, rules: Course, mark: MarkCode
) -> dict[str, Outcome]:
    """Mark the files that came on time by themselves, for the exercises where they still count."""

    def outcomes_of(files: list[CodeFile]) -> dict[str, Outcome]:
        return dict(mark(SubmittedCode(files), rules).outcomes) if files else {}

    on_time = [file for file in work.handed_in if not file.late]
    outcomes = outcomes_of(on_time)
    if rules.attempts != "latest" or not on_time:
        return outcomes
    # A late file replaces the dated files before it. Work with no date always counts.
    late_labels = {file.label for file in work.handed_in if file.late}
    undated = outcomes_of([file for file in on_time if not (file.time or file.upload)])
    newest = outcomes_of(work.handed_in) if row.student.regraded else row.outcomes
    for name, outcome in newest.items():
        if outcome.origin in late_labels:
            outcomes.pop(name, None)
            if name in undated:
                outcomes[name] = undated[name]
    return outcomes


def _dated_work(student: StudentRecord, store: WorkStore, course: Course) -> _DatedWork:
    code = store.load(student.work)
    decision = student.typed.get("late", "")
    if decision in (EXTENSION, LATE):
        code.files = [replace(file, late=decision == LATE) for file in code.files]
        return _DatedWork(code, handed_in=[])

    sent_files: list[CodeFile] = []
    for work_digest in student.sent.values():
        for file in store.load(work_digest).files:
            late = work_digest in student.late_uploads or is_late(file, course)
            sent_files.append(replace(file, late=late))
    on_time = [file for file in sent_files if not file.late]
    any_was_late = len(on_time) < len(sent_files)

    def counts_as_late(file: CodeFile) -> bool:
        if student.regraded:
            # These files have no date, so they are as late as the work that they replace.
            return any_was_late or _is_named_as_late(file)
        return replace(file, late=False) not in on_time

    code.files = [replace(file, late=counts_as_late(file)) for file in code.files]
    return _DatedWork(code, sent_files)


def _is_named_as_late(file: CodeFile) -> bool:
    item = parse_system_name(Path(Path(file.label).name), is_folder=False)
    return item is not None and item.late
