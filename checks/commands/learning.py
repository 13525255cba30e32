"""The commands for a learner's own notebooks, scripts and machine."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from checks.commands.shared import FAILURE_STATUS, AssignmentOption, LessonsOption

NotebooksArgument = Annotated[
    Path, Argument(metavar="DIR", help="The folder that has your notebooks.")
]


def start(
    folder: Annotated[
        Path, Argument(metavar="DIR", file_okay=False, help="The folder in which you will work.")
    ],
    launch: Annotated[bool, Option(help="Whether to open JupyterLab after copying.")] = True,
) -> None:
    """Copy the course's notebooks into a folder, and open JupyterLab.

    Files that are already in the folder are never overwritten.
    """
    from checks.handout.start import copy_course, launch_jupyterlab

    written, kept = copy_course(folder)
    about_kept = f", and kept the {len(kept)} that were there" if kept else ""
    print(f"Wrote {len(written)} files to {folder}{about_kept}.", flush=True)
    if launch:
        raise typer.Exit(launch_jupyterlab(folder))


def progress(
    folder: NotebooksArgument = Path("."),
    assignment: AssignmentOption = None,
) -> None:
    """Show which exercises pass in your notebooks, and what to do next.

    It runs the saved files, so save your notebooks first.

    If the notebooks' folder has an assignment.toml, only its exercises count.
    """
    import checks

    checks.progress(folder, assignment)


def update(folder: NotebooksArgument = Path(".")) -> None:
    """Update your notebooks to the installed version of the course.

    Save and close your notebooks first. Your answers and your own cells are kept.

    A copy of each old notebook is saved in the folder before-update.
    """
    from checks.handout.updating import update

    status = 0
    for report in update(folder):
        print(report.message, flush=True)
        if not report.succeeded:
            status = FAILURE_STATUS
    raise typer.Exit(status)


def explain(
    script: Annotated[str, Argument(metavar="SCRIPT", help="The Python file to run.")],
    arguments: Annotated[
        list[str] | None, Argument(metavar="[ARGS]", help="The arguments for the script.")
    ] = None,
) -> None:
    """Run a Python script, and explain its tensor indexing errors.

    It also reports common indexing bugs that raise no error.

    The explanations go to stderr. The script's output and exit status do not change.
    """
    from checks.pitfalls.script import run_script

    # `main` changed how SIGTERM is handled, and the script must behave as it does under `python`.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    run_script(script, arguments or [])


def bench(
    device: Annotated[
        str | None,
        Option(help="The device to use: cuda, cuda:N, mps or cpu. The default is a GPU, if any."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
    lessons: LessonsOption = None,
) -> None:
    """Run the lessons' benchmarks on this machine.

    It prints the times, your hardware and your software versions.
    """
    from checks.bench import bench

    bench(device, as_json, lessons)
