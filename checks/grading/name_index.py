"""The one rule that says which student a name means.

A text fits a student if it is exactly one of their ids, or if it is their name. Case, accents,
punctuation and the order of the words do not matter. A caller takes a match only if exactly one
student fits.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, permutations

#: A name with more words than this is not tried in every order, since there would be too many.
MAX_PERMUTED_WORDS = 5
#: Unicode does not describe these letters as a plain letter with an accent.
PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
#: The accents of Latin, Greek and Cyrillic. Other combining marks, such as the vowel signs of Hindi
#: and Thai, are parts of a word.
ACCENTS = re.compile("[\u0300-\u036f]")


class NameIndex:
    """Finds students by name or id, in a time that does not grow with the class.

    A student is represented by a key, which the caller chooses.
    """

    def __init__(self) -> None:
        self._by_id: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)

    def add(self, key: str, name: str, student_id: str = "", logins: Iterable[str] = ()) -> None:
        """Add a student, or another name of a student who has been added."""
        for each in (student_id, *logins):
            if each:
                self._by_id[each.casefold()].add(key)
        # The name followed by the id, as in "li 14", separates two students with one name.
        for variant in name_variants(name) | name_variants(f"{name} {student_id}"):
            self._by_name[variant].add(key)

    def find(self, text: str, may_be_id: bool = True) -> set[str]:
        """Return the key of every student whom `text` fits."""
        keys = set(self._by_id.get(text.strip().casefold(), ())) if may_be_id else set()
        for variant in name_variants(text):
            keys.update(self._by_name.get(variant, ()))
        return keys

    def identify(self, name: str, student_id: str) -> set[str]:
        """Return the students who fit both a name and an id, or else all who fit one of them."""
        by_name, by_id = self.find(name), self.find(student_id)
        return by_name & by_id or by_name | by_id

    def fits_only_others(self, name: str, key: str) -> bool:
        """Return whether `name` is some student's name, and not the name of the student `key`."""
        groups = [self._by_name[each] for each in name_variants(name) if each in self._by_name]
        return bool(groups) and not any(key in group for group in groups)


def name_variants(name: str) -> set[str]:
    """Return the words of a name joined in every order, in lower case and without accents.

    Two names match if they share a variant. For example, Canvas writes Ann Lée as "leeann". Numbers
    are kept apart and in order, so that "team 1 2" matches neither "team 12" nor "team 2 1".
    """
    words = name_words(name)
    numbers = re.findall(r"\d+", name)
    if not words and not numbers:
        return set()
    if len(words) <= MAX_PERMUTED_WORDS:
        orders = [list(order) for order in permutations(words)]
    else:
        # Moving the family names to the front is a rotation.
        orders = [sorted(words), *(words[start:] + words[:start] for start in range(len(words)))]
    return {" ".join(["".join(order), *numbers]) for order in orders}


def may_be_same_name(first: str, second: str) -> bool:
    """Return whether two names match, or one is a part of the other, as "Ann" is of "Ann Lee".

    This is too weak to find a student. It only confirms one who was found in another way.
    """
    parts, others = ({*name_words(each), *re.findall(r"\d+", each)} for each in (first, second))
    is_part = parts <= others or others <= parts
    return is_part or bool(name_variants(first) & name_variants(second))


def name_words(name: str) -> list[str]:
    """Return the words of a name, in lower case and without accents."""
    decomposed = unicodedata.normalize("NFKD", name).casefold()
    text = ACCENTS.sub("", decomposed).translate(PLAIN_LETTERS)
    return ["".join(chars) for is_word, chars in groupby(text, _is_letter) if is_word]


def _is_letter(char: str) -> bool:
    """Return whether a character is a letter, or a mark that belongs to one."""
    return unicodedata.category(char)[0] in "LM"
