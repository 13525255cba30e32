"""Decide how to reply to a guess at a practice question."""

from dataclasses import dataclass

from torch import Tensor

from checks.display.guess_marking import VALUE_FORM, YES_OR_NO_FORM, GuessForm, mark_guess
from checks.practising.questions import Question
from checks.runtime.formatting import format_shape


@dataclass(frozen=True)
class PracticeReply:
    """The mark for one guess, and what to tell the learner about it."""

    #: None if the guess is not marked. The question then stays open.
    right: bool | None
    #: The text to show with the mark. Any code in it is between backticks.
    remark: str = ""


def form_for(question: Question) -> GuessForm:
    return YES_OR_NO_FORM if question.kind == "memory" else VALUE_FORM


def reply_to(question: Question, guess: str) -> PracticeReply:
    """Mark a guess. If it is a known wrong answer, or has only the wrong shape, say so."""
    form = form_for(question)
    answer = question.answer
    right = mark_guess(guess, answer, form)
    if right is None:
        return PracticeReply(None, form.advice)
    if right:
        return PracticeReply(True)
    for misreading in question.misreadings:
        if mark_guess(guess, misreading.answer, form):
            return PracticeReply(False, misreading.explanation)
    if isinstance(answer, Tensor) and _matches_after_reshape(guess, answer):
        return PracticeReply(
            False, f"The values are right, but the shape is `{format_shape(answer)}`."
        )
    return PracticeReply(False)


def _matches_after_reshape(guess: str, answer: Tensor) -> bool:
    """Return whether `guess` equals `answer` after `answer` is reshaped to 1-D or to 2-D."""
    count = answer.numel()
    matrices = [answer.reshape(rows, -1) for rows in range(1, count + 1) if count % rows == 0]
    return any(mark_guess(guess, reshaped) for reshaped in [answer.flatten(), *matrices])
