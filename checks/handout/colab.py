"""Notebooks that set themselves up, for Google Colab."""

import io
import re
import zipfile
from base64 import b64encode
from functools import cache
from importlib.metadata import version
from typing import Any

from checks.files import NAME, package_files
from checks.handout.blanks import blank
from checks.handout.own_exercises import cell

#: The id of the first cell.
SETUP = "set-up"
# With `--no-deps`, pip leaves Colab's own packages alone. Changing those would need a restart.
SOURCE = """\
#@title Run this cell first. It installs the course's checker.
def set_up_the_course():
    import base64, importlib, pathlib, subprocess, sys, tempfile

    with tempfile.TemporaryDirectory() as folder:
        {fetch}
        pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--force-reinstall", source]
        done = subprocess.run(pip, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"The course could not be installed.\\n{{done.stderr[-1500:]}}")
    importlib.invalidate_caches()
    print("The course is ready.")


set_up_the_course()"""
UNPACK = """\
source = pathlib.Path(folder, "{wheel}")
        source.write_bytes(base64.b64decode("{data}"))"""


def notebook(name: str, url: str) -> Any:
    made = blank(name, ())
    made["cells"].insert(0, set_up_cell(url))
    made["metadata"]["tensor_course"]["colab"] = url
    return made


def folded_cell(name: str, source: str) -> dict[str, Any]:
    made = cell(name, source, cellView="form", jupyter={"source_hidden": True})
    made["metadata"]["id"] = name
    return made


def set_up_cell(url: str) -> dict[str, Any]:
    """It installs the course from `url`, or else from the cell itself."""
    if url and not re.fullmatch(r"(git\+)?(https?|file)://\S+", url):
        raise ValueError(
            f"{url!r} is not a URL. Give that of the zip, such as https://HOST/{NAME}.zip."
        )
    return folded_cell(SETUP, SOURCE.format(fetch=f"source = {url!r}" if url else _unpacking()))


@cache
def _unpacking() -> str:
    """A wheel needs no build, and so no network."""
    stem = f"{NAME.replace('-', '_')}-{version(NAME)}"
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version(NAME)}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files = package_files() | {f"{stem}.dist-info/{n}": text.encode() for n, text in about.items()}
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in [*files, record]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for path, data in files.items():
            wheel.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return UNPACK.format(
        wheel=f"{stem}-py3-none-any.whl", data=b64encode(packed.getvalue()).decode()
    )
