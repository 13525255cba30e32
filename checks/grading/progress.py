"""`progress`: show which exercises pass in a learner's saved notebooks, and what to do next."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

from checks.assignment import ASSIGNMENT_FILE, course_for
from checks.catalog import Course
from checks.display.markup import render
from checks.display.output import notebook_shell, publish
from checks.files import notebooks_folder, scratch_folder
from checks.grading.downloads import single_submission
from checks.grading.find_answers import StudentAnswers, find_answers
from checks.grading.launcher import start_fork_server
from checks.grading.marking import seeded_grader
from checks.grading.outcome import Outcome
from checks.grading.sheets import format_points
from checks.grading.submitted_code import CodeFile, SubmittedCode, read_submission
from checks.grading.supervisor import WorkerOptions

#: The outcomes by the name of the lesson's notebook, and then by exercise.
OutcomesByNotebook = dict[str, dict[str, Outcome]]


class _ProgressRow(NamedTuple):
    """One lesson's row in the table. progress.html unpacks the fields in this order."""

    notebook: str
    passed_count: int
    exercise_count: int
    still_to_do: str


def progress(
    folder: str | PathLike[str] = ".", assignment: str | PathLike[str] | None = None
) -> None:
    """Run the notebooks saved in `folder` as the grader does, and show what passes.

    `assignment` is an assignment's file. By default it is the one beside the notebooks, if any.
    Where the open notebook is not on this disk, as on Colab, it marks the cells that have been run.
    """
    root = notebooks_folder(Path(folder))
    shell = notebook_shell()
    start_fork_server()
    course = _choose_course(root, assignment)
    from_history = shell is not None and folder == "." and not any(root.glob("*.ipynb"))
    if shell is not None and from_history:
        code = SubmittedCode([CodeFile("this notebook", shell.history_manager.input_hist_raw)])
    else:
        with scratch_folder() as scratch:
            code = read_submission(single_submission(root, ""), scratch)
    answers = find_answers(code, course)
    with seeded_grader(course, seed=0, worker_options=WorkerOptions(secrets=[])) as grader:
        outcomes = grader.mark(answers)

    by_notebook = _group_by_notebook(outcomes, answers, course)
    if not by_notebook:
        if not from_history:
            raise ValueError(f"{root.resolve()} holds none of the course's notebooks.")
        publish("No exercise has been run in this notebook yet.", {})
        return

    notes = list(answers.notes)
    if not from_history:
        notes += answers.choice_notes(outcomes, course)
    if course.file:
        notes.append(_describe_points(outcomes, course))
    if course.hidden:
        hidden = ", ".join(f"`{name}`" for name in course.hidden)
        notes.append(f"For {hidden}, only a few examples were tried. The grader tries many more.")
    notes.append(_describe_next_step(by_notebook))
    if from_history:
        notes.append("These are the cells that were run in this session.")
    _show_table(by_notebook, notes)


def _choose_course(root: Path, assignment: str | PathLike[str] | None) -> Course:
    if assignment:
        return course_for(Path(assignment), None)
    if (root / ASSIGNMENT_FILE).is_file():
        return course_for(root / ASSIGNMENT_FILE, None)
    return course_for(None, None)


def _group_by_notebook(
    outcomes: dict[str, Outcome], answers: StudentAnswers, course: Course
) -> OutcomesByNotebook:
    """Group the outcomes by lesson, and leave out the lessons that the learner does not have."""
    by_notebook = {}
    for lesson in course.lessons:
        lesson_outcomes = {name: outcomes[name] for name in lesson.exercises}
        if all(outcome.state == "missing" for outcome in lesson_outcomes.values()):
            continue
        # A helper in one lesson's notebook may have the name of another lesson's exercise. That
        # alone is no reason to show the other lesson.
        if course.file or lesson.number in answers.lessons or not answers.lessons:
            by_notebook[lesson.notebook] = lesson_outcomes
    return by_notebook


def _show_table(by_notebook: OutcomesByNotebook, notes: list[str]) -> None:
    rows = [
        _ProgressRow(name, _count_passed(outcomes), len(outcomes), _describe_remaining(outcomes))
        for name, outcomes in by_notebook.items()
    ]
    width = max(len(row.notebook) for row in rows)
    lines = []
    for row in rows:
        score = f"{row.passed_count} of {row.exercise_count}"
        lines.append(f"{row.notebook:{width}}  {score}  {row.still_to_do}".rstrip())
    text = "\n".join([*lines, "", *notes])
    publish(text, {"text/html": render("progress", rows=rows, closing=notes)})


def _count_passed(outcomes: dict[str, Outcome]) -> int:
    return sum(1 for outcome in outcomes.values() if outcome.state == "passed")


def _describe_remaining(outcomes: dict[str, Outcome]) -> str:
    """List a lesson's exercises that do not pass, with the state of each that was started."""
    if all(outcome.state == "not started" for outcome in outcomes.values()):
        return "not started"
    remaining = []
    for name, outcome in outcomes.items():
        if outcome.state == "not started":
            remaining.append(name)
        elif outcome.state != "passed":
            remaining.append(f"{name} ({outcome.state})")
    return ", ".join(remaining)


def _describe_points(outcomes: dict[str, Outcome], course: Course) -> str:
    earned = sum(
        (outcome.share or 0) * course.points_for(name) for name, outcome in outcomes.items()
    )
    return f"{course.title}: {format_points(earned)} of {format_points(course.total)} points."


def _describe_next_step(by_notebook: OutcomesByNotebook) -> str:
    """Say how many exercises pass, and name the first that does not."""
    passed_count = sum(_count_passed(outcomes) for outcomes in by_notebook.values())
    exercise_count = sum(len(outcomes) for outcomes in by_notebook.values())
    score = f"{passed_count} of {exercise_count} pass."
    for notebook_name, outcomes in by_notebook.items():
        for name, outcome in outcomes.items():
            if outcome.state != "passed":
                why = "" if outcome.state == "not started" else f" {outcome.message}"
                return f"{score} Next: `{name}`, in {notebook_name}.ipynb.{why}"
    return f"{score} Nothing is left to do."
