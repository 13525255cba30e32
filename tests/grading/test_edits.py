"""Whatever the instructor types into the gradebook counts, or is kept and the run says so."""

import json
import os
import shutil
import zipfile

import pytest

from tests.commands import run
from tests.grading.classes import Homework, as_text, as_workbook, canvas, rows_of, titled
from tests.grading.students import RIGHT, ROOT, WRONG, gradebook, write

pytestmark = pytest.mark.usefixtures("shared_marking")

FILES = {"leeann_11_5_a.py": RIGHT, "ruizbo_LATE_12_6_a.py": WRONG, "李伟.py": WRONG}
ROSTER = canvas(("Lee, Ann", 11), ("Ruiz, Bo", 12), ("Wu, Cy", 13))
UNCHANGED = {"leeann": "4", "ruizbo": "0", "李伟": "0"}


@pytest.fixture
def marked(tmp_path):
    homework = Homework(tmp_path)
    homework.grade(FILES, ROSTER)
    return homework


def assert_set_aside(homework, data, words):
    homework.save(data)
    said = homework.grade()
    [line] = [line for line in said.splitlines() if line.startswith("Not counted")]
    assert words in line and "kept in grades-earlier-1.csv" in line
    assert (homework.out / "grades-earlier-1.csv").read_bytes() == data
    assert homework.totals == UNCHANGED


@pytest.mark.parametrize(
    "student, cells, words",
    [
        ("ruizbo", {"late": "2 days"}, '"2 days" under late for ruizbo'),
        ("ruizbo", {"late": ""}, "`no` (an extension)"),
        ("leeann", {"id": "S77"}, '"S77" under id for leeann'),
        ("leeann", {"id": "12", "total": "9"}, "whose id is that of ruizbo"),
        ("", {"total": "9", "reason": "on paper"}, '"9, on paper", which has no student'),
        ("Checked on Monday", {}, "which has only a name"),
        ("Bo Ruiz", {"total": "9"}, "ruizbo has a row already"),
    ],
)
def test_an_edit_that_cannot_count_is_kept_and_quoted(student, cells, words, marked):
    assert_set_aside(marked, as_text(marked.edited(student, **cells)), words)


def test_a_title_is_kept_and_quoted(marked):
    assert_set_aside(marked, as_text(titled(marked.edited("leeann"), "Ask Bo")), '"Ask Bo", above')


def test_a_name_that_the_encoding_lost_is_nobodys(marked):
    data = as_text(marked.edited("李伟", total="9"), encoding="cp1252")
    assert_set_aside(marked, data, "has lost some letters")


def test_an_encoding_does_not_spoil_the_text_of_an_earlier_run(marked):
    marked.edit("leeann", total="9", reason="口试")
    marked.grade()
    marked.save(as_text(marked.edited("leeann"), encoding="cp1252"))
    marked.grade()
    assert marked.column("reason")["leeann"] == "口试"


def test_a_note_under_no_heading_gets_a_column_and_stays_private(marked):
    rows = marked.edited("leeann", total="9")
    rows[1] += ["=1+1", "", "ask the dean"]
    marked.save(as_text(rows))
    assert 'kept under "column 11"' in marked.grade()
    marked.grade()
    assert rows_of(marked.out / "grades.csv")[1][-2:] == ["'=1+1", "ask the dean"]
    assert "dean" not in marked.page("leeann")


def test_a_typed_id_sends_a_rows_mark_to_that_student(marked):
    marked.edit("李伟", id="13", total="5")
    for _ in range(2):
        assert "Not counted" not in marked.grade()
        assert marked.uploaded == ["8", "0", "10"] and marked.column("id")["李伟"] == "13"


@pytest.mark.parametrize("total, mark", [("4", "8"), ("0", "0")])
def test_a_row_that_is_added_for_a_teammate_is_uploaded(total, mark, marked):
    marked.edit("Cy", id="13", total=total)
    assert "New rows in grades.csv: Cy." in marked.grade() and marked.uploaded == ["8", "0", mark]


