"""Show the arguments of a call: tensors as grids, and other values as a line of text."""

from collections.abc import Mapping

from checks.display.scene import Grid, plain_grid
from checks.runtime.tensors import named_tensors, tensors_in

#: The `repr` of an argument is cut off after this many characters.
MAX_ARGUMENT_REPR_LENGTH = 200


def argument_grids(arguments: Mapping[str, object]) -> list[Grid]:
    """Return a grid for each tensor, including the tensors inside lists, tuples and dicts."""
    tensors = named_tensors(dict(arguments))
    return [plain_grid(name, tensor) for name, tensor in tensors.items()]


def other_arguments_text(arguments: Mapping[str, object]) -> str:
    """List the arguments that hold no tensor and are not callable, such as "`dim = 1`"."""
    parts = []
    for name, value in arguments.items():
        if not list(tensors_in(value)) and not callable(value):
            parts.append(f"`{name} = {repr(value)[:MAX_ARGUMENT_REPR_LENGTH]}`")
    return ", ".join(parts)
