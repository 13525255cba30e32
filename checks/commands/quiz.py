"""The command that makes a quiz."""

import secrets
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from checks.commands.shared import progress_bar

#: The random seed of a quiz is below this.
MAX_QUIZ_SEED = 10**15


class PaperSize(StrEnum):
    a4 = "a4"
    letter = "letter"


def quiz(
    out: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="The folder for the quiz's files.")
    ],
    topics: Annotated[
        str,
        Option(
            help="The topics, separated by commas: views, stack, gather, index_add, slices, "
            "gradients or masks. You can also give lesson numbers, such as 03,04."
        ),
    ] = "all",
    roster: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The students who get a paper: a text file with one name on each line, a CSV "
            "or .xlsx file with a Name column, or Canvas's gradebook or Moodle's worksheet.",
        ),
    ] = None,
    questions: Annotated[
        int, Option(min=1, max=40, help="How many questions each student gets.")
    ] = 8,
    steps: Annotated[
        str,
        Option(
            help="How many operations a question has. With 1,2, half of the questions have one "
            "operation, and half have two."
        ),
    ] = "1,2,3",
    versions: Annotated[
        int, Option(min=2, max=500, help="How many versions of each question the banks have.")
    ] = 30,
    spare: Annotated[
        int, Option(min=0, max=2000, help="How many extra papers to make, with no name on them.")
    ] = 0,
    forms: Annotated[
        int | None,
        Option(
            min=1,
            max=26,
            help="Make only this many different papers (form A, form B, ...), for bubble sheets. "
            "By default, each student gets different questions.",
        ),
    ] = None,
    paper: Annotated[
        PaperSize, Option(case_sensitive=False, help="The page size of the PDF files.")
    ] = PaperSize.a4,
    large: Annotated[
        bool,
        Option("--large", help="Use large print in the PDF files: 18 points, and 16 for code."),
    ] = False,
    title: Annotated[str, Option(help="The title on the papers and in the banks.")] = "Tensor quiz",
    seed: Annotated[
        int | None,
        Option(help="The same seed and options give the same quiz. By default, it is random."),
    ] = None,
) -> None:
    """Make a quiz: papers to print, their key, and question banks for Canvas and Moodle.

    For papers, give --roster or --spare. An existing quiz is never overwritten.
    """
    from checks.quizzing.quiz import QuizOptions, write_quiz

    if seed is None:
        seed = secrets.randbelow(MAX_QUIZ_SEED)
    options = QuizOptions(
        out=out,
        title=title,
        topics=topics,
        steps=steps,
        questions=questions,
        versions=versions,
        roster=roster,
        spare=spare,
        seed=seed,
        paper_size=paper.value,
        forms=forms or 0,
        large=large,
    )
    warnings: list[str] = []
    with progress_bar("Making the quiz") as show_progress:
        papers = write_quiz(options, show_progress, warnings.append)
    print(f"Wrote canvas.zip and moodle.xml to {out}, with {versions} versions of each question.")
    print(f"The seed is {seed}, and it is also in key.html. Do not show either to students.")
    if not papers:
        print("To make printed papers too, add --roster FILE or --spare N.")
        return
    for warning in warnings:
        print(f"\n{warning}\n")
    _print_next_steps([each.student.name for each in papers], out, paper, forms)


def _print_next_steps(names: list[str], out: Path, size: PaperSize, forms: int | None) -> None:
    """Say what to print and how to mark it. `names` has "" for each spare paper."""
    named = [name for name in names if name]
    name_range = f", from {named[0]} to {named[-1]}" if len(named) > 1 else ""
    count = "1 paper" if len(names) == 1 else f"{len(names)} papers"
    print(f"papers.pdf has {count}{name_range}.")
    print(
        f"1. Print {out / 'papers.pdf'} on {size.capitalize()} paper, on both sides. "
        "Do not skip blank pages."
    )
    if forms:
        print("   For a bubble-sheet scanner, key.html has the key of each form.")
    print("2. After the quiz, type the letters from each paper's boxes into marking.csv. Then run:")
    typed, folder, marks = (
        shlex.quote(path.as_posix()) for path in (out / "marking.csv", out, out / "marks")
    )
    print(f"   tensor-course mark-quiz {typed} --quiz {folder} --out {marks}")
    print("3. To hand back the answers with explanations, print answers.pdf in the same way.")
