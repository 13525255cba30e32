import pytest
import torch

from checks.display.predict import Prediction
from maintainers.site.vote import vote_options

X = {"x": torch.tensor([[1, 2], [3, 4]])}


@pytest.mark.parametrize(
    "code, right",
    [("x[1]", "[3, 4]"), ("x.shape", "(2, 2)"), ("x[5]", "error"), ("x[0, 1]", "2")],
)
def test_the_right_option_comes_from_running_the_code(code, right):
    options = vote_options(Prediction.run(code, "", X), {"[7, 8]": "One.", "[9, 9]": "Two."})
    assert [option.text for option in options if not option.misconception] == [right]


@pytest.mark.parametrize("option", ["[3, 4]", "tensor([3, 4])", "some words"])
def test_an_option_that_is_not_clearly_wrong_stops_the_build(option):
    with pytest.raises(ValueError, match="is not a wrong answer"):
        vote_options(Prediction.run("x[1]", "", X), {option: "One.", "error": "Two."})
