"""`predict`: ask what code gives before showing it."""

from typing import Any

from checks.display.arguments import argument_grids, argument_numbers
from checks.display.guessing import Prediction
from checks.display.markup import render
from checks.display.output import notebook
from checks.display.text import grid_text

REPLIES = {
    True: "Yes. It gives:",
    False: "Not quite. It gives:",
    None: "Type a number, a list such as `[1, 2]`, a shape such as `(2, 3)`, or `error`.",
}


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

    from checks.display.widget import Picture, framed, publish_widget, row

    def part(name: str, **values: Any) -> str:
        return render(
            "prediction", part=name, prediction=prediction, grids=grids, numbers=numbers, **values
        )

    guess = ipywidgets.Text(
        description="Your guess",
        placeholder="a number, [a list], (a shape) or error",
        continuous_update=False,
        layout={"width": "420px"},
    )
    submit, ask = ipywidgets.Button(description="Check"), ipywidgets.Button(description="Show me")
    reply = Picture()

    def judge(_: Any) -> None:
        right = prediction.matches(guess.value)
        reply.html = part("reply", reply=REPLIES[right], revealed=right is not None)

    def reveal(_: Any) -> None:
        reply.html = part("reply", reply="It gives:", revealed=True)

    guess.observe(judge, "value")
    submit.on_click(judge)
    ask.on_click(reveal)
    frame = framed(Picture(html=part("question")), row(guess, submit, ask), reply)
    publish_widget(frame, text, {"text/html": part("still")})
