"""Marks reach the student whose work it is, or nobody."""

import cProfile
import pstats
import zipfile

import pytest

from benchmarks.rosters import STAGES
from checks.grading.name_index import NameIndex
from tests.commands import run
from tests.grading.classes import (
    CHANNEL,
    ENGLISH,
    GERMAN,
    HALF,
    LATE,
    OVERDUE,
    SUBMITTED,
    Homework,
    as_text,
    canvas,
    moodle,
    rows_of,
)
from tests.grading.students import RIGHT, WRONG, write

pytestmark = pytest.mark.usefixtures("shared_marking")

DOWNLOAD = {"onea_11_5_a.py": WRONG, "twob_14_6_a.py": WRONG}
ROSTER = canvas(("One, A", 11), ("Two, B", 14), ("Núñez, José", 3))


@pytest.fixture
def homework(tmp_path):
    return Homework(tmp_path)


def folder(name, number):
    return f"{name}_{number}_assignsubmission_file/a.py"


@pytest.mark.parametrize(
    "name, text, fits",
    [
        ("Doe, Jane", "doejane", True),
        ("doejane", "JANE_DOE", True),
        ("Seán O'Brien", "obrien sean", True),
        ("Łukasz Sørensen", "Sorensen-Lukasz", True),
        ("María José de la Cruz García", "delacruzgarciamariajose", True),
        ("李 伟", "伟李", True),
        ("Иванов, Иван", "ИВАН ИВАНОВ", True),
        ("Jane Doe", "14", True),
        ("Jane Doe", "Doe Jane (14)", True),
        ("Jane Doe", "Jane", False),
        ("Jane Doe", "Jane Doe 15", False),
        ("Jane Doe", "March 14", False),
        ("李伟", "李娜", False),
        ("राम", "रमा", False),
        ("??", "??", False),
        ("Team 1 2", "Team 12", False),
    ],
)
def test_the_rule_for_names(name, text, fits):
    index = NameIndex()
    index.add("key", name, "14")
    assert index.find(text) == ({"key"} if fits else set())


@pytest.mark.parametrize("roster", [None, ROSTER])
@pytest.mark.parametrize("source", ["in", "late"])
@pytest.mark.parametrize("name", ["onea March 14", "onea_14_3_final", "00_start_here-14"])
def test_a_number_in_a_name_is_not_an_id(name, source, roster, homework):
    homework.grade(DOWNLOAD, roster)
    said = homework.grade({f"{name}.py": RIGHT}, source=source)
    totals = homework.totals
    assert (totals.pop("onea"), totals.pop("twob")) == ("0", "0")
    [label] = totals
    assert label in said and (not roster or homework.uploaded == ["0", "0", ""])


@pytest.mark.parametrize("name", ["14.py", "14/a.py", "u14.py", "B. Two.py", "two b 14.py"])
def test_a_whole_id_a_login_or_a_name_is_a_match(name, homework):
    homework.grade(DOWNLOAD, ROSTER)
    assert "goes to twob" in homework.grade({name: RIGHT}, source="late")
    assert homework.totals == {"onea": "0", "twob": "4"}


def test_the_roster_supplies_the_name_that_canvas_shortened(homework):
    homework.grade({"nezjos_3_5_a.py": RIGHT, "Jose Nunez.py": CHANNEL}, ROSTER)
    assert homework.uploaded == ["", "", "20"]


@pytest.mark.parametrize("name", ["liwei", "Wei Li"])
def test_a_namesake_who_handed_in_nothing_still_makes_a_name_unclear(name, homework):
    roster = canvas(("Li, Wei", 11), ("Li, Wei", 12))
    for _ in range(2):
        said = homework.grade({"liwei_11_5_a.py": WRONG, f"{name}.py": RIGHT}, roster)
        assert "may be student 11 or 12" in said and homework.uploaded == ["0", ""]
    assert "No work from: Li, Wei (12)." in said and "group assignment" in said
    error = run("grade", homework.folder / "in", "--out", homework.out, "--student", "Li Wei")[2]
    assert "may be" in error and "student 12" in error


def test_in_a_class_with_no_ids_a_name_joins_later_work_only(homework):
    homework.grade({"Li Wei.py": RIGHT, "Wei Li.py": WRONG, "Ann Lée.py": RIGHT})
    said = homework.grade({"lee_ann.py": CHANNEL, "weili.py": CHANNEL}, source="late")
    assert homework.totals == {"Ann Lée": "10", "Li Wei": "4", "Wei Li": "0", "weili": "6"}
    assert "a row of its own" in said


@pytest.mark.parametrize("anonymous", [False, True])
@pytest.mark.parametrize("headings", [ENGLISH, GERMAN])
def test_each_member_of_a_moodle_team_gets_its_mark(headings, anonymous, homework):
    teams = ["Team B", "Team A/1", "Team A/1", "Default group", "Team C"]
    students = [(f"Student {'abcde'[n]}", n + 1, SUBMITTED, team) for n, team in enumerate(teams)]
    files = {
        folder("Team A1", 1): RIGHT,
        folder("Team B", 2): HALF,
        folder("Gone", 5): RIGHT,
        "Default group_assignsubmission_file/a.py": CHANNEL,
    }
    said = homework.grade(files, moodle(*students, headings=headings, anonymous=anonymous))
    assert homework.uploaded == ["4", "8", "8", "12", ""] and "Gone is no group" in said
    names = zipfile.ZipFile(homework.out / "upload.zip").namelist()
    assert "Team A1_1_assignsubmission_file/feedback.html" in names


