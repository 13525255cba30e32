"""`mark-quiz`, on a small class whose answers are typed as people type them."""

import csv
import json
import re
from collections import Counter
from html import unescape
from io import BytesIO

import pytest
from openpyxl import Workbook

from checks.quizzing import marks_folder
from checks.quizzing.answer_strip import UnreadableStrip, read_strip
from checks.quizzing.key import key_files
from checks.quizzing.sampling import QuestionSampler, QuizTaker, plan_quiz
from tests.commands import run
from tests.grading.classes import FORMS, GERMAN, SUBMITTED, as_text, canvas, moodle, rows_of
from tests.grading.students import write

CLASS = [("Lee, Ann", "11"), ("Bo Ruiz", "12"), ("李明", "13"), ("<b>=Cy</b>", "14")]
ANN, BO, MING, CY, SPARE, OTHER_SPARE = range(6)
#: Questions 1 and 2 have three options, and the others have four.
PLAN = plan_quiz(["views"], 4, [1, 2], seed=0)


def set_quiz(people=CLASS, seed=0, forms=0):
    students = [QuizTaker(*each) for each in people] + [QuizTaker("")] * 2
    return list(QuestionSampler(seed).draw_papers(PLAN, students, forms))


class Marking:
    def __init__(self, folder, papers):
        self.folder, self.papers, self.out = folder, papers, folder / "out"
        write(folder / "quiz", key_files("Homework 2", PLAN, papers))

    def row(self, index, right=4, **cells):
        """A row of marking.csv. After the `right` answers, the rest are blank."""
        paper = self.papers[index]
        letters = "".join(item.correct_letter for item in paper.items)
        row = {"student": paper.student.name, "id": paper.student.id, "paper": paper.code}
        return list((row | {"answers": letters[:right].ljust(4, ".")} | cells).values())

    def attempt(self, *rows, roster=None, save=as_text):
        write(self.folder, {"typed.csv": save([["student", "id", "paper", "answers"], *rows])})
        options = ["--quiz", self.folder / "quiz", "--out", self.out]
        if roster:
            write(self.folder, {"roster.csv": as_text(roster)})
            options += ["--roster", self.folder / "roster.csv"]
        return run("mark-quiz", self.folder / "typed.csv", *options)

    def mark(self, *rows, **options):
        status, said, errors = self.attempt(*rows, **options)
        assert (status, errors) == (0, "")
        return said

    def column(self, heading):
        with (self.out / "grades.csv").open(encoding="utf-8-sig") as file:
            return [row[heading] for row in csv.DictReader(file)]

    def edit_total(self, index, total):
        rows = rows_of(self.out / "grades.csv")
        rows[index + 1][2] = total
        write(self.out, {"grades.csv": as_text(rows, ";")})

    def uploaded(self, heading="Homework 2 (71)"):
        headings, *rows = rows_of(self.out / "upload.csv")
        return [row[headings.index(heading)] for row in rows if "Points Possible" not in row[0]]

    @property
    def report(self):
        return unescape(re.sub("<.*?>", "", (self.out / "report.html").read_text("utf-8")))

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.out.glob("*.*") if path.is_file()}


@pytest.fixture(scope="module")
def papers():
    return set_quiz()


@pytest.fixture
def quiz(tmp_path, papers):
    return Marking(tmp_path, papers)


@pytest.mark.parametrize(
    "typed",
    ["...AB", "…ab", "'---AB", "’.-. A b", "ー。．ＡＢ", ". , . , . , A , B", "–..A\u200bB"],
)
def test_a_strip_is_read_however_it_was_typed(typed):
    assert read_strip(typed, 5) == "...AB"


@pytest.mark.parametrize(
    "typed, said",
    [
        ("AB D", "is 3, but the number of questions is 4"),
        ("AB-CD", "is 5, but"),
        ("A—B", "joined several hyphens"),
        ("#NAME?", "took them for a formula"),
        ("Err:509", "took them for a formula"),
        ("ABSD", 'have "S"'),
        ("AB\u0421D", "cyrillic capital letter es"),
        ("absent", 'have "S"'),
    ],
)
def test_a_strip_is_never_guessed(typed, said):
    with pytest.raises(UnreadableStrip, match=said):
        read_strip(typed, 4)


@pytest.mark.parametrize("form", FORMS)
def test_an_empty_cell_is_absent_and_blanks_are_zero_in_every_saved_form(quiz, form):
    lower_case = quiz.row(MING, 3, paper=f" {quiz.papers[MING].code.lower()}")
    rows = quiz.row(BO, 0), quiz.row(ANN), lower_case, quiz.row(CY, answers=" ")
    said = quiz.mark(*rows, quiz.row(SPARE, answers=""), save=FORMS[form])
    assert list(zip(quiz.column("student"), quiz.column("id"))) == CLASS
    assert quiz.column("total") == ["4", "0", "3", ""] and quiz.column("notes")[CY] == "absent"
    assert "Row " not in said and "<b>=Cy</b> (14)" in quiz.report


