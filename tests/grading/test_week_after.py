"""Overrides, regrades, late work, and folders from the first release."""

import csv
import json
import shutil

import pytest

from tests.commands import run
from tests.grading.students import RIGHT, ROOT, WRONG, gradebook, graded, totals, write

pytestmark = pytest.mark.usefixtures("shared_marking")

RELEASED = ROOT / "tests/released"


def edit(out, student, separator=",", **cells):
    rows = gradebook(out)
    rows[student] = dict.fromkeys(next(iter(rows.values())), "") | rows.get(student, {}) | cells
    rows[student]["student"] = student
    with open(out / "grades.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[student]), delimiter=separator)
        writer.writeheader()
        writer.writerows(rows.values())


def text(path):
    return path.read_text("utf-8")


@pytest.fixture
def marked(tmp_path):
    files = {"leeann_11_5_a.py": RIGHT, "ruizbo_LATE_12_6_a.py": WRONG}
    source, out = write(tmp_path / "in", files), tmp_path / "out"
    graded(source, out)
    return source, out


def test_late_work_and_ids_are_in_the_gradebook(marked):
    assert [(r["late"], r["id"]) for r in gradebook(marked[1]).values()] == [
        ("", "11"),
        ("late", "12"),
    ]


@pytest.mark.parametrize("separator, half", [(",", "0.50"), (";", "0,5")])
def test_an_override_lasts_and_shows_until_its_cell_is_emptied(separator, half, marked):
    source, out = marked
    edit(out, "ruizbo", separator, last_column=half, reason="<Explained> in person", group="B")
    for seed in (5, 6):
        row = graded(source, out, seed=seed)["ruizbo"]
        assert (row["last_column"], row["total"], row["group"]) == ("0.5", "0.5", "B")
        page = text(out / "feedback/ruizbo.html")
        assert "&lt;Explained&gt; in person" in page and "where the checker gave 0" in page
    edit(out, "ruizbo", last_column="")
    assert totals(graded(source, out)) == {"leeann": "1", "ruizbo": "0"}


def test_a_total_a_note_and_a_row_that_were_typed_in_last(marked):
    source, out = marked
    edit(out, "leeann", total="0.9", notes="A day late")
    edit(out, "On paper", last_column="1")
    graded(source, out)
    rows = graded(source, out)
    assert totals(rows) == {"leeann": "0.9", "On paper": "1", "ruizbo": "0"}
    assert rows["leeann"]["reason"] == "A day late"


def test_a_mark_that_is_no_number_is_named_and_nothing_is_lost(marked):
    source, out = marked
    edit(out, "leeann", last_column="ask me")
    with pytest.raises(ValueError, match="'ask me' for leeann under last_column"):
        graded(source, out)
    assert gradebook(out)["leeann"]["last_column"] == "ask me"


def test_a_file_that_is_no_gradebook_is_kept(marked):
    source, out = marked
    (out / "grades.csv").write_text("my own marks")
    assert len(graded(source, out)) == 2 and text(out / "grades-earlier-1.csv") == "my own marks"


@pytest.mark.parametrize("name", ["ruizbo", "12", "Bo Ruiz", None])
def test_a_regrade_leaves_the_class_in_place_and_outlasts_a_full_run(name, marked, tmp_path):
    source, out = marked
    again = write(tmp_path / "again", {"a.py" if name else "ruizbo_12_7_a.py": RIGHT})
    assert run("grade", again, "--out", out, *["--student", name] * bool(name))[0] == 0
    assert totals(gradebook(out)) == totals(graded(source, out)) == {"leeann": "1", "ruizbo": "1"}
    assert "new work" in text(out / "report.html") and "leeann" in text(out / "report.html")
    assert "ruizbo,0" in text(out / "grades-earlier-1.csv")


@pytest.mark.parametrize("name", ["Ann Lee", "11", "leeann_11_9_b"])
@pytest.mark.parametrize("first", [True, False])
def test_work_from_elsewhere_joins_the_students_other_work(name, first, tmp_path):
    channel = "def channel(images, c):\n    return images[:, c]"
    places = [
        write(tmp_path / "a", {"leeann_11_5_a.py": RIGHT}),
        write(tmp_path / "b", {f"{name}.py": channel}),
    ]
    for source in places[::-1] if first else places:
        rows = graded(source, tmp_path / "out", "00,01")
    assert totals(rows) == {"leeann": "2"}


def test_a_surprising_edit_is_said_aloud(marked):
    source, out = marked
    edit(out, "leeann", total="70")
    (out / "grades.csv").write_text(text(out / "grades.csv").replace("leeann", "Ann Lee"), "utf-8")
    said = run("grade", source, "--out", out)[1]
    assert "New overrides: leeann has 70 for total" in said and "more than the points" in said
    assert list(gradebook(out)) == ["leeann", "ruizbo"]
    said = run("grade", source, "--out", out, "--student", "leeanm", "--lessons", "00,01")[1]
    assert "Did you mean 'leeann'?" in said and "not those of the last run" in said


def test_a_repair_is_on_the_page_only_if_the_instructor_asks(marked):
    source, out = marked
    assert "x[:, -1]" not in text(out / "feedback/ruizbo.html")
    assert "At <code>x[-1]</code>" in text(out / "report.html")
    run("grade", source, "--out", out, "--repairs")
    assert "x[:, -1]" in text(out / "feedback/ruizbo.html")


def test_the_pages_match_the_gradebook_after_a_rename_and_a_removal(marked):
    source, out = marked
    edit(out, "leeann", last_column="0.25")
    (source / "leeann_11_5_a.py").rename(source / "wuann_11_5_a.py")
    (source / "ruizbo_LATE_12_6_a.py").unlink()
    assert totals(graded(source, out)) == {"wuann": "0.25"}
    assert [path.name for path in (out / "feedback").iterdir()] == ["wuann.html"]
    assert "No longer among the submissions: ruizbo" in text(out / "report.html")


@pytest.mark.parametrize(
    "rule, expected",
    [
        ('"best"', ["1", "1"]),
        ('"latest"', ["0", "1"]),
        ('"on time"\ndue = 2026-05-18T23:59:00', ["1", "0"]),
    ],
)
def test_the_rule_for_attempts(rule, expected, tmp_path):
    files = {
        f"in/HW_{name}_attempt_2026-05-{day}-12-00-00_a.py": code
        for name, codes in {"ann": (RIGHT, WRONG), "bo": (WRONG, RIGHT)}.items()
        for day, code in zip((18, 19), codes)
    }
    write(
        tmp_path, files | {"a.toml": f'title = "A"\nattempts = {rule}\n[points]\nlast_column = 1'}
    )
    rows = graded(tmp_path / "in", tmp_path / "out", None, assignment=tmp_path / "a.toml")
    assert list(totals(rows).values()) == expected


def test_a_folder_from_the_first_release_reopens_whole(tmp_path):
    shutil.unpack_archive(RELEASED / "marks.zip", tmp_path)
    edit(tmp_path, "ruizbo", last_column="0.75", total="0.75", notes="Oral exam")
    before, record = text(tmp_path / "grades.csv"), json.loads(text(tmp_path / "run.json"))
    assert run("grade", RELEASED / "class.zip", "--out", tmp_path)[0] == 0
    rows, report = gradebook(tmp_path), text(tmp_path / "report.html")
    expected = {"leeann": "1", "li (13)": "0.5", "li (14)": "0", "okafor": "1", "ruizbo": "0.75"}
    assert totals(rows) == expected and rows["ruizbo"]["reason"] == "Oral exam"
    assert text(tmp_path / "grades-earlier-1.csv") == before
    now = json.loads(text(tmp_path / "run.json"))
    assert all(now[each] == record[each] for each in ("seed", "lessons", "limits"))
    changed = report.partition("Marks that have changed")[2].partition("</table>")[0]
    assert changed.count("<tr>") == 2 and "okafor" in changed
    assert '>0</td><td class="number">1<' in changed


def test_one_regrade_in_such_a_folder_keeps_the_others_and_their_pages(tmp_path):
    shutil.unpack_archive(RELEASED / "marks.zip", out := tmp_path / "out")
    before, page = gradebook(out), text(out / "feedback/ruizbo.html")
    source = write(tmp_path / "in", {"a.py": RIGHT})
    assert run("grade", source, "--out", out, "--student", "li (14)")[0] == 0
    assert totals(gradebook(out)) == totals(before) | {"li (14)": "1"}
    assert text(out / "feedback/ruizbo.html").split() == page.split()
    assert gradebook(out)["okafor"]["notes"] == before["okafor"]["notes"]
