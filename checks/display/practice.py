"""`practice` asks one generated question after another."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from checks.display.arguments import argument_grids
from checks.display.markup import render
from checks.display.messages import PageMessage
from checks.display.output import notebook_shell, publish
from checks.display.practice_reply import PracticeReply, form_for, reply_to
from checks.display.scene import Scene, plain_grid
from checks.display.scene_output import html_with_script
from checks.display.show import scene_from_code
from checks.practising.questions import Question, format_answer
from checks.practising.record import RECORD_FILE, PracticeRecord, RecordedAnswer
from checks.practising.scheduling import next_question, topic_progress
from checks.practising.topics import TOPICS, find_topic
from checks.runtime.frames import error_text
from checks.runtime.isolation import standard_torch_state

#: The size of the random seed that chooses each question.
QUESTION_SEED_BITS = 40
GRADIENT_NOTE = (
    "`result` is the tensor that is summed or averaged. Point at an element of `x` to see which "
    "elements of `result` use it. Its gradient is the sum of the gradients from those elements."
)


def practice(topic: str | Sequence[str] | None = None) -> None:
    """Ask what code gives, for as long as you like, on one topic, on several or on all.

        practice("gather")

    The topics are views, stack, gather, index_add, slices, gradients and masks. Your answers are
    kept in `practice-record.jsonl`, beside the notebook. Delete that file to start again.
    """
    topics = _topic_names(topic)
    record = PracticeRecord(Path(RECORD_FILE).absolute())
    if notebook_shell() is None:
        print(_question_text(_choose_question(record, topics)))
    else:
        PracticeWidget(topics, record).publish()


def answer_scene(question: Question) -> Scene:
    """Return the scene that explains a question's answer."""
    raises_error = isinstance(question.answer, Exception)
    code = question.code if raises_error else question.picture
    with standard_torch_state(0):
        scene = scene_from_code({"result": code}, question.tensors, title="")
    if raises_error or not question.code.endswith(".grad"):
        return scene
    panels = [*scene.panels, plain_grid("x.grad", question.answer)]
    return replace(scene, panels=panels, notes=[*scene.notes, GRADIENT_NOTE])


class PracticeWidget:
    """Shows a question, marks the guess, records it, and then offers the next question.

    A guess is accepted only while the question is open, and a request for the next question only
    after it is answered. So it does no harm to press a key twice in a slow browser.
    """

    def __init__(self, topics: Sequence[str], record: PracticeRecord) -> None:
        import ipywidgets

        self.topics = topics
        self.record = record
        self.question_html = ipywidgets.HTML()
        self.reply_html = ipywidgets.HTML().add_class("checks-reply")
        self.standings_html = ipywidgets.HTML()
        self._ask_next_question()
        self._update_standings()

    def publish(self) -> None:
        import ipywidgets

        from checks.display.widget import mailbox, publish_widget

        def publish_static(widget_id: str) -> None:
            body = self.question_html.value + self._render("box")
            html = html_with_script(body, widget_id, "practise") + self._render("script")
            publish(_question_text(self.question), {"text/html": html})

        guess_box = ipywidgets.HTML(self._render("box") + self._render("next"))
        parts = [self.question_html, self.reply_html, guess_box, self.standings_html]
        publish_widget(publish_static, [*parts, mailbox(self.receive)])

    def receive(self, message: PageMessage) -> None:
        # A notebook does not show an exception in a widget's callback, so the widget must.
        try:
            if self.is_open and "guess" in message:
                self._answer(message["guess"])
            elif not self.is_open and "next" in message:
                self._ask_next_question()
        except Exception as error:
            text = f"{error_text(error)} Run this cell again to continue."
            self.reply_html.value = self._render("notice", text=text)

    def _ask_next_question(self) -> None:
        self.question = _choose_question(self.record, self.topics)
        self.is_open = True
        self.reply_html.value = ""
        grids = argument_grids(self.question.tensors)
        self.question_html.value = self._render("question", grids=grids)

    def _answer(self, guess: str | None) -> None:
        """Mark a guess, and show the answer.

        `guess` is None if the learner pressed "Show me", which counts as a wrong answer.
        """
        question = self.question
        reply = PracticeReply(right=False) if guess is None else reply_to(question, guess)
        if reply.right is None:
            self.reply_html.value = self._render("notice", text=reply.remark)
            return
        self.is_open = False
        self.record.add(
            RecordedAnswer(
                question.topic, question.kind, question.steps, question.plan, reply.right
            )
        )
        outcome = _outcome_text(question)
        scene = answer_scene(question)
        html = self._render("reply", guess=guess, reply=reply, outcome=outcome, scene=scene)
        # The scene in the reply shows the inputs, so the question does not need its grids.
        self.question_html.value = self._render("question", grids=[])
        self.reply_html.value = html
        self._update_standings()

    def _update_standings(self) -> None:
        """Show the results for the chosen topics, and for any other topic that has answers."""
        standings = [topic_progress(self.record.answers, topic) for topic in TOPICS]
        rows = [row for row in standings if row.results or row.topic in self.topics]
        self.standings_html.value = self._render("standings", rows=rows, record=self.record)

    def _render(self, part: str, **values: object) -> str:
        """Return the HTML of one part of `assets/practice.html`."""
        form = form_for(self.question)
        return render("practice", part=part, asked=self.question, form=form, **values)


def _topic_names(topic: str | Sequence[str] | None) -> list[str]:
    """Return the chosen topics as a list. `find_topic` raises an error for an unknown one."""
    if topic is None:
        return list(TOPICS)
    if isinstance(topic, list | tuple) and topic:
        for name in topic:
            find_topic(name)
        return list(topic)
    find_topic(topic)
    assert isinstance(topic, str)
    return [topic]


def _choose_question(record: PracticeRecord, topics: Sequence[str]) -> Question:
    return next_question(record.answers, topics, secrets.randbits(QUESTION_SEED_BITS))


def _question_text(question: Question) -> str:
    heading = f"Practice: {question.topic}. {question.prompt}"
    return f"{heading}\n{question.text}\n{question.reminder}".strip()


def _outcome_text(question: Question) -> str:
    if isinstance(question.answer, Exception):
        return "It raises an error."
    if question.kind == "memory":
        return "They share memory." if question.answer else "They do not share memory."
    return f"It gives `{format_answer(question.answer)}`."