def test_a_row_with_only_an_extension_uploads_no_zero(marked):
    marked.edit("Cy Wu", late="no")
    assert "No work from: Wu, Cy." in marked.grade() and marked.uploaded == ["8", "0", ""]
    marked.grade({"wucy_LATE_13_7_a.py": RIGHT})
    assert marked.column("late")["wucy"] == "no"


def test_a_workbook_named_grades_csv_counts_and_is_kept(marked):
    marked.save(data := as_workbook(marked.edited("ruizbo", total="9")))
    assert "grades-earlier-1.xlsx" in marked.grade() and marked.totals["ruizbo"] == "9"
    assert (marked.out / "grades-earlier-1.xlsx").read_bytes() == data


def test_each_edit_in_grades_xlsx_counts_once(marked):
    rows = marked.edited("leeann", total="9")
    marked.save(as_workbook(rows), "grades.xlsx")
    assert "grades.xlsx" in marked.grade() and marked.totals["leeann"] == "9"
    marked.edit("leeann", total="8")
    marked.grade({"ruizbo_LATE_12_6_a.py": RIGHT})
    rows[3][2] = "1"
    marked.save(as_workbook(rows), "grades.xlsx")
    marked.grade()
    assert marked.totals == {"leeann": "8", "ruizbo": "4", "李伟": "1"}


def test_two_files_that_disagree_are_reported(marked):
    marked.save(as_workbook(marked.edited("leeann", total="9")), "grades.xlsx")
    marked.edit("leeann", total="8")
    assert 'Not counted from grades.xlsx: "9"' in marked.grade() and marked.totals["leeann"] == "8"


def test_a_workbook_from_before_the_last_run_brings_back_no_old_marks(marked):
    data = as_workbook(marked.edited("leeann"))
    marked.grade({"ruizbo_LATE_12_6_a.py": RIGHT})
    marked.save(data, "grades.xlsx")
    os.utime(marked.out / "grades.xlsx", (0, 0))
    assert "older than the last run" in marked.grade()
    marked.grade()
    assert marked.totals["ruizbo"] == "4"


@pytest.mark.parametrize("heading, mark", [("last_column", "100"), ("total", "100")])
def test_an_override_above_the_maximum_waits_for_a_reason(heading, mark, marked):
    marked.edit("ruizbo", **{heading: "50"})
    for _ in range(2):
        assert "held back from the upload" in marked.grade()
        assert marked.uploaded == ["8", "", ""] and marked.column(heading)["ruizbo"] == "50"
    assert zipfile.ZipFile(marked.out / "upload.zip").namelist() == ["leeann_11_5_a.py"]
    marked.edit("ruizbo", reason="Bonus")
    assert "held back" not in marked.grade() and marked.uploaded == ["8", mark, ""]


def test_a_released_folder_keeps_its_roster_and_its_high_override(tmp_path):
    shutil.unpack_archive(ROOT / "tests/released/0.2/marks.zip", tmp_path)
    ledger = json.loads((tmp_path / ".saved/class.json").read_bytes())
    ledger["students"][3]["overrides"] = {"total": 2}
    roster = [row[:4] + row[5:] for row in canvas(("Okafor, Ada", 15), ("Ruiz, Bo", 12))]
    write(tmp_path, {".saved/class.json": ledger, ".saved/roster.csv": as_text(roster)})
    assert run("grade", ROOT / "tests/released/class.zip", "--out", tmp_path)[0] == 0
    assert [row[-1] for row in rows_of(tmp_path / "upload.csv")[2:]] == ["40", "15"]
    assert gradebook(tmp_path)["okafor"]["total"] == "2"


@pytest.mark.parametrize("text", ["[]", "3", "null", '{"last_column": []}', "{"])
def test_a_damaged_cache_is_ignored(text, marked):
    for path in (marked.out / ".saved/marks").iterdir():
        path.write_text(text)
    marked.grade()
    assert marked.totals == UNCHANGED
