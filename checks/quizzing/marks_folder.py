"""Write the folder that `mark-quiz --out` names, in a way that loses none of its edits."""

import json
from dataclasses import dataclass
from pathlib import Path

from checks.files import write_atomically
from checks.grading.folder import back_up_gradebook
from checks.grading.folder_layout import (
    GRADEBOOK_FILE,
    REPORT_FILE,
    RUN_RECORD_FILE,
    SAVED_DIR,
    UPLOAD_CSV,
    WORKBOOK_FILE,
    digest,
    write_json,
)
from checks.grading.reports import Notices
from checks.grading.sheets import CsvTable, escape_formula, format_points, parse_number
from checks.quizzing.key import QuizKey
from checks.quizzing.paper_marks import OVERRIDDEN, MarkedQuiz, name_agrees
from checks.quizzing.sheet_rows import SheetRow, read_rows

OUTPUT_FILES = (GRADEBOOK_FILE, REPORT_FILE, UPLOAD_CSV)
QUIZ_RECORD_FILE = f"{SAVED_DIR}/quiz.json"
QUIZ_RECORD_VERSION = 1


@dataclass(frozen=True)
class QuizRecord:
    """What the earlier runs into a folder have left there."""

    #: The codes of the quiz's papers.
    codes: list[str]
    #: The digest of every file that they wrote. A file with another digest has been edited.
    digests: list[str]

    def is_edited(self, path: Path) -> bool:
        return path.exists() and digest(path.read_bytes()) not in self.digests


def read_record(out: Path, key: QuizKey) -> QuizRecord:
    """Return the folder's record. Raise `ValueError` if a run would destroy something in it."""
    codes = [paper.code for paper in key.papers]
    if (out / RUN_RECORD_FILE).exists():
        raise ValueError(f"{out} holds the marks of `grade`. Choose another --out.")
    try:
        stored = json.loads((out / QUIZ_RECORD_FILE).read_bytes())
        earlier_codes, record = set(stored["codes"]), QuizRecord(codes, list(stored["digests"]))
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        for name in OUTPUT_FILES:
            if (out / name).exists():
                message = f"{out / name} is not from an earlier run. Choose another --out."
                raise ValueError(message) from None
        return QuizRecord(codes, [])

    # A quiz that was set again for a latecomer keeps its codes. Two quizzes may share a few.
    if 2 * len(earlier_codes.intersection(codes)) <= min(len(earlier_codes), len(codes)):
        raise ValueError(f"{out} holds the marks of another quiz. Choose another --out.")
    for name in (REPORT_FILE, UPLOAD_CSV):
        if record.is_edited(out / name):
            raise ValueError(
                f"{out / name} has been edited, and this run would replace it. Rename or delete "
                f"it, and run again. To change a mark, type it under `total` in {GRADEBOOK_FILE}."
            )
    return record


def apply_overrides(out: Path, record: QuizRecord, quiz: MarkedQuiz, notices: Notices) -> None:
    """Take the totals and reasons that were typed in grades.csv, and back up an edited file."""
    path = out / GRADEBOOK_FILE
    if (out / WORKBOOK_FILE).exists():
        notices.messages.append(f"{WORKBOOK_FILE} is not read. Edits count in {GRADEBOOK_FILE}.")
    if not path.exists():
        return
    results = {(code, each.student.name): each for each in quiz.results for code in each.codes}
    by_code = {code: result for (code, _), result in results.items()}
    not_counted = []
    for row in _read_grades(path):
        text = row.cells["total"]
        total = parse_number(text)
        result = results.get((row.code, row.student.name)) or by_code.get(row.code)
        if result and not name_agrees(row.student.name, result.student.name):
            result = None
        if result:
            result.reason = row.cells.get("reason", "")
        is_unchanged = total is not None and total == parse_number(row.cells["correct"])
        if not text or (is_unchanged and row.cells.get("notes") != OVERRIDDEN):
            continue
        if result is None:
            reason = "that student does not have the paper that is under `paper`"
        elif total is None or not 0 <= total <= quiz.key.question_count:
            reason = f"a total must be a number from 0 to {quiz.key.question_count}"
        elif result.override is not None:
            reason = "an earlier row has a total for that student"
        else:
            result.override = total
            continue
        not_counted.append(
            f'The total "{text:.40}" for {row.student.name or "nobody"}, in row {row.number} of '
            f"{GRADEBOOK_FILE}, is not counted, because {reason}."
        )
    if not_counted or record.is_edited(path):
        backup = back_up_gradebook(out, notices)
        notices.problems += [f"{text} It is kept in {backup.name}." for text in not_counted]
        notices.messages.append(
            f"`total` and `reason` stay in {GRADEBOOK_FILE}. Any other edit is only in that copy."
        )


def _read_grades(path: Path) -> list[SheetRow]:
    try:
        return read_rows(path, required=("paper", "total", "correct"))
    except ValueError as error:
        raise ValueError(f"{error} To mark without its edits, rename it and run again.") from None


def grades_table(quiz: MarkedQuiz) -> CsvTable:
    rows = [["student", "id", "total", "correct", "paper", "notes", "reason"]]
    for result in quiz.results:
        code = result.paper.key.code if result.paper else result.codes[0]
        points = [format_points(result.total), format_points(result.correct)]
        cells = [result.student.name, result.student.id, *points, code, result.note, result.reason]
        rows.append([escape_formula(cell) for cell in cells])
    return CsvTable(rows)


def write_outputs(out: Path, record: QuizRecord, files: dict[str, bytes]) -> None:
    """Write the files in order. After an interruption, no upload is older than the marks."""
    digests = sorted({*record.digests, *map(digest, files.values())})
    stored = {"version": QUIZ_RECORD_VERSION, "codes": record.codes, "digests": digests}
    write_json(out / QUIZ_RECORD_FILE, stored)
    (out / UPLOAD_CSV).unlink(missing_ok=True)
    for name, data in files.items():
        write_atomically(out / name, data)
