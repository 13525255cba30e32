"""Test the record of answers, and how the next question is chosen from it."""

import re
from collections import Counter

import pytest

from checks import question
from checks.practising import scheduling
from checks.practising.record import MAX_RECORD_BYTES, PracticeRecord, RecordedAnswer
from checks.practising.scheduling import next_question, topic_progress
from checks.practising.topics import TOPICS


def answer(right, topic="gather", kind="value", steps=1, plan="0/0"):
    return RecordedAnswer(topic, kind, steps, plan, right)


@pytest.mark.parametrize(
    "results, level",
    [("", 1), ("++", 1), ("+++", 2), ("++-++", 1), ("+" * 20, 3), ("+++-", 2), ("+++--", 1)]
    + [("-----+++", 2), ("++++++-+-+", 3), ("++++++----", 1)],
)
def test_the_level_follows_the_results(results, level):
    answers = []
    for each in results:
        answers += [answer(each == "+", steps=topic_progress(answers, "gather").level)]
        answers += [answer(False, "masks")]
    assert topic_progress(answers, "gather").level == level
    assert next_question(answers, ["gather"], 3).steps <= level


def test_a_learner_who_is_always_right_gets_longer_questions():
    answers = []
    for seed in range(8):
        asked = next_question(answers, ["stack"], seed)
        answers += [answer(True, "stack", asked.kind, asked.steps, asked.plan)]
    assert [each.steps for each in answers] == [1, 1, 1, 2, 2, 2, 3, 3]


def test_it_asks_more_of_the_topic_and_the_kind_that_go_badly(monkeypatch):
    monkeypatch.setattr(scheduling, "question", lambda topic, seed, kind, steps: (topic, kind))
    monkeypatch.setattr(scheduling, "repeat_question", lambda *_: ("again", ""))
    good = [answer(True, name, kind) for name, each in TOPICS.items() for kind in each.kinds] * 3
    answers = good + [answer(False, "views", "memory")] * 8
    asked = [next_question(answers, list(TOPICS), seed) for seed in range(400)]
    topics = Counter(topic for topic, _ in asked)
    assert topics["views"] > 3 * topics["gather"] > 0 and topics.keys() == TOPICS.keys()
    assert Counter(asked).most_common(1)[0][0] == ("views", "memory")


def test_a_missed_question_comes_back_with_new_numbers_until_it_is_put_right():
    missed = question("gather", 5, kind="value", steps=1)

    def returns(answers):
        asked = (next_question(answers, ["gather"], seed) for seed in range(100, 112))
        return [each for each in asked if each.plan == missed.plan]

    def calls(asked):
        return re.findall(r"\w+\(|\bidx|rows", asked.code)[-1:]

    answers = [answer(False, plan=missed.plan), answer(True)]
    assert returns(answers) == []
    again = returns(answers := [*answers, answer(True)])
    assert len({*again} - {missed}) > 2 and calls(missed) in map(calls, again)
    assert returns([*answers, answer(True, plan=missed.plan), answer(True), answer(True)]) == []


def test_two_notebooks_share_a_record_that_outlasts_them(tmp_path):
    one, other = PracticeRecord(tmp_path / "record"), PracticeRecord(tmp_path / "record")
    assert list(tmp_path.iterdir()) == []
    one.add(answer(True))
    other.add(answer(False, "masks"))
    assert (
        other.answers == PracticeRecord(one.path).answers == [answer(True), answer(False, "masks")]
    )


DAMAGE = [b"\xff\xfe\0\0", b'{"topic": "gath', b"[1]", b"null", b"[" * 100_000, b"<<<<<<< HEAD"]
GOOD = b'{"topic": "gather", "kind": "value", "steps": 1, "plan": "0/0", "right": true}'
DAMAGE += [
    GOOD.replace(*change)
    for change in [
        (b"gather", b"scatter"),
        (b'"gather"', b"[]"),
        (b"value", b"gradient"),
        (b"1,", b"1.0,"),
        (b"1,", b"7,"),
        (b"true", b'"no"'),
        (b"0/0", b"\\ud800"),
    ]
]


@pytest.mark.parametrize("damage", DAMAGE, ids=range(len(DAMAGE)))
def test_damage_costs_only_its_own_line(tmp_path, damage):
    (path := tmp_path / "record").write_bytes(b"\xef\xbb\xbf" + GOOD + b"\r\n" + damage)
    PracticeRecord(path).add(answer(False))
    assert PracticeRecord(path).answers == [answer(True), answer(False)]


def test_only_the_end_of_a_huge_record_is_read(tmp_path):
    (path := tmp_path / "record").write_bytes(GOOD + b"\n" + b"x" * MAX_RECORD_BYTES + b"\n" + GOOD)
    assert PracticeRecord(path).answers == [answer(True)]


def test_answers_that_cannot_be_saved_count_and_are_saved_later(tmp_path):
    (path := tmp_path / "record").mkdir()
    record = PracticeRecord(path)
    record.add(answer(True))
    assert record.save_error and record.answers == [answer(True)]
    path.rmdir()
    record.add(answer(False))
    assert not record.save_error and PracticeRecord(path).answers == [answer(True), answer(False)]
