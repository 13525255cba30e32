"""The list of likely copying. The independent answers are the model-written ones of the bank."""

import inspect
import json
import random
import zipfile
from collections import defaultdict

import jupytext
import nbformat
import pytest
from nbconvert import PythonExporter

from checks.assignment import read_assignment
from checks.catalog import built_in
from checks.display.markup import render
from checks.grading import cells, copying
from checks.grading.copying import likely_copying
from checks.grading.outcome import Outcome
from checks.grading.submitted_code import CodeFile, SubmittedCode
from checks.grading.worked_answers import ANSWER_DIGESTS_FILE, fresh_answer_digests
from checks.handout.blanks import blank_notebooks
from checks.handout.colab import colab_notebook
from checks.handout.release import new_assignment, release
from maintainers.build import lesson_sources
from maintainers.notebooks import SOLUTION_BLOCK
from tests.bank import ANSWERS
from tests.grading.students import ROOT, solved_cells, worked
from tests.quizzing.test_quiz import Texts

EXERCISES = ["gather_pixels", "segment_sum", "zero_negatives_", "last_token"]
ODD = ["my cat Biscuit wrote this line", "ask Priya why on Tuesday", "voodoo, do not touch"]
COMMON = ["batch indices", "shape (B, N)", "grab the last column", "avoid division by zero"]


def student(*code):
    return SubmittedCode([CodeFile("work.ipynb", list(code))])


def answers(comments=("",) * 3, names=("out",) * 4, style=0):
    """Return a student with an answer for each comment. Each `style` gives other code."""
    return student(
        *(
            f"def {exercise}(x, i):\n    # {comment}\n    {name} = x[i, {style}]\n    return {name}"
            for exercise, comment, name in zip(EXERCISES, comments, names)
        )
    )


def listed(work, outcomes=None, course=None):
    entries = likely_copying(work.items(), course or built_in(), outcomes)
    return [(entry.source, *entry.students) for entry in entries]


def others(count):
    return {f"other {number}": answers(style=100 + number) for number in range(count)}


def class_from_bank(size, seed):
    """Return the work and outcomes of students who each draw one answer to every exercise."""
    pool = defaultdict(list)
    for answer in ANSWERS:
        source = inspect.getsource(answer.function).partition("\ndef ")[2]
        source = "def " + source.replace(answer.function.__name__, answer.exercise)
        pool[answer.exercise].append((source, Outcome("wrong" if answer.fault else "passed", "")))
    rng = random.Random(seed)
    work, outcomes = {}, {}
    for label in map(str, range(size)):
        drawn = {exercise: rng.choice(choices) for exercise, choices in pool.items()}
        work[label] = student(*(source for source, _ in drawn.values()))
        outcomes[label] = {exercise: outcome for exercise, (_, outcome) in drawn.items()}
    return work, outcomes


@pytest.mark.parametrize("size", [0, 1, 2, 3, 10, 30, 150])
def test_an_independent_class_lists_nobody(size):
    assert listed(*class_from_bank(size, seed=size)) == []


def test_a_copy_stands_out_in_a_class_whose_answers_often_match():
    work, outcomes = class_from_bank(30, seed=1)
    work["copy"] = student(*work["7"].files[0].cells[5:])
    outcomes["copy"] = outcomes["7"]
    assert listed(work, outcomes) == [("each other", "7", "copy")]


@pytest.mark.parametrize("rest", [0, 1, 40])
@pytest.mark.parametrize("group", ["ab", "abc"])
@pytest.mark.parametrize(
    "code",
    [
        "def last_column(x):\n    return x[:, -1]  # {}",
        "# {}\n\ndef last_column(x):\n    return x[:, -1]",
        'def last_column(x):\n    """{}"""\n    return x[:, -1',
    ],
)
def test_identical_files_need_one_odd_comment_and_are_one_entry(code, group, rest):
    work = dict.fromkeys(group, student(code.format(ODD[0]))) | others(rest)
    assert listed(work) == [("each other", *group)]


@pytest.mark.parametrize("comment", ["", *COMMON, "get rid of the extra dimension"])
def test_identical_short_files_with_a_common_comment_are_not_listed(comment):
    assert listed(dict.fromkeys("ab", answers([comment]))) == []


def test_common_comments_and_names_are_never_enough():
    same = answers(COMMON, ["batch_idx", "flatIndices", "gathered", "idx_expanded"])
    assert listed({"a": same, "b": same}) == listed({"a": same, "b": same} | others(30)) == []


