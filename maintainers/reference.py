"""The page "I got this error", made by running each rule's own example."""

from checks.pitfalls.explain import explain
from checks.pitfalls.rule import Rule, all_rules
from checks.runtime.frames import error_text

OPENING = """\
# I got this error

Search this page for torch's message, or put `%%explain` at the top of your own cell. Each entry is
what `explain` says about the code above it. `make notebooks` writes the page by running that code.
"""


def _entry(rule: Rule) -> str:
    explanation = explain(rule.example)
    if [finding.rule for finding in explanation.findings] != [rule.name]:
        raise ValueError(f"The example of the rule {rule.name} gives {explanation!r}")
    [finding] = explanation.findings
    parts = [f"### {rule.title}", f"```python\n{rule.example}\n```"]
    parts += [f"```text\n{error_text(explanation.error)}\n```"] if explanation.error else []
    fix = f"```python\n{finding.fix}\n```" if finding.fix_is_code else finding.fix
    lesson = f"[Lesson {finding.lesson[:2]}](../notebooks/{finding.lesson}.ipynb)"
    return "\n\n".join([*parts, f"{finding.cause} ({lesson})", fix])


def reference_page() -> str:
    """Rules that only a GPU can show are left out, so that every machine writes the same page."""
    shown = [rule for rule in all_rules() if rule.example and "cuda" not in rule.example]
    sections = [OPENING.rstrip()]
    for heading, silent in (("## Errors", False), ("## No error, and a wrong result", True)):
        sections += [heading, *(_entry(rule) for rule in shown if rule.silent == silent)]
    return "\n\n".join(sections) + "\n"