def test_a_members_id_is_not_the_teams_and_a_typed_total_replaces_the_teams(homework):
    files = {folder("Team A", 1): WRONG}
    homework.grade(files)
    homework.edit("Team A", total="5")
    students = [("Ann", 1, OVERDUE, "Team B"), *((n, ord(n), SUBMITTED, "Team A") for n in "XY")]
    homework.grade({"1.py": RIGHT}, moodle(*students))
    assert homework.uploaded == ["8", "10", "10"]
    homework.edit("Y", total="1")
    homework.grade()
    assert homework.uploaded == ["8", "10", "2"]


def test_a_teams_id_is_no_students_when_the_group_column_is_gone(homework):
    files = {folder("Team A", 1): RIGHT, folder("Bo Roy", 2): RIGHT}
    said = homework.grade(files, moodle(("Ann Lee", 1, SUBMITTED), ("Bo J. Roy", 2, SUBMITTED)))
    assert "Team A has the id of Ann Lee" in said and homework.uploaded == ["", "8"]


def test_a_markers_column_in_a_translated_worksheet_is_no_group(homework):
    students = [("Ann", 1, SUBMITTED, "Bo"), ("Bo", 2, SUBMITTED, "Bo")]
    files = {folder("Ann", 1): RIGHT, folder("Bo", 2): HALF}
    homework.grade(files, moodle(*students, headings=GERMAN))
    assert homework.uploaded == ["8", "4"]


@pytest.mark.parametrize("headings", [ENGLISH, GERMAN])
def test_an_added_column_of_one_number_does_not_move_the_marks(headings, homework):
    roster = moodle(("Ann", 1, SUBMITTED), ("Bo", 2, OVERDUE), headings=headings)
    roster = [roster[0] + ["Week"], *(row + ["3"] for row in roster[1:])]
    homework.grade({folder("Ann", 1): RIGHT}, roster)
    roster[1][4] = "8"
    assert rows_of(homework.out / "upload.csv") == roster


def test_two_columns_that_may_hold_the_marks_are_a_question(homework):
    roster = moodle(("Ann", 1, SUBMITTED), headings=GERMAN)
    roster = [roster[0] + ["Woche", "Raum"], roster[1] + ["3", "B"]]
    write(homework.folder, {"in/a.py": RIGHT, "r.csv": as_text(roster)})
    options = "--out", homework.out, "--roster", homework.folder / "r.csv"
    assert "Name one with --column" in run("grade", homework.folder / "in", *options)[2]


def test_an_anonymous_worksheet_keeps_lateness_and_a_draft_is_listed(homework):
    draft = "Draft (not submitted) -  - "
    roster = moodle(("", 1, LATE), ("", 2, draft), ("", 3, OVERDUE), anonymous=True)
    said = homework.grade({folder("Participant", n): RIGHT for n in (1, 2)}, roster)
    assert list(homework.column("late").values()) == ["late", ""]
    assert "draft that was not submitted: Participant (2)." in said
    assert "No work from: Participant 3." in said and homework.uploaded == ["8", "8", ""]


def test_a_translated_status_gives_lateness_and_says_what_it_cannot(homework):
    statuses = {
        "Ann": "Zur Bewertung abgegeben - 2 Stunden zu spät -  - ",
        "Bo": "Zur Bewertung abgegeben - Verlängert bis: Montag, 4. Januar 2027, 09:00 - ",
        "Cy": "Entwurf (nicht abgegeben) -  - ",
    }
    students = [(name, n, status) for n, (name, status) in enumerate(statuses.items(), 1)]
    files = {folder(name, n): RIGHT for name, n, _ in students}
    said = homework.grade(files, moodle(*students, headings=GERMAN))
    assert homework.column("late") == {"Ann": "late", "Bo": "", "Cy": ""}
    assert "drafts could not be read" in said and '"Entwurf (nicht abgegeben)" for Cy' in said


def test_a_status_that_cannot_be_found_is_one_line(homework):
    headings = [each.replace("Status", "Statut") for each in GERMAN]
    said = homework.grade({folder("Ann", 1): RIGHT}, moodle(("Ann", 1, "Remis"), headings=headings))
    assert "late work and drafts are not known" in said and homework.uploaded == ["8"]


def test_the_output_gives_moodles_order_and_warns_of_an_old_worksheet(homework):
    said = homework.grade({folder("Ann", 1): RIGHT}, moodle(("Ann", 1, SUBMITTED)))
    assert said.index("upload.csv") < said.index("upload.zip") and "fresh worksheet" in said
    assert "from an earlier run" not in said and "from an earlier run" in homework.grade()


@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
def test_the_steps_grow_in_proportion_to_the_class(stage, tmp_path):
    def steps(count):
        task = stage(tmp_path / str(count), count)
        with cProfile.Profile() as profile:
            task()
        return pstats.Stats(profile).total_calls

    steps(5)
    assert steps(400) < 4.4 * steps(100)