def test_a_large_group_with_one_file_is_listed():
    group = [f"s{number:02}" for number in range(12)]
    assert listed(dict.fromkeys(group, answers(ODD)) | others(20)) == [("each other", *group)]


@pytest.mark.parametrize("count, is_listed", [(2, False), (3, True)])
def test_with_other_code_the_clues_must_be_in_several_exercises(count, is_listed):
    expected = [("each other", "a", "b", "c")] if is_listed else []
    commented = {label: answers(ODD[:count], style=ord(label)) for label in "abc"}
    names = ["wombat", "pizzaRows", "the_thingy"][:count]
    named = {label: answers(names=names, style=ord(label)) for label in "abc"}
    assert listed(commented) == listed(named | others(9)) == expected


def test_a_habit_is_no_evidence():
    one_name = {label: answers(names=["ergebnis"] * 3, style=ord(label)) for label in "ab"}
    assert listed(one_name) == []
    first = ["lote, alto, tramo", "filas, ancho, hueco", "salida, suma, cuenta"]
    second = ["lote, largo, fuera", "filas, plano, dentro", "salida, ceros, grupo"]
    assert listed({"a": answers(names=first), "b": answers(names=second)}) == []
    first = [f"índices del lote\n    # {each}\n    # {each} aquí" for each in first]
    second = [f"índices del lote\n    # {each}\n    # {each} aquí" for each in second]
    assert listed({"a": answers(first), "b": answers(second, style=1)}) == []


