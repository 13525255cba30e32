"""A quiz from release 0.2 has only key.csv to be marked with."""

from pathlib import Path

from tests.commands import run
from tests.grading.classes import rows_of
from tests.grading.students import write

KEY = (Path(__file__).parent / "0.2/key.csv").read_bytes()


def totals(folder, key, typed):
    write(folder, {"key.csv": key, "typed.csv": typed})
    status, said, _ = run("mark-quiz", folder / "typed.csv", "--quiz", folder, "--out", folder)
    assert status == 0
    return [(row[0], row[2]) for row in rows_of(folder / "grades.csv")[1:]], said


def test_the_marks_are_complete_and_the_report_says_what_it_cannot_show(tmp_path):
    typed = "paper,answers,name\nPD2486,baac aabb\nP8192C,ABCB.-AA\nP7D53B,CCAAAAAA,Student C\n"
    marks, _ = totals(tmp_path, KEY, typed)
    assert marks == [("Student A", "8"), ("Student B", "5"), ("Student C", "5")]
    assert "cannot show the questions" in (tmp_path / "report.html").read_text("utf-8")


def test_a_code_that_two_papers_share_needs_a_name(tmp_path):
    typed = "paper,answers,student\nPD2486,BAACAABB,\nPD2486,ABCBDACA,Student B\n"
    marks, said = totals(tmp_path, KEY.replace(b"P8192C", b"PD2486"), typed)
    assert marks == [("Student A", ""), ("Student B", "8")]
    assert "Row 2 (PD2486): The key has this code for Student A and Student B" in said
