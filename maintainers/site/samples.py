"""Make the samples for instructors, by running the real commands on a made-up class."""

import inspect
import random
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from checks.catalog import built_in
from tests.bank import ANSWERS

LESSON = "02"
STUDENTS = [f"Student {number:02}" for number in range(1, 19)]
SEED = 1
#: The share of the made-up answers that are wrong. They come from the first few in the bank, so
#: that several students make the same mistake.
WRONG_SHARE = 0.3
WRONG_ANSWERS_PER_EXERCISE = 3


def write_samples(folder: Path) -> str:
    """Write a class report with its feedback pages, and a quiz paper with its answers.

    Return the name of the longest feedback page, which has the most to show.
    """
    with TemporaryDirectory() as name:
        scratch = Path(name)
        _write_class(scratch / "class")
        _run(scratch, f"grade class --out marks --lessons {LESSON} --seed {SEED} --jobs 1")
        shutil.copytree(scratch / "marks" / "feedback", folder / "feedback")
        shutil.copy(scratch / "marks" / "report.html", folder)

        (scratch / "class.txt").write_text(STUDENTS[0])
        _run(scratch, f"quiz --out quiz --topics 01,02,03 --roster class.txt --seed {SEED}")
        for file in ("papers.pdf", "papers.html", "answers.pdf", "answers.html"):
            shutil.copy(scratch / "quiz" / file, folder)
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


def _run(folder: Path, arguments: str) -> None:
    command = [sys.executable, "-c", "from checks.cli import main; main()", *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
