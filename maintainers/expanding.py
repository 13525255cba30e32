"""Fill in the parts of a lesson's Markdown that the build writes: rules, examples, link marks."""

import re
from typing import Any, get_type_hints

import torch
from torch import Tensor

from checks.catalog import built_in
from checks.handout.examples import example_markdown
from checks.handout.pages import rules
from checks.judging.exercise import Arguments, Exercise

RULES = "<!-- rules -->"
FOLDED = """\
<details><summary><b>Rules for every exercise</b> (click to open)</summary>

{rules}

</details>"""
#: The block names an exercise, and assigns each of its arguments.
EXAMPLE = re.compile(r"^```example (\w+)\n(.*?)^```", re.M | re.S)
#: JupyterLab gives code no link colour, so a link whose text is code gets an arrow. The second
#: character keeps the arrow from being drawn as an emoji.
END_OF_CODE_LINK, ARROW = re.compile(r"(?<=`)(?=\]\(https:)"), "↗\N{VARIATION SELECTOR-15}"


def expanded(markdown: str) -> str:
    markdown = END_OF_CODE_LINK.sub(ARROW, markdown)
    return EXAMPLE.sub(_example, markdown.replace(RULES, FOLDED.format(rules=rules())))


def _example(block: re.Match[str]) -> str:
    exercise, given = built_in().exercise(block[1]), dict[str, Any]()
    exec(block[2], {"torch": torch}, given)
    if tuple(given) != exercise.parameters:
        raise ValueError(f"The example of {exercise.signature} assigns {', '.join(given)}.")
    return example_markdown(exercise, as_arguments(exercise, given))


def as_arguments(exercise: Exercise, given: dict[str, Any]) -> Arguments:
    """A list becomes a tensor where the loop's parameter is one."""
    types = get_type_hints(exercise.truth)
    return tuple(_as_declared(value, types[name]) for name, value in given.items())


def _as_declared(value: Any, annotation: Any) -> Any:
    if annotation is Tensor:
        return torch.as_tensor(value)
    if annotation == list[Tensor]:
        return [torch.as_tensor(each) for each in value]
    return value
