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


def new(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="Where to put it.")],
) -> None:
    """Write an example assignment, with exercises of its own, to change into yours."""
    from checks.handout.release import new_assignment

    path = new_assignment(folder)
    print(f"Wrote {path} and {path.with_name('exercises.py')}. Edit them, and then run:")
    print(f"tensor-course validate --assignment {shlex.quote(path.as_posix())}")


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
