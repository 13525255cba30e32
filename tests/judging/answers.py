"""Answers that have source code and notebook variables, as those in a notebook's cells do."""

import linecache
from dataclasses import replace
from itertools import count
from textwrap import indent

import torch

from checks import verify
from checks.catalog import built_in

CELL_NUMBERS = count()


def define_function(name, text, **variables):
    """Run `text` as a cell of a notebook that has these variables. Return the function `name`."""
    file = f"<answer cell {next(CELL_NUMBERS)}>.py"
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    scope = {"torch": torch, **variables}
    exec(compile(text, file, "exec"), scope)
    return scope[name]


def answer_cell(name, body, before=""):
    """Return a cell that answers the exercise `name`. Without `before`, `body` starts on line 2."""
    return f"{before}def {built_in().exercise(name).signature}:\n{indent(body, '    ')}\n"


def define_answer(name, body, before="", **variables):
    return define_function(name, answer_cell(name, body, before), **variables)


def verdict_of(name, body, before="", **variables):
    return verify(name, define_answer(name, body, before, **variables))


def without_mistakes(name):
    return replace(built_in().exercise(name), mistakes=())
