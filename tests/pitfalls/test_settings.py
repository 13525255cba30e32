"""A project turns findings off in its `pyproject.toml`."""

import subprocess
import sys

import pytest

from checks import explain, verify

VOTE = "import torch\nvotes = torch.zeros(3)\nvotes[torch.tensor([1, 1])] += 1\n"
TABLE = "[tool.tensor-course.explain]\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my [project]"
    (folder / "vendor" / "old").mkdir(parents=True)
    for name in ("vote.py", "vendor/old/vote.py"):
        (folder / name).write_text(VOTE)
    monkeypatch.chdir(folder)
    return folder


def rules_in(file):
    code = compile(file.read_text(), file, "exec")
    return [finding.rule for finding in explain(exec, code, {}).findings]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_rule_is_ignored_from_a_folder_below_too(project, monkeypatch, encoding):
    assert rules_in(project / "vote.py") == ["repeats_are_added_once"]
    settings = TABLE + 'ignore = ["repeats_are_added_once"]'
    (project / "pyproject.toml").write_text(settings, encoding=encoding)
    (project / "vendor/pyproject.toml").write_text("this is [not valid")
    monkeypatch.chdir(project / "vendor")
    assert rules_in(project / "vote.py") == []


@pytest.mark.parametrize(
    "path", ["vendor", "vendor/", "./vendor/old", "vendor/old/vote.py", "vendor/**", "*/old/*.py"]
)
def test_a_path_is_excluded(project, path):
    (project / "pyproject.toml").write_text(TABLE + f'exclude = ["{path}"]')
    assert rules_in(project / "vendor/old/vote.py") == []
    assert rules_in(project / "vote.py") == ["repeats_are_added_once"]


@pytest.mark.parametrize(
    "text, message",
    [
        ('ignore = ["repeats_added_once"]', "Did you mean 'repeats_are_added_once'"),
        ('ignore = "repeats_are_added_once"', "needs a list of strings"),
        ("skip = []", "it has `skip`"),
        ("ignore = [", "cannot be read"),
    ],
)
def test_bad_settings_are_named_before_the_code_runs(project, text, message):
    (project / "pyproject.toml").write_text(TABLE + text)
    with pytest.raises(ValueError, match=message):
        explain("1")
    assert not verify("last_column", lambda x: x[99])  # A check does not read them.


def run(*arguments, folder):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


def test_a_script_has_the_settings_of_its_own_project(project):
    (project / "pyproject.toml").write_text(TABLE + 'exclude = ["vote.py"]')
    done = run(
        "-c",
        "from checks.cli import main; main()",
        "explain",
        str(project / "vote.py"),
        folder=project.parent,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "explain: Nothing to report.\n")


def test_pytest_has_the_settings(project, few_plugins):
    folder = project.rename(project.with_name("plain"))
    test = "def test_votes():\n    import vote\n    import vendor.old.vote\n"
    (folder / "test_vote.py").write_text(test)
    (folder / "pyproject.toml").write_text(TABLE + 'exclude = ["vendor"]')
    report = run("-m", "pytest", "--explain", folder=folder).stdout
    assert report.count("Rule: repeats_are_added_once") == 1 and "vendor" not in report
