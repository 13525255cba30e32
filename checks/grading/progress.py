"""`progress`: what passes in a learner's saved notebooks, and what to do next."""

from os import PathLike
from pathlib import Path

from checks.assignment import FILE, course_for
from checks.display.markup import render
from checks.display.output import notebook, publish
from checks.files import notebooks_folder, scratch_folder
from checks.grading.downloads import one_submission
from checks.grading.find_answers import find_work
from checks.grading.launcher import warm_up
from checks.grading.marking import marker_for
from checks.grading.outcome import Outcome
from checks.grading.sheets import spelt
from checks.grading.submitted_code import File, HandedIn, read
from checks.grading.supervisor import WorkerOptions


def progress(
    folder: str | PathLike[str] = ".", assignment: str | PathLike[str] | None = None
) -> None:
    """Mark the notebooks saved in `folder` as the grader would, and show a table.

    `assignment` is an assignment's file. By default it is the one beside the notebooks, if any.
    Where the open notebook is not on this disk, as on Colab, it marks the cells that have been run.
    """
    root, shell = notebooks_folder(Path(folder)), notebook()
    warm_up()
    settings = Path(assignment) if assignment else root / FILE
    course = course_for(settings if assignment or settings.is_file() else None, None)
    if unsaved := shell and folder == "." and not any(root.glob("*.ipynb")):
        handed = HandedIn([File("this notebook", shell.history_manager.input_hist_raw)])
    else:
        with scratch_folder() as scratch:
            handed = read(one_submission(root, ""), scratch)
    work = find_work(handed, course)
    with marker_for(course, 0, WorkerOptions()) as marker:
        marked = marker.outcomes(work)
    table = {
        lesson.notebook: {name: marked[name] for name in lesson.exercises}
        for lesson in course.lessons
        if any(marked[name].state != "missing" for name in lesson.exercises)
        and (course.file or lesson.number in work.lessons or not work.lessons)
    }
    if not table and unsaved:
        publish("No exercise has been run in this notebook yet.", {})
        return
    if not table:
        raise ValueError(f"{root.resolve()} holds none of the course's notebooks.")
    rows = [(name, _passed(each), len(each), _left(each)) for name, each in table.items()]
    width = max(map(len, table))
    lines = [
        f"{name:{width}}  {done} of {count}  {left}".rstrip() for name, done, count, left in rows
    ]
    closing = [*work.notes, *([] if unsaved else work.choices(marked, course))]
    if course.file:
        earned = sum((each.mark or 0) * course.worth(name) for name, each in marked.items())
        closing.append(f"{course.title}: {spelt(earned)} of {spelt(course.total)} points.")
    closing.append(_what_next(table))
    closing += ["These are the cells that were run in this session."] if unsaved else []
    text = "\n".join([*lines, "", *closing])
    publish(text, {"text/html": render("progress", rows=rows, closing=closing)})


def _passed(marked: dict[str, Outcome]) -> int:
    return sum(outcome.state == "passed" for outcome in marked.values())


def _left(marked: dict[str, Outcome]) -> str:
    states = {name: outcome.state for name, outcome in marked.items() if outcome.state != "passed"}
    if set(states.values()) == {"not started"} and len(states) == len(marked):
        return "not started"
    return ", ".join(
        name if state == "not started" else f"{name} ({state})" for name, state in states.items()
    )


def _what_next(table: dict[str, dict[str, Outcome]]) -> str:
    total = f"{sum(map(_passed, table.values()))} of {sum(map(len, table.values()))} pass."
    for lesson, marked in table.items():
        for name, outcome in marked.items():
            if outcome.state != "passed":
                why = "" if outcome.state == "not started" else f" {outcome.message}"
                return f"{total} Next: `{name}`, in {lesson}.ipynb.{why}"
    return f"{total} Nothing is left to do."
