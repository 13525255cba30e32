import json
import re

import pytest
from typer.main import get_command

from checks.cli import app
from tests import commands
from tests.grading.students import ROOT, gradebook, worked, write

COMMANDS = get_command(app).commands
DOCS = ROOT / "docs"


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.chdir(write(tmp_path, {"file.txt": "", "empty/.keep": ""}))
    return lambda line: commands.run(*line.split())


@pytest.mark.parametrize(
    "command", ["", "start", "progress", "release", "grade", "bench", "update"]
)
def test_help(command, run):
    status, out, _ = run(f"{command} --help")
    assert status == 0 and "Usage" in out and (command or "release") in out


@pytest.mark.parametrize(
    "line, said",
    [
        ("grde", "No such command"),
        ("start", "Missing argument"),
        ("start file.txt", "is a file"),
        ("start file.txt/below --no-launch", "file.txt"),
        ("progress absent", "no folder at absent"),
        ("progress empty", "none of the course's notebooks"),
        ("update absent", "no folder at absent"),
        ("update empty", "none of the course's notebooks"),
        ("release", "--out"),
        ("release --out o --url https://example.invalid", "goes with --for colab"),
        ("release --out o --lessons 03,42", "numbered 00 to"),
        ("grade absent --out o", "no folder or zip at absent"),
        ("grade empty --out o", "holds no student"),
        ("grade file.txt --out o", "not a zip"),
        ("grade empty --out o --jobs 0", "--jobs"),
        ("grade empty --out o --seed x", "--seed"),
        ("bench --device cuda:99", "no such device"),
    ],
)
def test_a_wrong_argument_gets_one_line(line, said, run, tmp_path):
    status, out, error = run(line)
    assert status and not out and said in error and error.count("\n") == 1
    assert not (tmp_path / "o").exists()


def test_grade(run, tmp_path):
    write(tmp_path, {"in/ann/a.ipynb": worked("00_start_here")})
    status, out, _ = run("grade in --out marks --lessons 00 --seed 3")
    assert status == 0 and "Marked 1 student with seed 3." in out
    assert gradebook(tmp_path / "marks")["ann"]["total"] == "1"


def test_bench_records_the_setting_and_every_candidate(run, monkeypatch):
    monkeypatch.setenv("CHECKS_QUICK", "1")
    record = json.loads(run("bench --device cpu --json --lessons 01")[1])
    assert record["device"].startswith("CPU") and record["torch"] and record["python"]
    [timing] = record["timings"]
    assert len(timing["measurements"]) == 3 and timing["copies"][0]["bytes_per_second"] > 0


def test_every_command_and_parameter_has_a_help_sentence():
    for name, command in COMMANDS.items():
        assert command.help.partition("\n\n")[0].strip().endswith("."), name
        assert [each.name for each in command.params if not each.help] == [], name


@pytest.mark.parametrize("page", ["teaching.md", "marking.md", "grader.md"])
def test_the_instructors_pages_name_only_options_that_exist(page):
    options = set()
    for command in COMMANDS.values():
        for parameter in command.params:
            options.update(parameter.opts, parameter.secondary_opts)
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", (DOCS / page).read_text("utf-8")))
    assert named and named <= options


def test_the_assignment_on_the_teaching_page_is_valid(run, tmp_path):
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (DOCS / "teaching.md").read_text("utf-8"), re.S)
    )
    write(tmp_path, {"assignment.toml": blocks["toml"], "exercises.py": blocks["python"]})
    assert run("validate")[:2] == (0, "Homework 2 is valid: 2 exercises, 7 points.\n")
