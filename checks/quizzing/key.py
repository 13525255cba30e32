"""The files that a printed quiz is marked with: its key, and the sheet for the typed answers."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from checks.grading.sheets import CsvTable, escape_formula
from checks.quizzing.sampling import Paper, QuestionSpec, QuizItem

#: Each paper's student, code and correct letters.
KEY_FILE = "key.csv"
#: The same papers without the letters, and with an empty column for the student's answers.
MARKING_FILE = "marking.csv"
#: Each paper's questions and options, with the misconceptions behind the wrong options.
OPTIONS_FILE = "key.json"
KEY_FILES = (KEY_FILE, MARKING_FILE, OPTIONS_FILE)
OPTIONS_FILE_VERSION = 1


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
