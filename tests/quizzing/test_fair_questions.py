"""A quiz asks only what the lessons' own text has taught, and prints no line twice in a row."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

from checks import question
from checks.practising.topics import TAUGHT_LATER, TOPICS, untaught_calls
from checks.quizzing import sampling
from checks.quizzing.sampling import QuestionSampler, QuestionSpec, plan_quiz
from tests.practising.test_questions import sample_questions

SOLUTIONS = Path(__file__).parents[2] / "solutions"


@cache
def lesson_text(number):
    [path] = SOLUTIONS.glob(f"{number}_*.py")
    return path.read_text("utf-8")


def lessons_up_to(number):
    """The lesson, and all that its opening says that a student needs."""
    needs = re.search(r"You need to know\*\*(.*?)\*\*Time", lesson_text(number), re.S)[1]
    earlier = set(re.findall(r"lesson (\d\d)", needs))
    for first, last in re.findall(r"lessons (\d\d) to (\d\d)", needs):
        earlier |= {f"{each:02}" for each in range(int(first), int(last) + 1)}
    return {number}.union(*map(lessons_up_to, earlier))


@cache
def is_taught(call, lesson):
    """A call and its in-place form, such as `scatter` and `scatter_`, count as one."""
    name = call.rstrip("_")
    return bool(re.search(rf"[.`]{name}_?\b|\b{name}=", lesson_text(lesson)))


def untaught_in(asked, topic):
    lessons = lessons_up_to(TOPICS[topic].lesson)
    calls = [node.func for node in ast.walk(ast.parse(asked.code)) if isinstance(node, ast.Call)]
    names = {call.attr for call in calls}
    return {name for name in names if not any(is_taught(name, each) for each in lessons)}


@pytest.mark.parametrize("topic", TOPICS)
def test_an_untaught_call_is_explained_in_practice_and_left_out_of_a_quiz(topic):
    assert {*TOPICS[topic].prerequisites} < lessons_up_to(TOPICS[topic].lesson)
    for asked in sample_questions(topic):
        for call in untaught_in(asked, topic):
            assert call in untaught_calls([topic]) and f"`{call}" in asked.reminder


def test_each_call_is_in_the_lesson_that_is_said_to_teach_it():
    assert all(is_taught(call, lesson) for call, lesson in TAUGHT_LATER.items() if lesson)


@pytest.mark.parametrize(
    "topics, has_scatter",
    [(["gather"], False), (["gather", "slices"], False), (["gather", "index_add"], True)],
)
def test_scatter_is_asked_only_with_the_lesson_that_teaches_it(topics, has_scatter):
    plan = plan_quiz(topics, 8, [1], seed=0)
    [spec] = [each for each in plan if (each.topic, each.kind) == ("gather", "write")][:1]
    sampler = QuestionSampler(0)
    codes = [sampler.draw_item(spec, n).question.code for n in range(15)]
    assert any(".scatter_(" in code for code in codes) == has_scatter


def test_a_statement_twice_in_a_row_is_left_out(monkeypatch):
    twice = question("views", 560, kind="write", steps=3)
    lines = twice.code.splitlines()
    assert lines[0] == lines[1]
    assert len(twice.misreadings) >= 3
    waiting = [twice]
    monkeypatch.setattr(
        sampling, "question", lambda *a, **k: waiting.pop() if waiting else question(*a, **k)
    )
    assert QuestionSampler(0).draw_item(QuestionSpec(1, "views", "write", 3)).question != twice
