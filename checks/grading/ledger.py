"""What a marks folder remembers between runs: the students, their work, and the overrides.

An override is a mark that the instructor typed into the gradebook. A source is a folder or a zip
of submissions that was given to `grade`. One class can have several sources, such as the download
and a folder of late work.
"""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from checks.grading.downloads import Submission
from checks.grading.folder_layout import LEDGER_FILE, write_json
from checks.grading.names import name_variants, name_with_id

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
    #: Whether `work` was given with `--student`, and so replaces the code in `sent`.
    regraded: bool = False
    #: The checker's last mark for each exercise, as a share of its points.
    shares: dict[str, float | None] = field(default_factory=dict)
    #: The digest of the code that earned `shares`.
    marked: str = ""
    #: The instructor's points, by exercise or for "total".
    overrides: dict[str, float] = field(default_factory=dict)
    #: The keys of the overrides that no report has listed yet.
    edited: list[str] = field(default_factory=list)
    #: The instructor's text, by heading: under `reason`, and in the columns that they added.
    typed: dict[str, str] = field(default_factory=dict)
    #: The notes and feedback page that release 0.1 wrote. Marking the work again clears them.
    old_notes: str = ""
    old_page: str = ""

    def record_work(self, source_digest: str, work_digest: str) -> None:
        """Record the code that one source has for this student."""
        if source_digest in self.sent:
            is_new_work = self.sent[source_digest] != work_digest
        else:
            is_new_work = work_digest not in self.sent.values()
        if is_new_work or not self.present:
            # Removing the key moves it to the end when it is set below.
            self.sent.pop(source_digest, None)
            # A regrade lasts only until there is new work.
            self.regraded = False
        self.sent[source_digest] = work_digest
        self.present = True

    def update_identity(self, submission: Submission) -> None:
        """Copy the name, the id and the file names from a submission.

        Details that came from a course system are never replaced by those of work sent separately.
        """
        system = submission.items[0].system
        if system or not self.system:
            self.name = submission.name
            self.id = submission.id
            self.system = system
            self.files = [item.path.name for item in submission.items if item.system]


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

    def find_student(self, name: str) -> StudentRecord | None:
        """Find a student by label, id or name. Raise `ValueError` if several of them match."""
        students = self.present_students
        variants = name_variants(name)
        matches = (
            [student for student in students if student.label == name]
            or [student for student in students if student.id == name]
            or [student for student in students if variants & name_variants(student.name)]
        )
        if len(matches) > 1:
            labels = " or ".join(student.label for student in matches)
            raise ValueError(f"{name!r} may be {labels}. Say which.")
        return matches[0] if matches else None

    def add_student(self, name: str) -> StudentRecord:
        student = StudentRecord(label=name, name=name)
        self.students.append(student)
        return student

    def record_source(
        self, source_digest: str, submissions: list[tuple[Submission, str]]
    ) -> list[StudentRecord]:
        """Record what one source contains, given each submission with the digest of its code.

        Return the students who are dropped from the class, because this source no longer has their
        work and no other source does.
        """
        matched: set[StudentRecord] = set()
        for submission, work_digest in submissions:
            student = self._find_owner(submission, matched) or self.add_student(submission.label)
            matched.add(student)
            student.record_work(source_digest, work_digest)
            student.update_identity(submission)

        dropped = []
        for student in self.students:
            if student not in matched and source_digest in student.sent:
                del student.sent[source_digest]
                if not student.sent:
                    student.present = False
                    dropped.append(student)
        self._update_labels()
        return dropped

    def record_regrade(self, name: str, work_digest: str) -> None:
        """Replace one student's work. A student who is not known yet is added."""
        student = self.find_student(name) or self.add_student(name)
        student.work = work_digest
        student.regraded = True

    def _find_owner(
        self, submission: Submission, matched: set[StudentRecord]
    ) -> StudentRecord | None:
        """Find the known student who made a submission, among those not `matched` already."""
        unmatched = [student for student in self.students if student not in matched]
        if submission.id:
            if same_id := [student for student in unmatched if student.id == submission.id]:
                return same_id[-1]
            # A student with a different id is someone else, even if the label is the same.
            unmatched = [student for student in unmatched if not student.id]
        labels = {submission.label, name_with_id(submission.name, submission.id)}
        if same_label := [student for student in unmatched if student.label in labels]:
            return same_label[-1]
        return self._find_owner_by_name(submission, matched)

    def _find_owner_by_name(
        self, submission: Submission, matched: set[StudentRecord]
    ) -> StudentRecord | None:
        """Match work that has an id to a student who has none, or the other way round.

        Work that did not come through the course system has no id. It may be graded before the
        course system's download, or after it.
        """
        has_namesake = submission.label != submission.name
        if has_namesake:
            return None
        students = [each for each in self.present_students if bool(each.id) != bool(submission.id)]
        numbers = re.findall(r"\d+", submission.name)
        variants = name_variants(submission.name)
        # When the course system gave no id, the file's name may hold the student's id or name.
        by_id = [each for each in students if each.id in numbers or each.name == submission.id]
        by_name = [each for each in students if variants & name_variants(each.name)]
        for matches in (by_id, by_name):
            if len(matches) == 1 and matches[0] not in matched:
                return matches[0]
        return None

    def _update_labels(self) -> None:
        """Label each student by name, and add the id where two students have the same name."""
        students = self.present_students
        name_counts = Counter(student.name for student in students)
        for student in students:
            label_with_id = name_with_id(student.name, student.id)
            # A label that has an id keeps it. A row from release 0.1 has its id inside its name,
            # as in "li (14)". So it is not counted with "li (13)", whose label must not change.
            if name_counts[student.name] > 1 or student.label == label_with_id:
                student.label = label_with_id
            else:
                student.label = student.name
