"""Show a call's arguments: tensors as grids, everything else as a line of text."""

from typing import Any

from checks.display.scene import Grid, plain_grid
from checks.runtime.tensors import named_tensors, tensors_in


def argument_grids(arguments: dict[str, Any]) -> list[Grid]:
    return [plain_grid(name, tensor) for name, tensor in named_tensors(arguments).items()]


def argument_numbers(arguments: dict[str, Any]) -> str:
    plain = {name: each for name, each in arguments.items() if not [*tensors_in(each)]}
    shown = {name: each for name, each in plain.items() if not callable(each)}
    return ", ".join(f"`{name} = {value!r:.200}`" for name, value in shown.items())
