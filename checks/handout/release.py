"""`tensor-course release` and `new`: a handout that works alone, and an example assignment."""

import json
import os
import shutil
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from checks.assignment import FILE, OWN, OWN_LESSON, read_assignment
from checks.catalog import Course
from checks.files import NAME, package_files, write_whole
from checks.handout import colab
from checks.handout.blanks import blank_files, notebook_bytes, refuse_stale
from checks.handout.own_exercises import handout_settings, handout_source, own_notebook
from checks.handout.pages import reference_pages, rules
from checks.handout.validating import validate

# These are Markdown, TOML and YAML, which HTML's escapes would spoil.
_TEMPLATES = Environment(
    loader=PackageLoader("checks.handout"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def filled(name: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{name}.jinja").render(values).encode()


def refuse_existing(*paths: Path, advice: str = "Choose another --out.") -> None:
    for path in filter(os.path.lexists, paths):
        raise ValueError(f"{path} exists, and is left as it is. {advice}")


def new_assignment(folder: Path) -> Path:
    refuse_existing(folder / FILE, folder / OWN, advice="Choose another folder.")
    for name in (FILE, OWN):
        write_whole(folder / name, filled(name))
    return folder / FILE


def release(out: Path, course: Course, colab_url: str | None = None) -> tuple[Path, Path]:
    """Write the handout into `out`, as a folder and as a zip, and give their paths.

    With a `colab_url`, the notebooks install the course from there, or for "" from themselves.
    """
    folder, archive = out / NAME, out / f"{NAME}.zip"
    refuse_existing(folder, archive)
    refuse_stale({each.notebook: each.exercises for each in course.lessons if each.package})
    validate(course)
    files = installable() | _guide(course, colab_url is not None)
    files |= {f"notebooks/{name}": data for name, data in _notebooks(course, colab_url).items()}
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial") as scratch:
        staged = Path(scratch, NAME)
        for name, data in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(data)
        if course.file:
            # What is left of the instructor's file must still work.
            validate(read_assignment(staged / "notebooks" / FILE))
        Path(shutil.make_archive(str(staged), "zip", scratch, NAME)).rename(archive)
        staged.rename(folder)
    return folder, archive


def installable() -> dict[str, bytes]:
    """The package, as a folder that pip can install."""
    installed = distribution(NAME)
    needs = json.dumps([n for n in installed.requires or () if "extra ==" not in n], indent=4)
    project = filled("pyproject.toml", version=installed.version, needs=needs)
    return package_files() | {"pyproject.toml": project}


def _guide(course: Course, for_colab: bool) -> dict[str, bytes]:
    return {
        "README.md": filled("README.md", course=course, colab=for_colab, rules=rules()),
        "environment.yml": filled("environment.yml"),
        **reference_pages(),
    }


def _notebooks(course: Course, colab_url: str | None) -> dict[str, bytes]:
    names = [lesson.notebook for lesson in course.lessons if lesson.package]
    files = blank_files(names)
    if colab_url is not None:
        files = {f"{n}.ipynb": notebook_bytes(colab.notebook(n, colab_url)) for n in names}
    if course.file:
        files[FILE] = handout_settings(course).encode()
    if declared := handout_source(course):
        first = []
        if colab_url is not None:
            first = [colab.set_up_cell(colab_url)]
            first += [colab.folded_cell("exercises", f"%%writefile {OWN}\n{declared}")]
        files[OWN] = declared.encode()
        files[f"{OWN_LESSON}.ipynb"] = notebook_bytes(own_notebook(course, first))
    return files
