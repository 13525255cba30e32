"""`tensor-course start`: a folder to work in, and JupyterLab on it."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from checks.files import write_whole
from checks.handout.blanks import blank_files, blanks
from checks.handout.pages import reference_pages


def copy_course(folder: Path) -> tuple[list[str], list[str]]:
    """Put the notebooks in `folder`. Give the names written, and those that were there already."""
    folder.mkdir(parents=True, exist_ok=True)
    files = blank_files(blanks()) | reference_pages()
    kept = [name for name in files if os.path.lexists(folder / name)]
    written = [name for name in files if name not in kept]
    for name in written:
        write_whole(folder / name, files[name])
    return written, kept


def launch(folder: Path) -> int:
    """Run JupyterLab on loopback, with its token, until it is closed."""
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", "--ServerApp.root_dir=."]
    command += [f"--LabApp.default_url=/lab/tree/{next(iter(blanks()))}.ipynb"]
    command += ["--allow-root"] if sys.platform != "win32" and os.getuid() == 0 else []
    with subprocess.Popen(command, cwd=folder) as server:
        while True:
            # Ctrl-C reaches JupyterLab too, which asks before it stops.
            with suppress(KeyboardInterrupt):
                return server.wait()
