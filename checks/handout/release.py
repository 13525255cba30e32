"""`tensor-course release`, which writes a handout, and `new`, which writes an example assignment.

A handout works without the repository: it holds the notebooks, a guide and this whole package.
"""

import json
import os
import shutil
from importlib.metadata import distribution
from pathlib import Path

from checks.assignment import ASSIGNMENT_FILE, EXERCISES_FILE, OWN_LESSON, read_assignment
from checks.catalog import Course
from checks.files import DISTRIBUTION_NAME, new_files, package_files
from checks.handout.blanks import blank_files, require_up_to_date
from checks.handout.colab import colab_notebook, collapsed_cell, setup_cell
from checks.handout.notebook_files import notebook_bytes
from checks.handout.own_exercises import handout_settings, handout_source, own_notebook
from checks.handout.pages import reference_pages, render_template, rules
from checks.handout.validating import validate


def require_absent(*paths: Path, advice: str = "Choose another --out.") -> None:
    """Raise a `ValueError` if any of the paths exists, even as a broken link."""
    for path in paths:
        if os.path.lexists(path):
            raise ValueError(f"{path} exists, and is left as it is. {advice}")


def new_assignment(folder: Path) -> Path:
    """Write an example assignment into `folder`, and return the path of its TOML file."""
    with new_files(folder) as staging:
        for name in (ASSIGNMENT_FILE, EXERCISES_FILE):
            require_absent(folder / name, advice="Choose another folder.")
            (staging / name).write_bytes(render_template(name))
    return folder / ASSIGNMENT_FILE


def release(out: Path, course: Course, colab_url: str | None = None) -> tuple[Path, Path]:
    """Write the handout into `out`, as a folder and as a zip, and return their paths.

    With a `colab_url`, each notebook installs the course from that URL. If the URL is "", each
    notebook holds its own copy of the course.
    """
    folder = out / DISTRIBUTION_NAME
    archive = out / f"{DISTRIBUTION_NAME}.zip"
    with new_files(out) as staging:
        require_absent(folder, archive)
        staged = staging / DISTRIBUTION_NAME
        for name, data in _handout_files(course, colab_url).items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(data)
        if course.file:
            # The students' `exercises.py` is only a part of the instructor's, and must still work.
            validate(read_assignment(staged / "notebooks" / ASSIGNMENT_FILE))
        shutil.make_archive(str(staged), "zip", root_dir=staging, base_dir=DISTRIBUTION_NAME)
    return folder, archive


def _handout_files(course: Course, colab_url: str | None) -> dict[str, bytes]:
    """Validate the course, and return the handout's files, by path."""
    require_up_to_date({each.notebook: each.exercises for each in course.lessons if each.package})
    validate(course)
    files = installable_files() | _guide_files(course, for_colab=colab_url is not None)
    for name, data in (_lesson_files(course, colab_url) | _own_files(course, colab_url)).items():
        files[f"notebooks/{name}"] = data
    return files


def installable_files() -> dict[str, bytes]:
    """Return the files, by path, of a folder from which pip can install this package."""
    installed = distribution(DISTRIBUTION_NAME)
    dependencies = [each for each in installed.requires or [] if "extra ==" not in each]
    pyproject = render_template(
        "pyproject.toml", version=installed.version, needs=json.dumps(dependencies, indent=4)
    )
    return package_files() | {"pyproject.toml": pyproject}


def _guide_files(course: Course, for_colab: bool) -> dict[str, bytes]:
    return {
        "README.md": render_template("README.md", course=course, colab=for_colab, rules=rules()),
        "environment.yml": render_template("environment.yml"),
        **reference_pages(),
    }


def _lesson_files(course: Course, colab_url: str | None) -> dict[str, bytes]:
    """Return the notebooks of the built-in lessons that `course` uses, by file name."""
    names = [lesson.notebook for lesson in course.lessons if lesson.package]
    if colab_url is None:
        return blank_files(names)
    return {f"{name}.ipynb": notebook_bytes(colab_notebook(name, colab_url)) for name in names}


def _own_files(course: Course, colab_url: str | None) -> dict[str, bytes]:
    """Return the files for an instructor's assignment and its own exercises, by file name."""
    files = {}
    if course.file:
        files[ASSIGNMENT_FILE] = handout_settings(course).encode()
    if exercises_source := handout_source(course):
        first_cells = []
        if colab_url is not None:
            first_cells = [
                setup_cell(colab_url),
                collapsed_cell("exercises", f"%%writefile {EXERCISES_FILE}\n{exercises_source}"),
            ]
        files[EXERCISES_FILE] = exercises_source.encode()
        notebook = own_notebook(course, first_cells, for_colab=colab_url is not None)
        files[f"{OWN_LESSON}.ipynb"] = notebook_bytes(notebook)
    return files
