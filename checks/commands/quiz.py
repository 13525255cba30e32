"""The command that makes a quiz."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Option

from checks.commands.shared import progress_bar

#: The random seed of a quiz is below this.
MAX_QUIZ_SEED = 10**15


def quiz(
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to put the quiz.")],
    topics: Annotated[
        str,
        Option(
            help="Some of views, stack, gather, index_add, slices, gradients and masks, or their "
            "lessons' numbers, with commas between."
        ),
    ] = "all",
    roster: Annotated[
        Path | None,
        Option(metavar="FILE", help="Who gets a paper: a name on each line, or a CSV or .xlsx."),
    ] = None,
    questions: Annotated[int, Option(min=1, max=40, help="Questions for each student.")] = 8,
    steps: Annotated[
        str, Option(help="How many operations a question has. These get equal shares.")
    ] = "1,2,3",
    versions: Annotated[
        int, Option(min=2, max=500, help="Versions of each question in the banks.")
    ] = 30,
    spare: Annotated[int, Option(min=0, max=2000, help="Extra papers, with no name.")] = 0,
    title: Annotated[str, Option(help="On the papers and in the banks.")] = "Tensor quiz",
    seed: Annotated[
        int | None, Option(help="The same seed sets the same quiz. By default, random.")
    ] = None,
) -> None:
    """Write question banks for Canvas and Moodle, and a different paper for each student.

    Nothing is overwritten.
    """
    from checks.quizzing.quiz import QuizOptions, write_quiz

    if seed is None:
        seed = secrets.randbelow(MAX_QUIZ_SEED)
    order = QuizOptions(out, title, topics, steps, questions, versions, roster, spare, seed)
    with progress_bar("Setting") as show_progress:
        papers = write_quiz(order, show_progress)
    print(f"Wrote canvas.zip and moodle.xml to {out}, with {versions} versions of each question.")
    if papers:
        names = [paper.student.name for paper in papers if paper.student.name]
        name_range = f", from {names[0]} to {names[-1]}" if len(names) > 1 else ""
        count = "1 paper" if len(papers) == 1 else f"{len(papers)} papers"
        print(f"Print papers.html: {count}{name_range}.")
        print("Mark them with key.html or key.csv. answers.html explains every option.")
    else:
        print("For printed papers too, add --roster FILE or --spare N.")
    print(f"The seed is {seed}, and is also in key.html. Keep it from students.")
