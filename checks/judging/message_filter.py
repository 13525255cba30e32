"""Keep a message from naming a call or a number that the answer does not have."""

import re

import torch
from torch import Tensor, nn

#: The operators that a message may blame.
BLAMED_OPERATORS = {"+=", "or", "and", "/", "//", "%"}
#: Matches a whole number with its sign, a word, or one of those operators.
WORD_OR_OPERATOR = re.compile(r"-?\d+\b|\w+|\+=|//?|%")
#: These are methods of a tensor, but a message that quotes one is not blaming a call.
NEVER_BLAMED = {"size", "dim"}


def split_sentences(text: str) -> list[str]:
    """Split `text` at each `.` or `?` that is followed by a capital letter or by quoted code."""
    return re.split(r"(?<=[.?]) (?=[A-Z`])", text)


def drop_irrelevant_sentences(text: str, source: str) -> str:
    """Return `text` without the sentences that do not apply to the answer's `source`.

    A sentence does not apply if it quotes a call, an operator or a number that is not in `source`.
    """
    used = _words_in(source)
    return " ".join(each for each in split_sentences(text) if _blamed_in(each) <= used)


def _words_in(code: str) -> set[str]:
    """Return the words and operators in `code`. An in-place name counts as the plain name."""
    return {word.removesuffix("_") for word in WORD_OR_OPERATOR.findall(code)}


def _blamed_in(sentence: str) -> set[str]:
    """Return the operators, torch functions and lone numbers that `sentence` quotes."""
    quoted = re.findall(r"`([^`]*)`", sentence)
    numbers = {each for each in quoted if each.removeprefix("-").isdigit()}
    words = _words_in(" ".join(quoted)) - NEVER_BLAMED
    calls = {word for word in words if word in BLAMED_OPERATORS or _is_torch_function(word)}
    return calls | numbers


def _is_torch_function(word: str) -> bool:
    return any(callable(getattr(owner, word, None)) for owner in (torch, Tensor, nn.functional))
