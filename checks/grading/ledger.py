"""What a marks folder remembers between runs: the students, their work, and the overrides.

An override is a mark that the instructor typed into the gradebook. A source is a folder or a zip
of submissions that was given to `grade`. One class can have several sources, such as the download
and a folder of late work.
"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from checks.grading.downloads import Submission
from checks.grading.folder_layout import LEDGER_FILE, write_json
from checks.grading.names import name_with_id

#: The version of the layout of class.json.
LEDGER_FORMAT = 1
#: The cells of a gradebook, by the student's label and then by the column's heading.
GradebookCells = dict[str, dict[str, str]]


class MarkChange(NamedTuple):
    """A change between two runs in the checker's points for one answer. It is stored as a list."""

    student_label: str
    exercise: str
    old_points: float | None
    new_points: float | None
    #: Whether the student's code changed. If not, the same code was marked again.
    is_new_work: bool


@dataclass(eq=False)
class StudentRecord:
    """What is remembered about one student. The names of the fields are keys in class.json."""

    #: The name in the gradebook. It includes the id if a classmate has the same name.
    label: str
    #: The name in the download.
    name: str
    id: str = ""
    #: Whether `name` is only a part of a file's name. It is then never read as an id.
    name_is_partial: bool = False
    #: The course system that their work came through, such as "canvas".
    system: str = ""
    #: The names that the course system gave their files. Feedback is uploaded under one of them.
    files: list[str] = field(default_factory=list)
    #: False once their work has been removed, or their row has been deleted from the gradebook.
    present: bool = True
    #: The digest of the code that counts. It is empty for a student known only from a gradebook.
    work: str = ""
    #: Maps the digest of each source's path to the digest of the student's code in that source.
    #: The newest work is last.
    sent: dict[str, str] = field(default_factory=dict)
    #: By source: the names of work that came with no id, and was given to them because of its name.
    matched_names: dict[str, list[str]] = field(default_factory=dict)
    #: The digest of the newest code that came through the course system.
    uploaded: str = ""
    #: The digests in `sent` that Moodle's worksheet has called late. Its file names do not say so.
    late_uploads: list[str] = field(default_factory=list)
    #: Whether `work` was given with `--student`, and so replaces the code in `sent`.
    regraded: bool = False
    #: By the digest of some code: the exercises for which its saved cards say "passed".
    saved_passes: dict[str, list[str]] = field(default_factory=dict)
    #: The checker's last mark for each exercise, as a share of its points, after any late penalty.
    shares: dict[str, float | None] = field(default_factory=dict)
    #: The digest of the code that earned `shares`.
    marked: str = ""
    #: The instructor's points, by exercise or for "total".
    overrides: dict[str, float] = field(default_factory=dict)
    #: The keys of the overrides that no report has listed yet.
    edited: list[str] = field(default_factory=list)
    #: The keys of the overrides that need a `reason` if they are above the maximum. An override
    #: that release 0.2 stored is not among them.
    checked_overrides: list[str] = field(default_factory=list)
    #: The instructor's text, by heading: under `late`, `id`, `reason`, and their own columns.
    typed: dict[str, str] = field(default_factory=dict)
    #: Their row of grades.xlsx when it was last read, so that each edit there counts only once.
    workbook_row: dict[str, str] = field(default_factory=dict)
    #: The notes and feedback page that release 0.1 wrote. Marking the work again clears them.
    old_notes: str = ""
    old_page: str = ""

    def record_work(self, source_digest: str, submission: Submission, work_digest: str) -> None:
        """Record the code that one source has for this student, and the name that it came under."""
        if source_digest in self.sent:
            is_new_work = self.sent[source_digest] != work_digest
        else:
            is_new_work = work_digest not in self.sent.values()
        if is_new_work or not self.present:
            # Removing the key moves it to the end when it is set below.
            self.sent.pop(source_digest, None)
            # A regrade lasts only until there is new work.
            self.regraded = False
        if submission.system and (is_new_work or self.uploaded not in self.sent.values()):
            self.uploaded = work_digest
        self.sent[source_digest] = work_digest
        self.matched_names[source_digest] = sorted(submission.plain_names)
        self.present = True
        self._update_identity(submission)

    def keep_earlier_work(self, source_digest: str, new_digest: str) -> None:
        """Keep the work that a source has had until now, beside the work that replaces it."""
        old_digest = self.sent.get(source_digest, new_digest)
        if old_digest != new_digest:
            self.sent[f"{source_digest} {old_digest}"] = old_digest

    def forget_source(self, source_digest: str) -> None:
        self.sent = {
            key: work for key, work in self.sent.items() if not key.startswith(source_digest)
        }
        self.matched_names.pop(source_digest, None)

    def record_saved_passes(self, work_digest: str, names: Iterable[str]) -> None:
        """Record what the saved cards in some work say. Forget those of work that is gone."""
        self.saved_passes[work_digest] = sorted(names)
        current = (self.work, *self.sent.values())
        self.saved_passes = {
            each: passes for each, passes in self.saved_passes.items() if passes and each in current
        }

    @property
    def passed_when_saved(self) -> set[str]:
        """The exercises for which a card in the work that counts says "passed"."""
        digests = [self.work] if self.regraded else self.sent.values()
        return {name for each in digests for name in self.saved_passes.get(each, ())}

    def _update_identity(self, submission: Submission) -> None:
        """Copy the name, the id and the file names that the course system gave to a submission."""
        if submission.system:
            self.name = submission.name
            self.system = submission.system
            self.files = [item.path.name for item in submission.items if item.system]
            if submission.id:
                self.typed.pop("id", None)
            self.id = submission.id or self.typed.get("id", "")
        if submission.name == self.name:
            self.name_is_partial = submission.name_is_partial


