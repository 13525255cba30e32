"""Turn a prediction into a vote for a slide. This code runs in the lesson's kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from IPython.display import display

from checks.display import markup
from checks.display.arguments import argument_grids, other_arguments_text
from checks.display.predict import Prediction, predict
from checks.display.scene import Scene
from checks.practising.questions import format_answer
from checks.practising.seeded_random import SeededRandom
from maintainers.site.markup import VOTE_MIME_TYPE, code_html, render

#: How a `@wrong` tag writes the option "It raises an error".
ERROR_OPTION = "error"
WRONG_OPTION_COUNTS = (2, 3)


@dataclass(frozen=True)
class VoteOption:
    text: str
    #: Why somebody would choose this option. It is empty for the right option.
    misconception: str = ""


def with_vote(wrong: dict[str, str]) -> Callable[..., None]:
    """Return a function that does what `predict` does, and then also outputs the vote."""

    def predict_and_vote(code: str, explanation: str = "", **tensors: Any) -> None:
        predict(code, explanation, **tensors)
        prediction = Prediction.run(code, explanation, tensors)
        question = Scene(panels=argument_grids(tensors))
        html = render(
            "vote.html",
            code=code_html(prediction.code),
            prediction=prediction,
            question=markup.render("scene", scene=question),
            numbers=other_arguments_text(tensors),
            options=vote_options(prediction, wrong),
            error_option=ERROR_OPTION,
        )
        display({VOTE_MIME_TYPE: html}, raw=True)

    return predict_and_vote


def vote_options(prediction: Prediction, wrong: dict[str, str]) -> list[VoteOption]:
    """Return the options in a fixed random order. The right one comes from running the code."""
    if len(wrong) not in WRONG_OPTION_COUNTS:
        raise ValueError(f"The vote on `{prediction.code}` needs two or three @wrong tags.")
    for text in wrong:
        if prediction.matches(text) is not False:
            raise ValueError(f"`{text}` is not a wrong answer to `{prediction.code}`.")
    options = [VoteOption(text, misconception) for text, misconception in wrong.items()]
    options.append(VoteOption(_right_option(prediction.answer)))
    return SeededRandom("vote", prediction.code).shuffled(options)


def _right_option(answer: object) -> str:
    if isinstance(answer, Exception):
        return ERROR_OPTION
    return str(answer) if isinstance(answer, bool | torch.dtype) else format_answer(answer)
