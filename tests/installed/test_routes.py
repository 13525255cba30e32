"""The course, installed away from this checkout. It borrows its dependencies, which are large."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from checks.catalog import built_in
from tests.grading.students import ROOT, gradebook, worked, write

RUN_ALL = """
import sys, checks, nbformat, nbclient
assert checks.__file__.startswith(sys.prefix), checks.__file__
notebook = nbformat.read(sys.argv[1], 4)
nbclient.NotebookClient(notebook, timeout=120).execute()
assert "application/vnd.jupyter.widget-view+json" in str(notebook)
"""


def run(*command, cwd, **variables):
    variables["PYTHONPATH"] = ""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository(folder):
    """A new repository with this checkout's files, committed or not."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    files = (name for name in names.split("\0") if (ROOT / name).is_file())
    write(folder, {name: (ROOT / name).read_bytes() for name in files})
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            *step,
            cwd=folder,
        )
    return folder


def wheel(scratch):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", repository(scratch / "git"), cwd=scratch)
    return next(scratch.glob("*.whl"))


def git_url(scratch):
    return f"git+{repository(scratch / 'git').as_uri()}"


def handout(scratch):
    run(shutil.which("tensor-course"), "release", "--out", "out", cwd=scratch)
    shutil.unpack_archive(scratch / "out/tensor-course.zip", scratch)
    return scratch / "tensor-course"


@pytest.mark.parametrize("route", [wheel, git_url, handout])
def test_an_installed_course_can_be_worked_released_and_graded(route, tmp_path):
    home = tmp_path / "mon café"
    venv.create(home / "env")
    scripts = home / "env/bin"
    site = run(scripts / "python", "-c", "import site; print(site.getsitepackages()[0])", cwd=home)
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    run(*pip, "install", "--no-deps", route(tmp_path), cwd=home)
    write(home / site.strip(), {"borrowed.pth": sysconfig.get_path("purelib")})

    def installed(program, *arguments):
        path = f"{scripts}{os.pathsep}{os.environ['PATH']}"
        return run(scripts / program, *arguments, cwd=home, PATH=path)

    assert "Wrote" in installed("tensor-course", "start", "le cours", "--no-launch")
    installed("python", "-c", RUN_ALL, "le cours/03_gather_4d.ipynb")
    write(home, {"le cours/00_start_here.ipynb": worked("00_start_here")})
    assert f"1 of {len(built_in().exercises)} pass" in installed(
        "tensor-course", "progress", "le cours"
    )
    installed("tensor-course", "release", "--out", "handout", "--lessons", "00")
    assert (home / "handout/tensor-course/checks/display/assets/picture.js").exists()
    shutil.copytree(home / "le cours", home / "class/Zoë")
    installed("tensor-course", "grade", "class", "--out", "marks")
    assert gradebook(home / "marks")["Zoë"]["total"] == "1"
