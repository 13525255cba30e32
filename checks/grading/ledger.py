"""What a marks folder remembers between runs: who is in the class, their work, and overrides."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from checks.files import write_whole
from checks.grading.downloads import Submission, spellings, student_name

RECORD, GRADEBOOK, REPORT, FEEDBACK = "run.json", "grades.csv", "report.html", "feedback"
SAVED = ".saved"
LEDGER, WORK, MARKS = f"{SAVED}/class.json", f"{SAVED}/work", f"{SAVED}/marks"
#: The version of the layout of class.json.
FORMAT = 1
#: The cells of a gradebook, by student and heading.
Sheet = dict[str, dict[str, str]]


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:24]


def write_json(path: Path, data: Any) -> None:
    write_whole(path, json.dumps(data, indent=1).encode() + b"\n")


@dataclass(eq=False)
class Student:
    #: As in the gradebook, and then as the download has it, which a namesake shares.
    label: str
    name: str
    id: str = ""
    system: str = ""
    #: The download's names for their files, under which feedback goes back.
    files: list[str] = field(default_factory=list)
    present: bool = True
    #: The digest of the work that counts. It is empty for a row that came from a gradebook.
    work: str = ""
    #: The digest of what each place that was ever graded had from them, by that place's digest.
    sent: dict[str, str] = field(default_factory=dict)
    #: Whether `--student` has put other work in place of that.
    regraded: bool = False
    #: The checker's last marks, as shares of the points.
    shares: dict[str, float | None] = field(default_factory=dict)
    #: The work that those were for.
    marked: str = ""
    #: Points, by exercise or for "total".
    overrides: dict[str, float] = field(default_factory=dict)
    #: Those of them that no report has listed yet.
    edited: list[str] = field(default_factory=list)
    #: The cells under `reason`, and under columns that the instructor added.
    typed: dict[str, str] = field(default_factory=dict)
    #: The notes and the page that release 0.1 wrote, until the work is seen again.
    old_notes: str = ""
    old_page: str = ""


@dataclass
class Ledger:
    students: list[Student] = field(default_factory=list)
    #: The gradebook as we last wrote it. While one is being replaced, there are two.
    written: list[Sheet] = field(default_factory=list)
    own_columns: list[str] = field(default_factory=list)
    #: What each exercise was worth in the last run.
    points: dict[str, float] = field(default_factory=dict)
    #: The latest changes to the checker's marks: student, exercise, old, new, whether work changed.
    changes: list[list[Any]] = field(default_factory=list)

    @classmethod
    def load(cls, out: Path) -> "Ledger":
        try:
            data = json.loads((out / LEDGER).read_bytes())
            if data.pop("format") == FORMAT:
                return cls(**data | {"students": [Student(**each) for each in data["students"]]})
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise ValueError(
            f"{out / LEDGER} is damaged, or from a later release. Choose another --out."
        )

    def save(self, out: Path) -> None:
        write_json(out / LEDGER, {"format": FORMAT} | asdict(self))

    @property
    def present(self) -> list[Student]:
        found = (each for each in self.students if each.present)
        return sorted(found, key=lambda each: (each.label.casefold(), each.label))

    def named(self, name: str) -> Student | None:
        """The one student whom the instructor means."""
        for found in (
            [each for each in self.present if name == each.label],
            [each for each in self.present if name == each.id],
            [each for each in self.present if spellings(name) & spellings(each.name)],
        ):
            if len(found) > 1:
                raise ValueError(
                    f"{name!r} may be {' or '.join(s.label for s in found)}. Say which."
                )
            if found:
                return found[0]
        return None

    def take_class(self, place: str, found: list[tuple[Submission, str]]) -> list[Student]:
        """Note the work that `place` has now. Give those who were only there, and have gone."""
        taken: set[Student] = set()
        for submission, work in found:
            student = self._owner(submission, taken)
            taken.add(student)
            # A regrade stands until there is new work. The newest place is kept last.
            is_new = (
                student.sent.get(place, work if work in student.sent.values() else None) != work
            )
            if is_new or not student.present:
                student.sent.pop(place, "")
                student.regraded = False
            student.sent[place], student.present = work, True
            if (first := submission.pieces[0]).system or not student.system:
                student.name, student.id, student.system = first.name, first.id, first.system
                student.files = [each.path.name for each in submission.pieces if each.system]
        gone = []
        for student in self.students:
            if student not in taken and student.sent.pop(place, "") and not student.sent:
                student.present = False
                gone.append(student)
        self._label()
        return gone

    def take_one(self, name: str, work: str) -> Student:
        student = self.named(name) or self.add(name)
        student.work, student.regraded = work, True
        return student

    def add(self, name: str) -> Student:
        self.students.append(Student(name, name))
        return self.students[-1]

    def _owner(self, submission: Submission, taken: set[Student]) -> Student:
        free = [each for each in self.students if each not in taken]
        labels = {submission.student, student_name(submission.name, submission.id, True)}
        for found in (
            [each for each in free if each.id and each.id == submission.id],
            [each for each in free if each.label in labels and not (each.id and submission.id)],
        ):
            if found:
                return found[-1]
        # Work that was sent by other means may come before the download, or after it.
        forms, numbers = spellings(submission.name), re.findall(r"\d+", submission.name)
        others = [each for each in self.present if bool(each.id) != bool(submission.id)]
        for found in (
            [each for each in others if each.id in numbers or each.name == submission.id],
            [each for each in others if forms & spellings(each.name)],
        ):
            if len(found) == 1 and found[0] not in taken and submission.student == submission.name:
                return found[0]
        return self.add(submission.student)

    def _label(self) -> None:
        # A row from release 0.1 may be "li (14)", and its namesake must then stay "li (13)".
        namesakes = Counter(each.name for each in self.present)
        for student in self.present:
            numbered = student_name(student.name, student.id, True)
            if student.label != numbered:
                student.label = numbered if namesakes[student.name] > 1 else student.name