@pytest.mark.parametrize("form", ["a title", "a titled workbook", "UTF-16 with tabs"])
def test_a_row_has_the_number_that_a_spreadsheet_shows(quiz, form):
    rows = quiz.row(ANN), [""] * 4, quiz.row(BO, answers="ABC")
    said = quiz.mark(*rows, save=FORMS[form])
    number = {"a title": 5, "a titled workbook": 6, "UTF-16 with tabs": 4}[form]
    assert f"Row {number} ({quiz.papers[BO].code}, Bo Ruiz): The number of answers" in said


@pytest.mark.parametrize(
    "rows, said",
    [
        ([(BO, {"paper": "P00000"})], "no paper with this code. The paper of Bo Ruiz (12) is P"),
        ([(BO, {"paper": ""})], "There is no code"),
        ([(BO, {}), (BO, {})], "This paper is also in row 3"),
        ([(BO, {}), (BO, {"student": "Zed"})], "This paper is also in row 4"),
        ([(SPARE, {})], "This spare paper has no name"),
        ([(SPARE, {"student": "??"})], "CSV UTF-8"),
        ([(BO, {}), (SPARE, {"student": "ruiz, bo"})], "This student also has the paper"),
        ([(SPARE, {"student": "Zed"}), (OTHER_SPARE, {"student": "zed"})], "also has the paper"),
        ([(SPARE, {"student": "Bo Ruiz", "id": "13"})], "may belong to Bo Ruiz (12) or 李明"),
        ([(SPARE, {"student": "Bo Ruiz", "id": "99"})], "may belong to Bo Ruiz (12)."),
        ([(SPARE, {"student": "Zed", "id": "12"})], "may belong to Bo Ruiz (12)."),
        ([(BO, {"student": "李明"})], "printed for Bo Ruiz"),
        ([(BO, {"student": "Al Ruiz"})], "printed for Bo Ruiz"),
        ([(BO, {"student": "", "id": "13"})], "printed for Bo Ruiz"),
    ],
)
def test_an_unclear_row_is_listed_and_the_others_get_their_marks(quiz, rows, said):
    printed = quiz.mark(quiz.row(ANN), *(quiz.row(index, **cells) for index, cells in rows))
    assert said in printed and said in quiz.report and "Row 3" in printed
    assert [total for total in quiz.column("total") if total] == ["4"] == quiz.column("total")[:1]


def test_a_spare_paper_goes_to_the_name_or_id_that_is_typed(quiz):
    rows = quiz.row(SPARE, 2, id="12"), quiz.row(OTHER_SPARE, 1, student="=Zed")
    said = quiz.mark(quiz.row(ANN, student="ann"), quiz.row(BO, answers=""), *rows)
    assert quiz.column("total") == ["4", "2", "", "", "1"]
    assert quiz.column("student")[-1] == "'=Zed" and "are not in the key: =Zed." in said


def test_a_paper_whose_name_is_emptied_in_the_key_is_a_spare(quiz):
    key = quiz.folder / "quiz/key.csv"
    key.write_bytes(key.read_bytes().replace(b"Bo Ruiz,12", b","))
    quiz.mark(quiz.row(BO, 3, student="Ann Lee", id=""))
    assert quiz.column("total") == ["3", "", ""]


def test_a_letter_that_is_not_offered_is_wrong_and_is_listed(quiz):
    said = quiz.mark(quiz.row(ANN, answers="D" + quiz.row(ANN)[3][1:]))
    assert "Question 1 has no option D" in said and quiz.column("total")[ANN] == "3"


def test_students_who_share_a_form_get_marks_of_their_own(tmp_path):
    quiz = Marking(tmp_path, set_quiz(forms=2))
    quiz.mark(*(quiz.row(index, index, student="", id="") for index in range(4)))
    assert quiz.column("total") == ["0", "1", "2", "3"]


