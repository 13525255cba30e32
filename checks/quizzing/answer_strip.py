"""Read the letters that somebody typed from a paper's strip of answer boxes."""

import re
import unicodedata

from checks.quizzing.sampling import CHOICE_LETTERS
from checks.quizzing.sheet_rows import plain_letters

BLANK = "."
#: Autocorrect makes these from one hyphen or from several.
LONG_DASHES = "–—"
#: The other ways to type a blank. A Chinese or Japanese keyboard gives the last two.
OTHER_BLANKS = f"-‐−{LONG_DASHES}。ー"
#: These may stand between letters, as spaces may.
LETTER_SEPARATORS = ",;、"
_TO_PLAIN_STRIP = str.maketrans(OTHER_BLANKS, BLANK * len(OTHER_BLANKS), LETTER_SEPARATORS)
#: A formula, or the error that it gives, such as #NAME? in Excel and Err:509 in LibreOffice.
FORMULA = re.compile(r"[=#]|ERR:\d")
#: A message quotes at most this many characters of a cell.
MAX_QUOTED_LENGTH = 80


class UnreadableStrip(Exception):
    """The cell does not give one answer for each question. The message says what to do."""


def read_strip(cell: str, question_count: int) -> str:
    """Return a capital letter or `BLANK` for each question."""
    text = plain_letters(cell)
    quoted = f'"{cell[:MAX_QUOTED_LENGTH]}"'
    if FORMULA.match(text):
        raise UnreadableStrip(
            f"The answers are {quoted}, so the spreadsheet took them for a formula. Type them "
            f'again, with "{BLANK}" for each blank.'
        )
    letters = text.translate(_TO_PLAIN_STRIP)
    for letter in letters:
        if letter not in CHOICE_LETTERS + BLANK:
            # Some letters of other alphabets look exactly like ours.
            name = "" if letter.isascii() else f" ({unicodedata.name(letter, 'unknown').lower()})"
            raise UnreadableStrip(
                f'The answers {quoted} have "{letter}"{name}. Type a letter from A to '
                f'{CHOICE_LETTERS[-1]} for each question, or "{BLANK}" if it has no clear answer. '
                "For an absent student, leave the cell empty."
            )
    if len(letters) != question_count:
        message = (
            f"The number of answers in {quoted} is {len(letters)}, but the number of questions is "
            f'{question_count}. Type them again from the paper, with "{BLANK}" for each blank.'
        )
        if any(dash in text for dash in LONG_DASHES):
            message += " Autocorrect may have joined several hyphens into one dash."
        raise UnreadableStrip(message)
    return letters