def test_lines_that_much_of_the_class_has_are_no_evidence():
    work = {str(number): answers(ODD, style=number // 2) for number in range(8)}
    assert listed(work) == listed(work | others(12)) == []


def test_identical_mistakes_count_unless_they_are_known():
    names = [name for name, exercise in built_in().exercises.items() if exercise.mistakes][:3]
    code = [f"def {name}(x, i):\n    return x[i - 2, 1:].flip(0) * 3" for name in names]
    work = dict.fromkeys("ab", student(*code))

    def marked(state, known=False):
        outcomes = {}
        for name in names:
            mistake = built_in().exercise(name).mistakes[0].__name__ if known else None
            outcomes[name] = Outcome(state, "", mistake)
        return dict.fromkeys("ab", outcomes)

    assert listed(work, marked("wrong")) == [("each other", "a", "b")]
    for outcomes in (None, marked("passed"), marked("half marks"), marked("wrong", known=True)):
        assert listed(work, outcomes) == []


def colab_script(notebook):
    parts = ['# -*- coding: utf-8 -*-\n"""a.ipynb\n\nAutomatically generated by Colab.\n"""']
    for cell in notebook.cells:
        parts.append(cell.source if cell.cell_type == "code" else f'"""{cell.source}\n"""')
    return "\n\n".join(parts)


SAVED_AS = {
    "notebook": lambda notebook: cells.code_cells(notebook),
    "percent": lambda notebook: cells.script_cells(jupytext.writes(notebook, "py:percent")),
    "light": lambda notebook: cells.script_cells(jupytext.writes(notebook, "py:light")),
    "nbconvert": lambda notebook: cells.script_cells(
        PythonExporter().from_notebook_node(notebook)[0]
    ),
    "colab": lambda notebook: cells.script_cells(colab_script(notebook)),
}


def released_notebooks(release_name):
    if release_name == "current":
        return [nbformat.from_dict(notebook) for notebook in blank_notebooks().values()]
    with zipfile.ZipFile(ROOT / "tests/released" / release_name) as archive:
        return [nbformat.reads(archive.read(name), 4) for name in archive.namelist()]


def with_short_answers(notebook, form):
    for cell in notebook.cells:
        cell.source = cell.source.replace("raise NotImplementedError", "return x[0]")
    return CodeFile(form, SAVED_AS[form](notebook))


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("release_name", ["notebooks.zip", "0.2/notebooks.zip", "current"])
def test_what_any_release_handed_out_is_no_evidence(release_name, form):
    files = [with_short_answers(each, form) for each in released_notebooks(release_name)]
    assert listed(dict.fromkeys("ab", SubmittedCode(files))) == []
    files[0].cells = [
        cell.replace("return x[0]", f"return x[0]  # {ODD[0]}") for cell in files[0].cells
    ]
    assert listed(dict.fromkeys("ab", SubmittedCode(files))) == [("each other", "a", "b")]


@pytest.mark.parametrize("form", SAVED_AS)
def test_colabs_set_up_cell_is_no_evidence_and_hides_none(form):
    notebook = nbformat.from_dict(colab_notebook("00_start_here", "https://example.org/course.zip"))
    file = with_short_answers(notebook, form)
    assert listed(dict.fromkeys("ab", SubmittedCode([file]))) == []
    file.cells = [cell.replace("return x[0]", f"return x[0]  # {ODD[0]}") for cell in file.cells]
    assert listed(dict.fromkeys("ab", SubmittedCode([file]))) == [("each other", "a", "b")]


def test_what_nbgrader_hands_out_is_no_evidence():
    for path in (ROOT / "solutions").glob("*.ipynb"):
        code = cells.code_cells(nbformat.read(path, 4))
        code = [SOLUTION_BLOCK.sub(r"\1# YOUR CODE HERE\n\1return x[0]", cell) for cell in code]
        assert listed(dict.fromkeys("ab", student(*code))) == []


def test_pasted_hints_are_no_evidence():
    hints = [built_in().exercise(name).hints[-1] for name in EXERCISES]
    assert listed(dict.fromkeys("ab", answers(hints))) == []


@pytest.mark.parametrize("colab_url", [None, "https://example.org/course.zip"])
def test_an_assignments_own_text_is_no_evidence(colab_url, tmp_path):
    path = new_assignment(tmp_path)
    source = tmp_path / "exercises.py"
    source.write_text(source.read_text().replace("Return a copy", f"{ODD[0]}. Return a copy"))
    course = read_assignment(path)
    folder, _ = release(tmp_path / "out", course, colab_url)
    notebook = nbformat.read(folder / "notebooks/assignment.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("Your code here", ODD[0])
    for form in SAVED_AS:
        work = dict.fromkeys("ab", SubmittedCode([with_short_answers(notebook, form)]))
        assert likely_copying(work.items(), course) == [], form


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_untouched_solutions_notebook_is_listed(form):
    for path in (ROOT / "solutions").glob("*.ipynb"):
        code = SubmittedCode([CodeFile(path.name, SAVED_AS[form](nbformat.read(path, 4)))])
        assert listed({"a": code, "b": code} | others(1)) == [("solutions", "a", "b")]


def test_solutions_are_known_by_a_marker_or_by_two_long_answers():
    lesson = "03_gather_4d"
    solved = solved_cells(lesson)
    pasted = worked(lesson, solved=False, last_token=solved["last_token"])
    assert listed({"a": student(*cells.code_cells(pasted))}) == [("solutions", "a")]
    bare = {
        name: code.replace("### BEGIN SOLUTION", "").replace("### END SOLUTION", "")
        for name, code in solved.items()
    }
    assert listed({"a": student(*bare.values())}) == [("solutions", "a")]
    short = [bare[name] for name in ("unravel", "last_token", "gather_pixels", "pick_channels")]
    assert listed({"a": student(*short, bare["crop_patches"])}) == []


def test_the_digests_of_the_solutions_are_up_to_date():
    fresh = fresh_answer_digests(lesson_sources(ROOT))
    assert ANSWER_DIGESTS_FILE.read_text("utf-8") == fresh and len(json.loads(fresh)) > 10


def test_only_students_who_share_a_rare_clue_are_compared(monkeypatch):
    compared = []
    monkeypatch.setattr(copying, "_count_exercises", lambda clues: compared.append(clues) or 0)
    work = {str(n): answers([ODD[0], f"{ODD[1]} {n // 2}"], style=n) for n in range(600)}
    assert listed(work) == []
    assert len(compared) < 2 * len(work)


def test_the_report_shows_the_code_side_by_side_as_text():
    attack = "<script>alert('voodoo wombat')</script>"
    code = answers([attack])
    code.files[0].label = attack
    entries = likely_copying([(attack, code), ("b", code)], built_in())
    page = render("copying", copying=entries, pages={"b": "feedback/b.html"})
    assert Texts(page, "pre").found == [code.files[0].cells[0]] * 2
    assert Texts(page, "mark").found == [attack] and Texts(page, "h3").found == [f"{attack}, b"]
    assert "These students have files in which all the answers have the same code" in page
    assert "It is not proof, and it changes no mark" in page
    assert not render("copying", copying=[], pages={}).strip()
