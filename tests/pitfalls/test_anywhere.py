"""The watcher in a block, a function, a script and a test run."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from checks import explain, explaining

ROOT = Path(__file__).parents[2]
VOTING = """\
import torch

def vote(votes, ids):
    votes[ids] += 1
    return votes

def pick(votes, ids):
    return torch.nn.Embedding(len(votes), 2)(ids)
"""


def vote(votes, ids):
    votes[ids] += 1


def python(folder, *words, **files):
    for name, text in {"voting": VOTING, **files}.items():
        (folder / f"{name}.py").write_text(text)
    return subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)


def command(folder, *words, **files):
    start = f"import sys; sys.path.append({str(ROOT)!r}); from checks.cli import main; main()"
    return python(folder, "-c", start, "explain", *words, **files)


def test_a_block_keeps_its_effects_and_a_line_is_reported_once(capsys):
    votes = torch.zeros(3)
    with explaining() as explanation:
        for _ in range(40):
            vote(votes, torch.tensor([2, 0, 2]))
    [finding] = explanation.findings
    assert votes.tolist() == [40, 0, 40]
    assert (finding.file, finding.function, finding.count) == (__file__, "vote", 40)
    assert finding.line == vote.__code__.co_firstlineno + 1
    assert f"line {finding.line}, in vote (found 40 times)" in capsys.readouterr().err


def test_a_block_keeps_its_exception():
    x = torch.zeros(3)
    with pytest.raises(IndexError) as raised, explaining() as explanation:
        x[7]
    assert explanation.error is raised.value
    assert "size 3" in explanation.findings[0].cause


def test_a_comment_silences_its_own_line_alone():
    votes, ids = torch.zeros(3), torch.tensor([2, 2])
    with explaining() as explanation:
        votes[ids] += 1  # explain: ok
        votes[ids] += 2
        votes[ids] += len("# explain: ok")
    assert [each.code[-2:] for each in explanation.findings] == [" 2", "')"]


def test_a_function_runs_on_copies():
    votes = torch.zeros(3)
    [finding] = explain(vote, votes, ids=torch.tensor([2, 2])).findings
    assert finding.function == "vote" and not votes.any()


def test_a_model_and_its_optimiser_are_copied_together():
    model = nn.Linear(2, 1)
    optimiser, before = torch.optim.SGD(model.parameters(), 1.0), model.bias.item()
    code = "m(torch.ones(2)).backward(); o.step(); assert m.bias.item() != before"
    assert explain(code, m=model, o=optimiser, before=before).error is None
    assert model.bias.item() == before and model.bias.grad is None


def test_an_error_inside_a_library_is_put_on_the_users_line():
    def look_up(ids):
        return nn.Sequential(nn.Embedding(4, 2), nn.ReLU())(ids)

    [finding] = explain(look_up, torch.tensor([1, 4])).findings
    assert (finding.file, finding.function) == (__file__, "look_up")
    assert "`ids[1]` is 4" in finding.cause


def test_a_script_keeps_its_arguments_output_and_status(tmp_path):
    train = """\
import sys, torch, voting
if __name__ == "__main__":
    print(sys.argv, voting.vote(torch.zeros(2), torch.tensor([1, 1])))
    sys.exit(7)
"""
    words = "train.py", "--help", "a b", "--", "-x"
    plain, watched = python(tmp_path, *words, train=train), command(tmp_path, *words)
    assert (watched.returncode, watched.stdout) == (7, plain.stdout)
    assert "voting.py, line 4, in vote: votes[ids] += 1" in watched.stderr


def test_a_script_that_fails_has_its_own_traceback_and_then_the_cause(tmp_path):
    train = "import torch, voting\nvoting.pick(torch.zeros(2), torch.tensor([5]))"
    watched = command(tmp_path, "train.py", train=train)
    traceback, cause = watched.stderr.split("IndexError")
    assert watched.returncode == 1 and "checks" not in traceback.replace(str(tmp_path), "")
    assert "voting.py, line 8, in pick" in cause and "`ids[0]` is 5" in cause


def test_a_script_keeps_its_own_checks_module_and_its_hook(tmp_path):
    train = """\
import sys, torch, checks
sys.excepthook = lambda *_: print(checks.NAME)
torch.zeros(2)[5]
"""
    (tmp_path / "job").mkdir()
    (tmp_path / "job/checks.py").write_text("NAME = 'mine'")
    (tmp_path / "job/train.py").write_text(train)
    watched = command(tmp_path, "job/train.py")
    assert (watched.returncode, watched.stdout) == (1, "mine\n")
    assert "out of bounds" in watched.stderr and "Traceback" not in watched.stderr


def test_a_missing_script_is_named(tmp_path):
    missing = command(tmp_path, "trian.py")
    assert missing.returncode and "trian.py" in missing.stderr
    assert "Traceback" not in missing.stderr


def test_pytest_explains_and_keeps_its_verdicts(tmp_path, few_plugins):
    tests = """\
import pytest, torch, voting

@pytest.mark.parametrize("n", [2, 3])
def test_vote(n):
    voting.vote(torch.zeros(n), torch.tensor([1, 1]))

def test_pick():
    voting.pick(torch.zeros(2), torch.tensor([5]))

def test_refusal():
    with pytest.raises(IndexError):
        torch.zeros(2)[9]
"""
    run = python(tmp_path, "-m", "pytest", "--explain", "-n1", test_it=tests)
    report = run.stdout.partition("= explain =")[2]
    assert run.returncode == 1 and "1 failed, 3 passed" in report
    assert "voting.py, line 4, in vote (found 2 times)" in report and "line 8, in pick" in report
    assert report.count("Taught in") == 2


def test_pytest_imports_nothing_without_the_flag(tmp_path, few_plugins):
    tests = """\
import sys

def test_imports():
    assert "tensor_course_pytest" in sys.modules
    assert not {"torch", "checks"} & set(sys.modules)
"""
    assert python(tmp_path, "-m", "pytest", test_it=tests).returncode == 0
