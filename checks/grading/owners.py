"""Decide whose work each submission is.

Work belongs to the student whose id the course system put in its name. Any other work belongs to
the only student whom its name fits, among the download, the ledger and the roster. Work that fits
nobody, or several students, gets a row of its own, and so changes nobody's marks.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from checks.grading.downloads import Submission
from checks.grading.ledger import Ledger, StudentRecord
from checks.grading.name_index import NameIndex
from checks.grading.names import name_with_id, parse_plain_name
from checks.grading.roster import Roster


def assign_owners(
    submissions: list[Submission], ledger: Ledger, roster: Roster | None, source_digest: str = ""
) -> dict[StudentRecord, Submission]:
    """Return each student's work. Students who are not in the ledger yet are added to it."""
    if roster:
        submissions = _remove_team_ids(submissions, ledger, roster)
    submissions = _remove_doubtful_ids(submissions, ledger, roster)
    finder = _OwnerFinder(submissions, ledger, roster, source_digest)
    work: dict[StudentRecord, Submission] = {}
    # The course system's files go first, since they give the student's name and id.
    for submission in sorted(submissions, key=lambda each: not each.system):
        student, submission = finder.find_or_add(submission)
        work[student] = work[student].joined_with(submission) if student in work else submission
    return work


def find_student(name: str, ledger: Ledger, roster: Roster | None) -> StudentRecord | None:
    """Find a student by label, id or name. Raise `ValueError` if several students fit."""
    students = ledger.present_students
    for student in students:
        if student.label == name:
            return student
    index = _index_of_identified(students, roster)
    by_key = _students_by_key(students, index)
    for key, student in by_key.items():
        if not _is_identified(student):
            index.add(key, student.name)
    keys = sorted(index.find(name))
    if len(keys) > 1:
        labels = [by_key[key].label if key in by_key else f"student {key}" for key in keys]
        raise ValueError(
            f"{name!r} may be {' or '.join(labels)}. Give the id, or the label in grades.csv."
        )
    return by_key.get(keys[0]) if keys else None


def describe_doubtful_matches(ledger: Ledger, roster: Roster | None) -> Iterator[str]:
    """Name the work that was matched by a name which, since then, fits another student too."""
    students = ledger.present_students
    matched = [each for each in students if each.system and any(each.matched_names.values())]
    if not matched:
        return
    index = _index_of_identified(students, roster)
    for student in matched:
        names = {name for each in student.matched_names.values() for name in each}
        for name in sorted(names):
            keys = sorted(index.find(name, may_be_id=False))
            if len(keys) > 1:
                yield (
                    f'The work named "{name}" counts for {student.label}, but that name now fits '
                    f"students {' and '.join(keys)}. Rename it with the right id, and grade its "
                    "folder again."
                )


def _is_identified(student: StudentRecord) -> bool:
    """Return whether the course system or the instructor has said who this is."""
    return bool(student.system or student.id)


def _has_typed_id(student: StudentRecord, roster: Roster | None) -> bool:
    """Whether the instructor gave this row an id from the roster, which then has the real name."""
    return roster is not None and not student.system and student.id in roster.by_id


def _key(owner: StudentRecord | Submission) -> str:
    """Return the id. Teams, Canvas's anonymous students and work with no id have only a name."""
    return owner.id or f"named {owner.name}"


def _index_of_identified(students: Iterable[StudentRecord], roster: Roster | None) -> NameIndex:
    index = roster.name_index() if roster else NameIndex()
    for student in filter(_is_identified, students):
        if not _has_typed_id(student, roster):
            index.add(_key(student), student.name, student.id)
    return index


def _students_by_key(students: list[StudentRecord], index: NameIndex) -> dict[str, StudentRecord]:
    """Index the students by key. One with no id takes the key that their name fits, if it is free.

    So work that was sent separately is found when the course system's download comes later.
    """
    by_key = {_key(student): student for student in students if _is_identified(student)}
    for student in students:
        if not _is_identified(student):
            keys = index.find(student.name, may_be_id=not student.name_is_partial)
            is_free = len(keys) == 1 and keys.isdisjoint(by_key)
            by_key[keys.pop() if is_free else f"labelled {student.label}"] = student
    return by_key


