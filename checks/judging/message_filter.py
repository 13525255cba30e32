"""Keep a message from blaming a call that the answer does not make."""

import re

import torch
from torch import Tensor, nn

#: The operators that a message may blame.
BLAMED_OPERATORS = {"+=", "or", "and", "/", "//", "%"}
#: Matches a word, or one of those operators.
WORD_OR_OPERATOR = re.compile(r"\w+|\+=|//?|%")
#: These are methods of a tensor, but a message that quotes one is not blaming a call.
NEVER_BLAMED = {"size", "dim"}


def split_sentences(text: str) -> list[str]:
    """Split `text` at each `.` or `?` that is followed by a capital letter or by quoted code."""
    return re.split(r"(?<=[.?]) (?=[A-Z`])", text)


def drop_irrelevant_sentences(text: str, source: str) -> str:
    """Return `text` without the sentences that do not apply to the answer's `source`.

    A sentence does not apply if it quotes calls or operators, and none of them is in `source`.
    If `source` is empty, every sentence is kept.
    """
    if not source:
        return text
    used = _words_in(source)
    kept = []
    for sentence in split_sentences(text):
        blamed = _blamed_in(sentence)
        if not blamed or blamed & used:
            kept.append(sentence)
    return " ".join(kept)


def _words_in(code: str) -> set[str]:
    """Return the words and operators in `code`. An in-place name counts as the plain name."""
    return {word.removesuffix("_") for word in WORD_OR_OPERATOR.findall(code)}


def _blamed_in(sentence: str) -> set[str]:
    """Return the operators and the torch functions that `sentence` quotes between backticks."""
    quoted = " ".join(re.findall(r"`([^`]*)`", sentence))
    words = _words_in(quoted) - NEVER_BLAMED
    return {word for word in words if word in BLAMED_OPERATORS or _is_torch_function(word)}


def _is_torch_function(word: str) -> bool:
    return any(callable(getattr(owner, word, None)) for owner in (torch, Tensor, nn.functional))
