"""A quiz in each format that it leaves in."""

from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from checks.grading.gradebook import as_text
from checks.grading.sheets import Table
from checks.practising.questions import ERROR
from checks.quizzing.sampling import LETTERS, Item, Option, Paper, Slot

Bank = Mapping[Slot, Sequence[Item]]


def _prose(text: str) -> Markup:
    """The class keeps Moodle's filters from making links and emoticons out of code."""
    code = Markup('<span class="nolink"><code>{}</code></span>')
    parts = enumerate(text.split("`"))
    return Markup().join(code.format(part) if at % 2 else escape(part) for at, part in parts)


def _spelt(option: Option) -> str:
    return "It raises an error." if option.text == ERROR else f"`{option.text}`"


_TEMPLATES = Environment(
    loader=PackageLoader("checks.quizzing"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(prose=_prose, spelt=_spelt)
_TEMPLATES.globals["letters"] = LETTERS


def filled(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(**values).encode()


def canvas(title: str, bank: Bank) -> bytes:
    """A QTI 1.2 package: one quiz, which draws a question from each group."""
    from text2qti.config import Config
    from text2qti.qti import QTI
    from text2qti.quiz import Quiz

    lines = [f"Quiz title: {title}", "Shuffle answers: true", "Show correct answers: false"]
    for slot, items in bank.items():
        lines += ["GROUP", "pick: 1", "points per question: 1"]
        for version, item in enumerate(items, 1):
            asked = item.asked
            body = indent(f"\n```\n{asked.text}\n```\n\n{asked.reminder}", " " * 4)
            lines += [f"Title: {slot.name}, version {version}", f"1.  {asked.prompt}", body]
            for letter, option in zip(LETTERS, item.options):
                lines.append(f"{'*' * option.right}{letter}) {_spelt(option)}")
                lines += [f"... {option.explanation}"] * (not option.right)
        lines.append("END_GROUP")
    return QTI(Quiz("\n".join(lines), config=Config())).zip_bytes()


def key_sheet(plan: Sequence[Slot], papers: Sequence[Paper]) -> bytes:
    rows = [["student", "id", "paper", *(f"q{slot.number}" for slot in plan)]]
    for paper in papers:
        who = as_text(paper.student.name), as_text(paper.student.id)
        rows.append([*who, paper.code, *(item.letter for item in paper.items)])
    return Table(rows).to_bytes()