def test_the_report_counts_what_was_chosen_and_what_was_offered(quiz):
    quiz.mark(*(quiz.row(index, answers="AB.C") for index in (ANN, BO, MING)))
    chosen, offered = Counter(), Counter()
    for paper in quiz.papers[:3]:
        for item, position in zip(paper.items, [0, 1, None, 2]):
            beliefs = {each.explanation: each.beliefs for each in item.question.misreadings}
            names = [beliefs.get(choice.explanation, ()) for choice in item.choices]
            offered.update(set().union(*names))
            chosen.update(() if position is None else names[position])
    page = (quiz.out / "report.html").read_text("utf-8")
    counts = re.findall(r'<tr id="(\w+)">.*?"number">(\d+) of (\d+)<', page, re.S)
    assert {name: (int(a), int(b)) for name, a, b in counts} == {
        name: (chosen[name], offered[name]) for name in chosen
    }
    right = sum(paper.items[0].correct_letter == "A" for paper in quiz.papers[:3])
    outcomes = re.findall(r'>(\d)</td><td class="number">(\d)</td><td class="number">(\d)<', page)
    assert outcomes[0] == (str(right), str(3 - right), "0") and outcomes[2] == ("0", "0", "3")
    assert chosen and "<b>=Cy" not in page


@pytest.mark.parametrize("change", [{"version": 2}, {"papers": {}}, {"questions": []}])
def test_a_key_json_that_does_not_fit_costs_only_the_misconceptions(quiz, change):
    path = quiz.folder / "quiz/key.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    assert "key.json is damaged" in quiz.mark(quiz.row(ANN))
    assert quiz.column("total")[ANN] == "4" and "cannot show" in quiz.report


def test_canvas_gets_scaled_marks_and_keeps_the_other_cells(quiz):
    roster = canvas(("Ruiz, Bo", 12), ("Lee, Ann", 11), ("李明", 13), ("Cy", 14), ("Zed Yu", 15))
    roster[4][5], roster[5][5] = "EX", "7"
    rows = quiz.row(ANN, 3), quiz.row(BO, 0), quiz.row(MING), quiz.row(SPARE, student="Yu Zed")
    said = quiz.mark(*rows, quiz.row(OTHER_SPARE, student="Nobody"), roster=roster)
    assert quiz.uploaded() == ["0", "15", "EX", "7", "20"]
    assert "scaled from 4" in said and "Nobody is not in the roster" in said


@pytest.mark.parametrize(
    "people, roster, uploaded",
    [
        # Namesakes with ids, with no ids, and with one of them gone from the roster.
        ([("Sam Li", "1"), ("Sam Li", "2")], [("Li, Sam", 2), ("Li, Sam", 1)], ["10", "5"]),
        ([("Sam Li", ""), ("Sam Li", "")], [("Li, Sam", 2), ("Li, Sam", 1)], ["", ""]),
        ([("Sam Li", ""), ("Sam Li", "")], [("Li, Sam", 2)], [""]),
        ([("Sam Li", "1"), ("Sam Li", "2")], [("Li, Sam", 2)], ["10"]),
        # Ids of another kind: logins, unknown ones, and numbers that are other students' ids.
        ([("Al", "u8"), ("Bo", "s99")], [("Al Wu", 8), ("Bo", 9)], ["5", "10"]),
        ([("Al", "1"), ("Bo", "2")], [("Bo", 1), ("Zed", 2)], ["", ""]),
        ([("Al", "1"), ("Bo", "2")], [("Yan", 1), ("Bo", 2)], ["", "10"]),
    ],
)
def test_a_mark_is_uploaded_only_for_a_certain_match(tmp_path, people, roster, uploaded):
    quiz = Marking(tmp_path, set_quiz(people))
    said = quiz.mark(quiz.row(0, 1), quiz.row(1, 2), roster=canvas(*roster))
    assert quiz.uploaded() == uploaded
    assert said.count("their mark is not uploaded") == 2 - sum(map(bool, uploaded))


@pytest.mark.parametrize(
    "ids, options, heading",
    [
        (["Participant 51", "Participant 52"], {}, "Grade"),
        (["Participant 51", "Participant 52"], {"anonymous": True}, "Grade"),
        (["Participant 7", "Participant 8"], {}, "Grade"),
        (["Teilnehmer/in51", "u52@example.org"], {"headings": GERMAN}, "Bewertung"),
    ],
)
def test_moodle_gets_the_marks(tmp_path, ids, options, heading):
    quiz = Marking(tmp_path, set_quiz(list(zip(["Al Wu", "Bo Li"], ids))))
    roster = moodle(("Bo Li", 52, SUBMITTED), ("Al Wu", 51, SUBMITTED), **options)
    said = quiz.mark(quiz.row(0, 1), quiz.row(1, 2), roster=roster)
    assert quiz.uploaded(heading) == ["10", "5"] and "fresh worksheet" in said


