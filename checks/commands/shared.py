"""The options and the progress bar that several commands use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from typer import Option

FAILURE_STATUS = 1


LessonsOption = Annotated[
    str | None, Option(help="The lessons to use, such as 03,04. The default is all lessons.")
]
AssignmentOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="An assignment.toml file. `tensor-course new` writes an example."),
]


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on a terminal. Yield a function that takes the count and the total."""
    console = Console(stderr=True)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
