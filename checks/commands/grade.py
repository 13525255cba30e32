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
            help="The students' work, as a folder or a zip. It can be a download from your course "
            "system, or hold one subfolder or zip for each student.",
        ),
    ],
    out: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="The folder to write the marks into.")
    ],
    lessons: LessonsOption = None,
    assignment: AssignmentOption = None,
    roster: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Canvas's gradebook or Moodle's grading worksheet, as CSV or .xlsx. With it, you "
            "also get the files to upload.",
        ),
    ] = None,
    column: Annotated[
        str | None,
        Option(
            help="The roster's column for the marks. The default is the assignment's title in "
            "Canvas, and the grade column in Moodle."
        ),
    ] = None,
    student: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Regrade one student. All the files in SUBMISSIONS replace that student's work.",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        Option(help="The seed for the test inputs. A new --out folder gets a random seed."),
    ] = None,
    jobs: Annotated[
        int, Option(min=1, help="How many students to mark at the same time.")
    ] = DEFAULT_JOBS,
    time_limit: Annotated[
        float | None,
        Option(
            min=1, help="Seconds allowed to run one cell, or to test one answer. The default is 20."
        ),
    ] = None,
    memory_limit: Annotated[
        int | None,
        Option(
            min=200, help="Megabytes of memory allowed for one student's code. The default is 2000."
        ),
    ] = None,
    confine: Annotated[
        bool,
        Option(
            help="Stop the students' code from using your files or the network, and from "
            "starting programs. This works only on Linux."
        ),
    ] = True,
    repairs: Annotated[
        bool | None,
        Option(
            help="In the feedback, show the corrected code if a small edit fixes a wrong answer. "
            "This is off by default."
        ),
    ] = None,
) -> None:
    """Mark your students' homework.

    It writes grades.csv, a feedback page for each student, and a class report.

    Run it again to resume, to add late work, or to apply your edits to grades.csv.

    The --out folder remembers its students, exercises, seed, limits and roster.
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
            f"Some work is ungraded, and the students are not at fault: {'; '.join(ungraded)}. "
            f"{summary.first_ungraded_reason} See the report."
        )
