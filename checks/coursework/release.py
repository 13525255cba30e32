"""`tensor-course release`: a handout that works alone and holds no answers."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

import checks
from checks.catalog import Lesson
from checks.coursework.blanks import blank_files
from checks.coursework.cheatsheet import cheat_sheet

NAME = "tensor-course"


def release(out: Path, lessons: Sequence[Lesson]) -> tuple[Path, Path]:
    """Write the handout into `out`, as a folder and as a zip, and give their paths."""
    folder, archive = out / NAME, out / f"{NAME}.zip"
    for path in (folder, archive):
        if path.exists() or path.is_symlink():
            raise ValueError(f"{path} exists, and is left as it is. Choose another --out.")
    files = _files(lessons)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial") as scratch:
        staged = Path(scratch, NAME)
        for name, data in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(data)
        Path(shutil.make_archive(str(staged), "zip", scratch, NAME)).rename(archive)
        staged.rename(folder)
    return folder, archive


def _files(lessons: Sequence[Lesson]) -> dict[str, bytes]:
    package, installed = Path(checks.__file__).parent, distribution(NAME)
    files = {
        f"checks/{path.relative_to(package).as_posix()}": path.read_bytes()
        for path in package.rglob("*")
        if path.is_file()
        and not any(
            part.startswith((".", "__pycache__")) for part in path.relative_to(package).parts
        )
    }
    notebooks = blank_files([lesson.notebook for lesson in lessons])
    files |= {f"notebooks/{name}": data for name, data in notebooks.items()}
    files["cheatsheet.md"] = cheat_sheet().encode()

    # These are Markdown, TOML and YAML, which HTML's escapes would spoil.
    loader = PackageLoader("checks.coursework", "handout")
    templates = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    needs = [need for need in installed.requires or () if "extra ==" not in need]
    values = {
        "lessons": lessons,
        "version": installed.version,
        "needs": json.dumps(needs, indent=4),
    }
    for name in ("README.md", "pyproject.toml", "environment.yml"):
        files[name] = templates.get_template(f"{name}.jinja").render(values).encode()
    return files
