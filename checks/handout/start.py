"""`tensor-course start`: copy the notebooks to a folder, and open JupyterLab there."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from checks.files import write_atomically
from checks.handout.blanks import blank_files, blank_notebooks
from checks.handout.pages import reference_pages


def copy_course(folder: Path) -> tuple[list[str], list[str]]:
    """Put the notebooks and the reference pages in `folder`, without overwriting any file.

    Returns the names of the files that were written, and of those that were there already.
    """
    folder.mkdir(parents=True, exist_ok=True)
    files = blank_files(blank_notebooks()) | reference_pages()
    kept = [name for name in files if os.path.lexists(folder / name)]
    written = [name for name in files if name not in kept]
    for name in written:
        write_atomically(folder / name, files[name])
    return written, kept


def launch_jupyterlab(folder: Path) -> int:
    """Run JupyterLab until it is closed, and return its exit status.

    It accepts connections only from this machine, and still asks for its token.
    """
    first_lesson = list(blank_notebooks())[0]
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", "--ServerApp.root_dir=."]
    command.append(f"--LabApp.default_url=/lab/tree/{first_lesson}.ipynb")
    if sys.platform != "win32" and os.getuid() == 0:
        command.append("--allow-root")
    with subprocess.Popen(command, cwd=folder) as server:
        while True:
            # Ctrl-C reaches JupyterLab too, which asks before it stops.
            with suppress(KeyboardInterrupt):
                return server.wait()
