"""The files that a printed quiz is marked with: its key, and the sheet for the typed answers."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from checks.grading.sheets import CsvTable, escape_formula
from checks.quizzing.sampling import (
    CHOICE_LETTERS,
    AnswerChoice,
    Paper,
    QuestionSpec,
    QuizItem,
    QuizTaker,
)
from checks.quizzing.sheet_rows import SheetRow, plain_letters, read_rows

#: Each paper's student, code and correct letters.
KEY_FILE = "key.csv"
#: The same papers without the letters, and with an empty column for the student's answers.
MARKING_FILE = "marking.csv"
#: Each paper's questions and options, with the misconceptions behind the wrong options.
OPTIONS_FILE = "key.json"
KEY_FILES = (KEY_FILE, MARKING_FILE, OPTIONS_FILE)
OPTIONS_FILE_VERSION = 1


@dataclass(frozen=True)
class PrintedItem:
    """One question, as it was printed on one paper."""

    prompt: str
    program: str
    #: The choices, by their letters.
    choices: dict[str, AnswerChoice]


@dataclass(frozen=True, eq=False)
class PaperKey:
    """What the key says about one paper."""

    code: str
    student: QuizTaker
    #: The correct letter of each question.
    letters: str
    #: This is empty if `OPTIONS_FILE` could not be used.
    items: Sequence[PrintedItem] = ()


@dataclass(frozen=True)
class QuizKey:
    papers: list[PaperKey]
    #: These two are empty if `OPTIONS_FILE` could not be used.
    title: str = ""
    plan: Sequence[QuestionSpec] = ()
    #: The reason why it could not be used, or "".
    options_problem: str = ""

    @property
    def question_count(self) -> int:
        return len(self.papers[0].letters)


def key_files(
    title: str, plan: Sequence[QuestionSpec], papers: Sequence[Paper]
) -> dict[str, bytes]:
    """Return the contents of each of `KEY_FILES`, by name."""
    form_heading = ["form"] if any(paper.form for paper in papers) else []
    key = [["student", "id", "paper", *(f"q{spec.number}" for spec in plan), *form_heading]]
    marking = [["student", "id", *form_heading, "paper", "answers"]]
    for paper in papers:
        student = [escape_formula(paper.student.name), escape_formula(paper.student.id)]
        form = [paper.form] if form_heading else []
        key.append([*student, paper.code, *(item.correct_letter for item in paper.items), *form])
        marking.append([*student, *form, paper.code, ""])
    options = {
        "version": OPTIONS_FILE_VERSION,
        "title": title,
        "questions": [
            {"number": spec.number, "topic": spec.topic, "kind": spec.kind, "steps": spec.steps}
            for spec in plan
        ],
        "papers": {paper.code: [_item_record(item) for item in paper.items] for paper in papers},
    }
    return {
        KEY_FILE: CsvTable(key).to_bytes(),
        MARKING_FILE: CsvTable(marking).to_bytes(),
        OPTIONS_FILE: json.dumps(options).encode(),
    }


def _item_record(item: QuizItem) -> dict[str, object]:
    return {
        "prompt": item.question.prompt,
        "program": item.question.text,
        "choices": [asdict(choice) for choice in item.choices],
    }


def read_key(folder: Path) -> QuizKey:
    """Read the key of the quiz in `folder`. The marks depend only on `KEY_FILE`."""
    path = folder / KEY_FILE
    if not path.is_file():
        raise ValueError(
            f"There is no {KEY_FILE} in {folder}. Give --quiz the folder that `quiz` wrote. It has "
            "a key only if the quiz was set with --roster or --spare."
        )
    papers = [_paper_key(path, row) for row in read_rows(path, required=("paper", "q1"))]
    if not papers:
        raise ValueError(f"{path} has no papers in it.")
    try:
        return _with_options(papers, (folder / OPTIONS_FILE).read_bytes())
    except FileNotFoundError:
        problem = f"The quiz's folder has no {OPTIONS_FILE}"
    except (ValueError, LookupError, TypeError):
        problem = f"{OPTIONS_FILE} is damaged, or is from another quiz or a later release"
    return QuizKey(papers, options_problem=problem)


def _paper_key(path: Path, row: SheetRow) -> PaperKey:
    headings = takewhile(row.cells.__contains__, (f"q{number}" for number in count(1)))
    letters = {heading: plain_letters(row.cells[heading]) for heading in headings}
    for heading, letter in letters.items():
        if letter not in set(CHOICE_LETTERS):
            raise ValueError(
                f'Row {row.number} of {path} has "{letter:.20}" under {heading}. A key has one '
                f"letter there, from A to {CHOICE_LETTERS[-1]}."
            )
    return PaperKey(row.code, row.student, "".join(letters.values()))


def _with_options(papers: list[PaperKey], data: bytes) -> QuizKey:
    record = json.loads(data)
    if record["version"] != OPTIONS_FILE_VERSION:
        raise ValueError("The layout is not known.")
    plan = [QuestionSpec(**spec) for spec in record["questions"]]
    full_papers = []
    for paper in papers:
        items = [_printed_item(**item) for item in record["papers"][paper.code]]
        if not len(items) == len(plan) == len(paper.letters):
            raise ValueError("The numbers of questions differ.")
        full_papers.append(replace(paper, items=items))
    return QuizKey(full_papers, record["title"], plan)


def _printed_item(prompt: str, program: str, choices: list[dict[str, Any]]) -> PrintedItem:
    by_letter = {letter: AnswerChoice(**each) for letter, each in zip(CHOICE_LETTERS, choices)}
    return PrintedItem(prompt, program, by_letter)
