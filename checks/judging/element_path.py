"""Put the path of one wrong element into the learner's own names."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from checks.judging.verdict import ElementPath, Step
from checks.runner.element_trace import UsedElements
from checks.runtime.formatting import format_element, format_number
from checks.runtime.tensors import NamedElement

#: For each tensor on the path, at most this many elements are listed.
MAX_LISTED_ELEMENTS = 3
#: For a tensor with a longer name than this, only one element is listed.
MAX_REPEATED_NAME_LENGTH = 16


def element_path(
    element: str,
    path: Sequence[UsedElements],
    correct: Sequence[NamedElement],
    inputs: Mapping[str, Tensor],
    steps: Sequence[Step],
) -> ElementPath | None:
    """`path` is what the answer used for `element`, and `correct` what the reference loop used."""
    # After `a, b = pair`, we do not know which of the names holds the element.
    named = [step for step in steps if step.variable.isidentifier()]
    variables = {_assigned_code(step): step.variable for step in named}
    from_inputs = [_describe(each.code, each) for each in path if each.code in inputs]
    between = [_describe(variables[each.code], each) for each in path if each.code in variables]
    if not between:
        # The answer has no variables on the path, so its parts stand in for them.
        parts = {step.code for step in steps if not step.is_line and step.code not in inputs}
        between = [_describe(f"({each.code})", each) for each in path if each.code in parts]

    correct_lines = []
    for name, tensor in inputs.items():
        if indices := sorted(index for owner, index in correct if owner == name):
            values = tuple(tensor[index].item() for index in indices)
            correct_lines.append(_describe(name, UsedElements(name, tuple(indices), values)))
    if not from_inputs and not correct_lines:
        return None
    return ElementPath(
        element, tuple(dict.fromkeys([*from_inputs, *between])), tuple(correct_lines)
    )


def _assigned_code(step: Step) -> str:
    """Return the `f(x)` of `y = f(x)`. Any other line is returned whole."""
    return step.code.removeprefix(f"{step.variable} = ")


def _describe(name: str, used: UsedElements) -> str:
    """Return text such as "x[0] = 5, x[2] = 7"."""
    pairs = list(zip(used.indices, used.values))
    count = MAX_LISTED_ELEMENTS if len(name) <= MAX_REPEATED_NAME_LENGTH else 1
    listed = [
        f"{format_element(name, index)} = {format_number(value)}" for index, value in pairs[:count]
    ]
    if len(pairs) > count:
        listed.append(f"and {len(pairs) - count} more")
    return ", ".join(listed)
