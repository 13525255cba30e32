"""Findings as a card, and as plain text."""

from collections.abc import Sequence

from checks.display.markup import render
from checks.display.output import publish
from checks.pitfalls.explanation import Finding


def publish_findings(findings: Sequence[Finding], raised: str = "") -> None:
    """`raised` is an error to head the card with, where no traceback will show it."""
    text = "\n".join(filter(None, [raised, *map(str, findings)]))
    publish(text, {"text/html": render("findings", findings=findings, raised=raised)})
