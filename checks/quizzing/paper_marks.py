"""Find the paper and the student of each typed row, and count the right answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from checks.grading.name_index import NameIndex, may_be_same_name
from checks.grading.names import name_with_id
from checks.grading.sheets import LOST_CHARACTER
from checks.quizzing.answer_strip import BLANK, UnreadableStrip, read_strip
from checks.quizzing.key import KEY_FILE, PaperKey, QuizKey
from checks.quizzing.sampling import QuizTaker
from checks.quizzing.sheet_rows import SheetRow

#: The note in grades.csv beside a total that the instructor typed.
OVERRIDDEN = "overridden"
#: For a student in the key, the ids that the roster knows them by.
OtherIds = Mapping[QuizTaker, Sequence[str]]


@dataclass(frozen=True)
class MarkedPaper:
    key: PaperKey
    #: A letter or `BLANK` for each question.
    answers: str

    @property
    def is_right(self) -> list[bool]:
        return [answer == letter for answer, letter in zip(self.answers, self.key.letters)]


@dataclass(eq=False)
class QuizResult:
    """One student's result."""

    student: QuizTaker
    #: The codes of the paper that was printed for them, and of any spare paper that they used.
    codes: list[str]
    #: The typed rows that are theirs, or that may be theirs.
    rows: list[SheetRow] = field(default_factory=list)
    #: None if they were absent, or if their answers need a decision.
    paper: MarkedPaper | None = None
    #: A total that the instructor typed.
    override: float | None = None
    #: The instructor's own note.
    reason: str = ""

    @property
    def label(self) -> str:
        name, student_id = self.student.name, self.student.id
        return name if student_id == name else name_with_id(name, student_id)

    @property
    def correct(self) -> int | None:
        return sum(self.paper.is_right) if self.paper else None

    @property
    def total(self) -> float | None:
        return self.correct if self.override is None else self.override

    @property
    def is_absent(self) -> bool:
        return not self.rows and self.override is None

    @property
    def note(self) -> str:
        if self.override is not None:
            return OVERRIDDEN
        if self.paper:
            return ""
        return "absent" if self.is_absent else "needs a decision"


@dataclass(frozen=True)
class RowProblem:
    row: SheetRow
    #: What is wrong, and what to do.
    text: str

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.row.code, self.row.student.name]))
        place = f"Row {self.row.number} ({details})" if details else f"Row {self.row.number}"
        return f"{place}: {self.text}"


@dataclass(frozen=True)
class MarkedQuiz:
    key: QuizKey
    #: Everyone in the key, and then the others who used a spare paper.
    results: list[QuizResult]
    #: The rows that got no mark.
    unmarked: list[RowProblem]
    #: The rows that got a mark, but may have a typing mistake.
    doubtful: list[RowProblem]

    @property
    def papers(self) -> list[MarkedPaper]:
        return [result.paper for result in self.results if result.paper]


class _UnclearRow(Exception):
    """It is not certain which paper or student a row is for. The message says what to do."""


def mark_rows(key: QuizKey, rows: Sequence[SheetRow], other_ids: OtherIds) -> MarkedQuiz:
    """Mark the rows that have answers. Nothing is guessed: an unclear row is listed instead."""
    owners = _PaperOwners(key, other_ids)
    rows_by_paper = defaultdict(list)
    rows_by_result = defaultdict(list)
    found = {}
    unmarked = []
    for row in rows:
        try:
            paper = owners.find_paper(row)
            rows_by_paper[paper].append(row)
            result = owners.find_owner(row, paper)
        except _UnclearRow as error:
            unmarked.append(RowProblem(row, str(error)))
            owners.note_unclear_row(row)
        else:
            result.rows.append(row)
            rows_by_result[result].append(row)
            found[row] = paper, result

    doubtful = []
    for row, (paper, result) in found.items():
        try:
            _require_one_row(row, rows_by_paper[paper], rows_by_result[result])
            answers = read_strip(row.cells["answers"], key.question_count)
        except (_UnclearRow, UnreadableStrip) as error:
            unmarked.append(RowProblem(row, str(error)))
        else:
            result.paper = MarkedPaper(paper, answers)
            doubtful += [RowProblem(row, text) for text in _letters_not_offered(result.paper)]
    unmarked.sort(key=lambda problem: problem.row.number)
    return MarkedQuiz(key, owners.results, unmarked, doubtful)


def _require_one_row(
    row: SheetRow, rows_of_paper: list[SheetRow], rows_of_student: list[SheetRow]
) -> None:
    if other := next((each for each in rows_of_paper if each is not row), None):
        raise _UnclearRow(
            f"This paper is also in row {other.number}. Check the code on the paper, and keep one "
            "row for it."
        )
    if other := next((each for each in rows_of_student if each is not row), None):
        raise _UnclearRow(
            f"This student also has the paper {other.code}, in row {other.number}. Correct the "
            "name, or remove the answers of the paper that should not count."
        )


def _letters_not_offered(paper: MarkedPaper) -> list[str]:
    return [
        f"Question {number} has no option {letter}, so that answer counts as wrong. Check it "
        f'against the paper. If the student did write {letter}, type "{BLANK}" in its place.'
        for number, (letter, item) in enumerate(zip(paper.answers, paper.key.items), start=1)
        if letter != BLANK and letter not in item.choices
    ]


