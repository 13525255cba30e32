"""Show the findings of `explain` as an HTML card, and as plain text."""

from collections.abc import Sequence

from checks.display.markup import render
from checks.display.output import publish
from checks.display.text import join_nonempty
from checks.pitfalls.explanation import Finding


def publish_findings(findings: Sequence[Finding], raised: str = "") -> None:
    """Show the findings, below `raised`: the text of an error that no traceback will show."""
    text = join_nonempty(raised, *map(str, findings))
    publish(text, {"text/html": render("findings", findings=findings, raised=raised)})
