import re

import pytest
import torch

from checks import predict
from checks.display.guessing import Prediction
from checks.display.predict import EXPLANATIONS
from maintainers.derived import fresh_explanations
from tests.grading.students import ROOT

x = torch.arange(6).reshape(2, 3)


@pytest.mark.parametrize(
    "code, guess, right",
    [
        ("x[1]", "[3, 4, 5]", True),
        ("x[1]", "3 4 5", True),
        ("x[1]", "tensor([3., 4., 5.])", True),
        ("x[1]", "[3, 4]", False),
        ("x[1]", "error", False),
        ("x[1]", "no idea", None),
        ("x[1]", "no error", None),
        ("x[1]", "[3 4 5]", True),
        ("x[1]", "3, 4 and 5.", True),
        ("x[1]", "［３，４，５］", True),
        ("x[1, 0]", "it's three", True),
        ("x[1, :1]", "3", True),
        ("x[0, 0] + 2**24", "16,777,216", True),
        ("x[0, 0] + 2**24", "2^24", True),
        ("x[0, 1] + 2**24", "2**24 + 1", True),
        ("x[0] + 100", "100,101,102", True),
        ("x[0, 1] / 2", "0,5", True),
        ("x[0, 1] / 3", "1/3", True),
        ("x[0, 1] - 2", "−1", True),
        ("x[0, 1]", "9**9**9", None),
        ("x.shape", "shape (2, 3)", True),
        ("x.shape", "2 by 3", True),
        ("x[0] > 0", "false true true", True),
        ("x[7]", "it raises an error", True),
        ("x[7]", "an index error", True),
        ("x[7]", "crashes", True),
        ("x[1]", "", None),
        ("x[1]", "__import__('os')", False),
        ("x.shape", "2x3", True),
        ("x.shape", "torch.Size([2, 3])", True),
        ("x[0].shape", "(3,)", True),
        ("x[0].shape", "(3)", True),
        ("x[0, 1] / 3", "0.333", True),
        ("x[0, 1] + 2**24", "16777216", False),
        ("x[0, 1] - 2", "-1", True),
        ("x.requires_grad", "false", True),
        ("x.dtype", "int64", True),
        ("x[0] = 9", "[[9, 9, 9], [3, 4, 5]]", True),
        ("x[7]", "Error", True),
        ("x[7]", "raises IndexError", True),
        ("x[7]", "TypeError", False),
        ("x[7]", "0", False),
    ],
)
def test_guesses(code, guess, right):
    assert Prediction.run(code, "", {"x": x}).matches(guess) is right


def test_the_answer_is_hidden_and_the_tensor_is_untouched(shown):
    predict("x += 777\nx[0, 1]", x=x, explanation="Because.")
    bundle, _ = shown
    in_view = bundle["text/plain"] + re.sub("(?s)<details.*</details>", "", bundle["text/html"])
    assert "778" not in in_view and "Because." not in in_view
    assert "778" in bundle["text/html"] and x[0, 1] == 1


def test_a_forgotten_tensor_is_an_error_and_not_an_outcome():
    with pytest.raises(NameError):
        predict("y[0]", x=x)


def test_a_lessons_question_finds_its_explanation_and_no_other_does(shown):
    assert EXPLANATIONS.read_text("utf-8") == fresh_explanations(ROOT), "Run `make notebooks`."
    predict("x[1]", x=torch.arange(12).reshape(3, 4))
    predict("x[1]", x=x)
    assert ["this is row 1" in each["text/html"] for each in shown[::2]] == [True, False]
