"""`compare`: a function against its own loop, as a card."""

from dataclasses import replace
from typing import Any

from checks.display.output import notebook, publish
from checks.judging.comparison import exercise_for
from checks.judging.exercise import Function
from checks.judging.judge import judge_here
from checks.judging.shapes import FaultyExercise
from checks.judging.verdict import Verdict


def _show(verdict: Verdict) -> None:
    from checks.display.card import verdict_html, verdict_text

    publish(verdict_text(verdict), {"text/html": verdict_html(verdict, ())} if notebook() else {})


def _cell() -> int | None:
    return getattr(notebook(), "execution_count", None)


class Compared(Verdict):
    """A verdict that has been shown once."""

    shown_in: int | None = None

    def __repr__(self) -> str:
        """This is what a failed `assert` shows."""
        return f"<{self.exercise} {self.status}: {self.message}>"

    def _ipython_display_(self) -> None:
        if self.shown_in != _cell():
            _show(self)


def compare(fast: Function, loop: Function, **shapes: Any) -> Verdict:
    """Judge `fast` as an exercise whose truth is `loop`, show the verdict, and return it.

        assert compare(mine, my_loop, images="B C H W", flat="B N in H*W")

    Each keyword is a parameter, with a shape string or a constant. `inputs=` takes a function of a
    `Draw` instead, and `may_loop="K"` allows a Python loop over that size. A fault in the loop or
    the shapes is a `ValueError`.
    """
    try:
        found = judge_here(exercise_for(fast, loop, shapes), fast, 0)
    except FaultyExercise as error:
        # Our own frames would only bury the message.
        raise error.with_traceback(None) from None
    if found.case and found.exercise != getattr(fast, "__name__", ""):
        # A lambda or a module has no name by which the snippet could call it.
        found = replace(found, case=replace(found.case, snippet=""))
    verdict = Compared(**vars(found))
    _show(verdict)
    verdict.shown_in = _cell()
    return verdict
