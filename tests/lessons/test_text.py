"""What the lessons' text promises: examples, links, rules, terms and times."""

import ast
import re
from pathlib import Path

import pytest
import torch

from benchmarks.answers import solutions
from checks.catalog import built_in
from checks.handout.pages import glossary, rules
from maintainers.build import lesson_sources
from maintainers.expanding import as_arguments, expand_markdown
from maintainers.notebooks import learner_notebook, solutions_notebook

ROOT = Path(__file__).parents[2]
SOLUTIONS = solutions(ROOT)
LESSONS = {
    source.stem[:2]: learner_notebook(solutions_notebook(source)) for source in lesson_sources(ROOT)
}
DOCS = re.compile(r"\]\(https://docs\.pytorch\.org/docs/stable/([^)]+)\)")
WITH_A_LOOP = {name: each for name, each in built_in().exercises.items() if not each.simulation}


def text_of(number, kind="markdown"):
    return "\n".join(cell.source for cell in LESSONS[number].cells if cell.cell_type == kind)


def contract_of(name):
    cells = [cell for notebook in LESSONS.values() for cell in notebook.cells]
    return cells[[cell.id for cell in cells].index(f"{name}-answer") - 1].source


@pytest.mark.parametrize("name", WITH_A_LOOP)
def test_a_contracts_example_is_plain_lists_and_the_worked_answer_gives_its_result(name):
    [code] = re.findall(r"(?s)\*\*Example\*\*.*?```python\n(.*?)```", contract_of(name))
    shown = {each.targets[0].id: ast.literal_eval(each.value) for each in ast.parse(code).body}
    exercise = WITH_A_LOOP[name]
    arguments = as_arguments(exercise, {each: shown.pop(each) for each in exercise.parameters})
    results = SOLUTIONS[name](*arguments)
    for result, expected in zip(
        results if exercise.results else [results], shown.values(), strict=True
    ):
        torch.testing.assert_close(result, torch.tensor(expected), rtol=1e-3, atol=0)


def test_an_example_follows_the_loop_and_must_name_every_argument():
    assert "result = [7, 9]" in expand_markdown("```example last_column\nx = [[6, 7], [8, 9]]\n```")
    with pytest.raises(ValueError, match=r"last_column\(x\) assigns y"):
        expand_markdown("```example last_column\ny = [[1]]\n```")


def test_every_link_to_pytorch_is_on_the_list_that_was_checked_against_its_docs():
    linked = {
        page for path in lesson_sources(ROOT) for page in DOCS.findall(path.read_text("utf-8"))
    }
    lines = (ROOT / "maintainers/torch_pages.txt").read_text("utf-8").splitlines()
    assert linked == {line for line in lines if not line.startswith("#")}


def test_a_link_whose_text_is_code_can_be_seen():
    assert "`↗" in text_of("00")
    assert [number for number in LESSONS if "`](https:" in text_of(number)] == []


#: These look like torch's calls, and are Python's, the course's, or another object's.
NOT_TORCH = {"mean", "median", "index", "split", "backward", "nbytes"}


def test_each_torch_call_has_a_link_by_the_end_of_the_lesson_that_first_runs_it():
    linked, known = (
        set(),
        {*dir(torch), *dir(torch.Tensor), *dir(torch.nn), *dir(torch.nn.functional)},
    )
    for number in LESSONS:
        linked |= {page.split(".")[-2].rstrip("_") for page in DOCS.findall(text_of(number))}
        called = set(re.findall(r"\.([A-Za-z]\w*)\(", text_of(number, "code"))) & known
        assert {name for name in called - NOT_TORCH if name.rstrip("_") not in linked} == set(), (
            number
        )


@pytest.mark.parametrize("number", [*LESSONS][1:])
def test_a_lesson_states_the_rules_and_what_it_assumes(number):
    opening = LESSONS[number].cells[0].source
    assert rules() in opening and "non-contiguous" in opening
    assert "**You need to know**" in opening


def test_a_link_to_a_section_finds_its_heading():
    for number in LESSONS:
        for lesson, section in re.findall(r"\((\d\d)\w+\.ipynb#([^)]+)\)", text_of(number)):
            assert re.search(rf"^#+ {section.replace('-', ' ')}$", text_of(lesson), re.M)


def test_the_stated_times_agree():
    stated = {n: re.search(r"about\s([\d.]+)\shours", text_of(n))[1] for n in [*LESSONS][1:]}
    row = r"^\| \[?(\d\d)\b.*?\| ([\d.]+) \|"
    assert dict(re.findall(row, text_of("00"), re.M)) == stated
    teaching = dict(re.findall(row, (ROOT / "docs/teaching.md").read_text("utf-8"), re.M))
    assert teaching == {"00": "0.5"} | stated


def test_each_term_of_the_glossary_is_in_the_lesson_that_it_names():
    page = glossary().decode()
    assert (ROOT / "docs/glossary.md").read_text("utf-8") == page, "Run `make notebooks`."
    terms = re.findall(r"^\| (.+?) \((\d\d)\) \|", page, re.M)
    words = {number: " ".join(text_of(number).lower().split()) for number in LESSONS}
    assert len(terms) > 50
    assert [term for term, number in terms if term.strip("`").lower() not in words[number]] == []
