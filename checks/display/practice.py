"""`practice`: one generated question after another."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from checks.display.arguments import argument_grids
from checks.display.markup import render
from checks.display.output import notebook, publish
from checks.display.replying import Reply, form_of, reply_to
from checks.display.scene import Scene, plain_grid
from checks.display.scene_output import output_html
from checks.display.show import attempted
from checks.practising.questions import Question, written
from checks.practising.record import FILE, Answer, Record
from checks.practising.scheduling import next_question, standing
from checks.practising.topics import TOPICS, topic_called
from checks.runtime.frames import error_text
from checks.runtime.isolation import known_state

GRADIENT_NOTE = (
    "`result` is the tensor that is summed or averaged. Point at an element of `x` to see which "
    "elements of `result` use it. Its gradient is the sum of the gradients from those elements."
)


def practice(topic: str | Sequence[str] | None = None) -> None:
    """Ask what code gives, for as long as you like, on one topic, on several or on all.

        practice("gather")

    The topics are views, stack, gather, index_add, slices, gradients and masks. Your answers are
    kept in `practice-record.jsonl`, beside the notebook. Delete it to start afresh.
    """
    chosen: Sequence[Any] = topic if isinstance(topic, list | tuple) and topic else [topic]
    topics = list(TOPICS) if topic is None else [each for each in chosen if topic_called(each)]
    record = Record(Path(FILE).absolute())
    if notebook() is None:
        print(_text(next_question(record.answers, topics, secrets.randbits(40))))
    else:
        Drill(topics, record).publish()


def _text(asked: Question) -> str:
    return f"Practice: {asked.topic}. {asked.prompt}\n{asked.text}\n{asked.reminder}".strip()


def _outcome(asked: Question) -> str:
    if isinstance(asked.answer, Exception):
        return "It raises an error."
    if asked.kind == "memory":
        return "They share memory." if asked.answer else "They do not share memory."
    return f"It gives `{written(asked.answer)}`."


def picture_of(asked: Question) -> Scene:
    failed = isinstance(asked.answer, Exception)
    with known_state(0):
        scene = attempted(
            {"result": asked.code if failed else asked.picture}, asked.tensors, title=""
        )
    if failed or not asked.code.endswith(".grad"):
        return scene
    panels = [*scene.panels, plain_grid("x.grad", asked.answer)]
    return replace(scene, panels=panels, notes=[*scene.notes, GRADIENT_NOTE])


class Drill:
    """A guess counts only while a question is open, and "next" only once it is answered, so a key
    pressed twice in a slow browser does no harm."""

    def __init__(self, topics: Sequence[str], record: Record) -> None:
        import ipywidgets

        self.topics, self.record = topics, record
        self.question, self.reply, self.table = (ipywidgets.HTML() for _ in range(3))
        self.reply.add_class("checks-reply")
        self._ask()
        self.table.value = self._standings()

    def _part(self, name: str, **values: Any) -> str:
        return render("practice", part=name, asked=self.asked, form=form_of(self.asked), **values)

    def _standings(self) -> str:
        rows = [standing(self.record.answers, each) for each in TOPICS]
        shown = [each for each in rows if each.results or each.topic in self.topics]
        return self._part("standings", rows=shown, record=self.record)

    def _ask(self) -> None:
        self.asked = next_question(self.record.answers, self.topics, secrets.randbits(40))
        self.is_open = True
        self.reply.value = ""
        self.question.value = self._part("question", grids=argument_grids(self.asked.tensors))

    def _answer(self, guess: str | None) -> None:
        asked = self.asked
        reply = Reply(False) if guess is None else reply_to(asked, guess)
        if reply.right is None:
            self.reply.value = self._part("nudge", text=reply.remark)
            return
        self.is_open = False
        self.record.add(Answer(asked.topic, asked.kind, asked.steps, asked.plan, reply.right))
        outcome, scene = _outcome(asked), picture_of(asked)
        said = self._part("reply", guess=guess, reply=reply, outcome=outcome, scene=scene)
        self.question.value, self.reply.value = self._part("question", grids=[]), said
        self.table.value = self._standings()

    def receive(self, message: dict[str, Any]) -> None:
        # An exception in a widget's callback shows nowhere in the notebook unless it is drawn.
        try:
            if self.is_open and "guess" in message:
                self._answer(message["guess"])
            elif not self.is_open and "next" in message:
                self._ask()
        except Exception as error:
            text = f"{error_text(error)} Run this cell again to continue."
            self.reply.value = self._part("nudge", text=text)

    def publish(self) -> None:
        import ipywidgets

        from checks.display.widget import mailbox, publish_widget

        def publish_still(name: str) -> None:
            still = output_html(self.question.value + self._part("box"), name, "practise")
            publish(_text(self.asked), {"text/html": still + self._part("script")})

        box = ipywidgets.HTML(self._part("box") + self._part("next"))
        parts = [self.question, self.reply, box, self.table, mailbox(self.receive)]
        publish_widget(publish_still, parts)
