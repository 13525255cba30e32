"""From a system's download and gradebook to the files that go back into it."""

import zipfile

import nbformat
import pytest

from tests.commands import run
from tests.grading.students import RIGHT, WRONG, notebook_of, write

pytestmark = pytest.mark.usefixtures("shared_marking")

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Homework 1 (70),Homework 2 (71),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,10.00,(read only)
"Li, Wei",11,0041,wli,A,4.50,{},90.00
"Li, Wei",12,0042,wli2,A,,{},
"Núñez, José",13,0043,jn,B,3.00,{},60.00
"Wu, Ann",14,0044,awu,B,,,
"Ruiz, Bo",15,0045,br,B,,EX,
"Student, Test",99,,abc,A,,,
"""
UPLOAD = """\
Student,ID,SIS User ID,SIS Login ID,Section,Homework 2 (71)
,,,,,Manual Posting
    Points Possible,,,,,10.00
"Li, Wei",11,0041,wli,A,{}
"Li, Wei",12,0042,wli2,A,{}
"Núñez, José",13,0043,jn,B,{}
"Wu, Ann",14,0044,awu,B,
"Ruiz, Bo",15,0045,br,B,EX
"Student, Test",99,,abc,A,
"""
FILES = {
    "liwei_11_501_a.ipynb": notebook_of(RIGHT),
    "liwei_LATE_12_502_a.py": WRONG,
    "José Núñez/a.py": RIGHT.replace("x[", "x.detach()["),
    "ruizbo_15_503_a.py": RIGHT,
    "dropped_16_504_a.py": RIGHT,
}
MOODLE = """\
\ufeffID,Nom complet,Statut,Note,Note maximale,Note modifiable,Dernière modification (note)
Participant5501,Ann Lee,Remis,{},"20,00",Oui,-
Participant5502,Ann Lee,Remis,{},"20,00",Oui,"lundi 5 mai, 10:00"
"""


@pytest.fixture
def graded(tmp_path):
    def command(files, roster, *options):
        settings = 'title = "Homework 2"\n[points]\nlast_column = 4'
        write(tmp_path, {"roster.csv": roster, "a.toml": settings})
        source, out = write(tmp_path / "in", files), tmp_path / "out"
        given = "--assignment", tmp_path / "a.toml", "--roster", tmp_path / "roster.csv"
        return out, *run("grade", source, "--out", out, *given, *options)

    return command


def as_excel_saves_it(sheet):
    cells = sheet.replace(", ", "\0").replace(",", ";").replace("\0", ", ").replace('"', "")
    return "\ufeff" + cells.replace(".", ",").replace("\n", "\r\n")


@pytest.mark.parametrize("saved", [str, as_excel_saves_it])
def test_canvas_gets_only_the_identity_columns_and_this_assignment(saved, graded):
    out, status, said, _ = graded(FILES, saved(CANVAS.format("", "", "")))
    assert status == 0 and (out / "upload.csv").read_bytes().decode() == saved(
        UPLOAD.format(10, 0, 5)
    )
    for words in ("scaled from 4 to the sheet's 10", "No work from: Wu, Ann.", "dropped handed in"):
        assert words in said
    with zipfile.ZipFile(out / "upload.zip") as returned:
        assert set(returned.namelist()) == FILES.keys() - {"José Núñez/a.py"}
        notebook = nbformat.reads(returned.read("liwei_11_501_a.ipynb"), 4)
        nbformat.validate(notebook)
        assert "last_column: 4 of 4" in notebook.cells[0].source
        script = returned.read("liwei_LATE_12_502_a.py").decode()
        assert "last row" in script and all(line[0] == "#" for line in script.splitlines())


def test_a_regrade_refreshes_the_upload(graded, tmp_path):
    out, *_ = graded(FILES, CANVAS.format("", "", ""))
    run("grade", write(tmp_path / "again", {"a.py": RIGHT}), "--out", out, "--student", "12")
    assert (out / "upload.csv").read_text("utf-8") == UPLOAD.format(10, 10, 5)


def test_work_that_may_be_either_namesakes_goes_to_neither(graded):
    out, _, said, _ = graded({"Wei Li/a.py": RIGHT}, CANVAS.format("", "", ""))
    blank = UPLOAD.format("", "", "")
    assert "may be student 11 or 12" in said and (out / "upload.csv").read_text("utf-8") == blank


@pytest.mark.parametrize("ending", ["", "_"])
def test_moodle_in_any_language(ending, graded):
    folders = [f"Ann Lee_{number}_assignsubmission_file{ending}" for number in (5501, 5502)]
    files = {f"{folders[0]}/a.py": RIGHT.replace("x[", "x.detach()["), f"{folders[1]}/a.py": RIGHT}
    out, *_ = graded(files, MOODLE.format("", ""))
    assert (out / "upload.csv").read_bytes().decode() == MOODLE.format(10, 20)
    assert zipfile.ZipFile(out / "upload.zip").namelist() == [f"{f}/feedback.html" for f in folders]


@pytest.mark.parametrize(
    "roster, options, words",
    [
        (CANVAS.replace("Homework 1", "homework 2"), [], "2 columns called 'Homework 2'"),
        (CANVAS, ["--column", "Quiz"], 'It has: "Homework 1 (70)", "Homework 2 (71)"'),
        (CANVAS.replace(",11,", ",1.23457E+13,"), [], "Excel rounds"),
        ("name,mark\nann,", [], "neither Canvas's"),
        ("", [], "neither Canvas's"),
    ],
)
def test_a_roster_that_will_not_do_is_refused_before_marking(roster, options, words, graded):
    out, status, _, error = graded(FILES, roster, *options)
    assert status == 1 and words in error and not out.exists()
