"""`predict` asks what some code gives, and only then shows the answer."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from checks.display.arguments import argument_grids, other_arguments_text
from checks.display.guess_marking import TRUE_OR_FALSE_FORM, VALUE_FORM, GuessForm, mark_guess
from checks.display.markup import render
from checks.display.messages import PageMessage
from checks.display.output import notebook_shell, publish
from checks.display.scene_output import html_with_script
from checks.display.text import grid_text, join_nonempty
from checks.runtime.frames import error_text
from checks.runtime.isolation import capture_output, preserve_torch_state
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import faithful_copy

#: The file of the lessons' explanations, keyed by the text of each question. `make notebooks` moves
#: the explanations out of the cells and into this file, so that the learner cannot read them before
#: guessing. Folding a cell would not be enough, since many editors still show its source.
EXPLANATIONS_FILE = Path(__file__).parents[1] / "lessons" / "explanations.json"


@dataclass(frozen=True)
class Prediction:
    """Code whose result the learner is asked to guess, together with that result."""

    code: str
    explanation: str
    #: The code's value, or the exception that it raised.
    answer: object

    @classmethod
    def run(cls, code: str, explanation: str, tensors: dict[str, Any]) -> "Prediction":
        """Run `code` on copies of `tensors`.

        If the code has no value, as in `x[0] = 1`, the answer is the last variable that it assigned
        to, here `x`.
        """
        snippet = Snippet(code)
        try:
            with capture_output(), preserve_torch_state():
                value, namespace = snippet.run(faithful_copy(tensors))
        except NameError:  # The author forgot to pass a tensor, so this is not the answer.
            raise
        except Exception as error:
            return cls(snippet.text, explanation, error)
        if value is None:
            value = namespace.get(snippet.last_assigned_name() or "")
        return cls(snippet.text, explanation, value)

    @property
    def answer_text(self) -> str:
        if isinstance(self.answer, Exception):
            return error_text(self.answer)
        if isinstance(self.answer, torch.Size):
            return repr(tuple(self.answer))
        return repr(self.answer)

    @property
    def form(self) -> GuessForm:
        return TRUE_OR_FALSE_FORM if isinstance(self.answer, bool) else VALUE_FORM

    def matches(self, guess: str) -> bool | None:
        """Return whether `guess` is right, or None if it is not marked."""
        return mark_guess(guess, self.answer, self.form)


def predict(code: str, explanation: str = "", **tensors: Any) -> None:
    """Run `code` on copies of `tensors`, and hide what it gave until the reader guesses or asks."""
    prediction = Prediction.run(code, explanation, tensors)
    grids = argument_grids(tensors)
    other_arguments = other_arguments_text(tensors)
    question = join_nonempty(
        "Predict. What does this give?", prediction.code, *map(grid_text, grids), other_arguments
    )
    if notebook_shell() is None:
        print(question)
        return
    import ipywidgets

    from checks.display.widget import mailbox, publish_widget

    if not explanation:
        prediction = replace(prediction, explanation=_lesson_explanations().get(question, ""))

    def render_question(part: str) -> str:
        return render(
            "prediction", part=part, prediction=prediction, grids=grids, numbers=other_arguments
        )

    def publish_static(widget_id: str) -> None:
        html = html_with_script(render_question("static"), widget_id, "check your guess")
        publish(question, {"text/html": html})

    def receive(message: PageMessage) -> None:
        reply_html.value = _render_reply(prediction, message["guess"])

    reply_html = ipywidgets.HTML().add_class("checks-reply")
    question_html = ipywidgets.HTML(render_question("question"))
    publish_widget(publish_static, [question_html, reply_html, mailbox(receive)])


def _render_reply(prediction: Prediction, guess: str | None) -> str:
    """Return the HTML that replies to `guess`, which is None if the reader pressed "Show me"."""
    revealed = True
    if guess is None:
        reply = "It gives:"
    else:
        right = prediction.matches(guess)
        if right is None:
            reply = prediction.form.advice
            revealed = False
        else:
            reply = "Yes. It gives:" if right else "Not quite. It gives:"
    return render("prediction", part="reply", prediction=prediction, reply=reply, revealed=revealed)


@cache
def _lesson_explanations() -> dict[str, str]:
    return json.loads(EXPLANATIONS_FILE.read_bytes())
