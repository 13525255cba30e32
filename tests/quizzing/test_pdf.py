"""The PDF files are read back with pypdf."""

import re
import shlex
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import groupby
from pathlib import Path

import matplotlib
import pytest
import typst
from pypdf import PdfReader

from checks.practising.topics import TOPICS
from checks.quizzing import pdf
from checks.quizzing.fonts import InstalledFonts
from checks.quizzing.pdf import Typesetter
from checks.quizzing.sampling import Paper, QuestionSampler, QuizTaker, plan_quiz
from tests.commands import run
from tests.quizzing.test_quiz import Texts, key_of

PAGE_SIZES = {"a4": (595, 842), "letter": (612, 792)}
MARKUP = '#panic("x") *b* $x$ `a` \\ // <l> @r -- ]'
NAMES = ["Nguyễn Thị Hồng", "W" * 120, MARKUP, ""]
SMALL = ["--topics", "03", "--questions", 2, "--versions", 2, "--seed", 1]


@pytest.fixture(scope="module", autouse=True)
def only_built_in_fonts():
    """The results do not depend on the fonts of the machine that runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typst, "Fonts", partial(typst.Fonts, include_system_fonts=False))
        yield


@pytest.fixture(scope="module")
def items():
    sampler = QuestionSampler(0)
    return [sampler.draw_item(spec) for spec in plan_quiz(list(TOPICS), 40, [1, 2, 3], 0)]


def typeset(papers, size="a4", large=False, with_answers=False):
    typesetter = Typesetter(MARKUP, size, large, InstalledFonts())
    return PdfReader(BytesIO(typesetter.pdf(papers, with_answers))).pages


def squeezed(text):
    return re.sub(r"[\s\u200b]", "", text)


def text_positions(page):
    """Each piece of text on a page, with its distances from the left and from the bottom."""
    found = []

    def visit(text, outer, inner, font, size):
        x = inner[4] * outer[0] + inner[5] * outer[2] + outer[4]
        y = inner[4] * outer[1] + inner[5] * outer[3] + outer[5]
        if text.strip():
            found.append((text, x, y))

    page.extract_text(visitor_text=visit)
    return found


@pytest.mark.parametrize(
    "size, large, with_answers",
    [("a4", False, False), ("letter", True, False), ("letter", False, True), ("a4", True, True)],
)
def test_a_sheet_has_one_owner_and_a_question_one_page(
    items, monkeypatch, size, large, with_answers
):
    monkeypatch.setattr(pdf, "MAX_PAPERS_PER_BATCH", 3)
    papers = [
        Paper(QuizTaker(name, "" if not name else f"id{count}"), items[-count:], f"P{count:05}")
        for name, count in zip(NAMES, [1, 9, 6, 3])
    ]
    pages = typeset(papers, size, large, with_answers)
    assert {tuple(map(round, page.mediabox[2:])) for page in pages} == {PAGE_SIZES[size]}
    texts = [squeezed(page.extract_text()) for page in pages]
    groups = groupby(texts, lambda text: re.search(r"P\d{5}", text)[0])
    by_paper = [(code, list(group)) for code, group in groups]
    assert [code for code, _ in by_paper] == [paper.code for paper in papers]
    for paper, (_, own) in zip(papers, by_paper):
        assert len(own) % 2 == 0 and squeezed(MARKUP) in own[0]
        for number, text in enumerate(own, start=1):
            assert squeezed(paper.student.name or "Name:") + paper.student.id in text
            assert f"page{number}of{len(own)}" in text
        for item in paper.items:
            [text] = [text for text in own if squeezed(item.question.text) in text]
            for choice in item.choices:
                assert squeezed(choice.text) in text
                if not choice.is_correct:
                    assert (squeezed(choice.explanation.replace("`", "")) in text) == with_answers
    assert any("noquestionsonthispage" in text for text in texts)


def test_the_first_page_has_all_40_boxes_and_answers_pdf_fills_them(items):
    paper = Paper(QuizTaker("W" * 120, "x" * 500), items, "P00000", "C")
    first = squeezed(typeset([paper], "letter", large=True, with_answers=True)[0].extract_text())
    assert first.count("FormC") == 2
    for start in range(0, 40, 5):
        numbers = "".join(str(start + n) for n in range(1, 6))
        assert numbers + "".join(item.correct_letter for item in items[start : start + 5]) in first


def test_a_question_that_is_taller_than_a_page_is_not_clipped(items):
    choices = [replace(each, explanation="word " * 120 + "END") for each in items[-1].choices[1:]]
    choices.insert(0, replace(items[-1].choices[0], explanation=""))
    paper = Paper(QuizTaker("Ann"), [replace(items[-1], choices=choices)], "P00000")
    page = typeset([paper], "letter", large=True, with_answers=True)[1]
    assert page.extract_text().count("END") == 3
    assert min(y for _, _, y in text_positions(page)) > 45


def test_code_keeps_its_lines_and_their_indentation(items):
    item = next(item for item in items if "\n    " in item.question.text)
    page = typeset([Paper(QuizTaker("Ann"), [item], "P00000")])[0]
    assert item.question.text in page.extract_text()


def test_a_missing_font_is_named_and_the_quiz_is_still_written(tmp_path):
    names = ["李明 Li", "สมชาย", "प्रिया", "Zoe\u0308 Ψαρρά", "שרה", "محمد", "Bell\x07"]
    (roster := tmp_path / "class.txt").write_text("\n".join(names), "utf-8")
    status, said, _ = run("quiz", "--out", tmp_path, "--roster", roster, *SMALL, "--title", "测验")
    codes = [row[2] for row in key_of(tmp_path)]
    assert status == 0 and said.count("A font is missing") == 3
    assert "Noto Sans CJK" in said and "fonts-noto-cjk" in said
    assert "Noto Sans Thai" in said and "Noto Sans Devanagari" in said
    assert f"李明 Li (paper {codes[0]}): 李 U+674E, 明 U+660E" in said and "the title, 测验" in said
    assert [code in said for code in codes] == [True] * 3 + [False] * 4
    pages = [page.extract_text() for page in PdfReader(tmp_path / "papers.pdf").pages]
    assert "[…] Li" in pages[0] and "Name:" in pages[0]
    assert "Zoë Ψαρρά" in pages[6] and "Name:" not in pages[6]
    assert "李明 Li" in (tmp_path / "papers.html").read_text("utf-8")


def test_a_font_that_is_installed_is_used_but_one_of_boxes_is_not(monkeypatch):
    assert InstalledFonts().missing_characters("ڵⵣ") == ["ڵ", "ⵣ"]
    # matplotlib has DejaVu Sans. Its newer releases also have a "last resort" font.
    folder = Path(matplotlib.get_data_path(), "fonts/ttf")
    monkeypatch.setattr(typst, "Fonts", partial(typst.Fonts, font_paths=[folder]))
    assert InstalledFonts().missing_characters("ڵⵣ李") == ["李"]


def test_one_font_must_have_a_letter_and_its_marks():
    fonts = InstalledFonts()
    assert fonts.printable("Ṣọ̀yínká") == "Ṣọ̀yínká"
    assert fonts.printable("Ann Ψ\u0e48 Lee") == "Ann […] Lee"
    assert fonts.printable("\u05db\u059a\u05af\u059c\u200d") == "[…]"


def test_the_template_fetches_no_package():
    template = (Path(pdf.__file__).parent / "templates/papers.typ").read_text("utf-8")
    assert not re.search(r"\b(import|include|eval)\b", template)


def test_forms_share_a_key_and_the_command_in_it_makes_the_same_quiz(tmp_path, monkeypatch):
    options = ["--forms", 2, "--spare", 1, "--large", "--paper", "Letter", "--title", "-Ann's $x"]
    (tmp_path / "my class.txt").write_text("Ann Lee\nBo Roy\nCy Kim")
    monkeypatch.chdir(tmp_path)
    status, said, _ = run("quiz", "--out", "quiz", "--roster", "my class.txt", *SMALL, *options)
    assert status == 0 and "on Letter paper, on both sides" in said
    assert "tensor-course mark-quiz" in said
    quiz = tmp_path / "quiz"
    key = (quiz / "key.html").read_text("utf-8")
    rows = key_of(quiz)
    assert [row[-1] for row in rows] == ["A", "B", "A", "B"] and len({row[2] for row in rows}) == 4
    assert Texts(key, "span").found == ["".join(row[3:-1]) for row in rows[:2]]
    for page in PdfReader(quiz / "papers.pdf").pages:
        [row] = [row for row in rows if row[2] in page.extract_text()]
        assert f"Form {row[-1]}" in page.extract_text()

    program, *words = shlex.split(Texts(key, "pre").found[0])
    assert program == "tensor-course" and run(*words)[0] == 0
    # canvas.zip holds the time at which it was made.
    for path in set(quiz.iterdir()) - {quiz / "canvas.zip"}:
        assert (tmp_path / "quiz-again" / path.name).read_bytes() == path.read_bytes(), path.name
