"""Rate how unlikely it is that two students would write the same comment or name on their own.

A class of two says nothing about what is common. So the rating comes from the words alone: a word
of the course's text or of torch's documentation is expected, and any other word is not.
"""

import builtins
import keyword
import math
import re
from collections.abc import Iterator
from importlib.util import decode_source
from types import BuiltinFunctionType, FunctionType

import torch

from checks.assignment import EXERCISES_FILE
from checks.catalog import Course
from checks.handout.blanks import blank_notebooks
from checks.handout.own_exercises import HANDOUT_EXERCISES_HEADER
from checks.handout.pages import reference_pages

#: A word that is expected has a rarity of 1, and a text has the sum of its words' rarities.
UNEXPECTED_WORD_RARITY = 8
#: This many words in a row, if the course has them too, are a quotation. They count for nothing.
QUOTATION_LENGTH = 4
#: A shorter word in a name is taken for an abbreviation.
MIN_NAME_WORD_LENGTH = 4
#: Each Chinese or Japanese character counts as a word.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]{2,}")
WORD_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|er|ly|s|e)$")
#: Words that programmers often write, and that neither the course nor torch may have.
EVERYDAY_WORDS = """
    accumulator aux basically bbox bchw bidx bsz chop chw cidx clean cnt cnts color cutoff didn
    downcast durations everything extent fancy fetch figure fixme forgot garbage gonna got gotta
    grab grp hack hmm homework hwc idk initialise intersection ixs jdx junk kinda lecture lse maxlen
    maybe msg msgs nbr nbrs ndim nice ok okay onehot oob outliers pluck prefix professor pull
    quotient rebuild retval rid ridx roi sanitize sanity scratch shove stash stick student stuff
    submatrix survive tail tgt thanks tmp todo topmost vectorised wanna warmup xmax xmin yeah ymax
    ymin
""".split()


class Vocabulary:
    """The words and phrases that were handed out, or that any programmer would use."""

    def __init__(self, course: Course) -> None:
        words = _words_in("\n".join(_handed_out_texts(course)))
        self._phrases = {_phrase_at(words, start) for start in range(len(words))}
        expected = {*words, *EVERYDAY_WORDS, *_library_words()}
        # The start of a word is its stem or its abbreviation, as "seg" is for "segment".
        self._starts = {word[:stop] for word in expected for stop in range(1, len(word) + 1)}
        self._name_rarities: dict[str, int] = {}

    def comment_rarity(self, comment: str) -> int:
        """Return the sum over the different words of a comment, apart from its quotations."""
        words = _words_in(comment)
        own_words = set(words)
        for start in range(len(words) - QUOTATION_LENGTH + 1):
            phrase = _phrase_at(words, start)
            if phrase in self._phrases:
                own_words -= set(phrase)
        return sum(1 if self._is_expected(word) else UNEXPECTED_WORD_RARITY for word in own_words)

    def name_rarity(self, name: str) -> int:
        """Return the rarity of one unexpected word if the name has any, and otherwise 0."""
        if name not in self._name_rarities:
            words = [word for word in _words_in(name) if len(word) >= MIN_NAME_WORD_LENGTH]
            is_expected = all(map(self._is_expected, words))
            self._name_rarities[name] = 0 if is_expected else UNEXPECTED_WORD_RARITY
        return self._name_rarities[name]

    def _is_expected(self, word: str) -> bool:
        return len(word) == 1 or word in self._starts or WORD_ENDING.sub("", word) in self._starts


def _words_in(text: str) -> list[str]:
    """Return the words in lower case. Both `batch_index` and `batchIndex` are two words."""
    return WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _phrase_at(words: list[str], start: int) -> tuple[str, ...]:
    return tuple(words[start : start + QUOTATION_LENGTH])


def _library_words() -> list[str]:
    """Return the words in the names and the documentation of Python's and torch's functions."""
    pieces = set(keyword.kwlist)
    for module in (builtins, math, torch, torch.nn.functional):
        for name, value in vars(module).items():
            pieces.add(name)
            if isinstance(value, FunctionType | BuiltinFunctionType):
                pieces.update((value.__doc__ or "").split())
    return _words_in(" ".join(pieces))


def _handed_out_texts(course: Course) -> Iterator[str]:
    for notebook in blank_notebooks().values():
        yield from (cell["source"] for cell in notebook["cells"])
    yield from (page.decode() for page in reference_pages().values())
    for exercise in course.exercises.values():
        yield from (exercise.signature, exercise.text, *exercise.hints)
        yield from (mistake.__doc__ or "" for mistake in exercise.mistakes)
    if course.file and course.file.with_name(EXERCISES_FILE).is_file():
        yield HANDOUT_EXERCISES_HEADER
        yield decode_source(course.file.with_name(EXERCISES_FILE).read_bytes())
