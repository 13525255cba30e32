"""The real nbgrader, with a solutions notebook as its source."""

import nbformat
from nbgrader.api import Gradebook

from tests.grading.students import ROOT, solved_cells
from tests.installed.nbgrading import hand_in, nbgrader, set_up

LESSON = "04_index_add_pitfalls"


def test_a_right_a_wrong_and_an_untouched_submission_get_their_marks(tmp_path):
    set_up(tmp_path, [ROOT / "solutions" / f"{LESSON}.ipynb"])
    released = nbformat.read(tmp_path / "release/course" / f"{LESSON}.ipynb", 4)
    text = "".join(cell.source for cell in released.cells)
    assert "Why it works" not in text and "SOLUTION" not in text

    right = solved_cells(LESSON)
    wrong = right | {
        "confusion_matrix": right["confusion_matrix"].replace("cells.b", "(0 * cells).b")
    }
    for student, answers in {"right": right, "wrong": wrong, "untouched": {}}.items():
        hand_in(tmp_path, student, answers)
    nbgrader(tmp_path, "autograde", "course")

    with Gradebook(f"sqlite:///{tmp_path}/gradebook.db") as book:
        found = {each.student_id: each for each in book.assignment_submissions("course")}
        marks = {student: (each.score, each.max_score) for student, each in found.items()}
    assert marks == {"right": (7, 7), "wrong": (6, 7), "untouched": (0, 7)}
