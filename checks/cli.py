"""The `tensor-course` command. Each command imports what it needs, so that `--help` is quick."""

import os
import secrets
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from typer import Argument, Option

from checks.files import is_disk_error

#: By default, `grade` marks one student on each core, up to this many.
MAX_DEFAULT_JOBS = 8
DEFAULT_JOBS = min(os.cpu_count() or 1, MAX_DEFAULT_JOBS)
#: The random seed of a quiz is below this.
MAX_QUIZ_SEED = 10**15

FAILURE_STATUS = 1
USAGE_ERROR_STATUS = 2
#: Typer turns Ctrl-C into this exit status.
INTERRUPTED_STATUS = 130

# Typer shows the docstring of each command as its help.
app = typer.Typer(
    help="A course on PyTorch tensor indexing: work on it, hand it out, and mark it.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


class Platform(StrEnum):
    """What `release` can make a handout for."""

    jupyter = "jupyter"
    colab = "colab"
    gradescope = "gradescope"


LessonsOption = Annotated[
    str | None, Option(help="Lesson numbers, such as 03,04. By default, all.")
]
AssignmentOption = Annotated[
    Path | None, Option(metavar="FILE", help="An assignment, such as `new` writes.")
]


@contextmanager
def _progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on a terminal. Yield a function that takes the count and the total."""
    console = Console(stderr=True)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@app.command()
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


@app.command()
def progress(
    folder: Annotated[Path, Argument(metavar="DIR", help="Your notebooks.")] = Path("."),
    assignment: AssignmentOption = None,
) -> None:
    """Show which exercises pass in the saved notebooks, and what to do next."""
    import checks

    checks.progress(folder, assignment)


@app.command()
def release(
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to put the handout.")],
    lessons: LessonsOption = None,
    assignment: AssignmentOption = None,
    platform: Annotated[
        Platform,
        Option("--for", help="colab: notebooks that set themselves up. gradescope: an autograder."),
    ] = Platform.jupyter,
    url: Annotated[
        str,
        Option(help="For Colab: where you will put the zip. By default each notebook holds it."),
    ] = "",
) -> None:
    """Make a handout with no answers, as a folder and a zip. Nothing is overwritten."""
    from checks.assignment import course_for
    from checks.handout.release import release

    if url and platform != Platform.colab:
        raise ValueError("--url goes with --for colab.")
    course = course_for(assignment, lessons)
    if platform == Platform.gradescope:
        from checks.grading.gradescope import autograder

        archive = autograder(out, course)
        print(f"Wrote {archive}. Upload it to Gradescope, and keep it from students.")
        return
    folder, archive = release(out, course, url if platform == Platform.colab else None)
    print(f"Wrote {folder} and {archive}.")
    if url:
        print(f"Put the zip at {url}, and give your students the notebooks.")
    else:
        print("Give your students the zip.")


@app.command()
def new(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="Where to put it.")],
) -> None:
    """Write an example assignment, with exercises of its own, to change into yours."""
    from checks.handout.release import new_assignment

    path = new_assignment(folder)
    print(f"Wrote {path} and {path.with_name('exercises.py')}. Edit them, and then run:")
    print(f"tensor-course validate --assignment {shlex.quote(path.as_posix())}")


@app.command()
def validate(
    file: Annotated[Path | None, Argument(help="The same as --assignment.")] = None,
    assignment: AssignmentOption = None,
) -> None:
    """Find an assignment's problems before a student does. By default, assignment.toml's."""
    from checks.assignment import ASSIGNMENT_FILE, read_assignment
    from checks.handout.validating import validate, warn_of_weak_inputs

    course = read_assignment(assignment or file or Path(ASSIGNMENT_FILE))
    for advice in validate(course):
        print(f"Note: {advice}")
    warnings = list(warn_of_weak_inputs(course))
    for warning in warnings:
        print(f"Warning: {warning}")
    count = len(course.exercises)
    exercises = "1 exercise" if count == 1 else f"{count} exercises"
    status = "is valid, but has warnings" if warnings else "is valid"
    points = "1 point" if course.total == 1 else f"{course.total:g} points"
    print(f"{course.title} {status}: {exercises}, {points}.")


@app.command()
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


@app.command()
def grade(
    submissions: Annotated[
        Path,
        Argument(
            metavar="SUBMISSIONS",
            help="A folder or zip: a subfolder or zip a student, or a course system's download.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to put the results.")],
    lessons: LessonsOption = None,
    assignment: AssignmentOption = None,
    roster: Annotated[
        Path | None,
        Option(metavar="FILE", help="Canvas's gradebook or Moodle's worksheet, as CSV or .xlsx."),
    ] = None,
    column: Annotated[
        str | None, Option(help="The roster's column. By default, the assignment's title.")
    ] = None,
    student: Annotated[
        str | None, Option(metavar="NAME", help="Take all of SUBMISSIONS as this student's work.")
    ] = None,
    seed: Annotated[int | None, Option(help="Varies the inputs. By default, random.")] = None,
    jobs: Annotated[int, Option(min=1, help="Students marked at once.")] = DEFAULT_JOBS,
    time_limit: Annotated[
        float | None, Option(min=1, help="Seconds for one exercise. By default, 20.")
    ] = None,
    memory_limit: Annotated[
        int | None, Option(min=200, help="Megabytes for one student. By default, 2000.")
    ] = None,
    confine: Annotated[
        bool, Option(help="On Linux, keep students' code from your files and the network.")
    ] = True,
    repairs: Annotated[
        bool | None,
        Option(help="Show each student their wrong answers mended, where one edit does."),
    ] = None,
) -> None:
    """Write grades.csv, a feedback page for each student, and a class report.

    Run it again to resume, or to add late work. DIR keeps its settings, its class and your edits.
    """
    from checks.grading import launcher

    # This process and the fork server each take seconds to import torch, so they do it in parallel.
    launcher.start_fork_server()
    from checks.grading.grade import GradingOptions, grade

    if student is not None and not student.strip():
        raise ValueError("--student needs a name.")
    request = GradingOptions(
        submissions,
        out,
        lessons,
        assignment,
        seed,
        time_limit,
        memory_limit,
        roster,
        column,
        student,
        jobs,
        confine,
        repairs,
    )

    def warn_not_enforced(restriction: str) -> None:
        print(f"Not enforced: {restriction}", flush=True)

    with _progress_bar("Marking") as show_progress:
        summary = grade(request, warn_not_enforced, show_progress)
    print("\n".join(summary.lines(out)))
    if ungraded := [row.student.label for row in summary.rows if row.total is None]:
        raise OSError(
            f"Some work is ungraded, through no fault of its own: {'; '.join(ungraded)}. "
            f"{summary.first_ungraded_reason} See the report."
        )


@app.command()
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
    with _progress_bar("Setting") as show_progress:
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


@app.command(context_settings={"allow_interspersed_args": False})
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


@app.command()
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


def main() -> None:
    """Run the command line. An expected error is printed as a message, without a traceback."""
    # On Windows, redirected output uses a code page that cannot encode many students' names.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # With this handler, SIGTERM cleans up in the same way as Ctrl-C.
    original_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="tensor-course", standalone_mode=False)
        if status != INTERRUPTED_STATUS:
            sys.exit(status)
        message = "Interrupted. Run the same command to go on."
    except OSError as error:
        message = _describe_os_error(error)
        status = FAILURE_STATUS
    except ValueError as error:
        message = str(error)
        status = FAILURE_STATUS
    except Exception as error:
        # The class of a usage error depends on Typer's version.
        if not hasattr(error, "format_message"):
            raise
        message = f"{error.format_message()} See --help."
        status = USAGE_ERROR_STATUS
    finally:
        signal.signal(signal.SIGTERM, original_handler)
    print(f"tensor-course: {message}", file=sys.stderr)
    sys.exit(status)


def _describe_os_error(error: OSError) -> str:
    message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return f"There was a disk error. {message}" if is_disk_error(error) else message
