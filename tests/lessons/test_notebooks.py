"""Proofs about the lessons, on notebooks freshly made from their source."""

import ast
import inspect
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from benchmarks.answers import answers
from checks import verify
from checks.catalog import built_in
from checks.display.statements import parse_statements
from maintainers.build import MAX_NOTEBOOK_BYTES, lesson_sources
from maintainers.executing import WIDGET_MIME_TYPE
from maintainers.notebooks import SOLUTION_BLOCK, fingerprint, learner_notebook, solutions_notebook

ROOT = Path(__file__).parents[2]
each_lesson = pytest.mark.parametrize(
    "source", lesson_sources(ROOT), ids=lambda source: source.stem
)
solved = cache(solutions_notebook)


def test_every_exercise_is_in_exactly_one_lesson():
    taught = {source.stem: list(answers(solved(source))) for source in lesson_sources(ROOT)}
    assert taught == {lesson.notebook: list(lesson.exercises) for lesson in built_in().lessons}
    assert sum(map(len, taught.values())) == len(built_in().exercises)


def test_bench_runs_exactly_the_lessons_timings():
    for source, lesson in zip(lesson_sources(ROOT), built_in().lessons, strict=True):
        timed = re.findall(r"^benchmark\(\*timings\.(\w+)", source.read_text("utf-8"), re.M)
        assert sorted(timed) == sorted(lesson.benchmarks)


@each_lesson
def test_a_cell_that_is_run_again_sees_the_same_names(source):
    """A name that one cell leaves for another is bound by no third."""
    binders, borrowed = defaultdict(set), set()
    for cell in solved(source).cells:
        own = set()
        for statement in parse_statements([cell.source]) if cell.cell_type == "code" else ():
            borrowed |= (
                statement.reads - own - (set() if statement.always_binds else statement.binds)
            )
            own |= statement.binds
        for name in own:
            binders[name].add(cell.id)
    assert {name for name in borrowed if len(binders[name]) > 1} == set()


@each_lesson
def test_every_solution_passes_and_no_stub_does(source):
    stubs = answers(learner_notebook(solved(source)))
    for name, solution in answers(solved(source)).items():
        assert (
            tuple(inspect.signature(solution).parameters) == built_in().exercises[name].parameters
        )
        assert verify(name, solution, seed=7).passed, name
        assert verify(name, stubs[name]).status == "not started", name


@each_lesson
def test_run_all_gets_to_the_end_of_an_untouched_notebook(source):
    fresh = learner_notebook(solved(source))
    stored = nbformat.read(ROOT / "notebooks" / f"{source.stem}.ipynb", 4)
    if fingerprint(stored) == fingerprint(fresh):
        pytest.skip("notebooks/ holds the untouched notebook, and nbval runs that")
    NotebookClient(fresh, timeout=60).execute()
    assert all(cell.execution_count for cell in fresh.cells if cell.cell_type == "code")


@each_lesson
def test_each_answer_is_followed_by_its_check_and_its_reason(source):
    ids = [cell.id for cell in solved(source).cells]
    for name in answers(solved(source)):
        at = ids.index(f"{name}-answer")
        assert ids[at + 1 : at + 3] == [f"{name}-check", f"{name}-why"]


@each_lesson
def test_the_learner_gets_no_answers(source):
    text = "\n".join(cell.source for cell in learner_notebook(solved(source)).cells)
    assert "SOLUTION" not in text and "Why it works" not in text and "explanation=" not in text
    for block in SOLUTION_BLOCK.finditer(source.read_text(encoding="utf-8")):
        assert "\n".join(block[0].splitlines()[1:-1]) not in text


@each_lesson
def test_an_exercises_name_is_bound_only_by_its_answer(source):
    bound = [
        node.name if isinstance(node, ast.FunctionDef) else node.id
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8")))
        if isinstance(node, ast.FunctionDef)
        or isinstance(getattr(node, "ctx", None), ast.Store)
        and isinstance(node, ast.Name)
    ]
    assert sorted(name for name in bound if name in built_in().exercises) == sorted(
        answers(solved(source))
    )


@each_lesson
def test_every_explain_cell_has_something_to_say(source):
    for cell in nbformat.read(source.with_suffix(".ipynb"), 4).cells:
        assert not cell.source.startswith("%%explain\n") or "Fix:" in str(cell.outputs), cell.source


@each_lesson
def test_the_lesson_has_its_parts(source):
    cells = [cell for cell in solved(source).cells if cell.cell_type == "code"]

    def calling(name):
        return [cell for cell in cells if re.search(rf"^{name}[.(]", cell.source, re.M)]

    least = {"predict": 2, "widgets": 2, "playground": 1, "benchmark": "hunt" not in source.name}
    for name, count in least.items() if not source.name.startswith("00") else ():
        assert len(calling(name)) >= count, name
    assert any(cell.source.startswith("%%explain\n") for cell in cells)
    assert all(cell.metadata.jupyter.source_hidden for cell in calling("predict"))
    assert "hint" in cells[0].source
    assert all("timing" in cell.metadata.tags for cell in calling("benchmark"))
    for cell in calling("widgets") + calling("benchmark"):
        assert "nbval-ignore-output" in cell.metadata.tags
    for target in re.findall(r"\]\((\w+\.ipynb)", source.read_text(encoding="utf-8")):
        assert (ROOT / "notebooks" / target).exists()


@each_lesson
def test_the_stored_solutions_were_run_and_show_without_a_kernel(source):
    path = source.with_suffix(".ipynb")
    stored = nbformat.read(path, 4)
    assert path.stat().st_size < MAX_NOTEBOOK_BYTES and "widgets" not in stored.metadata
    for cell in stored.cells:
        if cell.cell_type == "code":
            assert cell.execution_count, "nbval compares nothing for a cell that was not run"
            forms = {form for output in cell.outputs for form in output.get("data", {})}
            assert WIDGET_MIME_TYPE not in forms
            if re.search(r"^(show|widgets|playground|benchmark)[.(]", cell.source, re.M):
                assert "image/png" in forms
