"""The worked example under an exercise's text. Its result comes from running the reference loop."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from checks.judging.cases import Case
from checks.judging.exercise import Arguments, Exercise
from checks.judging.shapes import FaultyExercise
from checks.judging.stored import examples_of
from checks.judging.suite import Suite
from checks.runtime.formatting import dtype_name, shape_of, source
from checks.runtime.tensors import map_tensors, tensors_in

HEADING = "**Example** (tensors are written as lists):"
#: Significant digits in a result, and in an input that was drawn at random.
RESULT_DIGITS, INPUT_DIGITS = 4, 2
#: The inputs and the result together. Nobody checks a larger example by hand.
MAX_ELEMENTS = 100
#: Rows of one element share a line, up to this many characters.
MAX_WIDTH = 64


def example_markdown(exercise: Exercise, arguments: Arguments) -> str:
    """The arguments and the loop's result, as Python lists in a block of Markdown."""
    case = Case(exercise, arguments)
    inputs = [_assignment(name, value) for name, value in case.named.items()]
    names = case.labels if case.several else ["result"]
    results = []
    for name, exact in zip(names, case.expected):
        shown = _rounded(exact, RESULT_DIGITS)
        is_exact = torch.allclose(shown.double(), exact.double(), 1e-6, 0, equal_nan=True)
        results.append(_assignment(name, shown, "" if is_exact else ", rounded"))
    returns = (
        f"changes {exercise.parameters[0]}, and returns it" if exercise.in_place else "returns"
    )
    lines = [*inputs, "", f"# {exercise.signature} {returns}:", *results]
    return "\n".join([HEADING, "", "```python", *lines, "```"])


def readable_arguments(suite: Suite) -> Arguments | None:
    """Small arguments with short numbers, for an instructor's exercise. None if all are large."""
    for case in _readable_cases(suite):
        with suppress(FaultyExercise):
            if case.size <= MAX_ELEMENTS and not any(r.isnan().any() for r in case.expected):
                return case.arguments
    return None


def _readable_cases(suite: Suite) -> Iterator[Case]:
    # The instructor's own examples come first, with the numbers that they chose.
    yield from (case for case in suite.cases if case.scenario is None)
    for arguments, _ in examples_of(suite):
        short = map_tensors(lambda tensor: _rounded(tensor, INPUT_DIGITS), arguments)
        yield Case(suite.exercise, short)


def _rounded(tensor: Tensor, digits: int) -> Tensor:
    """Whole numbers stay as they are, and no number loses a digit before its decimal point."""
    if not tensor.is_floating_point():
        return tensor
    values = [
        round(value, 0) if abs(value) >= 10**digits else float(f"{value:.{digits}g}")
        for value in tensor.flatten().tolist()
    ]
    return torch.tensor(values, dtype=tensor.dtype).reshape(tensor.shape)


def _assignment(name: str, value: Any, remark: str = "") -> str:
    start = f"{name} = "
    text = start + _written(value, len(start))
    if isinstance(value, Tensor):
        usual = value.dtype in (torch.float32, torch.int64, torch.bool)
        dtype = "" if usual else f", {dtype_name(value.dtype)}"
        return f"{text}  # shape {shape_of(value)}{dtype}{remark}"
    if shapes := [shape_of(tensor) for tensor in tensors_in(value)]:
        return f"{text}  # tensors of shape {', '.join(shapes)}"
    return text


def _written(value: Any, column: int) -> str:
    """`value` as Python, starting in that column. A matrix gets a line for each row."""
    if isinstance(value, Tensor):
        return _written(value.tolist(), column)
    if isinstance(value, float):
        # A float32 0.1 has many more digits as a Python float.
        return source(float(f"{value:.7g}") + 0.0)
    if isinstance(value, tuple) and [*tensors_in(value)]:
        value = list(value)
    if not isinstance(value, list):
        return repr(value)
    items = [_written(item, column + 1) for item in value]
    one_line = f"[{', '.join(items)}]"
    rows = [item for item in value if isinstance(item, list | Tensor)]
    fits = "\n" not in one_line and column + len(one_line) <= MAX_WIDTH
    if not rows or (fits and _longest_row(value) <= 1):
        return one_line
    return "[" + (",\n" + " " * (column + 1)).join(items) + "]"


def _longest_row(value: Any) -> int:
    value = value.tolist() if isinstance(value, Tensor) else value
    if not isinstance(value, list):
        return 0
    return max(map(_longest_row, value), default=0) or len(value)
