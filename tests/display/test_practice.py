import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from checks import practice, question
from checks.display.guess_marking import RAISES_LABEL
from checks.display.practice import PracticeWidget, answer_scene
from checks.display.practice_reply import PracticeReply, reply_to
from checks.practising.questions import Misreading, format_answer
from checks.practising.record import RECORD_FILE, PracticeRecord
from checks.practising.topics import TOPICS

MATRIX = torch.tensor([[1, 2, 3], [4, 5, -6]])
OTHER_DIM = Misreading(("other_dim",), MATRIX.T, "The other dim.")


def asking(kind, answer, *misreadings):
    return replace(question("views", 0), kind=kind, answer=answer, misreadings=misreadings)


def typed(answer):
    return RAISES_LABEL if isinstance(answer, Exception) else format_answer(answer)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "kind, answer, right, wrong, not_counted",
    [
        (
            "value",
            MATRIX,
            ["[1 2 3] [4 5 -6]", "[[1,2,3],[4,5,−6]]", "tensor([[ 1., 2., 3.],\n [ 4., 5., -6.]])"],
            ["[1, 2, 3, 4, 5, -6]", "[[1, 2], [3, 4], [5, -6]]", "error", "7"],
            ["", "1 2 3 4 5 -6", "[[1, 2, 3], [4, 5", "yes", "1 2 3; 4 5 -6"],
        ),
        ("shape", torch.Size([2, 3]), ["2x3", "torch.Size([2, 3])"], ["3, 2"], ["no"]),
        (
            "memory",
            True,
            ["Yes", "yes.", "True"],
            ["No", "False"],
            ["", "[1, 2]", "1", "error", "no it's a copy", "not a copy", "a view", "not sure"],
        ),
        ("memory", False, ["No"], ["Yes"], ["no it's a copy", "0"]),
        ("raises", IndexError(), ["It raises an error"], ["[1]"], ["yes", "no error", "no, [1]"]),
        ("raises", MATRIX[0], ["1 2 3"], ["It raises an error"], ["no", "No, it gives [1, 2, 3]"]),
        ("gradient", torch.tensor([0.5, 0.25]), ["1/2, 1/4", "[.5 .25]", "1 / 2, 1 / 4"], [], []),
    ],
)
def test_only_a_value_a_shape_or_a_buttons_label_is_marked(kind, answer, right, wrong, not_counted):
    asked = asking(kind, answer)
    expected = dict.fromkeys(not_counted) | dict.fromkeys(right, True) | dict.fromkeys(wrong, False)
    assert {guess: reply_to(asked, guess).right for guess in expected} == expected


def test_a_wrong_guess_is_told_only_what_fits_it():
    asked = asking("value", MATRIX, OTHER_DIM)
    assert reply_to(asked, "[[1, 4], [2, 5], [3, -6]]") == PracticeReply(False, "The other dim.")
    assert "the shape is `(2, 3)`" in reply_to(asked, "[1, 2, 3, 4, 5, -6]").remark
    assert reply_to(asked, "[9, 9]") == PracticeReply(False, "")


@pytest.mark.parametrize("topic", TOPICS)
def test_each_answer_is_accepted_each_misreading_is_named_and_the_picture_agrees(topic):
    for asked in (question(topic, seed) for seed in range(15)):
        assert reply_to(asked, typed(asked.answer)).right
        for each in asked.misreadings:
            assert reply_to(asked, typed(each.answer)) == PracticeReply(False, each.explanation)
        scene = answer_scene(asked)
        assert bool(scene.error) == isinstance(asked.answer, Exception)
        if isinstance(asked.answer, torch.Tensor):
            drawn = [float(square.text) for square in scene.panels[-1].squares]
            assert drawn == asked.answer.flatten().tolist()


def test_a_question_counts_once_and_its_answer_waits_for_a_guess():
    widget = PracticeWidget(["masks"], PracticeRecord(Path(RECORD_FILE)))
    first = widget.question
    for message in ({"next": True}, {"guess": "?"}):
        widget.receive(message)
    assert (
        widget.question is first
        and "not marked" in widget.reply_html.value
        and not Path(RECORD_FILE).exists()
    )
    assert "result" not in widget.question_html.value + widget.reply_html.value
    for guess in (typed(first.answer), "[99]", None):
        widget.receive({"guess": guess})
    assert "Right." in widget.reply_html.value and "checks-picture" in widget.reply_html.value
    assert (
        json.loads(Path(RECORD_FILE).read_text())["right"]
        and "1 of 1" in widget.standings_html.value
    )
    widget.receive({"next": True})
    second = widget.question
    widget.receive({"next": True})
    assert widget.question is second is not first and widget.reply_html.value == ""
    widget.receive({"guess": "error <img src=x> no"})
    assert "<img" not in widget.reply_html.value


def test_it_says_when_nothing_can_be_saved_and_goes_on():
    widget = PracticeWidget(["stack"], PracticeRecord(Path("nowhere", RECORD_FILE)))
    widget.receive({"guess": None})
    assert (
        "cannot be saved" in widget.standings_html.value and "0 of 1" in widget.standings_html.value
    )


def test_the_saved_output_has_the_question_and_not_the_record(shown):
    PracticeWidget(["slices"], PracticeRecord(Path(RECORD_FILE))).receive({"guess": None})
    practice(["views", "stack"])
    still, widget = shown
    assert still["text/plain"].startswith(("Practice: views.", "Practice: stack."))
    assert "slices" not in still["text/html"] and "text/plain" not in widget


def test_outside_a_notebook_it_prints_a_question(capsys):
    practice("gradients")
    assert "x.requires_grad_()" in capsys.readouterr().out


@pytest.mark.parametrize("topic", ["Gather ", 3, [], ["views", "03"]])
def test_an_unknown_topic_is_told_the_real_ones(topic):
    with pytest.raises(ValueError, match="The topics are views, stack, gather"):
        practice(topic)
