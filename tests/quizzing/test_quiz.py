"""Each file is read back by somebody else's reader, and its questions are put to torch."""

import csv
import xml.etree.ElementTree as ET
from collections import Counter
from html.parser import HTMLParser
from zipfile import ZipFile

import pytest
import qti2latex
import torch
from moodle_xml_parser.parser import parse_file

from checks.practising.questions import ERROR_ANSWER, format_answer
from checks.practising.topics import TOPICS
from checks.quizzing import sampling
from checks.quizzing.sampling import QuestionSampler, QuestionSpec, plan_quiz
from tests.commands import run

TITLE = 'Q&A <b>1</b> / "views" ]]> $x$'
NAMES = ["Zoë O'Neil", "<script>alert(1)</script>", "=1+1", "Sam Lee", "Sam Lee"]
OPTIONS = ["--seed", 7, "--versions", 2, "--title", TITLE]


class Texts(HTMLParser):
    """The text of each element of one kind, as a browser would show it."""

    def __init__(self, html, tag=None):
        super().__init__()
        self.tag, self.inside, self.found = tag, tag is None, [""] * (tag is None)
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        assert tag != "script"
        if tag == self.tag:
            self.inside = True
            self.found.append("")

    def handle_endtag(self, tag):
        self.inside &= tag != self.tag

    def handle_data(self, data):
        if self.inside:
            self.found[-1] += data


def torchs_answer(program):
    statements, _, last = program.strip().rpartition("\n")
    try:
        exec(statements, scope := {"torch": torch})
        return format_answer(eval(last, scope))
    except (RuntimeError, IndexError, ValueError):
        return "It raises an error."


def read_back(stem, options):
    """The program, and each option's text with whether it is marked as right."""
    [program] = Texts(stem, "pre").found
    return program.strip(), [(Texts(html).found[0].strip(), right) for html, right in options]


def set_quiz(folder, names, *options):
    folder.mkdir(exist_ok=True)
    (roster := folder / "class.txt").write_text("\n".join(names), "utf-8")
    status, said, errors = run("quiz", "--out", folder / "quiz", "--roster", roster, *options)
    assert (status, errors) == (0, "") and f"{len(names)} paper" in said
    return folder / "quiz"


def key_of(quiz):
    return list(csv.reader((quiz / "key.csv").read_text("utf-8-sig").splitlines()))[1:]


@pytest.fixture(scope="module")
def quiz(tmp_path_factory):
    return set_quiz(tmp_path_factory.mktemp("set"), NAMES, *OPTIONS)


@pytest.fixture(scope="module")
def in_canvas(quiz):
    with ZipFile(quiz / "canvas.zip") as package:
        manifest = ET.fromstring(package.read("imsmanifest.xml"))
        files = [
            ET.fromstring(package.read(each.get("href"))) for each in manifest.findall(".//{*}file")
        ]
    [assessment] = qti2latex.findall_anyns(files[0], "assessment")
    assert assessment.get("title") == TITLE == files[1].findtext("{*}title")
    found = []
    for group in qti2latex.child_anyns(assessment, "section"):
        picked, points, items = qti2latex.get_group(group)
        assert (picked, points, len(items)) == (1, 1, 2)
        for item in items:
            # This reader takes an option that only shows feedback for one that scores.
            rules = item.find("{*}resprocessing")
            rules[:] = [each for each in rules if each.findtext("{*}setvar") == "100"]
            right = qti2latex.get_correct_idents(item)
            options = [(html, name in right) for name, html in qti2latex.get_choices(item)]
            found.append(read_back(qti2latex.get_item_stem(item), options))
    return found


def test_in_canvas_exactly_torchs_answer_is_right(in_canvas):
    assert len(dict(in_canvas)) == 16
    for program, options in in_canvas:
        assert [text for text, right in options if right] == [torchs_answer(program)]
        assert len(dict(options)) == len(options) in (3, 4)


def test_moodle_has_the_same_bank_in_a_category_for_each_question(quiz, in_canvas):
    questions = parse_file(quiz / "moodle.xml")["multichoice"]
    # This reader unescapes the HTML once too often, so `x < 3` reaches the parser bare.
    assert in_canvas == [
        read_back(q.text_pre_parse, [(o.answer, o.score_fraction == 100) for o in q.options])
        for q in questions
    ]
    assert all(
        q.single and all(o.feedback or o.score_fraction for o in q.options) for q in questions
    )
    root = ET.parse(quiz / "moodle.xml")
    paths = [each.text for each in root.findall(".//category/text")]
    assert len({*paths}) == 8
    assert paths[0].startswith(f"$course$/top/{TITLE.replace('/', '//')}/Question 01")
    codes = [each.text.partition("<pre>")[2] for each in root.findall(".//questiontext/text")]
    assert not any({"<", ">"} & {*each.partition("</pre>")[0]} for each in codes)


