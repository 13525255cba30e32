"""The autograder for Gradescope: the zip that an instructor uploads, and the code that it runs."""

import json
import shlex
import stat
import sys
import zipfile
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Literal, TypedDict

from checks.assignment import ASSIGNMENT_FILE, EXERCISES_FILE, course_for
from checks.catalog import Course
from checks.files import new_files, scratch_folder, write_atomically
from checks.grading.downloads import single_submission
from checks.grading.find_answers import find_answers
from checks.grading.launcher import start_fork_server
from checks.grading.marking import random_grading_seed, seeded_grader
from checks.grading.outcome import Outcome
from checks.grading.submitted_code import read_submission
from checks.grading.supervisor import Limits, WorkerOptions
from checks.handout.release import installable_files, render_template, require_absent
from checks.handout.validating import validate

#: Gradescope's default container has 768 MB. The grader and the fork server each import torch, and
#: together that takes about half. By default, Gradescope gives 0 to a run that takes 10 minutes.
#: So marking stops after 8, which leaves time for starting on half a processor.
LIMITS = Limits(seconds=10, megabytes=300, total_seconds=8 * 60)
#: Gradescope runs the first to build its image, and the second for each submission.
SCRIPTS = ("setup.sh", "run_autograder")
#: The code for Unix in a zip entry's `create_system`. Such an entry has a Unix file mode.
ZIP_SYSTEM_UNIX = 3


class GradescopeTest(TypedDict):
    """One exercise's entry in results.json."""

    name: str
    score: float
    max_score: float
    status: Literal["passed", "failed"]
    output: str
    output_format: Literal["text"]
    visibility: Literal["visible"]


class GradescopeResults(TypedDict):
    """The contents of results.json, which Gradescope reads."""

    output: str
    output_format: Literal["text"]
    tests: list[GradescopeTest]


def autograder(out: Path, course: Course) -> Path:
    """Write autograder.zip into the folder `out`, and return its path."""
    archive = out / "autograder.zip"
    with new_files(out) as staging:
        require_absent(archive)
        validate(course)
        (staging / archive.name).write_bytes(_zip_with_executable_scripts(_files_for(course)))
    return archive


def _files_for(course: Course) -> dict[str, bytes]:
    """Return the files of autograder.zip, by path."""
    files = {f"course/{name}": data for name, data in installable_files().items()}
    if course.file:
        files[ASSIGNMENT_FILE] = course.file.read_bytes()
        files |= {path.name: path.read_bytes() for path in course.file.parent.glob(EXERCISES_FILE)}
        lessons = ""
    else:
        lessons = ",".join(lesson.number for lesson in course.lessons)
    arguments = shlex.join([str(random_grading_seed()), lessons])
    # The exercises were validated with this version of torch. A suffix such as "+cpu" is dropped.
    torch_version = version("torch").partition("+")[0]
    for name in SCRIPTS:
        files[name] = render_template(name, arguments=arguments, torch=f"torch=={torch_version}")
    return files


def _zip_with_executable_scripts(files: dict[str, bytes]) -> bytes:
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            permissions = 0o755 if name in SCRIPTS else 0o644
            entry = zipfile.ZipInfo(name)
            entry.create_system = ZIP_SYSTEM_UNIX
            # The file mode goes in the upper 16 bits.
            entry.external_attr = (stat.S_IFREG | permissions) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def results(root: Path, seed: int, lessons: str) -> GradescopeResults:
    """Mark the submission in Gradescope's folder `root`. Without `lessons`, use the assignment.

    Raise `OSError` if this machine or the checker failed, since the mark is then unknown.
    """
    start_fork_server()
    if lessons:
        course = course_for(None, lessons)
    else:
        course = course_for(root / "source" / ASSIGNMENT_FILE, None)
    with scratch_folder() as scratch:
        code = read_submission(single_submission(root / "submission", ""), scratch)
        answers = find_answers(code, course)
    hidden_folders = [root / "source", root / "results"]
    with seeded_grader(course, seed, WorkerOptions(LIMITS, hidden_folders)) as grader:
        for limit in grader.unenforced_limits():
            print(limit)
        outcomes = answers.final_outcomes(grader.mark(answers))

    tests = [
        _test_result(name, outcomes[name], course.points_for(name)) for name in course.exercises
    ]
    notes = [*answers.notes, *answers.choice_notes(outcomes, course)]
    return {"output": "\n".join(notes), "output_format": "text", "tests": tests}


def _test_result(name: str, outcome: Outcome, max_score: float) -> GradescopeTest:
    if outcome.share is None:
        raise OSError(f"{name} could not be marked. {outcome.message}")
    return {
        "name": name,
        "score": outcome.share * max_score,
        "max_score": max_score,
        "status": "passed" if outcome.state == "passed" else "failed",
        "output": outcome.text or outcome.message,
        "output_format": "text",
        "visibility": "visible",
    }


def _main() -> None:
    """Write results.json. `run_autograder` passes Gradescope's folder, the seed and the lessons."""
    root = Path(sys.argv[1]).resolve()
    contents = results(root, seed=int(sys.argv[2]), lessons=sys.argv[3])
    write_atomically(root / "results/results.json", json.dumps(contents, indent=1).encode())


if __name__ == "__main__":
    _main()
