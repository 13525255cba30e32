"""The course, installed away from this checkout. It borrows its dependencies, which are large."""

import csv
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest
from pypdf import PdfReader

from checks.catalog import built_in
from tests.grading.students import ROOT, gradebook, notebook_of, totals, worked, write
from tests.handout.test_assignments import ANSWER

RUN_ASSIGNMENT = """
import os, sys, nbformat, nbclient
os.chdir(sys.argv[1])
notebook = nbformat.read("assignment.ipynb", 4)
nbclient.NotebookClient(notebook, timeout=120).execute()
assert "true_logit: passed" in str(notebook) and "zero_padding: not started" in str(notebook)
"""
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

    write(home, {"class.txt": "Zoë\n"})
    quiz_options = [
        "--roster",
        "class.txt",
        "--topics",
        "01",
        "--questions",
        "2",
        "--versions",
        "2",
    ]
    installed("tensor-course", "quiz", *quiz_options, "--out", "quiz")
    assert "Zoë" in PdfReader(home / "quiz/papers.pdf").pages[0].extract_text()
    [key] = csv.DictReader((home / "quiz/key.csv").read_text("utf-8-sig").splitlines())
    write(home, {"typed.csv": f"paper,answers\n{key['paper']},{key['q1']}.\n"})
    installed("tensor-course", "mark-quiz", "typed.csv", "--quiz", "quiz", "--out", "quiz-marks")
    assert totals(gradebook(home / "quiz-marks")) == {"Zoë": "1"}

    installed("tensor-course", "new", "hw")
    for command in (["validate"], ["release", "--out", "hw/out"]):
        installed("tensor-course", *command, "--assignment", "hw/assignment.toml")
    folder = home / "hw/out/tensor-course/notebooks"
    notebook = json.loads((folder / "assignment.ipynb").read_bytes())
    next(cell for cell in notebook["cells"] if cell["id"] == "true_logit-answer")["source"] = ANSWER
    write(folder, {"assignment.ipynb": notebook})
    installed("python", "-c", RUN_ASSIGNMENT, folder)
    lessons = home / site.strip() / "checks/lessons/views/exercises.py"
    nosy = ANSWER.replace("return", f"open({str(lessons)!r})\n    return")
    write(home / "second", {"ann/a.ipynb": notebook, "nosy/a.py": nosy})
    installed("tensor-course", "grade", "second", "--assignment", "hw", "--out", "hw/marks")
    assert totals(gradebook(home / "hw/marks")) == {"ann": "3", "nosy": "0"}


def test_gradescopes_two_scripts_mark_a_submission(tmp_path):
    """Only the large libraries are borrowed, so that the set-up has little to fetch."""
    command = shutil.which("tensor-course")
    run(command, "new", "hw", cwd=tmp_path)
    run(command, "release", "--assignment", "hw", "--for", "gradescope", "--out", ".", cwd=tmp_path)
    home = tmp_path / "autograder"
    with zipfile.ZipFile(tmp_path / "autograder.zip") as packed:
        assert packed.getinfo("run_autograder").external_attr >> 16 & 0o111
        packed.extractall(home / "source")
    shutil.copy(home / "source/run_autograder", home)
    site = sysconfig.get_path("purelib", vars={"base": home / "env"})
    write(home / site, {"borrowed.pth": sysconfig.get_path("purelib")})
    nosy = f"def zero_padding(hidden, lengths):\n    open({str(home / 'source/exercises.py')!r})"
    wrong = (
        "def gather_pixels(images, flat):\n    return images.flatten(2).gather(2, flat[:, None])"
    )
    write(home, {"submission/hw.ipynb": notebook_of(ANSWER, wrong, nosy)})
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    run("bash", "source/setup.sh", cwd=home, PATH=path)
    run("bash", "run_autograder", cwd=home)
    tests = {
        each["name"]: each
        for each in json.loads((home / "results/results.json").read_bytes())["tests"]
    }
    assert [(each["score"], each["max_score"]) for each in tests.values()] == [
        (0, 2),
        (0, 3),
        (3, 3),
        (0, 2),
    ]
    assert "does not broadcast" in tests["gather_pixels"]["output"]
    assert "PermissionError" in tests["zero_padding"]["output"]