def test_the_key_is_torchs_and_no_question_is_given_twice(quiz, in_canvas):
    page = (quiz / "papers.html").read_text("utf-8")
    programs, lists = Texts(page, "pre").found, Texts(page, "ol").found
    letters = [letter for row in key_of(quiz) for letter in row[3:]]
    assert len({*programs} - {*dict(in_canvas)}) == len(letters) == 40
    for program, listed, letter in zip(programs, lists, letters):
        options = [line.split(" ", 1) for line in listed.strip().splitlines()]
        assert [each for each, text in options if text == torchs_answer(program)] == [letter]
    assert len({*letters}) == 4 and len({str(row[3:]) for row in key_of(quiz)}) == 5
    assert 'class="right"' not in page and "seed" not in page and "That " not in page
    assert (quiz / "answers.html").read_text("utf-8").count('class="right"') == 40


def test_names_stay_text(quiz):
    page = (quiz / "papers.html").read_text("utf-8")
    assert Texts(page, "h1").found == [TITLE]
    assert Texts(page, "bdi").found[::2] == NAMES
    assert Texts((quiz / "key.html").read_text("utf-8"), "bdi").found == NAMES
    assert [row[0] for row in key_of(quiz)] == [*NAMES[:2], "'=1+1", *NAMES[3:]]


def test_the_same_seed_gives_the_same_papers_and_a_latecomer_changes_none(quiz, tmp_path):
    again = set_quiz(tmp_path, [*NAMES[:2], "Late Comer"], *OPTIONS)
    assert key_of(again)[:2] == key_of(quiz)[:2]
    assert (again / "moodle.xml").read_bytes() == (quiz / "moodle.xml").read_bytes()
    # Instructors set papers again from their seed, on other machines too.
    assert key_of(quiz)[0][2] == "P346E8"


def test_a_seed_of_its_own_is_told_and_spare_papers_need_no_roster(tmp_path):
    small = ["--topics", "04", "--questions", 1, "--versions", 2, "--spare", 2]
    first, second = (run("quiz", "--out", tmp_path / name, *small)[1] for name in "ab")
    seed = first.split("The seed is ")[1].partition(",")[0]
    assert seed not in second and seed in (tmp_path / "a/key.html").read_text()
    run("quiz", "--out", tmp_path / "c", *small, "--seed", seed)
    assert key_of(tmp_path / "a") == key_of(tmp_path / "c") != key_of(tmp_path / "b")
    assert "index_add" in (tmp_path / "a/key.html").read_text()


def test_a_plan_covers_its_topics_and_kinds_and_grows_longer():
    for seed in range(20):
        plan = plan_quiz(list(TOPICS), 8, [1, 2, 3], seed)
        assert {each.topic for each in plan} == {*TOPICS}
        assert [each.steps for each in plan] == [1, 1, 1, 2, 2, 3, 3, 3]
        assert max(Counter(each.kind for each in plan).values()) <= 3
        assert len({each.kind for each in plan_quiz(["gather"], 4, [2], seed)}) == 4


def test_wrong_options_are_misreadings_and_an_error_is_no_safe_guess():
    spec = QuestionSpec(1, "stack", "raises", 1)
    items = [QuestionSampler(0).draw_item(spec, n) for n in range(45)]
    for item in items:
        assert (item.question.kind, item.question.steps, len(item.choices)) == ("raises", 1, 3)
        misread = {
            (format_answer(each.answer), each.explanation) for each in item.question.misreadings
        }
        assert sum((each.text, each.explanation) in misread for each in item.choices) == 2
        assert ERROR_ANSWER in [each.text for each in item.choices]
    assert 8 < sum(isinstance(item.question.answer, Exception) for item in items) < 23


def test_it_stops_when_the_questions_run_out(monkeypatch):
    sampler, spec = QuestionSampler(0), QuestionSpec(1, "views", "value", 1)
    only = sampler.draw_item(spec).question
    monkeypatch.setattr(sampling, "question", lambda *_, **__: only)
    with pytest.raises(ValueError, match="too few different questions"):
        sampler.draw_item(spec)


def test_a_quiz_is_never_written_over(quiz):
    before = (quiz / "key.csv").read_bytes()
    status, _, errors = run("quiz", "--out", quiz)
    assert status == 1 and "has a quiz already" in errors
    assert (quiz / "key.csv").read_bytes() == before


@pytest.mark.parametrize(
    "options, said",
    [
        (["--topics", "gather,scatter"], "no topic 'scatter'. The topics are views"),
        (["--topics", "07"], "no topic '07'"),
        (["--topics", ""], "no topic ''"),
        (["--steps", "4"], "some of 1, 2 and 3"),
        (["--questions", 3], "3 questions cannot cover 7 topics"),
        (["--questions", 40, "--spare", 2000], "the most is 20,000"),
        (["--title", "a\x07"], "printable"),
        (["--roster", "nowhere.csv"], "nowhere.csv: No such file"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(tmp_path, options, said):
    status, _, errors = run("quiz", "--out", tmp_path / "quiz", *options)
    assert status == 1 and said in errors and not (tmp_path / "quiz").exists()
