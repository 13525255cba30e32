"""The Makefile's set-up, with a stand-in for Python that records what it is asked."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON = """\
#!/bin/sh
echo "$*" >> calls
case "$*" in
  *venv*) mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
  *"pip install"*) test ! -e offline ;;
  *"pip show"*) echo "Version: $TORCH_FOUND" ;;
esac
"""


@pytest.fixture
def make(tmp_path):
    folder = tmp_path / "a course"
    (folder / "conda" / "bin").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    python = folder / "conda" / "bin" / "python"
    python.write_text(PYTHON)
    python.chmod(0o755)

    def run(goal, **variables):
        (folder / "calls").write_text("")
        command = ["make", goal, "PYTHON=conda/bin/python"]
        environment = {"PATH": os.environ["PATH"], **variables}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        return done.returncode, (folder / "calls").read_text()

    run.folder = folder
    return run


def test_an_interrupted_install_is_retried_and_a_finished_one_is_not(make):
    (make.folder / "offline").touch()
    status, calls = make("lab")
    assert status != 0 and "jupyterlab" not in calls
    (make.folder / "offline").unlink()
    status, calls = make("lab")
    assert status == 0 and "pip install" in calls
    assert "pip install" not in make("lab")[1]


def test_jupyterlab_is_on_loopback_with_its_token(make):
    launch = make("lab")[1].splitlines()[-1]
    assert "--ip=127.0.0.1" in launch and "00_start_here.ipynb" in launch and "token" not in launch


def test_only_the_courses_own_conda_environment_is_used(make):
    conda = {"CONDA_PREFIX": str(make.folder / "conda")}
    assert make("lab", **conda, TENSOR_COURSE_ENV="1")[0] == 0
    assert not (make.folder / ".venv").exists()
    assert make("lab", **conda)[0] == 0 and (make.folder / ".venv").exists()


@pytest.mark.parametrize("found, flag", [("2.13.0+cpu", "--nbval "), ("2.9.1", "--nbval-lax ")])
def test_outputs_are_compared_on_the_pinned_torch_only(make, found, flag):
    assert f"{flag}solutions/" in make("test", TORCH_FOUND=found)[1]
