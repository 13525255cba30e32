"""The `tensor-course` command. Each command imports what it needs, so that `--help` is quick."""

import os
import sys
from enum import StrEnum
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from typer import Argument, Option

app = typer.Typer(
    help="A course on PyTorch tensor indexing: work on it, hand it out, and mark it.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


class Platform(StrEnum):
    jupyter = "jupyter"
    colab = "colab"


Lessons = Annotated[str | None, Option(help="Lesson numbers, such as 03,04. By default, all.")]


@app.command()
def start(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="Where you will work.")],
    launch: Annotated[bool, Option(help="Open JupyterLab afterwards.")] = True,
) -> None:
    """Copy the notebooks into DIR, never over a file, and open JupyterLab."""
    from checks.handout import start

    written, kept = start.copy_course(folder)
    print(
        f"Wrote {len(written)} files to {folder}"
        + f", and kept the {len(kept)} that were there" * bool(kept)
        + ".",
        flush=True,
    )
    if launch:
        raise typer.Exit(start.launch(folder))


@app.command()
def progress(
    folder: Annotated[Path, Argument(metavar="DIR", help="Your notebooks.")] = Path("."),
) -> None:
    """Show which exercises pass in the saved notebooks, and what to do next."""
    import checks

    checks.progress(folder)


@app.command()
def release(
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to put the handout.")],
    lessons: Lessons = None,
    platform: Annotated[
        Platform, Option("--for", help="colab writes notebooks that set themselves up.")
    ] = Platform.jupyter,
    url: Annotated[
        str,
        Option(help="For Colab: where you will put the zip. By default each notebook holds it."),
    ] = "",
) -> None:
    """Make a handout with no answers, as a folder and a zip. Nothing is overwritten."""
    from checks.catalog import lessons_numbered
    from checks.handout.release import release

    if url and platform != Platform.colab:
        raise ValueError("--url goes with --for colab.")
    folder, archive = release(out, lessons_numbered(lessons), url if platform == "colab" else None)
    print(f"Wrote {folder} and {archive}.")
    print(
        f"Put the zip at {url}, and give your students the notebooks."
        if url
        else "Give your students the zip."
    )


@app.command()
def update(
    folder: Annotated[Path, Argument(metavar="DIR", help="Your notebooks.")] = Path("."),
) -> None:
    """Take the installed course's corrections, and keep every answer and added cell.

    Save and close the notebooks first. Each old file is kept.
    """
    from checks.handout.updating import update

    status = 0
    for well, line in update(folder):
        print(line, flush=True)
        status |= not well
    raise typer.Exit(status)


@app.command()
def grade(
    submissions: Annotated[
        Path,
        Argument(
            metavar="SUBMISSIONS",
            help="A folder or zip: a subfolder or zip a student, or a Canvas or Moodle download.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to put the results.")],
    lessons: Lessons = None,
    seed: Annotated[
        int | None, Option(help="Varies the inputs. By default that of DIR's last run, or random.")
    ] = None,
    jobs: Annotated[int, Option(min=1, help="Students marked at once.")] = min(
        os.cpu_count() or 1, 8
    ),
    time_limit: Annotated[float, Option(min=1, help="Seconds for one exercise.")] = 20,
    memory_limit: Annotated[int, Option(min=200, help="Megabytes for one student.")] = 2000,
) -> None:
    """Write grades.csv, a feedback page for each student, and a class report.

    This runs students' code with your rights. Run it again to resume, or to add late work.
    """
    from checks.catalog import lessons_numbered
    from checks.grading import grade as grading
    from checks.grading.supervisor import Limits

    chosen, console = lessons_numbered(lessons), Console(stderr=True)
    columns = "Marking", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        summary = grading.grade(
            submissions,
            out,
            chosen,
            seed,
            jobs,
            Limits(time_limit, memory_limit),
            lambda done, total: bar.update(task, completed=done, total=total),
        )
    count, odd = len(summary.rows), sum(row.needs_a_look for row in summary.rows)
    print(f"Marked {count} student{'s' * (count != 1)} with seed {summary.seed}.")
    print(f"The marks are in {out / grading.GRADEBOOK}, and the report in {out / grading.REPORT}.")
    if odd:
        print(f"The report lists {odd} whose files or crashes may need a look.")
    if summary.set_aside:
        print(
            f"The earlier gradebook had edits or rows of its own, and is now {summary.set_aside}."
        )


@app.command()
def bench(
    device: Annotated[
        str | None, Option(help="cuda, cuda:N, mps or cpu. By default, the first present.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    lessons: Lessons = None,
) -> None:
    """Run the lessons' timings, and record the hardware and versions."""
    from checks.bench import bench

    bench(device, as_json, lessons)


def main() -> None:
    # On Windows, output that is redirected is in a code page that lacks most of the world's names.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="tensor-course", standalone_mode=False)
        # Typer turns Ctrl-C into this status.
        if status != 130:
            sys.exit(status)
        message = "Interrupted. Run the same command to go on."
    except OSError as error:
        message, status = (
            f"{error.filename}: {error.strerror}." if error.filename else str(error),
            1,
        )
    except ValueError as error:
        message, status = str(error), 1
    except Exception as error:
        # Which class a usage error has depends on Typer's version.
        if not hasattr(error, "format_message"):
            raise
        message, status = f"{error.format_message()} See --help.", 2
    print(f"tensor-course: {message}", file=sys.stderr)
    sys.exit(status)
