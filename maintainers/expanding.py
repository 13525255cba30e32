"""Fill in the generated parts of a lesson's Markdown: the rules, examples and arrows on links."""

import re
from typing import Any, get_type_hints

import torch
from torch import Tensor

from checks.catalog import built_in
from checks.handout.examples import example_markdown
from checks.handout.pages import rules
from checks.judging.exercise import Exercise
from checks.runner.protocol import Arguments

RULES_PLACEHOLDER = "<!-- rules -->"
COLLAPSED_RULES = """\
<details><summary><b>Rules for every exercise</b> (click to open)</summary>

{rules}

</details>"""
#: A fenced block that names an exercise, and whose code assigns each of that exercise's arguments.
EXAMPLE_BLOCK = re.compile(r"^```example (?P<exercise>\w+)\n(?P<code>.*?)^```", re.M | re.S)
#: JupyterLab does not colour a link whose text is code, so an arrow is added at the text's end.
END_OF_CODE_LINK = re.compile(r"(?<=`)(?=\]\(https:)")
#: The second character keeps the arrow from being drawn as an emoji.
LINK_ARROW = "↗\N{VARIATION SELECTOR-15}"


def expand_markdown(markdown: str) -> str:
    """Return the text of a Markdown cell, with all its generated parts filled in."""
    markdown = END_OF_CODE_LINK.sub(LINK_ARROW, markdown)
    markdown = markdown.replace(RULES_PLACEHOLDER, COLLAPSED_RULES.format(rules=rules()))
    return EXAMPLE_BLOCK.sub(_expand_example, markdown)


def _expand_example(block: re.Match[str]) -> str:
    exercise = built_in().exercise(block["exercise"])
    assigned: dict[str, Any] = {}
    exec(block["code"], {"torch": torch}, assigned)
    if tuple(assigned) != exercise.parameters:
        raise ValueError(f"The example of {exercise.signature} assigns {', '.join(assigned)}.")
    return example_markdown(exercise, as_arguments(exercise, assigned))


def as_arguments(exercise: Exercise, values: dict[str, Any]) -> Arguments:
    """Turn an example's values into arguments, with a tensor where the reference loop takes one."""
    annotations = get_type_hints(exercise.truth)
    arguments: list[object] = []
    for name, value in values.items():
        if annotations[name] is Tensor:
            arguments.append(torch.as_tensor(value))
        elif annotations[name] == list[Tensor]:
            arguments.append([torch.as_tensor(item) for item in value])
        else:
            arguments.append(value)
    return tuple(arguments)
