"""An autograder for Gradescope: the zip that an instructor uploads, and what it runs there."""

import json
import secrets
import shlex
import sys
import zipfile
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

from checks.assignment import FILE, OWN, course_for
from checks.catalog import Course
from checks.files import scratch_folder, write_whole
from checks.grading.downloads import one_submission
from checks.grading.find_answers import find_work
from checks.grading.launcher import warm_up
from checks.grading.marking import marker_for
from checks.grading.submitted_code import read
from checks.grading.supervisor import Limits, WorkerOptions
from checks.handout.release import filled, installable, refuse_existing
from checks.handout.validating import validate

#: Gradescope's default container has 768 MB, of which the two copies of torch take about half.
LIMITS = Limits(seconds=10, megabytes=300)
SCRIPTS = ("setup.sh", "run_autograder")


def autograder(out: Path, course: Course) -> Path:
    archive, packed = out / "autograder.zip", BytesIO()
    refuse_existing(archive)
    validate(course)
    # Learners see seed 0.
    seed, lessons = 1 + secrets.randbelow(10**9), [each.number for each in course.lessons]
    files = {f"course/{name}": data for name, data in installable().items()}
    if course.file:
        files[FILE] = course.file.read_bytes()
        files |= {path.name: path.read_bytes() for path in course.file.parent.glob(OWN)}
    chosen = "" if course.file else ",".join(lessons)
    # The marks were tried out on this version.
    pinned = f"torch=={version('torch').partition('+')[0]}"
    values = {"arguments": shlex.join([str(seed), chosen]), "torch": pinned}
    files |= {name: filled(name, **values) for name in SCRIPTS}
    with zipfile.ZipFile(packed, "w") as opened:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = (
                3,
                (0o100755 if name in SCRIPTS else 0o100644) << 16,
            )
            opened.writestr(entry, data, zipfile.ZIP_DEFLATED)
    write_whole(archive, packed.getvalue())
    return archive


def results(root: Path, seed: int, lessons: str) -> dict[str, Any]:
    """Raises if an answer could not be judged, which Gradescope shows as a failure and not a 0."""
    warm_up()
    course = course_for(None if lessons else root / "source" / FILE, lessons or None)
    with scratch_folder() as scratch:
        work = find_work(read(one_submission(root / "submission", ""), scratch), course)
    terms = WorkerOptions(LIMITS, [root / "source", root / "results"])
    with marker_for(course, seed, terms) as marker:
        for gap in marker.gaps():
            print(gap)
        marked = work.final(marker.outcomes(work))
    tests = []
    for name in course.exercises:
        outcome = marked[name]
        if outcome.mark is None:
            raise OSError(f"{name} could not be marked. {outcome.message}")
        tests.append(
            {
                "name": name,
                "score": outcome.mark * course.worth(name),
                "max_score": course.worth(name),
                "status": "passed" if outcome.state == "passed" else "failed",
                "output": outcome.text or outcome.message,
                "output_format": "text",
                "visibility": "visible",
            }
        )
    notes = "\n".join([*work.notes, *work.choices(marked, course)])
    return {"output": notes, "output_format": "text", "tests": tests}


if __name__ == "__main__":
    home = Path(sys.argv[1]).resolve()
    found = results(home, int(sys.argv[2]), sys.argv[3])
    write_whole(home / "results/results.json", json.dumps(found, indent=1).encode())
