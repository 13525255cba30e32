"""The pages of text that go with the notebooks."""

from pathlib import Path

from checks.handout.cheatsheet import cheat_sheet

CHEAT_SHEET, GLOSSARY = "cheatsheet.md", "glossary.md"
_TEMPLATES = Path(__file__).with_name("templates")


def rules() -> str:
    """The rules for every exercise, as Markdown. Each notebook and each guide has them in full."""
    return (_TEMPLATES / "rules.md").read_text("utf-8").strip()


def glossary() -> bytes:
    return (_TEMPLATES / GLOSSARY).read_bytes()


def reference_pages() -> dict[str, bytes]:
    return {CHEAT_SHEET: cheat_sheet().encode(), GLOSSARY: glossary()}
