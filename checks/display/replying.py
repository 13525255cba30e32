"""What to say to a guess at a generated question."""

from dataclasses import dataclass

from torch import Tensor

from checks.display.guess_marking import VALUE_FORM, YES_OR_NO_FORM, Form, mark
from checks.practising.questions import Question
from checks.runtime.formatting import shape_of


@dataclass(frozen=True)
class Reply:
    #: None if the guess is not marked, and the question stays open.
    right: bool | None
    #: With code between backticks.
    remark: str = ""


def form_of(asked: Question) -> Form:
    return YES_OR_NO_FORM if asked.kind == "memory" else VALUE_FORM


def reply_to(asked: Question, guess: str) -> Reply:
    form, answer = form_of(asked), asked.answer
    right = mark(guess, answer, form)
    if right is None:
        return Reply(None, form.advice)
    if right:
        return Reply(True)
    for misreading in asked.misreadings:
        if mark(guess, misreading.answer, form):
            return Reply(False, misreading.explanation)
    if isinstance(answer, Tensor) and any(mark(guess, each) for each in _other_shapes(answer)):
        return Reply(False, f"The values are right, but the shape is `{shape_of(answer)}`.")
    return Reply(False)


def _other_shapes(answer: Tensor) -> list[Tensor]:
    size = answer.numel()
    return [answer.flatten(), *(answer.reshape(n, -1) for n in range(1, size + 1) if size % n == 0)]
