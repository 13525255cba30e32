"""The command that marks homework."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from checks.commands.shared import AssignmentOption, LessonsOption, progress_bar

#: By default, `grade` marks one student on each core, up to this many.
MAX_DEFAULT_JOBS = 8
DEFAULT_JOBS = min(os.cpu_count() or 1, MAX_DEFAULT_JOBS)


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

    with progress_bar("Marking") as show_progress:
        summary = grade(request, warn_not_enforced, show_progress)
    print("\n".join(summary.lines(out)))
    if ungraded := [row.student.label for row in summary.rows if row.total is None]:
        raise OSError(
            f"Some work is ungraded, through no fault of its own: {'; '.join(ungraded)}. "
            f"{summary.first_ungraded_reason} See the report."
        )
