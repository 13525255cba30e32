"""Keep a message from blaming a call that the answer does not make."""

import re

import torch
from torch import Tensor, nn

OPERATORS = {"+=", "or", "and", "/", "//", "%"}


def _is_a_call(word: str) -> bool:
    return any(callable(getattr(home, word, None)) for home in (torch, Tensor, nn.functional))


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.?]) (?=[A-Z`])", text)


def true_of(text: str, source: str) -> str:
    """`text` less each sentence that names calls or operators, none of which is in `source`.

    With no source, nothing is left out.
    """
    present = {word.removesuffix("_") for word in re.findall(r"\w+|\+=|//?|%", source)}
    kept = []
    for sentence in sentences(text):
        quoted = " ".join(re.findall(r"`([^`]*)`", sentence))
        words = {word.removesuffix("_") for word in re.findall(r"\w+|\+=|//?|%", quoted)}
        calls = {word for word in words if word in OPERATORS or _is_a_call(word)} - {"size", "dim"}
        if not (source and calls) or calls & present:
            kept.append(sentence)
    return " ".join(kept)
