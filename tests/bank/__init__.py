"""Model-written answers to the exercises of lessons 00 to 05, for testing the checker.

The checker must pass every right answer and fail every wrong one. Each wrong answer has one fault.
The answers were written from the exercises' contracts, without sight of the checker's inputs, so
when a wrong one passes, suspect the inputs first.
"""

from . import accumulating, gathering, replacing, second_opinion, stacking, start_here, views  # noqa: F401
from .entries import ANSWERS, Answer, right, wrong

__all__ = ["ANSWERS", "Answer", "right", "wrong"]
