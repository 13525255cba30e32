"""The commands that make an assignment and its handout."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from checks.commands.shared import AssignmentOption, LessonsOption


class Platform(StrEnum):
    """What `release` can make a handout for."""

    jupyter = "jupyter"
    colab = "colab"
    gradescope = "gradescope"


def release(
    out: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="The folder to write the handout into.")
    ],
    lessons: LessonsOption = None,
    assignment: AssignmentOption = None,
    platform: Annotated[
        Platform,
        Option(
            "--for",
            help="Where the handout will be used. With colab, each notebook installs the "
            "course itself. With gradescope, you get an autograder to upload, and no handout.",
        ),
    ] = Platform.jupyter,
    url: Annotated[
        str,
        Option(
            help="Only with --for colab: the web address at which you will put the zip. Without "
            "--url, each notebook contains a copy of the checks package."
        ),
    ] = "",
) -> None:
    """Make the handout for your students, as a folder and a zip.

    Its notebooks have no answers. Existing files are never overwritten.

    To choose the exercises, give either --lessons or --assignment.
    """
    from checks.assignment import course_for
    from checks.handout.release import release

    if url and platform != Platform.colab:
        raise ValueError("--url goes with --for colab.")
    course = course_for(assignment, lessons)
    if platform == Platform.gradescope:
        from checks.grading.gradescope import autograder

        archive = autograder(out, course)
        print(f"Wrote {archive}. Upload it to Gradescope, and do not give it to students.")
        return
    folder, archive = release(out, course, url if platform == Platform.colab else None)
    print(f"Wrote {folder} and {archive}.")
    if url:
        print(f"Put the zip at {url}, and give your students the notebooks.")
    else:
        print("Give your students the zip.")


def new(
    folder: Annotated[
        Path,
        Argument(metavar="DIR", file_okay=False, help="The folder to write the assignment into."),
    ],
) -> None:
    """Write an example assignment that you can edit.

    assignment.toml has the points and settings, and exercises.py has your own exercises.
    """
    from checks.handout.release import new_assignment

    path = new_assignment(folder)
    print(f"Wrote {path} and {path.with_name('exercises.py')}. Edit them, and then run:")
    print(f"tensor-course validate --assignment {shlex.quote(path.as_posix())}")


def validate(
    file: Annotated[
        Path | None, Argument(help="The assignment's file. You can also give it with --assignment.")
    ] = None,
    assignment: AssignmentOption = None,
) -> None:
    """Check an assignment for problems before you hand it out.

    If you name no file, it checks the assignment.toml in the current folder.
    """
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
