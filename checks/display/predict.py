"""`predict`: ask what code gives before showing it."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from checks.display.arguments import argument_grids, argument_numbers
from checks.display.guessing import Prediction
from checks.display.live import output_html
from checks.display.markup import render
from checks.display.output import notebook, publish
from checks.display.text import grid_text

#: The lessons' explanations, each under the text of its question. `make notebooks` moves them here,
#: since many editors show the source of a folded cell.
EXPLANATIONS = Path(__file__).parents[1] / "lessons" / "explanations.json"
REPLIES = {
    True: "Yes. It gives:",
    False: "Not quite. It gives:",
    None: "Type a number, a list such as `[1, 2]`, a shape such as `(2, 3)`, or `error`.",
}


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
        else:
            right = prediction.matches(message["guess"])
            reply.value = part("reply", reply=REPLIES[right], revealed=right is not None)

    def publish_still(name: str) -> None:
        publish(text, {"text/html": output_html(part("still"), name, "have a guess checked")})

    reply = ipywidgets.HTML().add_class("checks-reply")
    publish_widget(publish_still, [ipywidgets.HTML(part("question")), reply, mailbox(answer)])
