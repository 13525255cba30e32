"""The command that marks a printed quiz."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def mark_quiz(
    typed: Annotated[
        Path,
        Argument(
            metavar="TYPED",
            help="The quiz's marking.csv with the answers typed in, or any CSV or .xlsx with the "
            "columns paper and answers.",
        ),
    ],
    quiz: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="The folder that `quiz` wrote.")
    ],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to put the results.")],
    roster: Annotated[
        Path | None,
        Option(metavar="FILE", help="Canvas's gradebook or Moodle's worksheet, as CSV or .xlsx."),
    ] = None,
    column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The roster's column for the marks. By default, the quiz's title in Canvas, and "
            "the Grade column in Moodle.",
        ),
    ] = None,
) -> None:
    """Mark a printed quiz. Write grades.csv, a report and, with --roster, upload.csv.

    Under answers, type one letter for each question, and a dot for a blank, such as AB.DCABA.

    A row that is unclear is listed and gets no mark. Correct it, and run the command again.
    """
    from checks.quizzing.mark_quiz import mark_quiz

    print("\n".join(mark_quiz(typed, quiz, out, roster, column or "")))
