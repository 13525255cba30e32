"""Every rule on its own example, beside its innocent twin, and on code known to be right."""

from pathlib import Path

import pytest
import torch

from checks import explain
from checks.catalog import built_in
from checks.judging.suite import Suite
from checks.pitfalls.rule import all_rules
from maintainers.build import lesson_sources
from maintainers.notebooks import solutions_notebook
from maintainers.reference import reference_page
from tests.bank import ANSWERS
from tests.lessons.test_notebooks import answers

ROOT = Path(__file__).parents[2]
# The examples that need CUDA are among the GPU's tests.
RULES = [pytest.param(r, id=r.name) for r in all_rules() if r.example and "cuda" not in r.example]
RIGHT = [(answer.exercise, answer.function) for answer in ANSWERS if not answer.fault]
RIGHT += [
    pair for source in lesson_sources(ROOT) for pair in answers(solutions_notebook(source)).items()
]
RIGHT = [(name, function) for name, function in RIGHT if not built_in().exercises[name].simulation]


@pytest.mark.parametrize("rule", RULES)
def test_the_example_is_found_and_each_fix_cures_it(rule):
    explanation = explain(rule.example)
    [finding] = explanation.findings
    assert (finding.rule, explanation.error is None) == (rule.name, rule.silent)
    assert (ROOT / "notebooks" / f"{finding.lesson}.ipynb").exists()
    lines = rule.example.splitlines()
    for fix in finding.fix.splitlines() if finding.fix_is_code else ():
        lines[finding.line - 1] = fix
        assert repr(explain("\n".join(lines))) == "Nothing to report."
    if rule.silent:
        assert repr(explain(rule.innocent)) == "Nothing to report."


@pytest.mark.parametrize("name, function", RIGHT, ids=[function.__name__ for _, function in RIGHT])
def test_right_answers_raise_no_alarm(name, function):
    for case in Suite(built_in().exercises[name], 0).cases[::2]:
        explanation = explain("answer(*arguments)", answer=function, arguments=case.arguments)
        assert repr(explanation) == "Nothing to report."


@pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="torch's messages vary")
def test_the_reference_page_is_up_to_date():
    assert (ROOT / "docs/errors.md").read_text(encoding="utf-8") == reference_page()