def name_agrees(typed: str, known: str) -> bool:
    """Return whether a name from a sheet may be `known`. Either may have lost its letters."""
    return LOST_CHARACTER in typed + known or may_be_same_name(typed, known)


class _PaperOwners:
    """The students of a quiz, and the papers that belong to them."""

    def __init__(self, key: QuizKey, other_ids: OtherIds) -> None:
        self.results: list[QuizResult] = []
        # The keys of the index are the positions in `results`, as text.
        self._index = NameIndex()
        # In a key from release 0.2, two papers may have the same code.
        self._papers: dict[str, list[PaperKey]] = defaultdict(list)
        self._printed_for: dict[PaperKey, QuizResult] = {}
        by_student: dict[QuizTaker, QuizResult] = {}
        for paper in key.papers:
            student = paper.student
            self._papers[paper.code].append(paper)
            # Two rows with the same name are two students, unless they also have the same id.
            if student.id and student in by_student:
                by_student[student].codes.append(paper.code)
            elif student.name or student.id:
                by_student[student] = self._add(student, paper.code, other_ids.get(student, ()))
            else:
                continue
            self._printed_for[paper] = by_student[student]

    def find_paper(self, row: SheetRow) -> PaperKey:
        papers = self._papers.get(row.code, [])
        if len(papers) == 1:
            return papers[0]
        named = self._named_in(row)
        if not papers:
            problem = "The key has no paper with this code." if row.code else "There is no code."
            if len(named) == 1:
                problem += f" The paper of {named[0].label} is {named[0].codes[0]}."
            raise _UnclearRow(f"{problem} Type the code that is printed on the paper.")
        own_papers = [paper for paper in papers if self._printed_for.get(paper) in named]
        if len(own_papers) != 1:
            owners = " and ".join(paper.student.name or "a spare paper" for paper in papers)
            raise _UnclearRow(
                f"The key has this code for {owners}. Type the student's name under `student`. "
                f"For a spare paper, type the name in its row of {KEY_FILE} too."
            )
        return own_papers[0]

    def find_owner(self, row: SheetRow, paper: PaperKey) -> QuizResult:
        owner = self._printed_for.get(paper)
        if owner is None:
            return self._owner_of_spare(row)
        if self._fits(row, owner):
            return owner
        typed = name_with_id(row.student.name, row.student.id).strip()
        raise _UnclearRow(
            f"The row says {typed}, but this paper was printed for {owner.label}. Correct the code "
            "or the name. If the other student did use this paper, swap the two students' names "
            f'and ids in {KEY_FILE}, and save it as "CSV UTF-8".'
        )

    def note_unclear_row(self, row: SheetRow) -> None:
        """Record that the students whom a row may be for were not simply absent."""
        printed_for = [self._printed_for.get(paper) for paper in self._papers.get(row.code, [])]
        for result in [*self._named_in(row), *filter(None, printed_for)]:
            result.rows.append(row)

    def _owner_of_spare(self, row: SheetRow) -> QuizResult:
        typed = row.student
        if not (typed.name or typed.id):
            raise _UnclearRow(
                "This spare paper has no name. Type the name that is written on it under `student`."
            )
        named = self._named_in(row)
        if not named:
            if LOST_CHARACTER in typed.name and not typed.id:
                raise _UnclearRow(
                    f'The name has a "{LOST_CHARACTER}". Type it again, and save the sheet as '
                    '"CSV UTF-8".'
                )
            return self._add(typed, row.code)
        owner = named[0]
        has_other_id = typed.id and owner.student.id and not self._index.find(typed.id)
        if len(named) > 1 or has_other_id or not self._fits(row, owner):
            options = " or ".join(each.label for each in named)
            raise _UnclearRow(
                f"This spare paper may belong to {options}. Type the student's name and id as "
                f"{KEY_FILE} has them. If that cannot identify the student, type the name and an "
                f"id in this paper's row of {KEY_FILE}."
            )
        owner.codes.append(row.code)
        return owner

    def _fits(self, row: SheetRow, result: QuizResult) -> bool:
        """Return whether neither the name nor the id in a row rules out a student."""
        # A spreadsheet may round an id or drop its zeros, so an id that nobody has proves nothing.
        for text in (row.student.name, row.student.id):
            found = self._results_of(self._index.find(text))
            if found and result not in found:
                return False
        return name_agrees(row.student.name, result.student.name)

    def _named_in(self, row: SheetRow) -> list[QuizResult]:
        return self._results_of(self._index.identify(row.student.name, row.student.id))

    def _results_of(self, keys: set[str]) -> list[QuizResult]:
        return [self.results[position] for position in sorted(map(int, keys))]

    def _add(self, student: QuizTaker, code: str, other_ids: Sequence[str] = ()) -> QuizResult:
        self._index.add(str(len(self.results)), student.name, student.id, other_ids)
        self.results.append(QuizResult(QuizTaker(student.name or student.id, student.id), [code]))
        return self.results[-1]
