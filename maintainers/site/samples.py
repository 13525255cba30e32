"""Make the samples for instructors, by running the real commands on a made-up class."""

import inspect
import random
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from checks.catalog import built_in
from checks.quizzing.key import read_key
from tests.bank import ANSWERS

LESSON = "02"
STUDENTS = [f"Student {number:02}" for number in range(1, 19)]
SEED = 1
#: The share of the made-up answers that are wrong. They come from the first few in the bank, so
#: that several students make the same mistake.
WRONG_SHARE = 0.3
WRONG_ANSWERS_PER_EXERCISE = 3
#: The share of the made-up quiz answers that are random guesses.
GUESSED_SHARE = 0.4


def write_samples(folder: Path) -> str:
    """Write a class report with its feedback pages, a quiz paper, its answers and a report.

    Return the name of the longest feedback page, which has the most to show.
    """
    with TemporaryDirectory() as name:
        scratch = Path(name)
        _write_class(scratch / "class")
        _run(scratch, f"grade class --out marks --lessons {LESSON} --seed {SEED} --jobs 1")
        shutil.copytree(scratch / "marks" / "feedback", folder / "feedback")
        shutil.copy(scratch / "marks" / "report.html", folder)

        quiz = "quiz --topics 01,02,03 --versions 2 --seed"
        (scratch / "one.txt").write_text(STUDENTS[0])
        _run(scratch, f"{quiz} {SEED} --roster one.txt --out one")
        for file in ("papers.pdf", "papers.html", "answers.pdf", "answers.html"):
            shutil.copy(scratch / "one" / file, folder)

        (scratch / "class.txt").write_text("\n".join(STUDENTS))
        _run(scratch, f"{quiz} {SEED} --roster class.txt --out quiz")
        (scratch / "typed.csv").write_text(_typed_answers(scratch / "quiz"))
        _run(scratch, "mark-quiz typed.csv --quiz quiz --out quiz/marks")
        shutil.copy(scratch / "quiz" / "marks" / "report.html", folder / "quiz-report.html")
    return max((folder / "feedback").iterdir(), key=lambda page: page.stat().st_size).name


def _write_class(folder: Path) -> None:
    rng = random.Random(SEED)
    [lesson] = [each for each in built_in().lessons if each.notebook.startswith(LESSON)]
    folder.mkdir()
    for student in STUDENTS:
        answers = [_draw_answer(exercise, rng) for exercise in lesson.exercises]
        (folder / f"{student}.py").write_text("\n\n".join(["import torch", *answers]), "utf-8")


def _draw_answer(exercise: str, rng: random.Random) -> str:
    """Return the source of one model-written answer, as a student would have named it."""
    answers = [answer for answer in ANSWERS if answer.exercise == exercise]
    if rng.random() < WRONG_SHARE:
        answers = [answer for answer in answers if answer.fault][:WRONG_ANSWERS_PER_EXERCISE]
    else:
        answers = [answer for answer in answers if not answer.fault][:1]
    function = rng.choice(answers).function
    source = inspect.getsource(function)
    return source[source.index("def ") :].replace(function.__name__, exercise)


def _typed_answers(quiz: Path) -> str:
    """Return a sheet of answers, some of which are random guesses."""
    rng = random.Random(SEED)
    lines = ["paper,answers"]
    for paper in read_key(quiz).papers:
        letters = [
            rng.choice(list(item.choices)) if rng.random() < GUESSED_SHARE else correct
            for correct, item in zip(paper.letters, paper.items)
        ]
        lines.append(f"{paper.code},{''.join(letters)}")
    return "\n".join(lines)


def _run(folder: Path, arguments: str) -> None:
    command = [sys.executable, "-c", "from checks.cli import main; main()", *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