@dataclass
class Ledger:
    """The contents of class.json, whose keys are the names of these fields."""

    students: list[StudentRecord] = field(default_factory=list)
    #: The gradebook as we last wrote it, so that the instructor's edits can be detected. While the
    #: file is being replaced, this holds both the old version and the new one.
    written: list[GradebookCells] = field(default_factory=list)
    #: The headings of the columns that the instructor added to the gradebook.
    own_columns: list[str] = field(default_factory=list)
    #: The points that each exercise was worth in the last run.
    points: dict[str, float] = field(default_factory=dict)
    #: The changes to the checker's marks, from the most recent run that had any.
    changes: list[MarkChange] = field(default_factory=list)

    @classmethod
    def load(cls, out: Path) -> "Ledger":
        """Read the ledger of the marks folder `out`."""
        path = out / LEDGER_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format") == LEDGER_FORMAT:
                fields["students"] = [StudentRecord(**student) for student in fields["students"]]
                fields["changes"] = [MarkChange(*change) for change in fields.get("changes", [])]
                return cls(**fields)
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise ValueError(f"{path} is damaged, or from a later release. Choose another --out.")

    def save(self, out: Path) -> None:
        write_json(out / LEDGER_FILE, {"format": LEDGER_FORMAT} | asdict(self))

    @property
    def present_students(self) -> list[StudentRecord]:
        """The students who are still in the class, sorted by label."""
        present = [student for student in self.students if student.present]
        return sorted(present, key=lambda student: (student.label.casefold(), student.label))

    def add_student(self, name: str) -> StudentRecord:
        student = StudentRecord(label=name, name=name)
        self.students.append(student)
        return student

    def record_source(
        self, source_digest: str, work: dict[StudentRecord, tuple[Submission, str]]
    ) -> list[StudentRecord]:
        """Record what one source contains, given each student's submission and its digest.

        Return the students who are dropped from the class, because this source no longer has their
        work and no other source does.
        """
        for student, (submission, work_digest) in work.items():
            student.record_work(source_digest, submission, work_digest)

        dropped = []
        for student in self.students:
            if student not in work and source_digest in student.sent:
                student.forget_source(source_digest)
                if not student.sent:
                    student.present = False
                    dropped.append(student)
        self._update_labels()
        return dropped

    def _update_labels(self) -> None:
        """Label each student by name, and add the id where two students have the same name."""
        students = self.present_students
        name_counts = Counter(student.name for student in students)
        used_labels = set()
        for student in students:
            label_with_id = name_with_id(student.name, student.id)
            # A label that has an id keeps it. A row from release 0.1 has its id inside its name,
            # as in "li (14)". So it is not counted with "li (13)", whose label must not change.
            if name_counts[student.name] > 1 or student.label == label_with_id:
                student.label = label_with_id
            else:
                student.label = student.name
            # The gradebook's rows are known by their labels, so no two may be equal.
            while student.label in used_labels:
                student.label += " (another)"
            used_labels.add(student.label)
