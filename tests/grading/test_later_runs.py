"""What a later run on a marks folder must not lose, or give to the wrong student."""

import pytest

from tests.grading.classes import CHANNEL, LATE, SUBMITTED, Homework, canvas, moodle
from tests.grading.students import RIGHT, WRONG

pytestmark = pytest.mark.usefixtures("shared_marking")

PENALTY = "late_penalty = 0.25"
ROSTER = canvas(("Lee, Ann", 14), ("Ray, Bo", 15))
BO = {"raybo_15_5_a.py": RIGHT}


@pytest.mark.parametrize("settings", [PENALTY, 'attempts = "on time"', ""])
def test_a_late_canvas_upload_does_not_replace_work_that_came_on_time(settings, tmp_path):
    homework = Homework(tmp_path, settings)
    homework.grade({"leeann_14_4_a.py": RIGHT} | BO, ROSTER)
    (tmp_path / "in/leeann_14_4_a.py").unlink()
    for _ in range(2):
        homework.grade({"leeann_LATE_14_9_a.py": WRONG})
        assert homework.totals == {"leeann": "4", "raybo": "4"}
    (tmp_path / "in/leeann_LATE_14_9_a.py").unlink()
    homework.grade()
    assert homework.totals == {"raybo": "4"}


def test_a_late_moodle_upload_loses_the_penalty_only_on_what_it_adds(tmp_path):
    homework = Homework(tmp_path, PENALTY)
    path = "Ann Lee_14_assignsubmission_file/a.py"
    homework.grade({path: RIGHT}, moodle(("Ann Lee", 14, SUBMITTED)))
    homework.grade({path: f"{RIGHT}\n{CHANNEL}"}, moodle(("Ann Lee", 14, LATE)))
    assert homework.totals == {"Ann Lee": "8.5"}


def test_a_typed_id_does_not_claim_another_file_of_that_name(tmp_path):
    homework = Homework(tmp_path)
    homework.grade(BO, ROSTER)
    homework.grade({"hw2.py": RIGHT}, source="first")
    homework.edit("hw2", id="14")
    homework.grade(source="first")
    for source, files in [("second", {"hw2.py": CHANNEL}), ("first", {}), ("second", {})]:
        said = homework.grade(files, source=source)
        assert homework.uploaded == ["8", "8"] and "is not on the roster" in said
        assert sorted(homework.totals.values()) == ["4", "4", "6"]


def test_a_match_by_name_is_listed_when_a_namesake_appears(tmp_path):
    homework = Homework(tmp_path)
    homework.grade({"wangwei_103_1_a.py": WRONG})
    assert "now fits" not in homework.grade({"Wei Wang.py": RIGHT}, source="mail")
    assert "now fits students 103 and 104" in homework.grade({"wangwei_104_2_a.py": WRONG})
    (tmp_path / "mail/Wei Wang.py").rename(tmp_path / "mail/104.py")
    assert "now fits" not in homework.grade(source="mail")
    assert homework.totals == {"wangwei (103)": "0", "wangwei (104)": "4"}


def test_a_typed_id_that_contradicts_the_name_gives_nobody_the_mark(tmp_path):
    homework = Homework(tmp_path)
    homework.grade({"cy_16_5_a.py": RIGHT}, ROSTER)
    homework.edit("Ann Lee", id="15", total="6")
    assert "has the id of Ray, Bo" in homework.grade() and homework.uploaded == ["", ""]
    homework.edit("Ann Lee", id="14")
    homework.grade()
    assert homework.uploaded == ["12", ""]


def test_work_that_has_gone_from_a_folder_is_named(tmp_path):
    homework = Homework(tmp_path)
    homework.grade({"leeann_14_4_a.py": RIGHT} | BO)
    homework.grade({"14.py": CHANNEL}, source="mail")
    (tmp_path / "mail/14.py").unlink()
    assert "restore the marks of: leeann" in homework.grade({"15.py": CHANNEL}, source="mail")


def test_a_teams_emailed_work_reaches_its_members(tmp_path):
    homework = Homework(tmp_path)
    worksheet = moodle(("Ann", 14, SUBMITTED, "Team A"), ("Bo", 15, SUBMITTED, "Team C"))
    homework.grade({"Team A_1_assignsubmission_file/a.py": RIGHT}, worksheet)
    homework.grade({"Team C.py": CHANNEL}, source="mail")
    assert homework.uploaded == ["8", "12"]
    homework.edit("Ann", late="no")
    assert "type it in the team's row" in homework.grade()


def test_a_mark_that_the_upload_would_replace_is_listed(tmp_path):
    roster = canvas(("Lee, Ann", 14), ("Ray, Bo", 15))
    roster[2][5], roster[3][5] = "15.00", "8.00"
    said = Homework(tmp_path).grade({"leeann_14_4_a.py": RIGHT} | BO, roster)
    assert "already has: Lee, Ann from 15.00 to 8. " in said


def test_an_unreadable_time_and_an_ignored_file_are_named(tmp_path):
    homework = Homework(tmp_path, f"{PENALTY}\ndue = 2027-03-01T23:59:00")
    said = homework.grade({"7-1 - Di Du - 2 mars 2027 0901/a.py": RIGHT, "Ann Lee.pdf": "%PDF"})
    assert "under `late`: Di Du." in said and "not code or zips: Ann Lee.pdf" in said