def _remove_team_ids(
    submissions: list[Submission], ledger: Ledger, roster: Roster
) -> list[Submission]:
    """Forget the id of each Moodle team, since a student may have the same number."""
    for student in ledger.students:
        if roster.is_team(student.system, student.name, student.id):
            student.id = ""
    without_ids = []
    for submission in submissions:
        if roster.is_team(submission.system, submission.name, submission.id):
            items = tuple(replace(item, student_id="") for item in submission.items)
            submission = replace(submission, items=items)
        without_ids.append(submission)
    return without_ids


def _remove_doubtful_ids(
    submissions: list[Submission], ledger: Ledger, roster: Roster | None
) -> list[Submission]:
    """Treat a file as sent separately if it has one student's name and another student's id.

    A student can name a file as Canvas would: "leeann_3_14_final.py" may be Ann's work of March 14.
    """
    students = ledger.present_students
    index = _index_of_identified(students, roster)
    known_ids = {student.id for student in students}.union(roster.by_id if roster else ())
    from_canvas = [each for each in submissions if each.system == "canvas" and each.id]
    names_per_id = Counter(each.id for each in from_canvas)
    for each in from_canvas:
        if names_per_id[each.id] == 1 and each.id not in known_ids:
            index.add(each.id, each.name)

    checked = []
    for submission in submissions:
        is_checked = submission.system == "canvas" and submission.id
        if is_checked and index.fits_only_others(submission.name, submission.id):
            items = [parse_plain_name(item.path) for item in submission.items]
            checked += [replace(submission, items=(item,)) for item in items if item]
        else:
            checked.append(submission)
    return checked


class _OwnerFinder:
    """Finds the ledger's student for each submission of one source."""

    def __init__(
        self,
        submissions: list[Submission],
        ledger: Ledger,
        roster: Roster | None,
        source_digest: str,
    ) -> None:
        self._ledger = ledger
        present = ledger.present_students
        self._index = _index_of_identified(present, roster)
        for submission in submissions:
            if submission.system:
                self._index.add(_key(submission), submission.name, submission.id)

        # A student who was dropped gets their overrides back if their work returns.
        absent = [student for student in ledger.students if not student.present]
        self._by_key = {_key(student): student for student in absent if _is_identified(student)}
        self._by_key |= _students_by_key(present, self._index)
        self._by_name = {}
        for student in sorted(absent + present, key=lambda each: source_digest in each.sent):
            # An id that was typed for one file called "hw2" says nothing about another such file.
            is_other_file = student.sent and source_digest not in student.sent
            if not student.system and not (is_other_file and _has_typed_id(student, roster)):
                self._by_name[student.name] = student

        # Two names in one source are two students, such as the folders "Li Wei" and "Wei Li".
        names = {submission.name for submission in submissions}
        self._unidentified = NameIndex()
        for student in present:
            if not _is_identified(student) and student.name not in names:
                self._unidentified.add(student.name, student.name)

    def find_or_add(self, submission: Submission) -> tuple[StudentRecord, Submission]:
        """Return the owner, and the submission with a note if it may be several students'."""
        if submission.system:
            return self._owner_of_upload(submission), submission
        same_name = self._by_name.get(submission.name)
        if same_name and same_name.id:
            return same_name, submission

        keys = sorted(self._index.find(submission.name, not submission.name_is_partial))
        if len(keys) == 1:
            if keys[0] not in self._by_key:
                self._by_key[keys[0]] = same_name or self._ledger.add_student(submission.name)
            return self._by_key[keys[0]], submission

        names = [] if same_name else sorted(self._unidentified.find(submission.name))
        if not keys and len(names) == 1:
            return self._by_name[names[0]], submission
        if keys or names:
            others = f"student {' or '.join(keys)}" if keys else " or ".join(names)
            note = f"This may be the work of {others}, so none of them gets its marks"
            submission = replace(submission, notes=(*submission.notes, note))
        return same_name or self._ledger.add_student(submission.name), submission

    def _owner_of_upload(self, submission: Submission) -> StudentRecord:
        key = _key(submission)
        if key not in self._by_key:
            self._by_key[key] = self._earlier_row(submission) or self._ledger.add_student(
                submission.name
            )
        return self._by_key[key]

    def _earlier_row(self, submission: Submission) -> StudentRecord | None:
        """Find the row that an earlier release made for this upload without recording its id."""
        label = name_with_id(submission.name, submission.id)
        for name in (label, submission.name):
            student = self._by_name.get(name)
            if student and student.old_page:
                return self._by_name.pop(name)
        return self._by_name.pop(submission.items[0].path.name, None)
