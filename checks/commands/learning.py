"""The commands for a learner's own notebooks, scripts and machine."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from checks.commands.shared import FAILURE_STATUS, AssignmentOption, LessonsOption


def start(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="Where you will work.")],
    launch: Annotated[bool, Option(help="Open JupyterLab afterwards.")] = True,
) -> None:
    """Copy the notebooks into DIR, never over a file, and open JupyterLab."""
    from checks.handout.start import copy_course, launch_jupyterlab

    written, kept = copy_course(folder)
    about_kept = f", and kept the {len(kept)} that were there" if kept else ""
    print(f"Wrote {len(written)} files to {folder}{about_kept}.", flush=True)
    if launch:
        raise typer.Exit(launch_jupyterlab(folder))


def progress(
    folder: Annotated[Path, Argument(metavar="DIR", help="Your notebooks.")] = Path("."),
    assignment: AssignmentOption = None,
) -> None:
    """Show which exercises pass in the saved notebooks, and what to do next."""
    import checks

    checks.progress(folder, assignment)


def update(
    folder: Annotated[Path, Argument(metavar="DIR", help="Your notebooks.")] = Path("."),
) -> None:
    """Take the installed course's corrections, and keep every answer and added cell.

    Save and close the notebooks first. Each old file is kept.
    """
    from checks.handout.updating import update

    status = 0
    for report in update(folder):
        print(report.message, flush=True)
        if not report.succeeded:
            status = FAILURE_STATUS
    raise typer.Exit(status)


def explain(
    script: Annotated[str, Argument(metavar="SCRIPT", help="A Python file.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[ARGS]", help="Its own.")] = None,
) -> None:
    """Run a script, and then say why its indexing failed or where it misleads.

    It keeps its arguments, its output and its exit status. The findings go to stderr.
    """
    from checks.pitfalls.script import run_script

    # `main` changed how SIGTERM is handled, and the script must behave as it does under `python`.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    run_script(script, arguments or [])


def bench(
    device: Annotated[
        str | None, Option(help="cuda, cuda:N, mps or cpu. By default, the first present.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    lessons: LessonsOption = None,
) -> None:
    """Run the lessons' timings, and record the hardware and versions."""
    from checks.bench import bench

    bench(device, as_json, lessons)
