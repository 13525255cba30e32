"""What passes in a real kernel gets its mark, and the same work always gets the same mark."""

import json
import random
import re
from unittest.mock import patch

import nbformat
import pytest
import torch
from nbclient import NotebookClient

from checks.catalog import built_in
from checks.display.random_variables import random_variable_warning
from checks.display.statements import rejoin_split_cells
from checks.grading import gradescope
from checks.grading.supervisor import Limits
from tests.grading.students import (
    RIGHT,
    WRONG,
    graded,
    notebook_of,
    totals,
    worked,
    write,
)

IMPORTS = (
    "import dataclasses, functools, random, typing\nimport numpy, torch\nfrom checks import check"
)
CHECK = "check('last_column')"
#: Ways to give `state['k']` the value `{k}`. An answer is right if that is -1 at its check.
CHANGES = [
    "state['k'] = {k}",
    "state = dict(k={k})",
    "alias = state\nalias.update(k={k})",
    "def setup():\n    global state\n    state = dict(k={k})\n    return True\nok = setup()",
    "def fill(table):\n    table['k'] = {k}\nfill(state)",
    "exec('state = dict(k={k})')",
    "globals()['sta' + 'te'] = dict(k={k})",
    "[state := dict(k=k) for k in [5, {k}]]",
    "def register(f):\n    state['k'] = f()\n@register\ndef chosen():\n    return {k}",
    "try:\n    import absent\nexcept ImportError:\n    state['k'] = {k}",
    "with open('k.txt', 'w') as f:\n    f.write('{k}')\nstate['k'] = int(open('k.txt').read())",
    "random.seed({seed})\nstate['k'] = random.choice([-1, 0])",
    "numpy.random.seed({seed})\nstate['k'] = -numpy.random.randint(2)",
    "torch.manual_seed({seed})\nstate['k'] = -int(torch.randint(2, ()))",
    "%%time\nstate['k'] = {k}",
    "%%capture\nstate['k'] = {k}",
    "state['k'] = {k}\nraise ValueError\nstate['k'] = 0",
    "state['k'] = 0\nthis is not Python ]",
]
BODY = "return x[:, state['k']]"
DEFINITIONS = [
    f"def last_column(x):\n    {BODY}",
    f"def last_column(x):\n    last_column.calls += 1\n    {BODY}\nlast_column.calls = 0",
    "def last_column(x, k=state['k']):\n    return x[:, k]",
    f"def way(x):\n    {BODY}\nways = [way]\nlast_column = ways[0]",
    "@functools.singledispatch\ndef last_column(x):\n    raise TypeError\n"
    f"@last_column.register\ndef _(x: torch.Tensor):\n    {BODY}",
    "@dataclasses.dataclass\nclass Picker:\n    table: typing.ClassVar[dict] = state\n"
    "    def __call__(self, x):\n        return x[:, self.table['k']]\nlast_column = Picker()",
]
CHECKS = [
    CHECK,
    "check('last_column', last_column)",
    "for name in ['last_column']:\n    check(name)",
    f"def main():\n    {CHECK}\nmain()",
    f"with torch.no_grad():\n    {CHECK}",
]


def generated_notebook(rng):
    def changes(values):
        templates = rng.choices(CHANGES, k=rng.randrange(3))
        return [each.format(k=rng.choice(values), seed=rng.randrange(99)) for each in templates]

    spoilers = [each.format(k=0) for each in CHANGES if "{seed}" not in each]
    return [
        IMPORTS,
        f"state = dict(k={rng.choice([-1, 0])})",
        *changes([-1, 0]),
        rng.choice(DEFINITIONS),
        *changes([-1, -1, 0]),
        rng.choice(CHECKS),
        rng.choice(spoilers),
    ]


#: `%reset` collects garbage, which is slow unless it can skip all that has been imported.
RESET = "%reset -f\n__import__('gc').freeze()"


def run_in_a_kernel(notebooks, folder):
    """Return the text of the cards that each notebook shows. They share one kernel."""
    cells = [code for notebook in notebooks for code in [RESET, *notebook]]
    whole = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in cells])
    resources = {"metadata": {"path": str(folder)}}
    NotebookClient(whole, allow_errors=True, resources=resources).execute()
    texts = []
    for cell in whole.cells:
        if cell.source == RESET:
            texts.append("")
        cards = [each for each in cell.outputs if each.output_type == "display_data"]
        texts[-1] += "".join(card.data["text/plain"] for card in cards)
    return texts


def test_generated_notebooks_and_scripts_get_the_result_of_their_check(tmp_path):
    rng = random.Random(2024)
    notebooks = [generated_notebook(rng) for _ in range(60)]
    passed = ["last_column: passed" in text for text in run_in_a_kernel(notebooks, tmp_path)]
    assert 15 < sum(passed) < 45

    files = {}
    expected = {}
    for number, cells in enumerate(notebooks):
        files[f"notebook {number}/a.ipynb"] = notebook_of(*cells)
        expected[f"notebook {number}"] = str(int(passed[number]))
        if not re.search("%%|raise ValueError|not Python", "".join(cells)):
            files[f"script {number}/a.py"] = "\n".join(cells)
            expected[f"script {number}"] = str(int(passed[number]))
    assert totals(graded(write(tmp_path / "in", files), tmp_path / "out")) == expected


