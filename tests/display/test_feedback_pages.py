"""The grader's feedback has the notebook's evidence, although the answer runs in a worker."""

import re

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from checks.catalog import built_in
from checks.display.card import verdict_text
from checks.grading.supervisor import Worker, WorkerOptions
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner
from checks.runtime.isolation import standard_torch_state
from checks.runtime.magics import as_typed
from tests.display.test_card import text_of
from tests.grading.students import define, graded, notebook_of, totals, write
from tests.judging.answers import answer_cell, define_function

HELPER = "def pick(x, column):\n    return x[:, column]"
SUBMISSIONS = {
    "index": [answer_cell("last_column", "n = x.shape[1] - 2\ntag = '<script>'\nreturn x[:, n]")],
    "helper": [HELPER, answer_cell("last_column", "return pick(x, 99)")],
    "variable": ["W = 3", answer_cell("last_column", "return x[:, W - 1]")],
    "input": [answer_cell("last_column", "last = x[:, -1].clone()\nx += 1\nreturn last")],
    "shell": ["fill = !cat fill.txt", answer_cell("last_column", "return x[:, int(fill[0])]")],
    "inner shell": [answer_cell("last_column", "fill = !cat fill.txt\nreturn x[:, int(fill[0])]")],
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    files = {f"{name}.ipynb": notebook_of(*cells) for name, cells in SUBMISSIONS.items()}
    rows = graded(write(folder / "in", files), folder / "out")
    assert totals(rows) == dict.fromkeys(SUBMISSIONS, "0") | {"input": "0.5"}
    return {name: (folder / f"out/feedback/{name}.html").read_text("utf-8") for name in rows}


def part(page, name):
    """Return the words of the card's part with this class, up to the next part."""
    after = page.partition(f'<div class="checks-{name}"')[2].partition(">")[2]
    return text_of(re.split(r'<div class="checks-cause"|Reproduce this case', after)[0])


def test_a_page_has_the_steps_the_needed_value_the_path_and_the_cause(pages):
    steps = part(pages["index"], "steps")
    assert "n = x.shape[1] - 2" in steps and "return x[:, n]" in steps
    assert pages["index"].count("checks-step-note") == 1
    assert re.search(r"x\[0, \d\] = ", steps) and "x.shape[1] - 2" in part(pages["index"], "cause")


def test_a_page_escapes_the_code_and_the_values_of_the_steps(pages):
    assert "<script" not in pages["index"]
    assert part(pages["index"], "steps").count("'<script>'") == 2


def test_a_page_sets_the_error_apart_and_follows_a_helper_from_another_cell(pages):
    assert part(pages["helper"], "error-text").startswith("IndexError: index 99")
    steps = part(pages["helper"], "steps")
    assert "in your helper pick" in steps and "return x[:, column]" in steps


def test_a_page_names_a_notebook_variable(pages):
    assert "W is a notebook variable" in part(pages["variable"], "cause")


def test_a_page_locates_a_changed_input(pages):
    assert re.search(r"line 3\b.*x \+= 1", part(pages["input"], "evidence"))


@pytest.mark.skipif(
    "getoutput" not in TransformerManager().transform_cell("x = !ls"),
    reason="On Python 3.13, IPython 7 itself cannot run `x = !ls`.",
)
@pytest.mark.parametrize("name", ["shell", "inner shell"])
def test_a_page_quotes_a_shell_command_as_it_was_typed(pages, name):
    assert "fill = !cat fill.txt" in part(pages[name], "evidence")
    assert "get_ipython" not in pages[name]


@pytest.mark.parametrize(
    "cell", ["!ls", 'a = !grep "it\'s" C:\\new', "%cd data", "here = %pwd", "if a:\n    !ls\nb = 1"]
)
def test_the_translation_of_a_magic_is_undone(cell):
    assert as_typed(TransformerManager().transform_cell(cell)) == cell + "\n"


@pytest.mark.parametrize(
    "body",
    [
        "n = x.shape[1] - 2\nreturn x.t()[n]",
        "return (x * 1000).exp()[:, -1].log()",
        "return torch.stack([row[-1] for row in x])",
    ],
)
def test_a_worker_gives_the_same_card_as_a_notebook(body):
    cell = answer_cell("last_column", body)
    worker = Worker({}, WorkerOptions())
    try:
        define(worker, "last_column", ["import torch", cell])
        cards = []
        for runner in (worker, LocalRunner(define_function("last_column", cell))):
            with standard_torch_state(0):
                suite = Suite(built_in().exercise("last_column"), 0)
                cards.append(verdict_text(judge(suite, runner)))
    finally:
        worker.close()
    assert cards[0] == cards[1] and "Evidence:" in cards[0]
