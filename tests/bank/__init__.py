"""Model-written answers to every exercise, for testing the checker.

The checker must pass every right answer and fail every wrong one.
The answers were written from the exercises' contracts, without sight of the checker's inputs, so
when a wrong one passes, suspect the inputs first.
"""

from importlib import import_module
from pkgutil import iter_modules

from .entries import ANSWERS, Answer, right, wrong

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")

__all__ = ["ANSWERS", "Answer", "right", "wrong"]
