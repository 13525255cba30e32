"""Parse a learner's guess, and compare it with what the code really gave.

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

import torch

from checks.runtime.parsing import parse_expression

#: A guess with more characters is not marked.
MAX_GUESS_LENGTH = 1000
#: The relative error that is allowed in a float, so that 0.333 counts as a third.
GUESS_TOLERANCE = 5e-3
RAISES_LABEL = "It raises an error"
NAMED_VALUES = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}
YES_OR_NO_VALUES = {"yes": True, "true": True, "no": False, "false": False}

#: A value as torch prints it: `tensor([1, 2])` or `torch.Size([2, 3])`.
TORCH_REPR = re.compile(r"(?:torch\.)?(?:tensor|Size)\((.*)\)", re.DOTALL)
#: A shape such as `2x3` or `2 × 3`.
SHAPE_WITH_X = re.compile(r"\d+( ?[x×] ?\d+)+")
#: A number such as `16,777,217`.
NUMBER_WITH_COMMAS = re.compile(r"-?\d{1,3}(,\d{3})+")
#: The space between two items that have no comma, as in `[3 4 5]`.
SPACE_BETWEEN_ITEMS = re.compile(r"(?<=[\w.\]])\s+(?=-?\.?[\w[])")

#: A parsed guess. A `float` here may also be an int or a bool.
GuessValue = float | torch.dtype | list["GuessValue"]


@dataclass(frozen=True)
class GuessForm:
    """How a question is answered: in a text box, or with a button for each choice."""

    placeholder: str
    choices: tuple[str, ...]
    #: The reply to a guess that is not marked.
    advice: str


VALUE_FORM = GuessForm(
    placeholder="a number, [a list] or (a shape)",
    choices=(RAISES_LABEL,),
    advice="That was not marked. Type only a number such as `7`, a list such as `[1, 2]` or "
    "`[[1, 2], [3, 4]]`, or a shape such as `(2, 3)`. If you expect an error, press its button.",
)
TRUE_OR_FALSE_FORM = GuessForm(
    placeholder="True or False",
    choices=("True", "False", RAISES_LABEL),
    advice="That was not marked. Press one of the buttons.",
)
YES_OR_NO_FORM = GuessForm(
    placeholder="yes or no",
    choices=("Yes", "No"),
    advice="That was not marked. Press Yes or No.",
)


def mark_guess(guess: str, answer: object, form: GuessForm = VALUE_FORM) -> bool | None:
    """Return whether `guess` is right, or None if it is unclear and so is not marked.

    `answer` is the code's value, or the exception that the code raised.
    """
    # This turns full-width digits and the Unicode minus sign into ASCII.
    text = unicodedata.normalize("NFKC", guess).replace("−", "-").strip()
    label = text.lower().removesuffix(".")
    if form is YES_OR_NO_FORM:
        if label not in YES_OR_NO_VALUES:
            return None
        return YES_OR_NO_VALUES[label] == answer
    if label in (RAISES_LABEL.lower(), "error"):
        return isinstance(answer, Exception)

    actual = _as_nested_lists(answer)
    if not isinstance(actual, list) and NUMBER_WITH_COMMAS.fullmatch(text):
        text = text.replace(",", "")
    try:
        guessed = _parse_guess(text)
    except ValueError:
        return None
    if isinstance(answer, Exception):
        return False
    if _is_ambiguous(guessed, actual, has_brackets=text.endswith(("]", ")"))):
        return None
    if _values_match(guessed, actual):
        return True
    # In Python, `(3)` is the number 3, but the learner means the shape `(3,)`.
    return not isinstance(guessed, list) and _values_match([guessed], actual)


def _parse_guess(text: str) -> GuessValue:
    """Parse a number, a bool, a dtype or nested lists of them. Otherwise raise a `ValueError`."""
    if len(text) > MAX_GUESS_LENGTH:
        raise ValueError("too long")
    if torch_repr := TORCH_REPR.fullmatch(text):
        text = torch_repr[1].strip()
    if SHAPE_WITH_X.fullmatch(text):
        text = re.sub("[x×]", ",", text)
    text = SPACE_BETWEEN_ITEMS.sub(",", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _evaluate(parse_expression(text))
    except (SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ValueError("not a value") from error


def _evaluate(node: ast.expr) -> GuessValue:
    """Evaluate a literal. The only operators allowed are a minus sign and division."""
    match node:
        case ast.Constant(int() | float() as value) if abs(value) <= sys.float_info.max:
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_evaluate(item) for item in items]
        case ast.UnaryOp(ast.USub(), operand):
            return -_require_number(_evaluate(operand))
        case ast.BinOp(numerator, ast.Div(), denominator):
            return _require_number(_evaluate(numerator)) / _require_number(_evaluate(denominator))
        case ast.Name(name) | ast.Attribute(ast.Name("torch"), name):
            if name.lower() in NAMED_VALUES:
                return NAMED_VALUES[name.lower()]
            dtype = vars(torch).get(name)
            if isinstance(dtype, torch.dtype):
                return dtype
    raise ValueError("not a value")


def _require_number(value: GuessValue) -> float:
    if not isinstance(value, int | float):
        raise ValueError("not a number")
    return value


def _as_nested_lists(value: object) -> object:
    """Turn each tensor and each tuple in `value` into a list."""
    if isinstance(value, torch.Tensor):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [_as_nested_lists(item) for item in value]
    return value


def _is_ambiguous(guessed: GuessValue, actual: object, has_brackets: bool) -> bool:
    """Return whether the mark would depend on what the learner meant."""
    # Without brackets, `0,5` may mean one half, and `1 2 3 4` may mean a matrix.
    is_flat_list = isinstance(actual, list) and not any(isinstance(item, list) for item in actual)
    if isinstance(guessed, list) and not has_brackets and not is_flat_list:
        return True
    # In Python `True == 1`, but the learner may mean them as different answers. So a guess is not
    # marked if it has a type of item that the real answer lacks.
    guessed_types = set(_item_types(guessed))
    actual_types = set(_item_types(actual))
    return bool(actual_types) and not guessed_types.issubset(actual_types)


def _item_types(value: object) -> Iterator[type]:
    """Yield the type of each item in nested lists. An int counts as a float. A bool does not."""
    if isinstance(value, list):
        for item in value:
            yield from _item_types(item)
    else:
        yield float if type(value) is int else type(value)


def _values_match(guessed: GuessValue, actual: object) -> bool:
    """Compare nested lists. A whole number must be exact, and any other float must be close."""
    if isinstance(guessed, list) and isinstance(actual, list):
        return len(guessed) == len(actual) and all(map(_values_match, guessed, actual))
    if isinstance(guessed, int | float) and isinstance(actual, float) and not actual.is_integer():
        both_nan = math.isnan(guessed) and math.isnan(actual)
        return both_nan or math.isclose(guessed, actual, rel_tol=GUESS_TOLERANCE)
    return bool(guessed == actual)
