import nbformat
import pytest

from maintainers import build
from maintainers.notebooks import learner_notebook, solutions_notebook

LESSON = """\
# %% [markdown]
# # A lesson

# %%
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION

# %% [markdown] tags=["why"]
# Twice is double.

# %%
print("hello")
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    (tmp_path / "solutions").mkdir()
    path = tmp_path / "solutions" / "01_lesson.py"
    path.write_text(LESSON)
    monkeypatch.chdir(tmp_path)
    return path


@pytest.fixture
def no_kernel(monkeypatch):
    monkeypatch.setattr(build, "execute", lambda *_: None)


def learners(source):
    return source.parents[1] / "notebooks" / "01_lesson.ipynb"


def test_both_notebooks_are_made_and_then_match_their_source(source, capsys):
    assert build.main(["--check"]) == 1
    assert build.main([]) == 0 and build.main(["--check"]) == 0
    solutions = nbformat.read(source.with_suffix(".ipynb"), 4)
    assert solutions.cells[-1].outputs[0].text == "hello\n"
    _, stub, last = nbformat.read(learners(source), 4).cells
    assert stub.source == "def double(x):\n    # Your code here\n    raise NotImplementedError"
    assert stub.metadata.nbgrader.solution and last.outputs == []
    source.write_text(LESSON.replace("hello", "goodbye"))
    assert build.main(["--check"]) == 1
    assert "solutions/01_lesson.ipynb does not match" in capsys.readouterr().out


def test_cell_ids_survive_an_insertion(source):
    before = [cell.id for cell in solutions_notebook(source).cells]
    source.write_text("# %%\n1\n\n# %%\n1\n\n" + LESSON)
    notebook = solutions_notebook(source)
    assert [cell.id for cell in notebook.cells][2:] == before
    nbformat.validate(learner_notebook(notebook))


def answered(text):
    return text.replace("raise NotImplementedError", "return x + x")


@pytest.mark.parametrize(
    "edit",
    [
        answered,
        lambda text: "\ufeff" + answered(text).replace("\n", "\r\n"),
        lambda text: answered(text).replace("tensor_course", "stripped"),
        lambda text: text.replace("# A lesson", "# My notes"),
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
    ],
    ids=["an answer", "from Windows", "no metadata", "a note", "truncated", "not a notebook"],
)
def test_a_learners_work_is_never_overwritten(source, edit, no_kernel, capsys):
    build.main([])
    work = edit(learners(source).read_text()).encode()
    learners(source).write_bytes(work)
    source.write_text(LESSON.replace("hello", "goodbye"))
    assert build.main([]) == 0
    assert learners(source).read_bytes() == work
    assert "kept  notebooks/01_lesson.ipynb" in capsys.readouterr().out


def test_a_notebook_that_was_only_run_is_brought_up_to_date(source, no_kernel):
    build.main([])
    learners(source).write_text(learners(source).read_text().replace("null", "1"))
    source.write_text(LESSON.replace("hello", "goodbye"))
    build.main([])
    assert "goodbye" in learners(source).read_text()


@pytest.mark.parametrize(
    "lesson, message",
    [
        (LESSON.replace("    ### END SOLUTION\n", ""), "paired markers"),
        (LESSON + '\n# %% tags=["raises-exception"]\n1 / 0\n', "with raises"),
        (LESSON + "\n# %%\nimport warnings; warnings.warn('careful')\n", "stderr"),
        (LESSON + "\n# %%\n1 / 0\n", "ZeroDivisionError"),
    ],
    ids=["unpaired", "tagged", "warns", "raises"],
)
def test_a_faulty_lesson_writes_nothing(source, lesson, message, capsys):
    source.write_text(lesson)
    assert build.main([]) == 1
    assert message in capsys.readouterr().err and not learners(source).exists()


def test_an_unknown_lesson(source, capsys):
    assert build.main(["42"]) == 1 and "no lesson 42" in capsys.readouterr().err
