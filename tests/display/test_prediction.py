import re

import pytest
import torch

from checks import predict
from checks.display.guess_marking import VALUE_FORM
from checks.display.predict import EXPLANATIONS_FILE, Prediction
from maintainers.derived import fresh_explanations
from tests.grading.students import ROOT

x = torch.arange(6).reshape(2, 3)


#: Phrases, which are never marked, whatever the answer is.
PHRASES = [
    *("", "yes", "no", "No - 6", "no, [3, 4, 5]", "no error", "no idea", "it's three", "three"),
    *("error, shapes don't match", "x[1,0] = 104", "not 3", "3 or 4", "3?", "IndexError"),
    *("1 - 6", "9**9**9", "__import__('os')", "'3'", "[[1, 2", "(" * 5000, "9" * 400, "1/0"),
]


@pytest.mark.parametrize("code", ["x[0, 1]", "x[1, 0] - 9", "x[1]", "x.shape", "x[7]", "x[0] > 0"])
def test_a_phrase_is_never_marked(code):
    prediction = Prediction.run(code, "", {"x": x})
    assert [each for each in PHRASES if prediction.matches(each) is not None] == []


@pytest.mark.parametrize(
    "code, right, wrong, not_marked",
    [
        (
            "x[1]",
            ["[3, 4, 5]", "3 4 5", "[3 4 5]", "3,4,5", "tensor([3., 4., 5.])", "［３，４，５］"],
            ["[3, 4]", "3", "[[3, 4, 5]]", "[]", "error", "It raises an error."],
            ["True", "3, 4 and 5"],
        ),
        ("x[0, 1]", ["1", "1.0", "tensor(1)"], ["-1", "[1]", "(1,)"], ["True", "1, 0"]),
        ("x[1, :1]", ["3", "[3]"], ["[[3]]"], []),
        ("x[0, 1] + 2**24", ["16777217", "16,777,217"], ["16777216"], ["2**24 + 1", "16 777 217"]),
        ("x[0] + 100", ["100,101,102"], [], []),
        ("x[0, 1] / 2", ["0.5", ".5", "1/2"], ["0.6", "nan"], ["0,5"]),
        ("x[0, 1] / 3", ["0.333", "1/3"], ["0.3"], []),
        ("x[0, :2] / 0", ["[NaN, inf]"], ["[0, inf]", "[nan, -inf]"], []),
        ("x[0, 1] - 2", ["-1", "−1"], ["1"], []),
        ("x.shape", ["(2, 3)", "2x3", "2 × 3", "torch.Size([2, 3])"], ["3x2"], ["2 by 3"]),
        ("x[0].shape", ["(3,)", "(3)"], ["(1, 3)"], []),
        ("x[0] > 0", ["false true true"], ["[True, True, True]"], ["[0, 1, 1]"]),
        ("x.requires_grad", ["False", "false"], ["True", "It raises an error"], ["0"]),
        ("x.dtype", ["int64", "torch.int64"], ["float32"], ["64"]),
        ("x[0] = 9", ["[[9, 9, 9], [3, 4, 5]]"], ["[9, 9, 9, 3, 4, 5]"], ["9 9 9 3 4 5"]),
        ("x[7]", ["It raises an error", "Error"], ["0", "(2, 3)"], []),
    ],
)
def test_a_value_a_shape_or_a_buttons_label_is_marked(code, right, wrong, not_marked):
    prediction = Prediction.run(code, "", {"x": x})
    expected = dict.fromkeys(not_marked) | dict.fromkeys(right, True) | dict.fromkeys(wrong, False)
    assert {guess: prediction.matches(guess) for guess in expected} == expected


@pytest.mark.parametrize("code", ["x[1]", "x.requires_grad", "x[7]"])
def test_every_button_is_marked_and_a_value_has_the_same_buttons_as_an_error(code):
    prediction = Prediction.run(code, "", {"x": x})
    assert None not in map(prediction.matches, prediction.form.choices)
    assert (prediction.form is VALUE_FORM) == ("requires_grad" not in code)


def test_several_lines_of_code_stay_apart_without_styles(shown):
    predict("y = x[0]\ny[1]", x=x)
    assert re.search(r"<pre[^>]*>y = x\[0\]\ny\[1\]</pre>", shown[0]["text/html"])


def test_the_answer_is_hidden_and_the_tensor_is_untouched(shown):
    predict("x += 777\nx[0, 1]", x=x, explanation="Because.")
    bundle, _ = shown
    in_view = bundle["text/plain"] + re.sub("(?s)<details.*</details>", "", bundle["text/html"])
    # The card's random id may contain these digits too, but not as a whole word.
    assert not re.search(r"\b778\b", in_view) and "Because." not in in_view
    assert "778" in bundle["text/html"] and x[0, 1] == 1


def test_a_forgotten_tensor_is_an_error_and_not_an_outcome():
    with pytest.raises(NameError):
        predict("y[0]", x=x)


def test_a_lessons_question_finds_its_explanation_and_no_other_does(shown):
    assert EXPLANATIONS_FILE.read_text("utf-8") == fresh_explanations(ROOT), "Run `make notebooks`."
    predict("x[1]", x=torch.arange(12).reshape(3, 4))
    predict("x[1]", x=x)
    assert ["this is row 1" in each["text/html"] for each in shown[::2]] == [True, False]
