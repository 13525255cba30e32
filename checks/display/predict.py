"""`predict`: ask what code gives before showing it."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from checks.display.arguments import argument_grids, argument_numbers
from checks.display.guess_marking import TRUE_OR_FALSE_FORM, VALUE_FORM, Form, mark
from checks.display.markup import render
from checks.display.output import notebook, publish
from checks.display.scene_output import output_html
from checks.display.text import grid_text
from checks.runtime.frames import error_text
from checks.runtime.isolation import quietly, torch_state_kept
from checks.runtime.snippet import Snippet
from checks.runtime.tensors import faithful_copy

#: The lessons' explanations, each under the text of its question. `make notebooks` moves them here,
#: since many editors show the source of a folded cell.
EXPLANATIONS = Path(__file__).parents[1] / "lessons" / "explanations.json"
REPLIES = {True: "Yes. It gives:", False: "Not quite. It gives:"}


@dataclass(frozen=True)
class Prediction:
    code: str
    explanation: str
    #: The code's value, or the exception that it raised.
    answer: Any

    @classmethod
    def run(cls, code: str, explanation: str, tensors: dict[str, Any]) -> "Prediction":
        snippet = Snippet(code)
        try:
            with quietly(), torch_state_kept():
                value, scope = snippet.run(faithful_copy(tensors))
        except NameError:  # The author forgot to pass a tensor, so this is not the answer.
            raise
        except Exception as error:
            return cls(snippet.text, explanation, error)
        value = scope.get(snippet.target() or "") if value is None else value
        return cls(snippet.text, explanation, value)

    @property
    def outcome(self) -> str:
        if isinstance(self.answer, Exception):
            return error_text(self.answer)
        return repr(tuple(self.answer) if isinstance(self.answer, torch.Size) else self.answer)

    @property
    def form(self) -> Form:
        return TRUE_OR_FALSE_FORM if isinstance(self.answer, bool) else VALUE_FORM

    def matches(self, guess: str) -> bool | None:
        """Whether `guess` is right, or None if it is not marked."""
        return mark(guess, self.answer, self.form)


@cache
def _explanations() -> dict[str, str]:
    return json.loads(EXPLANATIONS.read_bytes())


def predict(code: str, explanation: str = "", **tensors: Any) -> None:
    """Run `code` on copies of `tensors`, and hide what it gave until the reader guesses or asks."""
    prediction = Prediction.run(code, explanation, tensors)
    grids, numbers = argument_grids(tensors), argument_numbers(tensors)
    lines = ["Predict. What does this give?", prediction.code, *map(grid_text, grids), numbers]
    text = "\n".join(filter(None, lines))
    if notebook() is None:
        print(text)
        return
    import ipywidgets

    from checks.display.widget import mailbox, publish_widget

    prediction = replace(prediction, explanation=explanation or _explanations().get(text, ""))

    def part(name: str, **values: Any) -> str:
        return render(
            "prediction", part=name, prediction=prediction, grids=grids, numbers=numbers, **values
        )

    def answer(message: dict[str, Any]) -> None:
        if message["guess"] is None:
            reply.value = part("reply", reply="It gives:", revealed=True)
        elif (right := prediction.matches(message["guess"])) is None:
            reply.value = part("reply", reply=prediction.form.advice, revealed=False)
        else:
            reply.value = part("reply", reply=REPLIES[right], revealed=True)

    def publish_still(name: str) -> None:
        publish(text, {"text/html": output_html(part("still"), name, "check your guess")})

    reply = ipywidgets.HTML().add_class("checks-reply")
    publish_widget(publish_still, [ipywidgets.HTML(part("question")), reply, mailbox(answer)])
