import re
from pathlib import Path

import pytest
import torch

from checks import explain, verify
from checks.lessons.declaring import exercise
from checks.pitfalls import rule, watcher
from checks.pitfalls.arguments import GivenArguments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/checks.md").read_text("utf-8"), re.S)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_references_examples_run(example):
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./]+\.\w+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


GUIDE = (ROOT / "docs/maintaining.md").read_text("utf-8")


def guide_example(marker):
    [code] = [each for each in re.findall(r"```python\n(.*?)```", GUIDE, re.S) if marker in each]
    return code


def test_the_maintainers_guide_names_only_files_that_exist():
    folders = ("checks", "tests", "maintainers", "solutions")
    files = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.*")]
    named = set(re.findall(r"`([\w/]+\.(?:py|html|js|json))`", GUIDE))
    missing = {name for name in named if not any(file.endswith(f"/{name}") for file in files)}
    assert missing == {"solutions/NN_name.py", "checks/pitfalls/rules/rolling.py"}


def test_the_guides_rule_reports_its_example_with_a_fix(monkeypatch):
    monkeypatch.setattr(rule, "_declared", [])
    monkeypatch.setattr(GivenArguments, "dims", None, raising=False)
    exec(guide_example("@rule("), {})
    [added] = rule._declared
    monkeypatch.setattr(watcher, "silent_rules", lambda op, *_: [added] if added.names(op) else [])
    assert [each.fix for each in explain(added.example).findings] == [
        "x.roll(1, dims=-1)  # to roll each row"
    ]
    assert explain(added.innocent).findings == ()


def test_the_guides_exercise_judges_its_answers():
    names = {"torch": torch, "Tensor": torch.Tensor, "exercise": exercise}
    names["right"] = names["wrong"] = lambda *_: lambda function: function
    exec(guide_example("@exercise(") + guide_example("@right("), names)
    assert verify(names["first_and_last"], names["first_and_last_by_list"]).passed
    assert verify(names["first_and_last"], names["first_and_last_by_cat"]).broken == ("shape",)
