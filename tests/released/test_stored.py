"""What users stored with a release still opens whole.

The marks folder of release 0.1 is opened in tests/grading/test_week_after.py.
"""

import json
import shutil
from pathlib import Path

import nbformat
import pytest

from checks.display.predict import EXPLANATIONS_FILE
from checks.handout.blanks import blank_notebook, blank_notebooks
from checks.practising.record import PracticeRecord
from checks.practising.scheduling import next_question, topic_progress
from tests.commands import run
from tests.grading.students import gradebook, write

HERE = Path(__file__).parent
STUB = "raise NotImplementedError"


@pytest.mark.parametrize("release", [".", "0.2"])
def test_update_brings_the_new_text_to_every_worked_lesson_and_keeps_every_answer(
    release, tmp_path
):
    shutil.unpack_archive(HERE / release / "notebooks.zip", tmp_path)
    answers = {}
    for path in tmp_path.glob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        stubs = [
            cell for cell in notebook.cells if cell.cell_type == "code" and STUB in cell.source
        ]
        for number, cell in enumerate(stubs):
            cell.source = cell.source.replace(STUB, f"return 'my answer {number}'")
        answers[path] = [cell.source for cell in stubs]
        nbformat.write(notebook, path)

    assert run("update", tmp_path)[0] == 0
    for path, mine in answers.items():
        fresh = blank_notebook(path.stem, [each.stem for each in answers])["cells"]
        waiting = iter(mine)
        expected = [
            next(waiting)
            if each["cell_type"] == "code" and STUB in each["source"]
            else each["source"]
            for each in fresh
        ]
        assert [cell.source for cell in nbformat.read(path, 4).cells] == expected
    assert len(answers) in (9, len(blank_notebooks()))


def test_the_predictions_of_a_notebook_that_was_not_updated_keep_their_explanations():
    asked = json.loads((HERE / "0.2/predictions.json").read_bytes())
    assert set(asked) <= json.loads(EXPLANATIONS_FILE.read_bytes()).keys()


def test_a_worked_handout_keeps_its_points_before_and_after_an_update(tmp_path):
    shutil.unpack_archive(HERE / "0.2/handout.zip", tmp_path)
    assert "Homework 2: 5 of 10 points" in run("progress", tmp_path)[1]
    assert run("update", tmp_path)[0] == 0
    assert "Homework 2: 5 of 10 points" in run("progress", tmp_path)[1]


def test_an_assignment_still_marks_its_handout(tmp_path):
    shutil.unpack_archive(HERE / "0.2/handout.zip", tmp_path / "in/ann")
    assignment = HERE / "0.2/assignment/assignment.toml"
    assert run("validate", assignment)[0] == 0
    run("grade", tmp_path / "in", "--assignment", assignment, "--out", tmp_path / "out")
    assert gradebook(tmp_path / "out")["ann"]["total"] == "5"


def test_a_marks_folder_keeps_its_overrides_and_added_columns(tmp_path):
    shutil.unpack_archive(HERE / "0.2/marks.zip", tmp_path)
    before = gradebook(tmp_path)
    assert run("grade", HERE / "class.zip", "--out", tmp_path)[0] == 0
    assert gradebook(tmp_path) == before and before["ruizbo"]["reason"] == "Oral exam"


def test_a_practice_record_keeps_its_levels():
    answers = PracticeRecord(HERE / "0.2/answers.jsonl").answers
    gather = topic_progress(answers, "gather")
    assert (gather.level, gather.results) == (2, [True, True, True, True, False])
    asked = [next_question(answers, ["gather", "views"], seed) for seed in range(10)]
    assert answers[4].plan in {each.plan for each in asked}


def test_a_quiz_is_set_again_with_the_same_key(tmp_path):
    roster = write(tmp_path, {"class.txt": "Student A\nStudent B\n"}) / "class.txt"
    options = "--spare", 1, "--seed", 7, "--versions", 2
    assert run("quiz", "--roster", roster, *options, "--out", tmp_path)[0] == 0
    stored = (HERE / "0.2/key.csv").read_text("utf-8")
    assert (tmp_path / "key.csv").read_text("utf-8") == stored