def test_an_answer_sees_the_lessons_variables_as_they_are_at_its_check(tmp_path):
    notebook = worked(
        "00_start_here", last_column="def last_column(m):\n    return m[:, 2 - len(x)]"
    )
    notebook["cells"] += notebook_of("x = torch.zeros(2)")["cells"]
    others = {
        "another name": notebook_of(
            IMPORTS, RIGHT.replace("last_", "my_"), "check('last_column', my_column)"
        ),
        "await": notebook_of(
            "import asyncio", "await asyncio.sleep(0)\nK = -1", RIGHT.replace("-1", "K")
        ),
        "last output": notebook_of("-1", "K = _", RIGHT.replace("-1", "K")),
        "settings": notebook_of(
            IMPORTS,
            "torch.set_grad_enabled(False)\ntorch.set_default_dtype(torch.float64)",
            RIGHT,
            CHECK,
        ),
        "alias": notebook_of(IMPORTS, "c = check", "c('last_' 'column', lambda x: x[:, -1])"),
        "database": notebook_of(
            "import sqlite3\ndb = sqlite3.connect('a.db')\ndb.execute('create table t (k)')",
            "db.execute('insert into t values (-1)')\n[[K]] = db.execute('select k from t')",
            RIGHT.replace("-1", "K"),
        ),
        "history": notebook_of("K = 1", "K -= 1", "%rerun 2", RIGHT.replace("-1", "K"), CHECK),
        "folder": notebook_of(
            "!mkdir -p lib", f"%%writefile lib/mine.py\n{RIGHT}", "from lib.mine import *", CHECK
        ),
        "many checks": notebook_of(IMPORTS, *[WRONG, CHECK] * 55, RIGHT, CHECK),
        "run": notebook_of("%run tools.ipynb", RIGHT.replace("-1", "K")),
    }
    files = {f"{name}/a.ipynb": each for name, each in (others | {"lesson": notebook}).items()}
    files["run/tools.ipynb"] = notebook_of("K = -1")
    marks = totals(graded(write(tmp_path / "in", files), tmp_path / "out"))
    assert marks == dict.fromkeys([*others, "lesson"], "1")


UNSEEDED = {
    "torch": "torch.rand(()) < 0.5",
    "random": "random.random() < 0.5",
    "numpy": "numpy.random.rand() < 0.5",
    "generator": "numpy.random.default_rng().random() < 0.5",
}


def test_the_same_random_work_gets_the_same_mark(tmp_path):
    files = {
        f"{name} {copy}/a.ipynb": notebook_of(
            IMPORTS, f"K = -int({draw})", RIGHT.replace("-1", "K")
        )
        for name, draw in UNSEEDED.items()
        for copy in range(6)
    }
    source = write(tmp_path / "in", files)
    first = totals(graded(source, tmp_path / "first"))
    assert first == totals(graded(source, tmp_path / "second", seed=6))
    assert len({(name.split()[0], total) for name, total in first.items()}) == len(UNSEEDED)


EXPOSE = ["def expose_find_peaks():\n    return maps", "check('expose_find_peaks')"]


def test_a_seeded_variable_has_the_value_that_it_had_in_the_notebook(tmp_path):
    cells = [IMPORTS, "torch.manual_seed(42); maps = torch.rand(1, 2, 3)", *EXPOSE]
    source = write(tmp_path / "in", {"ann/a.ipynb": notebook_of(*cells)})
    assert graded(source, tmp_path / "out", "10")["ann"]["expose_find_peaks"] == "1"


#: The cells that make `maps`, and whether `check` should warn about it.
ORIGINS = [
    (["maps = torch.rand(1, 2, 3)"], True),
    (["noise = torch.randn(6)", "maps = noise.reshape(1, 2, 3) * 2"], True),
    (["maps = torch.zeros(1, 2, 3)", "maps.uniform_()"], True),
    (["maps = torch.zeros(1, 2, 3)\nmaps[0, 1, random.randrange(3)] = 1"], True),
    (["maps = torch.tensor(numpy.random.rand(1, 2, 3))"], True),
    (["rng = numpy.random.default_rng()", "maps = torch.tensor(rng.random((1, 2, 3)))"], True),
    (["def make():\n    return torch.rand(1, 2, 3)", "%%time\nmaps = make()"], True),
    (["torch.manual_seed(0)", "maps = torch.rand(1, 2, 3)"], True),
    (["torch.manual_seed(0)\nmaps = torch.tensor(numpy.random.rand(1, 2, 3))"], True),
    (["torch.manual_seed(0)\nmaps = torch.rand(1, 2, 3)"], False),
    (["numpy.random.seed(0)\nmaps = torch.tensor(numpy.random.rand(1, 2, 3))"], False),
    (["rng = numpy.random.default_rng(0)\nmaps = torch.tensor(rng.normal(size=(1, 2, 3)))"], False),
    (["maps = torch.rand(1, 2, 3)", "maps = torch.arange(6.0).reshape(1, 2, 3)"], False),
    (["other = torch.rand(3)\nmaps = torch.arange(6.0).reshape(1, 2, 3)"], False),
]