def test_a_second_run_takes_a_correction_and_leaves_no_old_upload(quiz):
    quiz.mark(quiz.row(ANN), quiz.row(BO, answers="A"), roster=canvas(*CLASS))
    assert quiz.column("notes")[BO] == "needs a decision" and quiz.uploaded()[:2] == ["20", ""]
    said = quiz.mark(quiz.row(ANN, 1), quiz.row(BO))
    assert quiz.column("total")[:2] == ["1", "4"] and "upload.csv is deleted" in said
    assert quiz.files.keys() == {"grades.csv", "report.html"}


def test_a_typed_total_lasts_until_its_cell_is_emptied(quiz):
    quiz.mark(quiz.row(ANN, 1))
    quiz.edit_total(ANN, "3,5")
    quiz.edit_total(BO, "2")
    edited = quiz.files["grades.csv"]
    for right in (2, 3):
        quiz.mark(quiz.row(ANN, right), roster=canvas(*CLASS))
        assert quiz.uploaded() == ["17.5", "10", "", ""]
    assert quiz.files["grades-earlier-1.csv"] == edited and "grades-earlier-2.csv" not in quiz.files
    quiz.edit_total(ANN, "")
    quiz.mark(quiz.row(ANN, 3))
    assert quiz.column("total") == ["3", "2", "", ""]


@pytest.mark.parametrize("total", ["40", "ill"])
def test_a_total_that_cannot_count_is_quoted_and_kept(quiz, total):
    quiz.mark(quiz.row(ANN, 1))
    quiz.edit_total(ANN, total)
    assert f'The total "{total}" for Lee, Ann' in quiz.mark(quiz.row(ANN, 1))
    assert quiz.column("total")[ANN] == "1" and total.encode() in quiz.files["grades-earlier-1.csv"]


def test_an_override_does_not_follow_a_spare_paper_to_another_student(quiz):
    quiz.mark(quiz.row(SPARE, 1, student="Bo Ruiz"))
    quiz.edit_total(BO, "4")
    assert "is not counted" in quiz.mark(quiz.row(SPARE, 1, student="Ann Lee"))
    assert quiz.column("total") == ["1", "", "", ""]


def test_an_interrupted_run_leaves_no_old_upload_and_can_be_repeated(quiz, monkeypatch):
    def write_only_the_marks(path, data):
        if path.name != "grades.csv":
            raise KeyboardInterrupt
        path.write_bytes(data)

    quiz.mark(quiz.row(ANN, 1), roster=canvas(*CLASS))
    with monkeypatch.context() as patch:
        patch.setattr(marks_folder, "write_atomically", write_only_the_marks)
        assert quiz.attempt(quiz.row(ANN, 2), roster=canvas(*CLASS))[0] == 130
    assert "upload.csv" not in quiz.files
    assert "earlier" not in quiz.mark(quiz.row(ANN, 2), roster=canvas(*CLASS))
    assert quiz.uploaded()[ANN] == "10"


@pytest.mark.parametrize(
    "has_run, name, said",
    [
        (False, "run.json", "holds the marks of `grade`"),
        (False, "grades.csv", "is not from an earlier run"),
        (True, "upload.csv", "has been edited"),
        (True, "grades.csv", "To mark without its edits, rename it"),
    ],
)
def test_nothing_that_another_wrote_is_replaced(quiz, has_run, name, said):
    if has_run:
        quiz.mark(quiz.row(ANN, 1))
    write(quiz.out, {name: "mine"})
    before = quiz.files
    status, _, errors = quiz.attempt(quiz.row(ANN))
    assert status == 1 and said in errors and quiz.files == before


def test_a_folder_takes_its_quiz_with_a_latecomer_and_no_other_quiz(quiz):
    quiz.mark(quiz.row(ANN))
    later = Marking(quiz.folder, set_quiz([*CLASS, ("Late Comer", "")]))
    assert "Marked 2 papers" in later.mark(quiz.row(ANN), later.row(4))
    other = Marking(quiz.folder, set_quiz(seed=1))
    assert "holds the marks of another quiz" in other.attempt(other.row(ANN))[2]
    assert "Check that --quiz is the quiz that was printed" in other.attempt(quiz.row(ANN))[2]


