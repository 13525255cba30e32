"""The instructor's policy on late work."""

import zipfile

import pytest

from checks.assignment import read_assignment
from tests.grading.classes import CHANNEL, HALF, LATE, SUBMITTED, Homework, canvas, moodle
from tests.grading.students import RIGHT, WRONG

pytestmark = pytest.mark.usefixtures("shared_marking")

PENALTY = "late_penalty = 0.25"
BOTH = f"{RIGHT}\n{CHANNEL}"
ON_TIME_FILE, LATE_FILE = "ann_11_5_a.py", "ann_LATE_11_6_a.py"


def assignment(folder, more=""):
    path = folder / "assignment.toml"
    path.write_text(f'title = "Homework 2"\n{more}\n[points]\nlast_column = 4\nchannel = 6\n')
    return path


@pytest.mark.parametrize(("line", "share"), [("", 0), ("late_penalty = 0.25", 0.25)])
def test_the_penalty_is_read(line, share, tmp_path):
    assert read_assignment(assignment(tmp_path, line)).late_penalty == share


@pytest.mark.parametrize("value", ["25", "-0.1", '"25%"', "true", "nan"])
def test_a_penalty_that_is_not_a_share_is_refused(value, tmp_path):
    with pytest.raises(ValueError, match="`late_penalty`: .* is not a share from 0 to 1"):
        read_assignment(assignment(tmp_path, f"late_penalty = {value}"))


def test_the_penalty_shows_everywhere_and_spares_overrides(tmp_path):
    homework = Homework(tmp_path, PENALTY)
    homework.grade({LATE_FILE: BOTH, "bo_12_7_a.py": BOTH}, canvas(("Ann", 11), ("Bo", 12)))
    assert homework.totals == {"ann": "7.5", "bo": "10"} and homework.uploaded == ["15", "20"]
    note = "takes 25% off each mark from a late file: 1 off last_column, 1.5 off channel."
    assert note in homework.page("ann") and "late penalty" not in homework.page("bo")
    assert note in zipfile.ZipFile(homework.out / "upload.zip").read(LATE_FILE).decode()
    homework.edit("ann", channel="6")
    homework.grade()
    assert homework.totals["ann"] == "9" and "off channel" not in homework.page("ann")
    homework.edit("ann", total="8")
    homework.grade()
    assert homework.totals["ann"] == "8"


@pytest.mark.parametrize(
    "settings, on_time, late, total",
    [
        (PENALTY, RIGHT, BOTH, "8.5"),
        (PENALTY, RIGHT, WRONG, "4"),
        (PENALTY, HALF, RIGHT, "3"),
        ("late_penalty = 0.75", HALF, RIGHT, "2"),
        (f'{PENALTY}\nattempts = "latest"', BOTH, RIGHT, "9"),
        (f'{PENALTY}\nattempts = "on time"', RIGHT, BOTH, "4"),
    ],
)
def test_work_on_time_beside_late_work(settings, on_time, late, total, tmp_path):
    homework = Homework(tmp_path, settings)
    homework.grade({ON_TIME_FILE: on_time, LATE_FILE: late})
    assert homework.totals == {"ann": total}


def test_the_deadline_decides_where_the_system_gives_only_a_time(tmp_path):
    homework = Homework(tmp_path, f"{PENALTY}\ndue = 2026-05-18T23:59:00")
    homework.grade({"HW_ann_attempt_2026-05-19-12-00-00_a.py": RIGHT})
    assert homework.totals == {"ann": "3"}
    homework.edit("ann", late="no")
    homework.grade()
    assert homework.totals == {"ann": "4"}


@pytest.mark.parametrize("late_code, total", [(RIGHT, "4"), (BOTH, "8.5")])
def test_a_late_moodle_upload_does_not_make_the_earlier_one_late(late_code, total, tmp_path):
    homework = Homework(tmp_path, PENALTY)
    name = "Ann_1_assignsubmission_file/a.py"
    homework.grade({name: RIGHT}, moodle(("Ann", 1, SUBMITTED)))
    homework.grade({name: f"{late_code}  # again"}, moodle(("Ann", 1, LATE)), source="again")
    assert homework.totals == {"Ann": total} and homework.column("late") == {"Ann": "late"}


@pytest.mark.parametrize(
    "files, total",
    [
        ({LATE_FILE: WRONG}, "7.5"),
        ({ON_TIME_FILE: WRONG}, "10"),
        ({ON_TIME_FILE: RIGHT, LATE_FILE: CHANNEL}, "8.5"),
    ],
)
@pytest.mark.parametrize("attempts", ["best", "latest"])
def test_the_penalty_survives_a_regrade(attempts, files, total, tmp_path):
    homework = Homework(tmp_path, f'{PENALTY}\nattempts = "{attempts}"')
    homework.grade(files)
    homework.grade({"fixed.py": BOTH}, None, "--student", "ann", source="again")
    assert homework.totals == {"ann": total}
    homework.grade()
    assert homework.totals == {"ann": total}


@pytest.mark.parametrize("settings, before", [(PENALTY, "3"), ('attempts = "on time"', "0")])
def test_an_extension_lasts_until_its_cell_is_emptied(settings, before, tmp_path):
    homework = Homework(tmp_path, settings)
    homework.grade({LATE_FILE: RIGHT})
    homework.edit("ann", late=" No")
    assert "Marks that changed: 1." in homework.grade()
    homework.grade({"ann_LATE_11_7_b.py": "# more"})
    assert homework.totals == {"ann": "4"} and homework.column("late") == {"ann": "no"}
    assert "You have an extension" in homework.page("ann")
    homework.edit("ann", late="")
    homework.grade()
    assert homework.totals == {"ann": before} and homework.column("late") == {"ann": "late"}


def test_the_instructor_can_call_emailed_work_late(tmp_path):
    homework = Homework(tmp_path, PENALTY)
    homework.grade({"ann.py": RIGHT})
    homework.edit("ann", late="late")
    homework.grade()
    assert homework.totals == {"ann": "3"}
