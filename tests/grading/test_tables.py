"""Every kind of table gives the same result in every form that a spreadsheet saves."""

import shutil

import pytest

from checks.grading import sheets
from checks.grading.read_roster import read_roster
from checks.quizzing.class_list import read_class
from tests.grading.classes import (
    FORMS,
    GERMAN,
    LATE,
    SUBMITTED,
    Homework,
    as_text,
    as_workbook,
    canvas,
    moodle,
)
from tests.grading.students import RIGHT, WRONG, write, zipped

pytestmark = pytest.mark.usefixtures("shared_marking")

each_form = pytest.mark.parametrize("saved", FORMS.values(), ids=FORMS)
CANVAS = canvas(("Núñez, José", 1234), ("Roy, Bo", 12))
MOODLE = moodle(("José Núñez", 1234, LATE), ("Bo Roy", 12, SUBMITTED))
TRANSLATED = moodle(
    ("José Núñez", 1234, "Zur Bewertung abgegeben - 2 Stunden zu spät -  - "),
    ("Bo Roy", 12, "Zur Bewertung abgegeben -  - "),
    headings=GERMAN,
)


def file(tmp_path, data):
    return write(tmp_path, {"table.csv": data}) / "table.csv"


@each_form
@pytest.mark.parametrize("rows", [CANVAS, MOODLE, TRANSLATED], ids=["Canvas", "Moodle", "German"])
def test_a_roster(rows, saved, tmp_path):
    def facts(data):
        roster = read_roster(file(tmp_path, data), "Homework 2", "")
        headings, *cells = roster.table.rows
        # A heading's letter case is restored only where we know how the importer spells it.
        known = [] if rows is TRANSLATED else headings[: roster.mark_column]
        students = [(each.id, each.name, each.lateness) for each in roster.entries]
        assert roster.table.separator in (",;" if rows is CANVAS else ",")
        assert roster.table.encoding.startswith("utf-8")
        return students, known, cells, roster.mark_column, roster.maximum_cell

    assert facts(saved(rows)) == facts(as_text(rows))
    assert [student[0] for student in facts(saved(rows))[0]] == ["1234", "12"]


@pytest.mark.parametrize("rows, lateness", [(CANVAS, ""), (MOODLE, "2 hours late")])
def test_english_columns_in_another_order(rows, lateness, tmp_path):
    roster = read_roster(file(tmp_path, as_text([row[::-1] for row in rows])), "Homework 2", "")
    assert (roster.entries[0].id, roster.entries[0].lateness) == ("1234", lateness)
    assert roster.table.rows[0][roster.mark_column] in ("Homework 2 (71)", "Grade")


def test_points_possible_in_any_case(tmp_path):
    data = as_text(CANVAS).replace(b"Points Possible", b"points possible")
    roster = read_roster(file(tmp_path, data), "Homework 2", "")
    assert roster.maximum_cell == "20" and roster.table.rows[1][0] == "    Points Possible"


@each_form
@pytest.mark.parametrize(
    "rows, expected",
    [
        ([["Name", "ID"], ["Lée, Zoë", "1234"], ["Bo", "7"]], [("Lée, Zoë", "1234"), ("Bo", "7")]),
        (CANVAS, [("Núñez, José", "1234"), ("Roy, Bo", "12")]),
        (MOODLE, [("José Núñez", "Participant 1234"), ("Bo Roy", "Participant 12")]),
        (TRANSLATED, [("José Núñez", "Teilnehmer/in1234"), ("Bo Roy", "Teilnehmer/in12")]),
    ],
)
def test_a_class_list(rows, expected, saved, tmp_path):
    assert [(each.name, each.id) for each in read_class(file(tmp_path, saved(rows)))] == expected


@pytest.mark.parametrize(
    "name", ["É", "Zoë", "€5", "ÀÉÎÕÜ", "Åsa Ø", "李伟", "Иван", "김민수", "🙂"]
)
def test_a_very_short_file_is_decoded_correctly(name, tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        data = name.encode(encoding, "replace")
        assert sheets.read_table(file(tmp_path, data), []).rows == [[data.decode(encoding)]]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    homework = Homework(tmp_path_factory.mktemp("class"))
    homework.grade({"josé_1234_5_a.py": WRONG, "李伟_12_6_a.py": WRONG, "王芳_13_7_a.py": RIGHT})
    return homework


@pytest.fixture
def marked(first_run, tmp_path):
    return Homework(shutil.copytree(first_run.folder, tmp_path / "class"))


@each_form
def test_the_gradebook(saved, marked):
    marked.edit("josé", last_column="1.5", reason="Réclamation")
    marked.save(saved(marked.edited("李伟", total="7")))
    marked.grade()
    assert marked.totals == {"josé": "1.5", "李伟": "7", "王芳": "4"}
    assert marked.column("reason") == {"josé": "Réclamation", "李伟": "", "王芳": ""}
    assert "set the total" not in marked.page("王芳")


@pytest.mark.parametrize(
    "data, words",
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "is not an .xlsx workbook, or CSV"),
        (zipped({"a.txt": "a"}), "is not an .xlsx workbook, or CSV"),
        (as_workbook(CANVAS)[:-99], "may be damaged"),
        (b"x" * 2_000_001, "is over 2 MB"),
        (b"a,b\n" * 101, "may have 100 rows"),
        (b"," * 999 + b"x\n" + b"a\n" * 9, "5,000 cells"),
        (as_workbook([["a"]] * 200), "may have 100 rows"),
        (zipped({"xl/sheet.xml": " " * 1_000_001}), "may unpack to 1 MB"),
    ],
    ids=range(8),
)
def test_what_is_no_table_or_is_too_large_is_refused(data, words, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TABLE_BYTES", 2_000_000)
    monkeypatch.setattr(sheets, "MAX_UNPACKED_WORKBOOK_BYTES", 1_000_000)
    monkeypatch.setattr(sheets, "MAX_TABLE_ROWS", 100)
    monkeypatch.setattr(sheets, "MAX_TABLE_CELLS", 5000)
    with pytest.raises(ValueError, match=words):
        sheets.read_table(file(tmp_path, data), [])