@pytest.mark.parametrize(
    "line, said",
    [
        ("quiz/marking.csv --quiz quiz", 'has nothing under "answers"'),
        ("quiz/key.csv --quiz quiz", 'heading "answers", but it has none'),
        ("quiz/marking.csv --quiz .", "There is no key.csv"),
        ("absent.csv --quiz quiz", "absent.csv: No such file"),
        ("out/grades.csv --quiz quiz", "would replace"),
        ("quiz/marking.csv --quiz quiz --column Quiz", "--column goes with --roster"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_written(quiz, monkeypatch, line, said):
    monkeypatch.chdir(quiz.folder)
    status, _, errors = run("mark-quiz", *line.split(), "--out", "out")
    assert status == 1 and said in errors and not quiz.out.exists()


def test_the_sheet_that_quiz_writes_is_marked(tmp_path):
    write(tmp_path, {"class.csv": as_text(canvas(*CLASS[:2]))})
    roster = "--roster", tmp_path / "class.csv"
    small = "--topics", "01", "--questions", 2, "--versions", 2, "--forms", 2
    assert run("quiz", *roster, *small, "--title", "Quiz", "--out", tmp_path)[0] == 0
    sheet, key = rows_of(tmp_path / "marking.csv"), rows_of(tmp_path / "key.csv")
    sheet[1][-1], sheet[2][-1] = key[1][3] + key[1][4], key[2][3] + "."
    typed = write(tmp_path, {"marking.csv": as_text(sheet)}) / "marking.csv"
    assert run("mark-quiz", typed, *roster, "--quiz", tmp_path, "--out", tmp_path)[0] == 0
    assert [row[-1] for row in rows_of(tmp_path / "upload.csv")] == ["Quiz (70)", "5", "5", "2.5"]


def test_headings_that_were_sorted_with_the_rows_lose_nothing(quiz):
    def headings_last(rows):
        return as_text([["Quiz 2", "", "", ""], *rows[1:], rows[0]])

    quiz.mark(quiz.row(ANN, 1), quiz.row(BO, 2), save=headings_last)
    quiz.edit_total(ANN, "3")
    quiz.edit_total(MING, "4")
    write(quiz.out, {"grades.csv": headings_last(rows_of(quiz.out / "grades.csv"))})
    assert "Row " not in quiz.mark(quiz.row(ANN, 1), quiz.row(BO, 2), save=headings_last)
    assert quiz.column("total") == ["3", "2", "4", ""]


def test_answers_on_a_second_sheet_are_not_taken_for_absences(quiz):
    def two_sheets(rows):
        workbook, data = Workbook(), BytesIO()
        for row in rows[1:]:
            sheet = workbook.create_sheet()
            sheet.append(rows[0])
            sheet.append(row)
        workbook.save(data)
        return data.getvalue()

    status, _, errors = quiz.attempt(quiz.row(ANN), quiz.row(BO), save=two_sheets)
    assert status == 1 and "2 sheets in" in errors


@pytest.mark.parametrize("name", ["", "Bo Ruiz"])
def test_a_spare_paper_may_have_any_id_that_the_roster_knows(quiz, name):
    quiz.mark(quiz.row(SPARE, 3, student=name, id="u12"), roster=canvas(*CLASS))
    assert quiz.column("total") == ["", "3", "", ""] and quiz.uploaded()[BO] == "15"


def test_namesakes_who_swapped_papers_are_marked_after_the_advice(tmp_path):
    quiz = Marking(tmp_path, set_quiz([("Sam Li", "1"), ("Sam Li", "2")]))
    rows = quiz.row(0, 1, id="2"), quiz.row(1, 3, id="1")
    assert "swap the two students' names and ids" in quiz.mark(*rows)
    key = rows_of(tmp_path / "quiz/key.csv")
    key[1][1], key[2][1] = "2", "1"
    write(tmp_path, {"quiz/key.csv": as_text(key)})
    quiz.mark(*rows)
    assert dict(zip(quiz.column("id"), quiz.column("total"))) == {"2": "1", "1": "3"}


def test_edits_in_the_key_make_no_second_student_and_a_changed_letter_is_named(quiz):
    key = rows_of(quiz.folder / "quiz/key.csv")
    key[SPARE + 1][:2] = CLASS[BO]
    key[ANN + 1][3] = "B" if key[ANN + 1][3] == "A" else "A"
    write(quiz.folder, {"quiz/key.csv": as_text(key)})
    said = quiz.mark(quiz.row(ANN), quiz.row(SPARE, 2))
    assert quiz.column("total") == ["3", "2", "", ""]
    assert f"for question 1 of paper {quiz.papers[ANN].code}" in said


def test_a_typed_total_and_its_reason_last_even_if_the_answers_once_agree(quiz):
    quiz.mark(quiz.row(ANN, 1))
    rows = rows_of(quiz.out / "grades.csv")
    rows[1][2], rows[1][-1] = "2", "=ill"
    write(quiz.out, {"grades.csv": as_text(rows)})
    for right in (2, 4):
        quiz.mark(quiz.row(ANN, right))
    assert (quiz.column("total")[ANN], quiz.column("reason")[ANN]) == ("2", "'=ill")
