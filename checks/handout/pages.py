"""The pages of text that go with the notebooks: the rules, the glossary and the cheat sheet."""

from pathlib import Path

from checks.handout.cheatsheet import cheat_sheet

CHEAT_SHEET = "cheatsheet.md"
GLOSSARY = "glossary.md"
_TEMPLATES_FOLDER = Path(__file__).with_name("templates")


def rules() -> str:
    """Return the rules for every exercise, as Markdown. Each notebook and README repeats them."""
    return (_TEMPLATES_FOLDER / "rules.md").read_text("utf-8").strip()


def glossary() -> bytes:
    return (_TEMPLATES_FOLDER / GLOSSARY).read_bytes()


def reference_pages() -> dict[str, bytes]:
    """Return the contents of the cheat sheet and the glossary, by file name."""
    return {CHEAT_SHEET: cheat_sheet().encode(), GLOSSARY: glossary()}