def test_reading_a_students_code_does_not_repeat_pythons_warnings(tmp_path, recwarn):
    path = tmp_path / "answer.py"
    path.write_text("def answer():\n    return maps")
    namespace = {"maps": torch.rand(2)}
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    cells = ["pattern = str('\\d')", "maps = torch.rand(2)"]
    assert "`maps`" in random_variable_warning(namespace["answer"], cells, namespace)
    assert len(rejoin_split_cells(["def f():\n    a = '\\d'", "    return a"])) == 1
    assert [str(warning.message) for warning in recwarn] == []


def test_check_warns_about_a_random_variable(tmp_path):
    notebooks = [[IMPORTS, *cells, *EXPOSE] for cells, _ in ORIGINS]
    inside = "def expose_find_peaks():\n    return torch.rand(1, 2, 3)"
    *texts, last = run_in_a_kernel([*notebooks, [IMPORTS, inside, EXPOSE[1]]], tmp_path)
    assert all(text.startswith("expose_find_peaks: ") for text in [*texts, last])
    warned = ["Warning: Your answer uses `maps`" in text for text in texts]
    assert warned == [expected for _, expected in ORIGINS] and "Warning" not in last


def with_saved_card(code, name="last_column"):
    notebook = notebook_of(code, f"check({name!r})")
    card = {"output_type": "display_data", "data": {"text/plain": [f"{name}: passed.\n", "Good"]}}
    notebook["cells"][-1]["outputs"] = [card]
    return notebook


def test_a_saved_card_earns_nothing_and_is_listed_until_there_is_an_override(tmp_path):
    files = {
        "ann/a.ipynb": with_saved_card(WRONG),
        "bo/a.ipynb": notebook_of(WRONG, "check('last_column')"),
        "cy/a.ipynb": with_saved_card(RIGHT),
    }
    source, out = write(tmp_path / "in", files), tmp_path / "out"

    def listed():
        report = (out / "report.html").read_text("utf-8")
        section = re.search(r'saved notebook says "passed".*?</ul>', report, re.S)
        return re.findall(r'feedback/(\w+)\.html"', section[0]) if section else []

    assert totals(graded(source, out)) == {"ann": "0", "bo": "0", "cy": "1"}
    assert listed() == ["ann"]
    assert "saved notebook" in (out / "feedback/ann.html").read_text("utf-8")
    gradebook = out / "grades.csv"
    gradebook.write_bytes(gradebook.read_bytes().replace(b"ann,0,", b"ann,1,"))
    assert totals(graded(source, out))["ann"] == "1" and listed() == []


def test_saving_the_outputs_is_not_new_work(tmp_path):
    plain = notebook_of(WRONG, "check('last_column')")
    source, out = write(tmp_path / "in", {"ann/a.ipynb": plain}), tmp_path / "out"
    graded(source, out)
    graded(write(tmp_path / "again", {"a.py": RIGHT}), out, student="ann")
    write(source, {"ann/a.ipynb": with_saved_card(WRONG)})
    assert totals(graded(source, out)) == {"ann": "1"}


def test_gradescope_gets_the_marks_so_far_at_its_deadline(tmp_path):
    first, *others = built_in().lessons[4].exercises.values()
    notebook = worked(built_in().lessons[4].notebook)
    for cell in notebook["cells"]:
        for exercise in others:
            if cell["id"] == f"{exercise.name}-answer":
                cell["source"] = f"def {exercise.signature}:\n    import time; time.sleep(600)"
    root = write(tmp_path, {"submission/a.ipynb": json.dumps(notebook)})
    with patch.object(gradescope, "LIMITS", Limits(seconds=600, total_seconds=6)):
        right, *rest = gradescope.results(root, 5, "04")["tests"]
    assert (right["name"], right["score"]) == (first.name, 1)
    assert {(test["score"], "ran out" in test["output"]) for test in rest} == {(0, True)}


@pytest.mark.parametrize("count, total", [(2, "1"), (5, "0")])
def test_files_without_a_name_count_as_scratch_space(count, total, tmp_path):
    code = f"""
import tempfile, time
files = [tempfile.TemporaryFile() for _ in range({count})]
def fill():
    for file in files:
        file.truncate(90_000_000)
    time.sleep(0.5)
    return -1
K = fill()
{RIGHT.replace("-1", "K")}
"""
    rows = graded(write(tmp_path / "in", {"ann/a.py": code}), tmp_path / "out")
    assert totals(rows) == {"ann": total}
