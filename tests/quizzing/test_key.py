"""Papers' forms and codes, and the files that they are marked with."""

import csv
from collections import Counter

import pytest

from checks.quizzing import sampling
from checks.quizzing.key import key_files
from checks.quizzing.sampling import QuestionSampler, QuestionSpec, QuizTaker

PLAN = [QuestionSpec(1, "views", "shape", 1)]


def draw(named, spare, forms):
    students = [QuizTaker(f"Student {n}") for n in range(named)] + [QuizTaker("")] * spare
    papers = list(QuestionSampler(1).draw_papers(PLAN, students, forms))
    assert [paper.student for paper in papers] == students
    return papers


@pytest.mark.parametrize("named, spare", [(7, 1), (8, 2), (0, 4), (3, 0)])
def test_forms_are_shared_evenly(named, spare):
    papers = draw(named, spare, 3)
    counts = Counter(paper.form for paper in papers)
    assert {*counts} == {*"ABC"} and max(counts.values()) - min(counts.values()) <= 1
    assert len({(paper.form, paper.items[0].question) for paper in papers}) == 3


@pytest.mark.parametrize("forms", [0, 2])
def test_codes_never_collide_and_a_latecomer_changes_no_paper(forms, monkeypatch):
    monkeypatch.setattr(sampling, "PAPER_CODE_DIGITS", 1)
    before, after = draw(11, 4, forms), draw(12, 4, forms)
    assert len({paper.code for paper in after}) == 16
    assert before == after[:11] + after[12:]


def test_spare_papers_do_not_draw_each_others_questions_again(monkeypatch):
    seeds, real = [], sampling.question
    monkeypatch.setattr(sampling, "question", lambda *a, **k: seeds.append(a) or real(*a, **k))
    draw(0, 5, 0)
    assert len(seeds) == len({*seeds}) >= 5


def test_the_marking_sheet_hides_the_key_and_a_form_is_the_keys_last_column():
    [paper] = draw(1, 0, 2)
    files = key_files("Quiz", PLAN, [paper])
    key, marking = (
        list(csv.reader(files[name].decode("utf-8-sig").splitlines()))
        for name in ("key.csv", "marking.csv")
    )
    assert key == [
        ["student", "id", "paper", "q1", "form"],
        ["Student 0", "", paper.code, paper.items[0].correct_letter, "A"],
    ]
    assert marking == [
        ["student", "id", "form", "paper", "answers"],
        ["Student 0", "", "A", paper.code, ""],
    ]
