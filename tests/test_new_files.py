"""The commands that write several new files write all of them or none, one run at a time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from checks.files import new_files
from tests.commands import run

QUIZ = ["quiz", "--topics", "03", "--questions", 1, "--versions", 2, "--spare", 1, "--out"]
RELEASE = ["release", "--lessons", "00", "--out"]
AUTOGRADER = ["release", "--lessons", "00", "--for", "gradescope", "--out"]
#: Writes two files and a folder, and is killed after it has moved argv[2] of them.
KILLED_RUN = """
import os, sys
from pathlib import Path
from checks.files import new_files
out, left, rename = Path(sys.argv[1]), int(sys.argv[2]), Path.rename
def dying_rename(source, target):
    global left
    if left:
        rename(source, target)
        left -= 1
    if not left:
        os._exit(9)
Path.rename = dying_rename
with new_files(out) as staging:
    (staging / "a").write_text("first run")
    (staging / "b").write_text("first run")
    (staging / "a folder").mkdir()
"""


def kill_a_run(out, moved):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, out, str(moved)]).returncode == 9


def names_in(folder):
    return sorted(os.listdir(folder))


@pytest.mark.parametrize("moved, kept", [(0, []), (1, []), (2, []), (3, ["a", "a folder", "b"])])
def test_the_next_run_removes_what_a_killed_run_left_unless_it_is_complete(tmp_path, moved, kept):
    (tmp_path / "mine").touch()
    kill_a_run(tmp_path, moved)
    with new_files(tmp_path) as staging:
        (staging / "next").touch()
    assert names_in(tmp_path) == [*kept, "mine", "next"]


def test_nothing_is_removed_if_somebody_has_edited_one_of_the_files(tmp_path):
    kill_a_run(tmp_path, 2)
    (tmp_path / "b").write_text("typed in")
    with new_files(tmp_path):
        pass
    assert names_in(tmp_path) == ["a", "b"] and (tmp_path / "b").read_text() == "typed in"


@pytest.mark.parametrize("command", [QUIZ, RELEASE, ["new"]])
def test_the_same_command_works_after_ctrl_c_or_a_kill(tmp_path, monkeypatch, command):
    out, killed = tmp_path / "out", tmp_path / "killed"
    rename = Path.rename

    def interrupted_rename(source, target):
        moved = rename(source, target)
        if target.parent == out:
            shutil.copytree(out, killed)  # A killed run would leave this.
            raise KeyboardInterrupt
        return moved

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", interrupted_rename)
        assert run(*command, out)[0] == 130
    assert not out.exists()
    assert run(*command, killed)[0] == 0
    assert len(names_in(killed)) > 1 and not any(name[0] == "." for name in names_in(killed))


@pytest.mark.parametrize("command", [QUIZ, RELEASE, AUTOGRADER, ["new"]])
def test_a_second_run_on_one_folder_is_refused(tmp_path, command):
    with new_files(tmp_path) as staging:
        (staging / "first").touch()
        status, _, errors = run(*command, tmp_path)
    assert status == 1 and "Another run is writing" in errors
    assert names_in(tmp_path) == ["first"]
