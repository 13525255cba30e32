"""`tensor-course release`: a handout that works alone and holds no answers."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from checks.catalog import Lesson
from checks.files import NAME, package_files
from checks.handout import colab
from checks.handout.blanks import blank_files, notebook_bytes
from checks.handout.cheatsheet import cheat_sheet


def release(
    out: Path, lessons: Sequence[Lesson], colab_url: str | None = None
) -> tuple[Path, Path]:
    """Write the handout into `out`, as a folder and as a zip, and give their paths.

    With a `colab_url`, the notebooks install the course from there, or for "" from themselves.
    """
    folder, archive = out / NAME, out / f"{NAME}.zip"
    for path in (folder, archive):
        if path.exists() or path.is_symlink():
            raise ValueError(f"{path} exists, and is left as it is. Choose another --out.")
    files = _files(lessons, colab_url)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial") as scratch:
        staged = Path(scratch, NAME)
        for name, data in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(data)
        Path(shutil.make_archive(str(staged), "zip", scratch, NAME)).rename(archive)
        staged.rename(folder)
    return folder, archive


def _files(lessons: Sequence[Lesson], colab_url: str | None) -> dict[str, bytes]:
    files, installed = package_files(), distribution(NAME)
    names = [lesson.notebook for lesson in lessons]
    notebooks = blank_files(names)
    if colab_url is not None:
        notebooks = {f"{n}.ipynb": notebook_bytes(colab.notebook(n, colab_url)) for n in names}
    files |= {f"notebooks/{name}": data for name, data in notebooks.items()}
    files["cheatsheet.md"] = cheat_sheet().encode()

    # These are Markdown, TOML and YAML, which HTML's escapes would spoil.
    loader = PackageLoader("checks.handout")
    templates = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    needs = [need for need in installed.requires or () if "extra ==" not in need]
    values = {
        "lessons": lessons,
        "colab": colab_url is not None,
        "version": installed.version,
        "needs": json.dumps(needs, indent=4),
    }
    for name in ("README.md", "pyproject.toml", "environment.yml"):
        files[name] = templates.get_template(f"{name}.jinja").render(values).encode()
    return files
