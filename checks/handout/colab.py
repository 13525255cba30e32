"""Make notebooks for Google Colab, whose first cell installs the course."""

import io
import re
import zipfile
from base64 import b64encode
from functools import cache
from importlib.metadata import version

from checks.files import DISTRIBUTION_NAME, package_files
from checks.handout.blanks import blank_notebook
from checks.handout.notebook_files import CellJson, NotebookJson
from checks.handout.own_exercises import new_cell

SETUP_CELL_ID = "set-up"
# With `--no-deps`, pip leaves Colab's own packages alone. Changing those would need a restart.
SETUP_CODE = """\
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
#: This goes in place of `{fetch}` above, when the cell itself holds the course.
UNPACK_WHEEL_CODE = """\
source = pathlib.Path(folder, "{wheel}")
        source.write_bytes(base64.b64decode("{data}"))"""


def colab_notebook(name: str, url: str) -> NotebookJson:
    """Return a blank notebook that starts with `setup_cell(url)`, and links to no other."""
    notebook = blank_notebook(name, neighbours=())
    notebook["cells"].insert(0, setup_cell(url))
    notebook["metadata"]["tensor_course"]["colab"] = url
    return notebook


def collapsed_cell(cell_id: str, source: str) -> CellJson:
    """Return a code cell whose code is hidden, both in Colab and in JupyterLab."""
    return new_cell(cell_id, source, cellView="form", jupyter={"source_hidden": True}, id=cell_id)


def setup_cell(url: str) -> CellJson:
    """Return a cell that installs the course from `url`. If that is "", the cell holds a wheel."""
    if url and not re.fullmatch(r"(git\+)?(https?|file)://\S+", url):
        raise ValueError(
            f"{url!r} is not a URL. Give that of the zip, such as https://HOST/{DISTRIBUTION_NAME}.zip."
        )
    fetch = f"source = {url!r}" if url else _embedded_wheel_code()
    return collapsed_cell(SETUP_CELL_ID, SETUP_CODE.format(fetch=fetch))


@cache
def _embedded_wheel_code() -> str:
    """Return code that writes the course to a wheel, which needs no build, and so no network."""
    stem = f"{DISTRIBUTION_NAME.replace('-', '_')}-{version(DISTRIBUTION_NAME)}"
    data = b64encode(_build_wheel(f"{stem}.dist-info")).decode()
    return UNPACK_WHEEL_CODE.format(wheel=f"{stem}-py3-none-any.whl", data=data)


def _build_wheel(dist_info: str) -> bytes:
    """Pack the package as a wheel, with its metadata in the folder `dist_info`."""
    metadata = (
        f"Metadata-Version: 2.1\nName: {DISTRIBUTION_NAME}\nVersion: {version(DISTRIBUTION_NAME)}\n"
    )
    files = package_files()
    files[f"{dist_info}/METADATA"] = metadata.encode()
    files[f"{dist_info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = f"{dist_info}/RECORD"
    files[record] = "".join(f"{path},,\n" for path in [*files, record]).encode()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for path, data in files.items():
            wheel.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
