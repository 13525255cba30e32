"""Read a guess, and compare it with what the code really gave.

A guess is a value, a shape, or the label of a button. Any other text is not marked, because a
phrase such as "no it's a copy" can be read in more than one way.
"""

import ast
import math
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

MAX_LENGTH = 1000
#: A float may be this far off, as a share of its size, so that 0.333 counts as a third.
TOLERANCE = 5e-3
RAISES = "It raises an error"
CONSTANTS = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}
#: How torch prints a value: `tensor([1, 2])` or `torch.Size([2, 3])`.
PRINTED = re.compile(r"(?:torch\.)?(?:tensor|Size)\((.*)\)", re.S)
SHAPE_WITH_X = re.compile(r"\d+( ?[x×] ?\d+)+")
THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+")
#: The space between two items that have no comma, as in `[3 4 5]`.
ITEM_GAP = re.compile(r"(?<=[\w.\]])\s+(?=-?\.?[\w[])")


@dataclass(frozen=True)
class Form:
    """What a question offers: a text box, and a button for each choice."""

    placeholder: str
    choices: tuple[str, ...]
    #: The reply to text that is not marked.
    advice: str


VALUE_FORM = Form(
    "a number, [a list] or (a shape)",
    (RAISES,),
    "That was not marked. Type only a number such as `7`, a list such as `[1, 2]` or "
    "`[[1, 2], [3, 4]]`, or a shape such as `(2, 3)`. If you expect an error, press its button.",
)
TRUE_OR_FALSE_FORM = Form(
    "True or False", ("True", "False", RAISES), "That was not marked. Press one of the buttons."
)
YES_OR_NO_FORM = Form("yes or no", ("Yes", "No"), "That was not marked. Press Yes or No.")


def mark(guess: str, answer: Any, form: Form = VALUE_FORM) -> bool | None:
    """Whether `guess` equals `answer`, which may be an exception. None if it is not marked."""
    text = unicodedata.normalize("NFKC", guess).replace("−", "-").strip()
    label = text.lower().removesuffix(".")
    if form is YES_OR_NO_FORM:
        said = {"yes": True, "true": True, "no": False, "false": False}.get(label)
        return None if said is None else said == answer
    if label in (RAISES.lower(), "error"):
        return isinstance(answer, Exception)
    actual = _as_lists(answer)
    if not isinstance(actual, list) and THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    try:
        guessed = _value(text)
    except ValueError:
        return None
    if isinstance(answer, Exception):
        return False
    if not _comparable(guessed, actual, has_brackets=text.endswith(("]", ")"))):
        return None
    # In Python, `(3)` is the number 3, but the reader means the shape `(3,)`.
    return _same(guessed, actual) or (not isinstance(guessed, list) and _same([guessed], actual))


def _value(text: str) -> Any:
    """A number, a bool, a dtype or nested lists of them. Raises ValueError for anything else."""
    if len(text) > MAX_LENGTH:
        raise ValueError("too long")
    if printed := PRINTED.fullmatch(text):
        text = printed[1].strip()
    if SHAPE_WITH_X.fullmatch(text):
        text = re.sub("[x×]", ",", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _literal(ast.parse(ITEM_GAP.sub(",", text), mode="eval").body)
    except (SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ValueError("not a value") from error


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | float() as value) if abs(value) <= sys.float_info.max:
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item) for item in items]
        case ast.UnaryOp(ast.USub(), operand):
            return -_literal(operand)
        case ast.BinOp(top, ast.Div(), bottom):
            return _literal(top) / _literal(bottom)
        case ast.Name(name) | ast.Attribute(ast.Name("torch"), name):
            if name.lower() in CONSTANTS:
                return CONSTANTS[name.lower()]
            if isinstance(vars(torch).get(name), torch.dtype):
                return vars(torch)[name]
    raise ValueError("not a value")


def _as_lists(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.tolist()
    return [_as_lists(item) for item in value] if isinstance(value, tuple | list) else value


def _comparable(guessed: Any, actual: Any, has_brackets: bool) -> bool:
    """False where a mark would depend on what the reader meant."""
    # Without brackets, `0,5` may be a half, and `1 2 3 4` may be a matrix.
    is_flat_list = isinstance(actual, list) and not any(isinstance(item, list) for item in actual)
    if isinstance(guessed, list) and not has_brackets and not is_flat_list:
        return False
    # Python counts True as 1, and the reader may not.
    guessed_kinds, actual_kinds = set(_kinds(guessed)), set(_kinds(actual))
    return not actual_kinds or guessed_kinds <= actual_kinds


def _kinds(value: Any) -> Iterator[type]:
    """The type of each item, with ints counted as floats."""
    if isinstance(value, list):
        for item in value:
            yield from _kinds(item)
    else:
        yield float if type(value) is int else type(value)


def _same(guessed: Any, actual: Any) -> bool:
    if isinstance(guessed, list) and isinstance(actual, list):
        return len(guessed) == len(actual) and all(map(_same, guessed, actual))
    if isinstance(guessed, int | float) and isinstance(actual, float) and not actual.is_integer():
        both_nan = math.isnan(guessed) and math.isnan(actual)
        return both_nan or math.isclose(guessed, actual, rel_tol=TOLERANCE)
    return bool(guessed == actual)
