"""What the class report says beyond the marks."""

import html
import re

from tests.grading.students import RIGHT, ROOT, graded, notebook_of, totals, write

INVALID_INPUTS = {
    "ann": "torch.zeros(2, 3)",
    "bo": "torch.arange(6).reshape(1, 2, 3) > 4",
    "cy": "torch.full((1, 2, 3), torch.nan)",
    "di": "torch.zeros(1, 2, 3)",
}


def report_text(out):
    return html.unescape((out / "report.html").read_text("utf-8"))


def test_different_causes_of_one_mistake_are_separate_groups(tmp_path):
    files = {
        f"{name}/a.py": f"def expose_find_peaks():\n    return {value}"
        for name, value in (INVALID_INPUTS | {"ed": INVALID_INPUTS["ann"]}).items()
    }
    graded(write(tmp_path / "in", files), tmp_path / "out", "10")
    section = report_text(tmp_path / "out").partition("teach again")[2].partition("Pass rates")[0]
    assert "5 students" in section and "not valid" not in section.partition("<ul>")[0]
    groups = [re.findall(r"feedback/(\w+)", item) for item in section.split("<li>")[1:]]
    assert groups == [["ann", "ed"], ["bo"], ["cy"], ["di"]]


def test_a_mistake_with_many_causes_shows_a_few_and_names_every_student(tmp_path):
    code = "def expose_find_peaks():\n    return torch.zeros([1] * {})"
    files = {f"s{dims}/a.py": code.format(dims) for dims in range(4, 13)}
    graded(write(tmp_path / "in", files), tmp_path / "out", "10")
    section = report_text(tmp_path / "out").partition("teach again")[2].partition("Pass rates")[0]
    groups = [re.findall(r"feedback/(\w+)", item) for item in section.split("<li>")[1:]]
    assert list(map(len, groups)) == [1] * 6 + [3] and "In other ways" in section


def test_copying_is_in_the_report_alone_and_changes_no_mark(tmp_path):
    odd = RIGHT + "  # my grandmother's parrot would pick the final column"
    files = {
        "ann/a.ipynb": notebook_of(odd),
        "bo/a.ipynb": notebook_of(odd),
        "cy/a.ipynb": notebook_of(RIGHT),
        "di/a.ipynb": notebook_of(RIGHT),
        "ed/a.ipynb": (ROOT / "solutions/00_start_here.ipynb").read_bytes(),
    }
    out = tmp_path / "out"
    assert set(totals(graded(write(tmp_path / "in", files), out)).values()) == {"1"}
    section = report_text(out).partition("Likely copying")[2].partition("teach again")[0]
    assert set(re.findall(r"feedback/(\w+)", section)) == {"ann", "bo", "ed"}
    for path in [out / "grades.csv", *(out / "feedback").iterdir()]:
        assert "copying" not in path.read_text("utf-8")


def test_a_mark_that_needed_later_code_has_a_note(tmp_path):
    cells = [
        "from checks import check\nK = 0",
        RIGHT.replace("-1", "K"),
        "check('last_column')",
        "K = -1",
    ]
    source = write(tmp_path / "in", {"ann/a.ipynb": notebook_of(*cells)})
    row = graded(source, tmp_path / "out")["ann"]
    assert row["total"] == "1" and row["notes"].startswith("Failed at its check")
