"""Find the characters that no installed font has, and say which font to install."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from checks.quizzing.sampling import Paper

#: typst takes each character from the first of these fonts that has it, and otherwise from any
#: installed font. Libertinus Serif is built into typst. The others are named because typst might
#: choose a font that does not join Arabic or Devanagari letters correctly.
TEXT_FONTS = (
    "Libertinus Serif",
    "Noto Naskh Arabic",
    "Noto Sans Arabic",
    "Arial",
    "Noto Sans Devanagari",
    "Noto Serif Devanagari",
    "Kohinoor Devanagari",
    "Lohit Devanagari",
    "Nirmala UI",
    "FreeSerif",
)
#: A typst document that prints one character in the way that a name is printed.
PROBE = b"#text(font: json(bytes(sys.inputs.fonts)), strong(sys.inputs.character))"
#: What is printed in place of characters that no font has.
OMISSION = "[…]"
#: The scripts that one font, Noto Sans CJK, covers.
CJK_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Bopomofo")
#: The scripts that Noto Sans itself covers.
EUROPEAN_SCRIPTS = ("Latin", "Greek", "Cyrillic")
#: Unicode's names for the characters that belong to no single script.
NO_SCRIPT = ("Common", "Inherited", "Unknown")


class InstalledFonts:
    """The system's fonts, and those that are built into typst."""

    def __init__(self) -> None:
        import typst

        self.fonts = typst.Fonts()
        self._can_print = cache(self._try_to_print)

    def missing_characters(self, text: str) -> list[str]:
        """Return the characters of `text` that no font has, each of them once."""
        characters = dict.fromkeys(_characters(text))
        return [each for each in characters if not self._can_print(each)]

    def printable(self, text: str) -> str:
        """Return `text` with `OMISSION` for each run of characters that no font has."""
        runs = groupby(_characters(text), self._can_print)
        return "".join("".join(run) if can_print else OMISSION for can_print, run in runs)

    def _try_to_print(self, character: str) -> bool:
        import typst

        if character.isascii():
            return True
        # PDF/A forbids the empty box that stands for a missing character, so typst reports it.
        try:
            pdf = typst.compile(
                PROBE,
                font_paths=self.fonts,
                sys_inputs={"character": character, "fonts": json.dumps(TEXT_FONTS)},
                pdf_standards="a-2b",
            )
        except typst.TypstError as error:
            return "could not be displayed" not in error.message
        except BaseException as error:
            # typst crashes on some marks that no font has. The error's class cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
            return False
        # typst's font for mathematics has Devanagari letters, but cannot combine them into words.
        if b"NewCMMath" in pdf and _script_of(character) == "Devanagari":
            return False
        # A "last resort" font, such as the one in macOS, draws a box for every character.
        return b"LastResort" not in pdf


def _normalized(text: str) -> str:
    """Join accents to their letters, and remove control characters."""
    text = unicodedata.normalize("NFC", text)
    return "".join(each for each in text if unicodedata.category(each) != "Cc")


def _characters(text: str) -> list[str]:
    """Split text into characters as a reader sees them: each letter with its marks and joiners.

    One font must have all the parts of such a character.
    """
    characters: list[str] = []
    for each in _normalized(text):
        if characters and unicodedata.category(each) in ("Mn", "Mc", "Me", "Cf"):
            characters[-1] += each
        else:
            characters.append(each)
    return characters


def _script_of(character: str) -> str:
    from fontTools.unicodedata import script, script_name  # type: ignore[import-untyped]

    return str(script_name(script(character[0])))


def _with_code_points(character: str) -> str:
    """Add the Unicode numbers, because a terminal may have no font for the character either."""
    return " ".join([character, *(f"U+{ord(each):04X}" for each in character)])


def missing_font_warning(fonts: InstalledFonts, title: str, papers: Sequence[Paper]) -> str:
    """Say which fonts are missing, and whose names need them. Return "" if none is missing."""
    texts = {f"the title, {title}": title}
    for paper in papers:
        name, student_id = paper.student.name, paper.student.id
        texts[f"{_normalized(name)} (paper {paper.code})"] = f"{name} {student_id}"

    lines_by_advice: dict[str, list[str]] = defaultdict(list)
    for owner, text in texts.items():
        missing = fonts.missing_characters(text)
        for advice in dict.fromkeys(map(_advice, missing)):
            needed = [_with_code_points(each) for each in missing if _advice(each) == advice]
            lines_by_advice[advice].append(f"  {owner}: {', '.join(needed)}")
    if not lines_by_advice:
        return ""
    lines = [line for advice, owners in lines_by_advice.items() for line in (advice, *owners)]
    lines.append(
        f"The PDF files show {OMISSION} for these characters, and a line on which the student can "
        "write the name. You can use them as they are. Or install the fonts, and run the command "
        "in key.html to make the same papers again."
    )
    return "\n".join(lines)


def _advice(character: str) -> str:
    """Name a free font for a character's script."""
    name = _script_of(character)
    if name in NO_SCRIPT:
        return "A font is missing for these symbols. Install one that has them, or remove them:"
    if name in CJK_SCRIPTS:
        name, font, package = "Chinese, Japanese or Korean", "Noto Sans CJK", "fonts-noto-cjk"
    else:
        font = "Noto Sans" if name in EUROPEAN_SCRIPTS else f"Noto Sans {name}"
        package = "fonts-noto-core"
    return (
        f"A font is missing for {name} characters. Install one that has them, such as {font} "
        f"(on Debian or Ubuntu, the package {package}):"
    )
