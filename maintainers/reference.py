"""Make the page "I got this error", by running each rule's own example.

`python -m maintainers.reference` writes only this page. `make notebooks` writes it too.
"""

import re
from pathlib import Path

from checks.files import write_atomically
from checks.pitfalls.explain import explain
from checks.pitfalls.rule import Rule, all_rules
from checks.runtime.frames import error_text

ERROR_PAGE = Path("docs/errors.md")
INTRODUCTION = """\
# I got this error

This page lists common mistakes in PyTorch indexing. To find your error, search the page for a few
words from its message. The second part of the page lists mistakes that give a wrong result without
an error.

Each entry shows some wrong code, the error if there is one, the cause, and a fix. The cause and the
fix come from running [`explain`](checks.md#explaining-an-error-or-a-trap) on that code.

To get the same help with your own code, run `import checks` in your notebook. Then put `%%explain`
on the first line of the cell that has the problem, and run that cell again.
"""


def _entry(rule: Rule) -> str:
    explanation = explain(rule.example)
    if [finding.rule for finding in explanation.findings] != [rule.name]:
        raise ValueError(f"The example of the rule {rule.name} gives {explanation!r}")
    [finding] = explanation.findings
    parts = [f"### {rule.title}", f"```python\n{rule.example}\n```"]
    if explanation.error:
        parts.append(f"```text\n{error_text(explanation.error)}\n```")
    fix = f"```python\n{finding.fix}\n```" if finding.fix_is_code else finding.fix
    lesson = f"[Lesson {finding.lesson[:2]}](../notebooks/{finding.lesson}.ipynb)"
    # In Markdown, only the items of a list can follow each other with no blank line.
    cause = re.sub(r"\n(?!- )|(?<=:)\n", "\n\n", finding.cause)
    return "\n\n".join([*parts, cause, fix, f"{lesson}. Rule: `{rule.name}`."])


def reference_page() -> str:
    """Rules that only a GPU can show are left out, so that every machine writes the same page."""
    shown = [rule for rule in all_rules() if rule.example and "cuda" not in rule.example]
    sections = [INTRODUCTION.rstrip()]
    for heading, silent in (("## Errors", False), ("## No error, and a wrong result", True)):
        sections += [heading, *(_entry(rule) for rule in shown if rule.silent == silent)]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    write_atomically(ERROR_PAGE, reference_page().encode())
    print(f"wrote {ERROR_PAGE}")
