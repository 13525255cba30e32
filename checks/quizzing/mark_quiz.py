"""`tensor-course mark-quiz`: turn the typed answers of a printed quiz into marks and a report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from checks.grading.folder import locked
from checks.grading.folder_layout import GRADEBOOK_FILE, REPORT_FILE, UPLOAD_CSV
from checks.grading.read_roster import read_roster
from checks.grading.reports import Notices
from checks.grading.sheets import format_points
from checks.quizzing import marks_folder
from checks.quizzing.key import KEY_FILE, QuizKey, read_key
from checks.quizzing.paper_marks import MarkedQuiz, mark_rows
from checks.quizzing.quiz_report import quiz_report
from checks.quizzing.quiz_upload import how_to_upload, ids_in_roster, upload_table
from checks.quizzing.sheet_rows import SheetRow, read_rows

#: At most this many rows, and this many absent students, are printed. The report has them all.
MAX_PRINTED = 30


def mark_quiz(
    typed: Path, quiz_folder: Path, out: Path, roster_path: Path | None, column: str
) -> list[str]:
    """Mark the answers in `typed`, write the results into `out`, and return the lines to print."""
    if column and not roster_path:
        raise ValueError("--column goes with --roster.")
    outputs = [(out / name).resolve() for name in marks_folder.OUTPUT_FILES]
    for path in (typed, roster_path):
        if path and path.resolve() in outputs:
            raise ValueError(f"This run would replace {path}. Rename it, or choose another --out.")
    key = read_key(quiz_folder)
    rows = _rows_with_answers(typed, key, quiz_folder)
    roster = read_roster(roster_path, key.title, column) if roster_path else None
    quiz = mark_rows(key, rows, ids_in_roster(roster, key) if roster else {})
    notices = Notices(messages=[*_describe_newcomers(quiz), *_describe_changed_letters(key)])
    workbook = typed.with_suffix(".xlsx")
    if workbook != typed and workbook.exists():
        notices.messages.append(f"The answers are from {typed}. {workbook.name} was not read.")
    if key.options_problem:
        notices.messages.append(
            f"{key.options_problem}. The marks are complete, but the report cannot show the "
            "questions' topics, the misconceptions, or a letter that a question does not offer."
        )

    # This refuses a folder before the lock is put into it.
    marks_folder.read_record(out, key)
    with locked(out):
        record = marks_folder.read_record(out, key)
        marks_folder.apply_overrides(out, record, quiz, notices)
        notices.messages += _describe_overrides(quiz)
        files = {GRADEBOOK_FILE: marks_folder.grades_table(quiz).to_bytes()}
        if roster:
            files[UPLOAD_CSV] = upload_table(roster, quiz, notices).to_bytes()
        elif (out / UPLOAD_CSV).exists():
            notices.messages.append(
                f"The earlier {UPLOAD_CSV} is deleted, because its marks may be out of date. To "
                "get a new one, add --roster."
            )
        files[REPORT_FILE] = quiz_report(quiz, notices).encode()
        marks_folder.write_outputs(out, record, files)

    lines = list(_summary(quiz, notices, out))
    if roster:
        lines.append(how_to_upload(roster, out / UPLOAD_CSV))
    return lines


def _rows_with_answers(typed: Path, key: QuizKey, quiz_folder: Path) -> list[SheetRow]:
    """Read the sheet. Raise `ValueError` if it is empty, or if it is for another quiz."""
    all_rows = read_rows(typed, required=("paper", "answers"))
    rows = [row for row in all_rows if row.cells["answers"]]
    if not rows:
        raise ValueError(
            f'{typed} has nothing under "answers". If you saved the answers under another name, '
            "such as marking.xlsx, give that file."
        )
    if {row.code for row in all_rows}.isdisjoint(paper.code for paper in key.papers):
        raise ValueError(
            f'No paper in {typed} is in {quiz_folder / KEY_FILE}. The first is "{rows[0].code}", '
            f"in row {rows[0].number}. Check that --quiz is the quiz that was printed, and that "
            f'the column "paper" has codes such as {key.papers[0].code}.'
        )
    return rows


def _describe_newcomers(quiz: MarkedQuiz) -> Iterator[str]:
    """Name those who are not in the key, since a misspelled name looks like another student."""
    named = {paper.code for paper in quiz.key.papers if paper.student.name or paper.student.id}
    if named and (others := [each for each in quiz.results if each.codes[0] not in named]):
        names = "; ".join(result.label for result in others)
        yield f"These names are on spare papers, and are not in the key: {names}."


def _describe_changed_letters(key: QuizKey) -> Iterator[str]:
    """Name each letter that was changed in the key, since the change may be an accident."""
    for paper in key.papers:
        for number, (letter, item) in enumerate(zip(paper.letters, paper.items), start=1):
            if letter not in item.choices or not item.choices[letter].is_correct:
                yield (
                    f"{KEY_FILE} was changed: it has {letter} for question {number} of paper "
                    f"{paper.code}. The marks use that letter, although it is a wrong option."
                )


def _describe_overrides(quiz: MarkedQuiz) -> Iterator[str]:
    for result in quiz.results:
        if result.override is not None:
            correct = "no mark" if result.correct is None else result.correct
            yield (
                f"{result.label} has the total {format_points(result.override)}, which you typed "
                f"in {GRADEBOOK_FILE}. The answers give {correct}."
            )


def _summary(quiz: MarkedQuiz, notices: Notices, out: Path) -> Iterator[str]:
    count = len(quiz.papers)
    yield f"Marked {count} {'paper' if count == 1 else 'papers'}."
    yield f"The marks are in {out / GRADEBOOK_FILE}, and the report in {out / REPORT_FILE}."
    absent = [result.label for result in quiz.results if result.is_absent]
    lists: list[tuple[str, Sequence[object]]] = [
        ("These students have no answers, so they count as absent and get no mark:", absent),
        ("These rows got no mark. Correct them, and run the same command again:", quiz.unmarked),
        ("These rows got a mark, but may have a typing mistake:", quiz.doubtful),
    ]
    for heading, entries in lists:
        if entries:
            yield heading
            yield from (f"  {entry}" for entry in entries[:MAX_PRINTED])
        if len(entries) > MAX_PRINTED:
            yield f"  The report lists {len(entries) - MAX_PRINTED} more."
    yield from notices.messages
    yield from notices.problems
