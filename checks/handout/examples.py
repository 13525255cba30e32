"""Write the worked example under an exercise's text. The reference loop computes its result."""

from collections.abc import Iterator
from contextlib import suppress

import torch
from torch import Tensor

from checks.judging.cases import Case
from checks.judging.exercise import Exercise
from checks.judging.shapes import FaultyExercise
from checks.judging.stored import examples_of
from checks.judging.suite import Suite
from checks.runner.protocol import Arguments
from checks.runtime.formatting import DEFAULT_DTYPES, dtype_name, format_as_code, format_shape
from checks.runtime.tensors import map_tensors, tensors_in

EXAMPLE_HEADING = "**Example** (tensors are written as lists):"
#: Significant digits in a result.
RESULT_DIGITS = 4
#: Significant digits in an input that was drawn at random.
INPUT_DIGITS = 2
#: Significant digits in any other float. As a Python float, a float32 0.1 has many more.
FLOAT32_DIGITS = 7
#: A result is labelled "rounded" if rounding changed it by more than this fraction.
UNROUNDED_TOLERANCE = 1e-6
#: The limit for the inputs and the result together. Nobody checks a larger example by hand.
MAX_EXAMPLE_ELEMENTS = 100
#: A matrix with one column, such as [[1], [2]], is written on one line if it fits in this width.
MAX_EXAMPLE_LINE_LENGTH = 64


def example_markdown(exercise: Exercise, arguments: Arguments) -> str:
    """Write the arguments and the reference loop's result as Python lists, in Markdown."""
    case = Case(exercise, arguments)
    inputs = [_format_assignment(name, value) for name, value in case.named_arguments.items()]
    result_names = case.result_names if case.has_several_results else ["result"]
    results = [_format_result(name, result) for name, result in zip(result_names, case.expected)]
    if exercise.in_place:
        comment = f"# {exercise.signature} changes {exercise.parameters[0]}, and returns it:"
    else:
        comment = f"# {exercise.signature} returns:"
    return "\n".join([EXAMPLE_HEADING, "", "```python", *inputs, "", comment, *results, "```"])


def readable_arguments(suite: Suite) -> Arguments | None:
    """Choose small arguments with short numbers, for the example of an instructor's exercise.

    Returns None if every input is too large, or gives a NaN.
    """
    for case in _candidate_cases(suite):
        with suppress(FaultyExercise):
            is_small = case.size <= MAX_EXAMPLE_ELEMENTS
            if is_small and not any(result.isnan().any() for result in case.expected):
                return case.arguments
    return None


def _candidate_cases(suite: Suite) -> Iterator[Case]:
    # The instructor's own examples come first, with the numbers that they chose.
    yield from (case for case in suite.cases if case.scenario is None)
    for arguments, _ in examples_of(suite):
        rounded = map_tensors(lambda tensor: _round(tensor, INPUT_DIGITS), arguments)
        yield Case(suite.exercise, rounded)


def _round(tensor: Tensor, digits: int) -> Tensor:
    """Round floats to `digits` significant digits, but keep all digits before the decimal point."""
    if not tensor.is_floating_point():
        return tensor
    values = [
        round(value, 0) if abs(value) >= 10**digits else float(f"{value:.{digits}g}")
        for value in tensor.flatten().tolist()
    ]
    return torch.tensor(values, dtype=tensor.dtype).reshape(tensor.shape)


def _format_result(name: str, exact: Tensor) -> str:
    rounded = _round(exact, RESULT_DIGITS)
    is_unchanged = torch.allclose(
        rounded.double(), exact.double(), rtol=UNROUNDED_TOLERANCE, atol=0, equal_nan=True
    )
    return _format_assignment(name, rounded, "" if is_unchanged else ", rounded")


def _format_assignment(name: str, value: object, remark: str = "") -> str:
    """Write `name = value`, with a comment that gives the shape of each tensor in it."""
    start = f"{name} = "
    text = start + _format_value(value, column=len(start))
    if isinstance(value, Tensor):
        dtype = "" if value.dtype in DEFAULT_DTYPES else f", {dtype_name(value.dtype)}"
        return f"{text}  # shape {format_shape(value)}{dtype}{remark}"
    if shapes := [format_shape(tensor) for tensor in tensors_in(value)]:
        return f"{text}  # tensors of shape {', '.join(shapes)}"
    return text


def _format_value(value: object, column: int) -> str:
    """Write `value` as Python that starts in `column`. A matrix gets a line for each row."""
    if isinstance(value, Tensor):
        return _format_value(value.tolist(), column)
    if isinstance(value, float):
        # Adding 0.0 turns -0.0 into 0.0.
        return format_as_code(float(f"{value:.{FLOAT32_DIGITS}g}") + 0.0)
    if isinstance(value, tuple) and list(tensors_in(value)):
        value = list(value)
    if not isinstance(value, list):
        return repr(value)
    items = [_format_value(item, column + 1) for item in value]
    one_line = f"[{', '.join(items)}]"
    has_rows = any(isinstance(item, list | Tensor) for item in value)
    fits = "\n" not in one_line and column + len(one_line) <= MAX_EXAMPLE_LINE_LENGTH
    if not has_rows or (fits and _longest_row(value) <= 1):
        return one_line
    separator = ",\n" + " " * (column + 1)
    return f"[{separator.join(items)}]"


def _longest_row(value: object) -> int:
    """Return the length of the longest innermost list in `value`, or 0 if it is not a list."""
    if isinstance(value, Tensor):
        value = value.tolist()
    if not isinstance(value, list):
        return 0
    return max(map(_longest_row, value), default=0) or len(value)
