"""The text that goes with the notebooks: the templates, the rules and the reference pages."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from checks.handout.cheatsheet import cheat_sheet

CHEAT_SHEET = "cheatsheet.md"
GLOSSARY = "glossary.md"
_TEMPLATES_FOLDER = Path(__file__).with_name("templates")
# Autoescaping is off, because the templates are Markdown, TOML and YAML, and not HTML.
_HANDOUT_TEMPLATES = Environment(
    loader=PackageLoader("checks.handout"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def render_template(name: str, **values: object) -> bytes:
    """Render the template for the file called `name`, and return that file's contents."""
    return _HANDOUT_TEMPLATES.get_template(f"{name}.jinja").render(values).encode()


def rules() -> str:
    """Return the rules for every exercise, as Markdown. Each notebook and README repeats them."""
    return (_TEMPLATES_FOLDER / "rules.md").read_text("utf-8").strip()


def glossary() -> bytes:
    return (_TEMPLATES_FOLDER / GLOSSARY).read_bytes()


def reference_pages() -> dict[str, bytes]:
    """Return the contents of the cheat sheet and the glossary, by file name."""
    return {CHEAT_SHEET: cheat_sheet().encode(), GLOSSARY: glossary()}
